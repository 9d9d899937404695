# Winograd's F(4x4, 3x3) convolution (Lavin and Gray, 2015): a 4x4 patch of output comes from a
# 6x6 patch d of input with 36 multiplications for each pair of channels, not 144:
#
#     output = A' [ (G w G') * (B' d B) ] A         ' transposes, * is elementwise
#
# Summed over input channels, each of the 36 products is a matrix product, done by the
# contraction's tile. The caller applies G. Images are [N, H, W, C]; a vector holds channels.

cdef enum:
    PATCHES = 24  # transformed together, to stay in L2

cdef enum Transform:
    INPUT, OUTPUT, OUTPUT_GRADIENT  # B' (6 to 6), A' (6 to 4) and A (4 to 6)


cdef inline void transform_line(vec* v, const int S, const Transform WHICH) noexcept nogil:
    """Transform v[0], v[S], v[2 * S], ... in place."""
    cdef vec v0 = v[0], v1 = v[S], v2 = v[2 * S], v3 = v[3 * S], v4 = v[4 * S], v5 = v[5 * S]
    cdef vec two = splat(2), four = splat(4), five = splat(5), eight = splat(8), a, b, c, d
    if WHICH == INPUT:
        a, b, c, d = v4 - four * v2, v3 - four * v1, v4 - v2, two * (v3 - v1)
        v[0], v[5 * S] = four * v0 - five * v2 + v4, four * v1 - five * v3 + v5
    elif WHICH == OUTPUT_GRADIENT:
        a, b, c, d = v0 + v2, v1 + v3, v0 + four * v2, two * v1 + eight * v3
        v[5 * S] = v3
    else:
        a, b, c, d = v1 + v2, v1 - v2, v3 + v4, v3 - v4
        v[0], v[S], v[2 * S], v[3 * S] = v0 + a + c, b + two * d, a + four * c, b + eight * d + v5
        return
    v[S], v[2 * S], v[3 * S], v[4 * S] = a + b, a - b, c + d, c - d


cdef inline void transform_patch(vec* patch, const Transform WHICH) noexcept nogil:
    cdef int i
    for i in range(4 if WHICH == OUTPUT_GRADIENT else 6):
        transform_line(patch + 6 * i, 1, WHICH)
    for i in range(4 if WHICH == OUTPUT else 6):
        transform_line(patch + i, 6, WHICH)


cdef struct Images:
    real* data
    index height, width, channels, pad_top, pad_left
    index row, plane  # strides of the transformed patches: [36, patches, whole vectors]

cdef struct Winograd:
    Images x, y
    real* weights  # [36, C, y.row], or their gradient in parts
    const real* bias
    index down, across, patches, parts


cdef inline void move_patch(
    const Winograd* job, const Images* images, index patch, real* planes, const Transform WHICH
) noexcept nogil:
    """Transform one patch on its way from the images to the planes, or for OUTPUT back."""
    cdef vec[36] v
    cdef vec bias
    cdef index channels = images.channels, width = images.width, height = images.height
    cdef index top = patch // job.across % job.down * 4 - images.pad_top
    cdef index left = patch % job.across * 4 - images.pad_left, plane = images.plane
    cdef index image = patch // (job.across * job.down)
    cdef index corner = ((image * height + top) * width + left) * channels
    cdef index c = 0, at
    cdef int i, j, size = 6 if WHICH == INPUT else 4
    cdef real* pixels = images.data
    while c < channels:
        if WHICH == OUTPUT:
            for i in range(6):
                for j in range(6):
                    v[6 * i + j] = load(planes + (6 * i + j) * plane + c, LANES)
            transform_patch(v, WHICH)
            bias = splat(0) if job.bias == NULL else load(job.bias + c, channels - c)
        for i in range(size):
            for j in range(size):
                at = corner + (i * width + j) * channels + c
                if <size_t>(top + i) >= <size_t>height or <size_t>(left + j) >= <size_t>width:
                    v[6 * i + j] = splat(0)
                elif WHICH == OUTPUT:
                    store(pixels + at, v[6 * i + j] + bias, channels - c)
                else:
                    v[6 * i + j] = load(pixels + at, channels - c)
        if WHICH != OUTPUT:
            transform_patch(v, WHICH)
            for i in range(6):
                for j in range(6):
                    store(planes + (6 * i + j) * plane + c, v[6 * i + j], LANES)
        c += LANES


cdef void multiply_matrices(
    const real* a, index row_stride, index depth_stride, const real* b, real* c,
    index rows, index depth, index columns, bint accumulate, index* tables,
) noexcept nogil:
    """c = a b for 36 planes' worth of small matrices, whose rows in b and c are whole vectors."""
    cdef Product p
    cdef index j = 0
    p.a, p.a_row, p.c_row, p.a_depth = a, tables, tables + rows, tables + 2 * rows
    p.rows, p.depth, p.b_stride, p.bias, p.accumulate = rows, depth, columns, NULL, accumulate
    for j in range(rows):
        tables[j], tables[rows + j] = j * row_stride, j * columns
    for j in range(depth):
        tables[2 * rows + j] = j * depth_stride
    for j in range(ceil_div(columns, STRIP)):
        p.b, p.c, p.columns = b + j * STRIP, c + j * STRIP, min(<index>STRIP, columns - j * STRIP)
        multiply_strip(&p)


cdef void winograd_blocks(void* data, index start, index stop, char* scratch) noexcept nogil:
    cdef const Winograd* job = <Winograd*>data
    cdef real* inputs = <real*>scratch
    cdef real* outputs = inputs + 36 * job.x.plane
    cdef index block, i, count, size = job.x.channels * job.y.row
    for block in range(start, stop):
        count = min(<index>PATCHES, job.patches - block * PATCHES)
        for i in range(count):
            move_patch(job, &job.x, block * PATCHES + i, inputs + i * job.x.row, INPUT)
        for i in range(36):
            multiply_matrices(inputs + i * job.x.plane, job.x.row, 1, job.weights + i * size,
                              outputs + i * job.y.plane, count, job.x.channels, job.y.row,
                              False, <index*>(outputs + 36 * job.y.plane))
        for i in range(count):
            move_patch(job, &job.y, block * PATCHES + i, outputs + i * job.y.row, OUTPUT)


cdef void winograd_parts(void* data, index start, index stop, char* scratch) noexcept nogil:
    cdef const Winograd* job = <Winograd*>data
    cdef real* inputs = <real*>scratch
    cdef real* grads = inputs + 36 * job.x.plane
    cdef index part, i, count, first, patch, end, size = job.x.channels * job.y.row
    for part in range(start, stop):
        first = patch = job.patches * part // job.parts
        end = job.patches * (part + 1) // job.parts
        while patch < end:
            count = min(<index>PATCHES, end - patch)
            for i in range(count):
                move_patch(job, &job.x, patch + i, inputs + i * job.x.row, INPUT)
                move_patch(job, &job.y, patch + i, grads + i * job.y.row, OUTPUT_GRADIENT)
            for i in range(36):
                multiply_matrices(inputs + i * job.x.plane, 1, job.x.row, grads + i * job.y.plane,
                                  job.weights + (part * 36 + i) * size, job.x.channels, count,
                                  job.y.row, patch > first, <index*>(grads + 36 * job.y.plane))
            patch += count


cdef int describe_images(Images* images, array, padding) except -1:
    _, images.height, images.width, images.channels = array.shape
    images.data = <real*>data(array, array.size)
    images.pad_top, images.pad_left = padding
    images.row = whole_vectors(images.channels)
    images.plane = PATCHES * images.row + LANES  # a power of two would crowd one cache set
    return 0


cdef int describe_winograd(Winograd* job, x, y, padding) except -1:
    describe_images(&job.x, x, padding)
    describe_images(&job.y, y, (0, 0))
    job.down, job.across = ceil_div(job.y.height, 4), ceil_div(job.y.width, 4)
    job.patches = min(len(x), len(y)) * job.down * job.across
    return 0


cdef int run_winograd(Task task, Winograd* job, index items) except -1:
    cdef index scratch = 36 * (job.x.plane + job.y.plane) * sizeof(real)
    scratch += 2 * (PATCHES + job.x.channels) * sizeof(index)
    return parallel(task, job, items, <double>job.patches * job.x.row * job.y.row, scratch)


def winograd(x, weights, bias, padding):
    """Convolve x [N, H, W, C] with transformed weights [36, C, O]."""
    cdef Winograd job
    outputs = weights.shape[2]
    y = new((len(x), x.shape[1] + 2 * padding[0] - 2, x.shape[2] + 2 * padding[1] - 2, outputs))
    describe_winograd(&job, x, y, padding)
    if outputs != job.y.row:
        weights, narrow = np.zeros((36, job.x.channels, job.y.row), REAL), weights
        weights[:, :, :outputs] = narrow
    bias = contiguous(bias)
    job.weights = <real*>data(weights, 36 * job.x.channels * job.y.row)
    job.bias = data(bias, outputs)
    run_winograd(winograd_blocks, &job, ceil_div(job.patches, PATCHES))
    return y


def winograd_weight_gradient(grad, x, padding):
    """The gradient of the transformed weights, as [parts, 36, C, O] to be summed."""
    cdef Winograd job
    describe_winograd(&job, x, grad, padding)
    job.parts = 2 if job.patches < 16 * PATCHES else 4 if job.patches < 64 * PATCHES else 8
    job.parts = min(job.parts, job.patches)
    result = new((job.parts, 36, job.x.channels, job.y.row))
    job.weights = writable(result, result.size)
    run_winograd(winograd_parts, &job, job.parts)
    return result[..., :job.y.channels]
