# Winograd's transforms, which move patches of images into 16 *planes* and back (see winograd.pxi).
# Images are [N, H, W, C]; a vector holds channels. Uses only arrays.pxi.

cdef enum:
    PLANES = 16

cdef enum Transform:
    INPUT, WEIGHT, OUTPUT_GRADIENT  # into the planes: B', G and A
    OUTPUT, WEIGHT_GRADIENT  # out of them: A' and G'


cdef inline int side_of(const Transform T) noexcept nogil:
    """Of a patch in the image. In the planes it is 4."""
    return 4 if T == INPUT else 3 if T == WEIGHT or T == WEIGHT_GRADIENT else 2


cdef inline void transform(vec* v, const Transform T) noexcept nogil:
    """One row or column of a patch, in place."""
    cdef vec half = splat(0.5)
    if T == INPUT:
        v[0], v[1], v[2], v[3] = v[0] - v[2], v[1] + v[2], v[2] - v[1], v[3] - v[1]
    elif T == WEIGHT:
        v[1], v[2], v[3] = half * (v[0] + v[2] + v[1]), half * (v[0] + v[2] - v[1]), v[2]
    elif T == OUTPUT_GRADIENT:
        v[1], v[2], v[3] = v[0] + v[1], v[0] - v[1], v[1]
    elif T == OUTPUT:
        v[0], v[1] = v[0] + v[1] + v[2], v[1] - v[2] + v[3]
    else:
        v[1], v[2] = half * (v[1] - v[2]), half * (v[1] + v[2])
        v[0], v[2] = v[0] + v[2], v[3] + v[2]


cdef struct Images:
    real* data
    index height, width, channels, pad_top, pad_left, down, across  # the last two count patches
    index row  # the channels, in whole vectors
    index plane, patch_step, vector_step  # strides in the planes

cdef struct Patch:
    real* corner
    index top, left


cdef Images images_of(array, padding, index down, index across, index patches) except *:
    """With room in each plane for so many patches."""
    cdef Images m
    _, m.height, m.width, m.channels = array.shape
    m.data, m.down, m.across = <real*>data(array, array.size), down, across
    m.pad_top, m.pad_left = padding
    m.row = m.patch_step = whole_vectors(m.channels)
    m.vector_step = LANES
    m.plane = patches * m.row + LINE  # a power of two would crowd one cache set
    return m


cdef void list_patches(const Images* m, index first, index count, Patch* patches) noexcept nogil:
    cdef index i, top, left, n = first // (m.across * m.down)
    cdef index down = first // m.across % m.down, across = first % m.across
    for i in range(count):
        top, left = 2 * down - m.pad_top, 2 * across - m.pad_left
        patches[i] = Patch(m.data + ((n * m.height + top) * m.width + left) * m.channels, top, left)
        across += 1
        if across == m.across:
            across, down = 0, down + 1
            if down == m.down:
                down, n = 0, n + 1


cdef inline bint inside(const Images* m, Patch p, index i, index j) noexcept nogil:
    return <size_t>(p.top + i) < <size_t>m.height and <size_t>(p.left + j) < <size_t>m.width


cdef inline void patch_to_planes(
    const Images* m, Patch p, index c, real* planes, const Transform T, const bint WHOLE
) noexcept nogil:
    """Channels from c on. A WHOLE patch lies inside the image, and fills its vectors."""
    cdef vec[4][4] columns
    cdef vec[4] v
    cdef index count = LANES if WHOLE else m.channels - c
    cdef int i, j
    for i in range(side_of(T)):
        for j in range(side_of(T)):
            v[j] = splat(0)
            if WHOLE or inside(m, p, i, j):
                v[j] = load(p.corner + (i * m.width + j) * m.channels + c, count)
        transform(v, T)
        for j in range(4):
            columns[j][i] = v[j]
    for j in range(4):
        transform(columns[j], T)
        for i in range(4):
            store(planes + (4 * i + j) * m.plane, columns[j][i], LANES)


cdef inline void to_planes(
    Images m, const Patch* patches, index count, real* planes, const Transform T
) noexcept nogil:
    cdef index i, j, last = side_of(T) - 1
    cdef Patch p
    for i in range(count):
        p = patches[i]
        if m.channels == m.row and inside(&m, p, 0, 0) and inside(&m, p, last, last):
            for j in range(m.row // LANES):
                patch_to_planes(&m, p, j * LANES, planes + j * m.vector_step, T, True)
        else:
            for j in range(m.row // LANES):
                patch_to_planes(&m, p, j * LANES, planes + j * m.vector_step, T, False)
        planes += m.patch_step


cdef inline void finish_row(
    const Images* m, Patch p, index i, index c, vec* v, vec bias, const Transform T
) noexcept nogil:
    """Transform row i of a patch whose columns are done, and store its channels from c on."""
    cdef int j
    transform(v, T)
    for j in range(side_of(T)):
        if inside(m, p, i, j):
            store(p.corner + (i * m.width + j) * m.channels + c, v[j] + bias, m.channels - c)


cdef inline void patch_from_planes(
    const Images* m, Patch p, index c, const real* planes, const Transform T
) noexcept nogil:
    cdef vec[3][4] rows
    cdef vec[4] v
    cdef int i, j
    for j in range(4):
        for i in range(4):
            v[i] = load(planes + (4 * i + j) * m.plane + c, LANES)
        transform(v, T)
        for i in range(side_of(T)):
            rows[i][j] = v[i]
    for i in range(side_of(T)):
        finish_row(m, p, i, c, rows[i], splat(0), T)
