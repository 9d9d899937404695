# Winograd's F(2x2, 3x3) convolution (Lavin and Gray, 2015): a 2x2 patch of output comes from a
# 4x4 patch d of input with 16 multiplications for each pair of channels, not 36:
#
#     output = A' [ (G w G') * (B' d B) ] A         ' transposes, * is elementwise
#
# Summed over input channels, each of the 16 products is a matrix product, of one *plane* of the
# inputs and one of the weights. Larger patches would save more, but only at this size is each
# output made of its own window alone, and the same on every flat window.
#
# Uses patches.pxi for the transforms, tile.pxi for the weights' gradient, finish.pxi and sums.pxi.

cdef enum:
    PATCHES = 48  # transformed together, to stay in L2
    TILE = 12  # vectors of sums in a tile: 6 patches by 2, or 12 by 1

cdef struct Winograd:
    Images x, y
    Images taps  # the weights, as a 3x3 image for each input channel
    real* weights  # their planes
    const real* bias
    const real* y_grad  # laid out as y is, or NULL
    real* taps_grads  # [parts, C, 3, 3, O]
    index patches, parts, unit  # a part has a multiple of `unit` patches
    Finish finish

cdef struct Round:  # some patches, and the thread's memory for them
    Patch patches[PATCHES]
    index count
    real* inputs  # three sets of planes
    real* grads
    real* weight_grads
    index* input_channels  # offsets within a plane
    index* weight_rows
    index input_patches[PATCHES]

cdef struct Stream:  # pixels to fetch for the next round, a share at a time
    const real* start
    index share


cdef Stream stream(const Images* m, index first, index count, index shares) noexcept nogil:
    """About the pixels that these patches are the first to touch."""
    cdef double per_patch = <double>m.height * m.width * m.channels / (m.down * m.across)
    return Stream(m.data + <index>((first + m.across) * per_patch),
                  <index>(count * per_patch / shares) + 1)


cdef inline void fetch(Stream* s) noexcept nogil:
    cdef index i
    for i in range(ceil_div(s.share, LINE)):
        prefetch(s.start + i * LINE)
    s.start += s.share


cdef inline void add_plane(
    vec* total, const Winograd* job, const Round* r, index top, index c, int plane, const int VECS
) noexcept nogil:
    """Rows past the last patch are in the plane too, and their sums go unused."""
    cdef const real* inputs = r.inputs + plane * job.x.plane + top * LANES
    cdef const real* weights = job.weights + plane * job.taps.plane + c
    cdef vec[2] weight
    cdef index k, left = job.x.channels
    cdef int i, j
    while left > 0:
        for k in range(min(left, <index>LANES)):
            for j in range(VECS):
                weight[j] = load(weights + j * LANES, LANES)
            for i in range(TILE // VECS):
                for j in range(VECS):
                    total[i * VECS + j] += splat(inputs[i * LANES + k]) * weight[j]
            weights += job.y.row
        inputs, left = inputs + PATCHES * LANES, left - LANES


cdef inline void output_tile(
    const Winograd* job, const Round* r, index top, index c, Stream* ahead, const int VECS
) noexcept nogil:
    """The outputs of the patches from `top` on, in VECS vectors of channels from c on."""
    cdef vec[TILE] upper, lower
    cdef vec[TILE][2][4] rows
    cdef vec bias
    cdef Images y = job.y
    cdef int i, j, k
    for j in range(4):  # A' down a column m of planes: m0 + m1 + m2 and m1 - m2 + m3, in registers
        for i in range(TILE):
            upper[i] = lower[i] = splat(0)
        add_plane(upper, job, r, top, c, 4 + j, VECS)
        fetch(&ahead[0])
        add_plane(lower, job, r, top, c, 8 + j, VECS)
        for i in range(TILE):
            upper[i], lower[i] = upper[i] + lower[i], upper[i] - lower[i]
        add_plane(upper, job, r, top, c, j, VECS)
        fetch(&ahead[1])
        add_plane(lower, job, r, top, c, 12 + j, VECS)
        for i in range(TILE):
            rows[i][0][j], rows[i][1][j] = upper[i], lower[i]
    for j in range(VECS):
        bias = splat(0) if job.bias == NULL else load(job.bias + c, y.channels - c)
        for i in range(min(<index>TILE // VECS, r.count - top)):
            for k in range(2):
                finish_row(&y, r.patches[top + i], k, c, rows[i * VECS + j][k], bias, OUTPUT)
        c += LANES


cdef void convolve(const Winograd* job, Round* r, index first) noexcept nogil:
    cdef index i, pair, vectors = job.y.row // LANES
    cdef index shares = 4 * ceil_div(r.count * vectors, TILE)
    cdef Stream[2] ahead
    ahead[0] = stream(&job.x, first + r.count, r.count, shares)
    ahead[1] = stream(&job.y, first + r.count, r.count, shares)
    list_patches(&job.y, first, r.count, r.patches)
    for pair in range(vectors // 2):
        for i in range(ceil_div(r.count, TILE // 2)):
            output_tile(job, r, i * (TILE // 2), 2 * pair * LANES, ahead, 2)
    for i in range(ceil_div(r.count, TILE) if vectors % 2 else 0):
        output_tile(job, r, i * TILE, job.y.row - LANES, ahead, 1)


cdef void add_weight_gradient(
    const Winograd* job, Round* r, index first, bint accumulate
) noexcept nogil:
    """In each plane, weight_grads += inputs' @ grads."""
    cdef Images grad = job.y
    cdef Product p
    cdef index plane, strip
    grad.data = <real*>job.y_grad
    list_patches(&grad, first, r.count, r.patches)
    to_planes(grad, r.patches, r.count, r.grads, OUTPUT_GRADIENT)
    cdef Stream ahead = stream(&grad, first + r.count, r.count, PLANES)
    p.a_row, p.a_depth, p.c_row, p.bias = r.input_channels, r.input_patches, r.weight_rows, NULL
    p.rows, p.depth, p.b_stride, p.accumulate = job.x.channels, r.count, grad.row, accumulate
    for plane in range(PLANES):
        p.a = r.inputs + plane * job.x.plane
        p.ahead, p.ahead_step = ahead.start + plane * ahead.share, ceil_div(ahead.share, p.rows)
        for strip in range(ceil_div(grad.row, STRIP)):
            p.b = r.grads + plane * grad.plane + strip * STRIP
            p.c = r.weight_grads + plane * job.taps.plane + strip * STRIP
            p.columns = min(<index>STRIP, grad.row - strip * STRIP)
            multiply_strip(&p)
            p.ahead_step = 0


cdef void store_weight_gradient(const Winograd* job, const Round* r, index part) noexcept nogil:
    cdef Images taps = job.taps
    cdef Patch p
    cdef index i, j
    for i in range(job.x.channels):
        p = Patch(job.taps_grads + (part * job.x.channels + i) * 9 * taps.channels, 0, 0)
        for j in range(taps.row // LANES):
            patch_from_planes(&taps, p, j * LANES, r.weight_grads + i * taps.row, WEIGHT_GRADIENT)


cdef inline index values_before(const Images* m, index patch) noexcept nogil:
    """Before the row of patches that this one is in."""
    cdef index row = patch // m.across
    return (row // m.down * m.height + row % m.down * 2) * m.width * m.channels


cdef void winograd_parts(void* data, index start, index stop, char* scratch) noexcept nogil:
    cdef const Winograd* job = <Winograd*>data
    cdef index part, i, first, patch, end, even
    cdef Round r
    r.inputs = <real*>scratch
    r.grads = r.inputs + PLANES * job.x.plane
    r.weight_grads = r.grads + PLANES * job.y.plane
    r.input_channels = <index*>(r.weight_grads + PLANES * job.taps.plane)
    r.weight_rows = r.input_channels + job.x.channels
    for i in range(job.x.channels):
        r.input_channels[i] = i // LANES * job.x.vector_step + i % LANES
        r.weight_rows[i] = i * job.y.row
    for i in range(PATCHES):
        r.input_patches[i] = i * LANES
    for part in range(start, stop):
        first = patch = job.patches // job.unit * part // job.parts * job.unit
        end = job.patches // job.unit * (part + 1) // job.parts * job.unit
        while patch < end:
            even = ceil_div(end - patch, ceil_div(end - patch, PATCHES))  # no short last round
            r.count = min(ceil_div(even, TILE) * TILE, end - patch)
            list_patches(&job.x, patch, r.count, r.patches)
            to_planes(job.x, r.patches, r.count, r.inputs, INPUT)
            if job.y_grad != NULL:
                add_weight_gradient(job, &r, patch, patch > first)
            convolve(job, &r, patch)
            if job.finish.y != NULL:
                i = values_before(&job.y, patch)
                finish_span(&job.finish, i, values_before(&job.y, patch + r.count) - i)
            patch += r.count
        if job.y_grad != NULL:
            store_weight_gradient(job, &r, part)


cdef void weight_planes(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef const Winograd* job = <Winograd*>data
    cdef Patch p
    cdef index i
    for i in range(start, stop):
        list_patches(&job.taps, i, 1, &p)
        to_planes(job.taps, &p, 1, job.weights + i * job.taps.row, WEIGHT)


def winograd_weights(taps):
    """Taps [C, 3, 3, O], with their planes."""
    cdef Winograd job
    if taps.ndim != 4 or taps.shape[1:3] != (3, 3):
        raise RuntimeError(f"expected 3x3 taps, got shape {taps.shape}")
    taps = contiguous(taps)
    job.taps = images_of(taps, (0, 0), 1, 1, len(taps))
    planes = new((PLANES, job.taps.plane))
    job.weights = writable(planes, PLANES * job.taps.plane)
    parallel(weight_planes, &job, len(taps), 0.25 * PLANES * job.taps.plane, 0)
    return taps, planes


def winograd(x, tuple weights, bias, padding, y_grad, tuple finish=None):
    """Convolve x [N, H, W, C] with `winograd_weights`. Given y_grad, also give their gradient."""
    cdef Winograd job
    taps, planes = weights
    cdef index channels = x.shape[3], outputs = taps.shape[3]
    if len(taps) != channels:
        raise RuntimeError(f"cannot convolve {channels} channels with taps of shape {taps.shape}")
    y = new((len(x), x.shape[1] + 2 * padding[0] - 2, x.shape[2] + 2 * padding[1] - 2, outputs))
    cdef index down = ceil_div(y.shape[1], 2), across = ceil_div(y.shape[2], 2)
    bias, taps_grads = contiguous(bias), None
    job.x = images_of(x, padding, down, across, PATCHES)
    job.x.patch_step, job.x.vector_step = LANES, PATCHES * LANES  # a tile needs one pointer
    job.y = images_of(y, (0, 0), down, across, PATCHES)
    job.taps = images_of(taps, (0, 0), 1, 1, channels)
    job.bias, job.y_grad = data(bias, outputs), data(y_grad, y.size)
    job.weights = writable(planes, PLANES * job.taps.plane)
    _alive = read_finish(&job.finish, finish, y, outputs)
    job.unit = 1 if finish is None else across

    job.patches = len(x) * down * across
    cdef double work = job.patches * job.x.row * (job.y.row + 32) / 3.0
    job.parts = min(pieces_for(work), ceil_div(job.patches, TILE))
    if y_grad is not None:  # by shape alone, because the parts are summed
        job.parts = min(ceil_div(job.patches, 4 * TILE), PARTS * ceil_div(job.patches, 1 << 17))
        taps_grads = new((job.parts, taps.size))
        job.taps_grads = writable(taps_grads, job.parts * taps.size)
    cdef index scratch = PLANES * (job.x.plane + job.y.plane + job.taps.plane) * sizeof(real)
    scratch += 2 * channels * sizeof(index)
    parallel(winograd_parts, &job, job.parts, work, scratch)
    return y, None if y_grad is None else channel_sums(taps_grads, taps.size).reshape(taps.shape)


def has_zero(ndarray x not None):
    x = contiguous(x)
    cdef const real* values = data(x, size_of(x))
    cdef real_bits found = 0
    cdef index i
    for i in range(size_of(x)):
        found |= values[i] == 0
    return found != 0
