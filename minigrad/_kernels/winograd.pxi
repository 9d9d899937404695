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


cdef inline void transform(vec* v, const Transform WHICH) noexcept nogil:
    """One row or column of a patch, in place."""
    cdef vec two = splat(2), four = splat(4), five = splat(5), eight = splat(8), a, b, c, d
    if WHICH == INPUT:
        a, b, c, d = v[4] - four * v[2], v[3] - four * v[1], v[4] - v[2], two * (v[3] - v[1])
        v[0], v[5] = four * v[0] - five * v[2] + v[4], four * v[1] - five * v[3] + v[5]
    elif WHICH == OUTPUT_GRADIENT:
        a, b, c, d = v[0] + v[2], v[1] + v[3], v[0] + four * v[2], two * v[1] + eight * v[3]
        v[5] = v[3]
    else:
        a, b, c, d = v[1] + v[2], v[1] - v[2], v[3] + v[4], v[3] - v[4]
        v[0], v[1], v[2], v[3] = v[0] + a + c, b + two * d, a + four * c, b + eight * d + v[5]
        return
    v[1], v[2], v[3], v[4] = a + b, a - b, c + d, c - d


cdef struct Images:
    real* data
    index height, width, channels, pad_top, pad_left
    index row, plane  # strides of the transformed patches: [36, patches, whole vectors]

cdef struct Winograd:
    Images x, y
    const real* weights  # [36, C, y.row]
    const real* bias
    const real* y_grad  # laid out as y is
    real* weight_grads  # [parts, 36, C, y.row]
    index down, across, patches, parts

cdef struct Patch:  # one vector's worth of channels
    real* corner
    index pixel, row, count  # strides, and channels left
    index top, left, height, width


cdef inline bint inside(index place, index length) noexcept nogil:
    return <size_t>place < <size_t>length


cdef inline void to_planes(Patch p, real* planes, index plane, const Transform T) noexcept nogil:
    cdef vec[6][6] half
    cdef vec[6] v
    cdef index i, j, size = 6 if T == INPUT else 4
    for i in range(size):
        for j in range(size):
            v[j] = splat(0)
            if inside(p.top + i, p.height) and inside(p.left + j, p.width):
                v[j] = load(p.corner + i * p.row + j * p.pixel, p.count)
        transform(v, T)
        for j in range(6):
            half[i][j] = v[j]
    for j in range(6):
        for i in range(size):
            v[i] = half[i][j]
        transform(v, T)
        for i in range(6):
            store(planes + (6 * i + j) * plane, v[i], LANES)


cdef inline void from_planes(Patch p, const real* planes, index plane, vec bias) noexcept nogil:
    cdef vec[4][6] half
    cdef vec[6] v
    cdef index i, j
    for j in range(6):
        for i in range(6):
            v[i] = load(planes + (6 * i + j) * plane, LANES)
        transform(v, OUTPUT)
        for i in range(4):
            half[i][j] = v[i]
    for i in range(4):
        transform(half[i], OUTPUT)
        for j in range(4):
            if p.top + i < p.height and p.left + j < p.width:
                store(p.corner + i * p.row + j * p.pixel, half[i][j] + bias, p.count)


cdef inline void move_patches(
    const Winograd* job, Images images, index first, index count, real* planes, const Transform T
) noexcept nogil:
    """Transform patches on their way from the images to the planes, or for OUTPUT back."""
    cdef Patch p
    cdef index i, c, n = first // (job.across * job.down)
    cdef index down = first // job.across % job.down, across = first % job.across
    p.height, p.width = images.height, images.width
    p.pixel, p.row = images.channels, images.width * images.channels
    for i in range(count):
        p.top, p.left, c = 4 * down - images.pad_top, 4 * across - images.pad_left, 0
        while c < images.channels:
            p.corner = images.data + (n * p.height + p.top) * p.row + p.left * p.pixel + c
            p.count = images.channels - c
            if T == OUTPUT:
                from_planes(p, planes + i * images.row + c, images.plane,
                            splat(0) if job.bias == NULL else load(job.bias + c, p.count))
            else:
                to_planes(p, planes + i * images.row + c, images.plane, T)
            c += LANES
        across += 1
        if across == job.across:
            n, down, across = n + (down + 1 == job.down), (down + 1) % job.down, 0


cdef struct Stream:  # pixels to fetch while the products are computed, a 36th at a time
    const real* start
    index share


cdef Stream stream(const Winograd* job, const Images* images, index first) noexcept nogil:
    """About the pixels that PATCHES patches are the first to touch."""
    cdef double per_patch = <double>images.height * images.width * images.channels
    per_patch /= job.down * job.across
    return Stream(images.data + <index>((first + job.across) * per_patch),
                  <index>(PATCHES * per_patch / 36) + 1)


cdef inline void fetch(Stream s, index step) noexcept nogil:
    cdef index i
    for i in range(ceil_div(s.share, LINE)):
        prefetch(s.start + step * s.share + i * LINE)


cdef void multiply_plane(Product p, const real* a, const real* b, real* c) noexcept nogil:
    cdef index j
    for j in range(ceil_div(p.b_stride, STRIP)):
        p.a, p.b, p.c = a, b + j * STRIP, c + j * STRIP
        p.columns = min(<index>STRIP, p.b_stride - j * STRIP)
        multiply_strip(&p)


cdef void winograd_parts(void* data, index start, index stop, char* scratch) noexcept nogil:
    cdef const Winograd* job = <Winograd*>data
    cdef Images x = job.x, y = job.y, grad = job.y
    cdef index part, i, count, first, patch, end, size = x.channels * y.row
    cdef index longest = max(<index>PATCHES, x.channels)
    cdef real* inputs = <real*>scratch
    cdef real* outputs = inputs + 36 * x.plane
    cdef index* ones = <index*>(outputs + 36 * y.plane)
    cdef index* x_rows = ones + longest
    cdef index* y_rows = x_rows + longest
    cdef Stream next_x, next_y, next_grad
    cdef Product forward, backward  # inputs @ weights, and inputs' @ grads
    for i in range(longest):
        ones[i], x_rows[i], y_rows[i] = i, i * x.row, i * y.row
    memset(&forward, 0, sizeof(Product))
    forward.c_row, forward.b_stride = y_rows, y.row
    backward, grad.data = forward, <real*>job.y_grad
    forward.a_row, forward.a_depth, forward.depth = x_rows, ones, x.channels
    backward.a_row, backward.a_depth, backward.rows = ones, x_rows, x.channels
    for part in range(start, stop):
        first = patch = job.patches * part // job.parts
        end = job.patches * (part + 1) // job.parts
        while patch < end:
            forward.rows = backward.depth = count = min(<index>PATCHES, end - patch)
            next_x, next_y = stream(job, &x, patch + count), stream(job, &y, patch)
            next_grad, backward.accumulate = next_y, patch > first
            move_patches(job, x, patch, count, inputs, INPUT)
            if job.y_grad != NULL:
                move_patches(job, grad, patch, count, outputs, OUTPUT_GRADIENT)
                next_grad = stream(job, &grad, patch + count)
            for i in range(36):
                fetch(next_x, i)
                if job.y_grad != NULL:
                    fetch(next_grad, i)
                    multiply_plane(backward, inputs + i * x.plane, outputs + i * y.plane,
                                   job.weight_grads + (part * 36 + i) * size)
                fetch(next_y, i)
                multiply_plane(forward, inputs + i * x.plane, job.weights + i * size,
                               outputs + i * y.plane)
            move_patches(job, y, patch, count, outputs, OUTPUT)
            patch += count


cdef int describe_images(Images* images, array, padding) except -1:
    _, images.height, images.width, images.channels = array.shape
    images.data = <real*>data(array, array.size)
    images.pad_top, images.pad_left = padding
    images.row = whole_vectors(images.channels)
    images.plane = PATCHES * images.row + LINE  # a power of two would crowd one cache set
    return 0


def winograd(x, weights, bias, padding, y_grad):
    """Convolve x [N, H, W, C] with transformed weights [36, C, O].

    Given y_grad, also return the transformed weights' gradient, as [parts, 36, C, O] to be summed.
    """
    cdef Winograd job
    outputs, weight_grads = weights.shape[2], None
    y = new((len(x), x.shape[1] + 2 * padding[0] - 2, x.shape[2] + 2 * padding[1] - 2, outputs))
    describe_images(&job.x, x, padding)
    describe_images(&job.y, y, (0, 0))
    job.down, job.across = ceil_div(job.y.height, 4), ceil_div(job.y.width, 4)
    job.patches = len(x) * job.down * job.across
    cdef double work = <double>job.patches * job.x.row * (job.y.row + 32)
    job.parts = min(pieces_for(work), ceil_div(job.patches, PATCHES))
    if y_grad is not None:  # by shape alone, because the parts are summed
        job.parts = 2 if job.patches < 16 * PATCHES else 4 if job.patches < 64 * PATCHES else 8
        job.parts = min(job.parts, job.patches)
        weight_grads = new((job.parts, 36, job.x.channels, job.y.row))
    if outputs != job.y.row:
        weights = frame(weights[..., None], job.x.channels, job.y.row, 0, 0)
    bias = contiguous(bias)
    job.weights = data(weights, 36 * job.x.channels * job.y.row)
    job.bias, job.y_grad = data(bias, outputs), data(y_grad, y.size)
    job.weight_grads = writable(weight_grads, job.parts * 36 * job.x.channels * job.y.row)
    cdef index scratch = 36 * (job.x.plane + job.y.plane) * sizeof(real)
    scratch += 3 * (PATCHES + job.x.channels) * sizeof(index)
    parallel(winograd_parts, &job, job.parts, work, scratch)
    return y, None if y_grad is None else weight_grads[..., :outputs]
