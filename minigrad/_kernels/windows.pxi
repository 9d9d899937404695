# Sliding windows that treat each channel alone: max pooling, and the weighted sums of average
# pooling and depthwise convolution. Images are [N, H, W, C]; a vector holds channels.
#
# A float32 sum stops growing properly once it dwarfs its terms, so long sums go on in float64.

from minigrad._kernels import kernels, quietly

cdef enum:
    SHORT_SUM = 64  # terms that float32 adds up to within about a millionth

cdef struct Span:  # the part of one window that lies inside the image, along one axis
    int64_t start, first_tap, count

cdef struct Windows:
    const real* x
    real* y  # the output, or its gradient
    real* dx
    real* winner  # max: the winning pixel's distance from the window's first pixel
    const real* weight  # [KH, KW, C], or NULL for ones
    const real* bias  # [C], or NULL
    real* dweight  # [N, KH * KW + 1, C]: the last row is the bias's
    const real* scale  # [OH, OW], or NULL for ones
    const Span* rows
    const Span* columns
    index images, height, width, channels, out_height, out_width, row_step, column_step
    index kernel_width, weights
    index area  # the most pixels in a window
    bint crowded  # do so many windows share a pixel that float32 cannot sum its gradient?
    real shrink  # a power of two that keeps an average's sum from overflowing, or 1

cdef enum Reduction:
    MAXIMUM, MAXIMUM_BACKWARD, WEIGHTED_SUM, WEIGHTED_SUM_BACKWARD


cdef struct Place:  # one vector of channels, in one window or in several along a row
    index at, step, out, channel, count  # step is from one window to the next, in x
    Span row, column
    const real* scale
    real* dweight


cdef inline void window_maximum(const Windows* w, Place p, const int WINDOWS) noexcept nogil:
    cdef vec[4] best, winner
    cdef vec value
    cdef const real* source
    cdef index i, j, k, pixel
    for k in range(WINDOWS):
        best[k], winner[k] = splat(-INFINITY), splat(0)
    for i in range(p.row.count):
        for j in range(p.column.count):
            pixel = i * w.row_step * w.width + j * w.column_step
            for k in range(WINDOWS):
                source = w.x + p.at + k * p.step + pixel * w.channels
                prefetch(source + 128 * LINE)  # the CPU's own prefetcher loses track of windows
                value = load(source, p.count)
                winner[k] = choose(beats(value, best[k]), splat(pixel), winner[k])
                best[k] = choose(beats(value, best[k]), value, best[k])
    for k in range(WINDOWS):
        store(w.y + p.out + k * w.channels, best[k], p.count)
        if w.winner != NULL:
            store(w.winner + p.out + k * w.channels, winner[k], p.count)


cdef inline void add_to_vector(real* target, vec value, index count) noexcept nogil:
    store(target, load(target, count) + value, count)


cdef inline void window_maximum_backward(const Windows* w, Place p) noexcept nogil:
    """With a small window and full vectors, adding to every pixel beats finding each winner."""
    cdef vec winner = load(w.winner + p.out, p.count), grad = load(w.y + p.out, p.count)
    cdef index i, j, pixel
    for i in range(p.row.count):
        for j in range(p.column.count):
            pixel = i * w.row_step * w.width + j * w.column_step
            add_to_vector(w.dx + p.at + pixel * w.channels,
                          choose(winner == splat(pixel), grad, splat(0)), p.count)


cdef inline void add_widely(double* target, vec value) noexcept nogil:
    cdef real[LANES] lanes
    cdef index i
    store(lanes, value, LANES)
    for i in range(LANES):
        target[i] += lanes[i]


cdef inline void window_sum(
    const Windows* w, Place p, const int WINDOWS, const bint LONG
) noexcept nogil:
    cdef vec[4] total
    cdef double[4][LANES] wide  # if LONG: what has been moved out of `total`
    cdef vec weight
    cdef index i, j, k, pixel, tap, terms = 0
    cdef real scale
    for k in range(WINDOWS):
        total[k] = splat(0) if w.bias == NULL else load(w.bias + p.channel, p.count)
    if LONG:
        memset(wide, 0, WINDOWS * LANES * sizeof(double))
    for i in range(p.row.count):
        pixel = p.at + i * w.row_step * w.width * w.channels
        tap = ((p.row.first_tap + i) * w.kernel_width + p.column.first_tap) * w.channels + p.channel
        for j in range(p.column.count):
            weight = splat(w.shrink) if w.weight == NULL else load(w.weight + tap, p.count)
            for k in range(WINDOWS):
                total[k] += weight * load(w.x + pixel + k * p.step, p.count)
            pixel, tap, terms = pixel + w.column_step * w.channels, tap + w.channels, terms + 1
            if LONG and terms % SHORT_SUM == 0:
                for k in range(WINDOWS):
                    add_widely(wide[k], total[k])
                    total[k] = splat(0)
    for k in range(WINDOWS):
        scale = 1 if p.scale == NULL else p.scale[k] / w.shrink
        if LONG:
            add_widely(wide[k], total[k])
            for i in range(min(p.count, <index>LANES)):
                w.y[p.out + k * w.channels + i] = wide[k][i] * scale
        else:
            store(w.y + p.out + k * w.channels, total[k] * splat(scale), p.count)


cdef inline void window_sum_backward(const Windows* w, Place p, const int WINDOWS) noexcept nogil:
    cdef vec[4] grad
    cdef vec weight, share = splat(0)
    cdef index i, j, k, pixel, tap
    for k in range(WINDOWS):
        grad[k] = load(w.y + p.out + k * w.channels, p.count)
        grad[k] *= splat(1 if p.scale == NULL else p.scale[k])
        share += grad[k]
    if w.weight != NULL:
        add_to_vector(p.dweight + w.weights + p.channel, share, p.count)
    for i in range(p.row.count):
        pixel = p.at + i * w.row_step * w.width * w.channels
        tap = ((p.row.first_tap + i) * w.kernel_width + p.column.first_tap) * w.channels + p.channel
        for j in range(p.column.count):
            weight = splat(1) if w.weight == NULL else load(w.weight + tap, p.count)
            for k in range(WINDOWS):
                add_to_vector(w.dx + pixel + k * p.step, weight * grad[k], p.count)
            if w.weight != NULL:
                share = splat(0)
                for k in range(WINDOWS):
                    share += load(w.x + pixel + k * p.step, p.count) * grad[k]
                add_to_vector(p.dweight + tap, share, p.count)
            pixel, tap = pixel + w.column_step * w.channels, tap + w.channels


cdef inline void visit(
    const Windows* w, Place p, const int WINDOWS, const Reduction WHICH, const bint LONG
) noexcept nogil:
    cdef index c, winner
    if WHICH == MAXIMUM_BACKWARD and (2 * w.area > LANES or w.channels % LANES):
        for c in range(w.channels if p.row.count and p.column.count else 0):
            winner = p.at + <index>w.winner[p.out + c] * w.channels + c
            w.dx[winner] += w.y[p.out + c]
        return
    p.channel, p.count = 0, w.channels
    while p.count > 0:
        if WHICH == MAXIMUM:
            window_maximum(w, p, WINDOWS)
        elif WHICH == MAXIMUM_BACKWARD:
            window_maximum_backward(w, p)
        elif WHICH == WEIGHTED_SUM:
            window_sum(w, p, WINDOWS, LONG)
        else:
            window_sum_backward(w, p, WINDOWS)
        p.at, p.out, p.channel = p.at + LANES, p.out + LANES, p.channel + LANES
        p.count -= LANES


cdef inline bint four_alike(const Span* s) noexcept nogil:
    """Are four windows equal and evenly spaced? Then one loop can serve them all."""
    cdef int k
    for k in range(1, 4):
        if s[k].count != s.count or s[k].first_tap != s.first_tap or (
            s[k].start - s.start != k * (s[1].start - s.start)
        ):
            return False
    return True


cdef void move_widely(reals sums, doubles wide, index count) noexcept nogil:
    cdef index i
    for i in range(count):
        wide[i], sums[i] = wide[i] + sums[i], 0


cdef inline void slide(
    Windows w, index start, index stop, double* wide_dweight, const Reduction WHICH, const bint LONG
) noexcept nogil:
    """Visit every window of some images."""
    cdef index n, i, j, visits, size = w.height * w.width * w.channels
    cdef index shares = w.weights + w.channels
    cdef bint has_dweight = WHICH == WEIGHTED_SUM_BACKWARD and w.weight != NULL
    cdef bint long_dweight = has_dweight and w.out_height * w.out_width > 4 * SHORT_SUM
    cdef Place p
    memset(&p, 0, sizeof(Place))
    for n in range(start, stop):
        if WHICH == MAXIMUM_BACKWARD or WHICH == WEIGHTED_SUM_BACKWARD:
            memset(w.dx + n * size, 0, size * sizeof(real))
        if has_dweight:
            p.dweight = w.dweight + n * shares
            memset(p.dweight, 0, shares * sizeof(real))
        if long_dweight:
            memset(wide_dweight, 0, shares * sizeof(double))
        visits = 0
        for i in range(w.out_height):
            j = 0
            while j < w.out_width:
                p.row, p.column = w.rows[i], w.columns[j]
                p.at = n * size + (p.row.start * w.width + p.column.start) * w.channels
                p.out = ((n * w.out_height + i) * w.out_width + j) * w.channels
                if w.scale != NULL:
                    p.scale = w.scale + i * w.out_width + j
                if WHICH != MAXIMUM_BACKWARD and j + 4 <= w.out_width and four_alike(w.columns + j):
                    p.step = (w.columns[j + 1].start - p.column.start) * w.channels
                    visit(&w, p, 4, WHICH, LONG)
                    j += 4
                else:
                    visit(&w, p, 1, WHICH, LONG)
                    j += 1
                visits += 1
                if long_dweight and visits % (2 * SHORT_SUM) == 0:
                    move_widely(p.dweight, wide_dweight, shares)
        for i in range(shares if long_dweight else 0):
            p.dweight[i] += wide_dweight[i]


cdef void maximum_task(void* job, index start, index stop, char* _scratch) noexcept nogil:
    slide((<Windows*>job)[0], start, stop, NULL, MAXIMUM, False)


cdef void maximum_backward_task(void* job, index start, index stop, char* _scratch) noexcept nogil:
    slide((<Windows*>job)[0], start, stop, NULL, MAXIMUM_BACKWARD, False)


cdef void sum_task(void* job, index start, index stop, char* _scratch) noexcept nogil:
    if REAL_BITS == 64 or (<Windows*>job).area <= SHORT_SUM:
        slide((<Windows*>job)[0], start, stop, NULL, WEIGHTED_SUM, False)
    else:
        slide((<Windows*>job)[0], start, stop, NULL, WEIGHTED_SUM, True)


cdef void sum_backward_task(void* job, index start, index stop, char* scratch) noexcept nogil:
    slide((<Windows*>job)[0], start, stop, <double*>scratch, WEIGHTED_SUM_BACKWARD, False)


cdef (index, double) coverage(const Span* spans, index count, index length) noexcept:
    """Along one axis: the longest span, and how many spans hold a pixel on average."""
    cdef index i, longest = 0, total = 0
    for i in range(count):
        longest, total = max(longest, spans[i].count), total + spans[i].count
    return longest, <double>total / length


cdef const Span* spans_within(table, index length, index step, index taps) except? NULL:
    cdef const Span* spans = <Span*>address(table, 3 * len(table), INT64)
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
    tallest, down = coverage(w.rows, w.out_height, w.height)
    widest, across = coverage(w.columns, w.out_width, w.width)
    w.area, w.crowded = tallest * widest, REAL_BITS == 32 and down * across > 4 * SHORT_SUM
    return w.images, w.out_height, w.out_width, w.channels


cdef int run_windows(Task task, Windows* w, x, y, dx) except -1:
    cdef index inputs = w.images * w.height * w.width * w.channels
    cdef index outputs = w.images * w.out_height * w.out_width * w.channels
    w.x, w.y, w.dx = data(x, inputs), <real*>data(y, outputs), writable(dx, inputs)
    cdef index scratch = (w.weights + w.channels) * sizeof(double) if w.dweight != NULL else 0
    return parallel(task, w, w.images, 2.0 * inputs + 4.0 * outputs, scratch)


cdef cast(array, dtype):
    return None if array is None else quietly(array.astype, dtype)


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
    if w.crowded:
        grad, winners = cast(grad, DOUBLE), cast(winners, DOUBLE)
        return cast(kernels[DOUBLE].max_pool_backward(grad, winners, shape, windows), REAL)
    dx, w.winner = new(shape), writable(winners, grad.size)
    run_windows(maximum_backward_task, &w, None, grad, dx)
    return dx


def window_sums(x, windows, weight, bias, scale):
    """y = scale * (bias + sum over the window of weight * x)"""
    cdef Windows w
    y = new(describe_windows(&w, x.shape, windows, weight))
    w.scale, w.bias = data(scale, w.out_height * w.out_width), data(bias, w.channels)
    cdef index terms = w.area if REAL_BITS == 64 else min(w.area, <index>SHORT_SUM)
    w.shrink = 1
    while weight is None and bias is None and scale is not None and w.shrink * terms > 1:
        w.shrink /= 2
    run_windows(sum_task, &w, x, y, None)
    return y


def window_sums_backward(grad, x, tuple shape, windows, weight, scale):
    """dx and, given a weight and x, each image's share of the weight's and bias's gradient."""
    cdef Windows w
    describe_windows(&w, shape, windows, weight)
    if w.crowded:
        grad, x, weight, scale = [cast(array, DOUBLE) for array in (grad, x, weight, scale)]
        dx, dweight = kernels[DOUBLE].window_sums_backward(grad, x, shape, windows, weight, scale)
        return cast(dx, REAL), cast(dweight, REAL)
    dx, dweight = new(shape), None if weight is None else new((w.images, w.weights + w.channels))
    w.scale = data(scale, w.out_height * w.out_width)
    w.dweight = writable(dweight, w.images * (w.weights + w.channels))
    run_windows(sum_backward_task, &w, x, grad, dx)
    return dx, dweight
