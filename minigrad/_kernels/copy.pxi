# Copying from any layout into plain rows. The contraction packs its operands this way.

cdef inline index consecutive(const index* table, index count) noexcept nogil:
    """How many offsets, from the first on, are neighbours in memory."""
    cdef index i = 1
    while i < count and table[i] == table[0] + i:
        i += 1
    return i


cdef inline void transpose(
    const real* source, const index* column, index rows, index columns, real* target, index stride
) noexcept nogil:
    """target[i, j] = source[column[j] + i], for at most LANES rows and columns, in registers."""
    cdef vec[LANES] lines, mixed
    cdef int i, _round
    for i in range(LANES):
        lines[i] = load(source + column[i], rows) if i < columns else splat(0)
    for _round in range(LOG_LANES):
        for i in range(LANES // 2):  # log2(LANES) perfect shuffles make a transposition
            mixed[2 * i] = interleave(lines[i], lines[i + LANES // 2], 0)
            mixed[2 * i + 1] = interleave(lines[i], lines[i + LANES // 2], LANES // 2)
        for i in range(LANES):
            lines[i] = mixed[i]
    for i in range(LANES):
        if i < rows:
            store(target + i * stride, lines[i], LANES if stride % LANES == 0 else columns)


cdef void gather(
    const real* source, const index* row, index rows, const index* column, index columns,
    real* target, index stride,
) noexcept nogil:
    """target[i * stride + j] = source[row[i] + column[j]].

    If `stride` is whole vectors, the last vector of each row is filled up with zeros.
    """
    cdef index i = 0, j = 0, k, run, count
    cdef index width = whole_vectors(columns) if stride % LANES == 0 else columns
    cdef const real* start
    if consecutive(column, columns) == columns:
        for i in range(rows):
            start, j = source + row[i] + column[0], 0
            while j < columns:
                store(target + i * stride + j, load(start + j, columns - j), width - j)
                j += LANES
        return
    while j < columns:
        i, count = 0, min(<index>LANES, columns - j)
        while i < rows:
            run = consecutive(row + i, min(<index>LANES, rows - i))
            start = source + row[i]
            if run == LANES and count == LANES:  # the same call, without its edge tests
                transpose(start, column + j, LANES, LANES, target + i * stride + j, stride)
            elif run > 2:
                transpose(start, column + j, run, count, target + i * stride + j, stride)
            else:
                for k in range(j, min(j + LANES, width)):
                    target[i * stride + k] = start[column[k]] if k < columns else 0
                run = 1
            i += run
        j += LANES


cdef enum:
    PATCH = 256  # rows and columns copied together

cdef struct Copy:
    const real* source
    real* target
    Axes rows, columns


cdef void copy_patches(void* job, index start, index stop, char* _scratch) noexcept nogil:
    cdef Copy* copy = <Copy*>job
    cdef index[PATCH] row, column
    cdef index patch, i, j, rows, columns, width = copy.columns.size
    for patch in range(start, stop):
        i, j = patch // ceil_div(width, PATCH) * PATCH, patch % ceil_div(width, PATCH) * PATCH
        rows, columns = min(<index>PATCH, copy.rows.size - i), min(<index>PATCH, width - j)
        list_offsets(&copy.rows, i, rows, row)
        list_offsets(&copy.columns, j, columns, column)
        gather(copy.source, row, rows, column, columns, copy.target + i * width + j, width)


cpdef ndarray contiguous(ndarray x):
    """x if it is C-contiguous (or None), else a copy that is."""
    if x is None or cnp.PyArray_IS_C_CONTIGUOUS(x):
        return x
    cdef Copy copy
    cdef int split = x.ndim - 1
    while split > 1 and x.strides[split - 1] == x.shape[split] * x.strides[split]:
        split -= 1  # as many trailing axes as one stride walks
    merge_axes(&copy.rows, x, 0, split)
    merge_axes(&copy.columns, x, split, x.ndim)
    cdef index size = size_of(x)
    result = new_like(x)
    copy.source, copy.target = <real*>start_of(x, REAL), writable(result, size)
    cdef index patches = ceil_div(copy.rows.size, PATCH) * ceil_div(copy.columns.size, PATCH)
    parallel(copy_patches, &copy, patches, size, 0)
    return result


cdef int write_back(array, plain) except -1:
    """For a kernel that has changed `plain = contiguous(array)` in place."""
    if plain is not array:
        array[...] = plain
    return 0


cdef struct Frame:  # along a row, pixels and channels count as one axis
    const real* source
    real* target
    index height, width, new_height, new_width, top, left


cdef void frame_images(void* job, index start, index stop, char* _scratch) noexcept nogil:
    cdef Frame f = (<Frame*>job)[0]
    cdef index n, i, first = max(f.left, 0), last = min(f.left + f.width, f.new_width)
    cdef real* image
    for n in range(start, stop):
        image = f.target + n * f.new_height * f.new_width
        if f.top > 0 or f.left > 0 or f.height < f.new_height or f.width < f.new_width:
            memset(image, 0, f.new_height * f.new_width * sizeof(real))
        for i in range(max(f.top, 0), min(f.top + f.height, f.new_height) if first < last else 0):
            memcpy(image + i * f.new_width + first,
                   f.source + (n * f.height + i - f.top) * f.width + first - f.left,
                   (last - first) * sizeof(real))


def frame(x, index height, index width, index top, index left):
    """Zeros [N, height, width, C] with the images x placed at (top, left): padding, or a crop."""
    cdef Frame f
    cdef index images, channels
    images, f.height, f.width, channels = x.shape
    result = new((images, height, width, channels))
    f.width, f.new_width, f.left = f.width * channels, width * channels, left * channels
    f.new_height, f.top = height, top
    f.source, f.target = data(x, x.size), writable(result, images * height * f.new_width)
    parallel(frame_images, &f, images, 0.5 * images * height * f.new_width, 0)
    return result
