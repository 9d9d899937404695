# Sliding windows that treat each channel alone: max pooling, and the weighted sums of average
# pooling and depthwise convolution. Images are [N, H, W, C]; a vector holds channels.

cdef struct Span:  # the part of one window that lies inside the image, along one axis
    int64_t start, first_tap, count

cdef struct Windows:
    const real* x
    real* y  # the output, or its gradient
    real* dx
    real* winner  # max: the winning pixel's distance from the window's first pixel
    const real* weight  # [KH, KW, C], or NULL for ones
    real* dweight  # [N, KH, KW, C]
    const real* scale  # [OH, OW], or NULL for ones
    const Span* rows
    const Span* columns
    index images, height, width, channels, out_height, out_width, row_step, column_step
    index kernel_width, weights

cdef enum Reduction:
    MAXIMUM, MAXIMUM_BACKWARD, WEIGHTED_SUM, WEIGHTED_SUM_BACKWARD


cdef inline void window_maximum(
    const Windows* w, index at, index out, Span row, Span column, index count
) noexcept nogil:
    cdef vec value, best = splat(-INFINITY), winner = splat(0)
    cdef index i, j, pixel
    for i in range(row.count):
        for j in range(column.count):
            pixel = i * w.row_step * w.width + j * w.column_step
            value = load(w.x + at + pixel * w.channels, count)
            winner = choose(beats(value, best), splat(pixel), winner)
            best = choose(beats(value, best), value, best)
    store(w.y + out, best, count)
    if w.winner != NULL:
        store(w.winner + out, winner, count)


cdef inline void window_sum(
    const Windows* w, index at, index out, Span row, Span column, index count,
    index channel, real scale, real* dweight, const bint BACKWARD,
) noexcept nogil:
    cdef vec weight, total = load(w.y + out, count) * splat(scale) if BACKWARD else splat(0)
    cdef index i, j, pixel, tap
    for i in range(row.count):
        pixel = at + i * w.row_step * w.width * w.channels
        tap = ((row.first_tap + i) * w.kernel_width + column.first_tap) * w.channels + channel
        for j in range(column.count):
            weight = splat(1) if w.weight == NULL else load(w.weight + tap, count)
            if not BACKWARD:
                total += weight * load(w.x + pixel, count)
            else:
                store(w.dx + pixel, load(w.dx + pixel, count) + weight * total, count)
                if w.weight != NULL:
                    store(dweight + tap,
                          load(dweight + tap, count) + load(w.x + pixel, count) * total, count)
            pixel += w.column_step * w.channels
            tap += w.channels
    if not BACKWARD:
        store(w.y + out, total * splat(scale), count)


cdef inline void slide(Windows w, index start, index stop, const Reduction WHICH) noexcept nogil:
    """Visit every window of some images."""
    cdef index n, i, j, c, at, out, size = w.height * w.width * w.channels
    cdef real* dweight = NULL
    cdef real scale
    cdef Span row, column
    for n in range(start, stop):
        if WHICH == MAXIMUM_BACKWARD or WHICH == WEIGHTED_SUM_BACKWARD:
            memset(w.dx + n * size, 0, size * sizeof(real))
        if WHICH == WEIGHTED_SUM_BACKWARD and w.weight != NULL:
            dweight = w.dweight + n * w.weights
            memset(dweight, 0, w.weights * sizeof(real))
        for i in range(w.out_height):
            for j in range(w.out_width):
                row, column, c = w.rows[i], w.columns[j], 0
                at = n * size + (row.start * w.width + column.start) * w.channels
                out = ((n * w.out_height + i) * w.out_width + j) * w.channels
                scale = 1 if w.scale == NULL else w.scale[i * w.out_width + j]
                if WHICH == MAXIMUM_BACKWARD:
                    for c in range(w.channels if row.count and column.count else 0):
                        w.dx[at + <index>w.winner[out + c] * w.channels + c] += w.y[out + c]
                    continue
                while c < w.channels:
                    if WHICH == MAXIMUM:
                        window_maximum(&w, at + c, out + c, row, column, w.channels - c)
                    else:
                        window_sum(&w, at + c, out + c, row, column, w.channels - c,
                                   c, scale, dweight, WHICH == WEIGHTED_SUM_BACKWARD)
                    c += LANES


cdef void maximum_task(void* job, index start, index stop, char* _scratch) noexcept nogil:
    if (<Windows*>job).dx == NULL:
        slide((<Windows*>job)[0], start, stop, MAXIMUM)
    else:
        slide((<Windows*>job)[0], start, stop, MAXIMUM_BACKWARD)


cdef void sum_task(void* job, index start, index stop, char* _scratch) noexcept nogil:
    if (<Windows*>job).dx == NULL:
        slide((<Windows*>job)[0], start, stop, WEIGHTED_SUM)
    else:
        slide((<Windows*>job)[0], start, stop, WEIGHTED_SUM_BACKWARD)


cdef const Span* spans_within(table, index length, index step, index taps) except? NULL:
    cdef const Span* spans = <Span*>address(table, 3 * len(table), sizeof(int64_t))
    cdef Span span
    cdef index i
    for i in range(len(table)):
        span = spans[i]
        if min(span.start, span.first_tap, span.count, step) < 0 or (
            span.start + (span.count - 1) * step >= length or span.first_tap + span.count > taps
        ):
            raise RuntimeError("a window leaves its image")
    return spans


cdef tuple describe_windows(Windows* w, tuple shape, windows, weight):
    """`windows` is (row spans, column spans, dilation). Returns the output's shape."""
    memset(w, 0, sizeof(Windows))
    w.images, w.height, w.width, w.channels = shape
    rows, columns, (w.row_step, w.column_step) = windows
    cdef index kernel_height = 1 << 30
    w.kernel_width = 1 << 20
    if weight is not None:
        kernel_height, w.kernel_width, _ = weight.shape
        w.weights = kernel_height * w.kernel_width * w.channels
        w.weight = data(weight, w.weights)
    w.out_height, w.out_width = len(rows), len(columns)
    w.rows = spans_within(rows, w.height, w.row_step, kernel_height)
    w.columns = spans_within(columns, w.width, w.column_step, w.kernel_width)
    return w.images, w.out_height, w.out_width, w.channels


cdef int run_windows(Task task, Windows* w, x, y, dx) except -1:
    cdef index inputs = w.images * w.height * w.width * w.channels
    cdef index outputs = w.images * w.out_height * w.out_width * w.channels
    w.x, w.y, w.dx = data(x, inputs), <real*>data(y, outputs), writable(dx, inputs)
    return parallel(task, w, w.images, 2.0 * inputs + 4.0 * outputs, 0)


def max_pool(x, windows, bint find_winners):
    """The maxima, and where they were."""
    cdef Windows w
    shape = describe_windows(&w, x.shape, windows, None)
    y, winners = new(shape), new(shape) if find_winners else None
    if REAL_BITS == 32 and w.height * w.width > 1 << 24:  # distances are stored as floats
        if windows[0][:, 2].max() * w.row_step * w.width > 1 << 24:
            raise RuntimeError("max pooling: a window's rows may span at most 2**24 pixels")
    w.winner = writable(winners, y.size)
    run_windows(maximum_task, &w, x, y, None)
    return y, winners


def max_pool_backward(grad, winners, tuple shape, windows):
    cdef Windows w
    describe_windows(&w, shape, windows, None)
    dx = new(shape)
    w.winner = writable(winners, grad.size)
    run_windows(maximum_task, &w, None, grad, dx)
    return dx


def window_sums(x, windows, weight, scale):
    """y = scale * (sum over the window of weight * x)"""
    cdef Windows w
    y = new(describe_windows(&w, x.shape, windows, weight))
    w.scale = data(scale, w.out_height * w.out_width)
    run_windows(sum_task, &w, x, y, None)
    return y


def window_sums_backward(grad, x, tuple shape, windows, weight, scale):
    """dx, and each image's share of the weight's gradient. Only that one needs x."""
    cdef Windows w
    describe_windows(&w, shape, windows, weight)
    dx, dweight = new(shape), None if weight is None else new((w.images, *weight.shape))
    w.scale = data(scale, w.out_height * w.out_width)
    w.dweight = writable(dweight, w.images * w.weights)
    run_windows(sum_task, &w, x, grad, dx)
    return dx, dweight
