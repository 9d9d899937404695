# What minigrad.compile fuses: work on a result while it is still in the cache. The arithmetic is
# that of the separate kernels, so the bits are too. Uses batch_norm.pxi and activations.pxi.

cdef struct Finish:  # y = activation(BN(y) + other), where each part may be missing
    real* y
    const real* other
    real* tables  # BN's mean, inv_std, gamma and beta. Each goes round the channels, and LANES on
    index channels, turn  # turn is LANES % channels
    int kind  # of activation, or -1
    real slope


cdef read_finish(Finish* f, tuple finish, ndarray y, index channels):
    """`finish` is None, or (gamma, beta, mean, variance, other, eps, activation, slope) for a y
    whose channels are last in memory. Returns what must be kept alive."""
    f.y = NULL
    if finish is None:
        return None
    gamma, beta, mean, variance, other, eps, activation, f.slope = finish
    other, tables = stored_like(other, y), None
    f.y, f.other, f.tables = elements(y, y), elements(other, y), NULL
    f.channels, f.turn = channels, LANES % channels
    f.kind = -1 if activation is None else ACTIVATIONS[activation]
    if mean is not None:
        tables = new((4, channels + LANES))
        f.tables = writable(tables, 4 * (channels + LANES))
        fill_tables(f, contiguous(gamma), contiguous(beta), contiguous(mean), contiguous(variance),
                    eps)
    return other, tables


cdef int fill_tables(
    const Finish* f, ndarray gamma, ndarray beta, ndarray mean, ndarray variance, double eps
) except -1:
    cdef index i, c, channels = f.channels, row = f.channels + LANES
    cdef const real* given[4]
    given[:] = [data(mean, channels), data(variance, channels), data(gamma, channels),
                data(beta, channels)]
    cdef reals table = f.tables
    if given[1] == NULL:
        raise RuntimeError("a mean needs its variance")
    for c in range(channels):
        table[c], table[row + c] = given[0][c], 1 / sqrt(given[1][c] + eps)
    for i in range(2, 4):
        for c in range(channels):
            table[i * row + c] = 3 - i if given[i] == NULL else given[i][c]
    for i in range(4 if channels % LANES else 0):
        for c in range(channels, row):
            table[i * row + c] = table[i * row + c - channels]
    return 0


cdef inline void finish_vector(const Finish* f, index at, index c, index count) noexcept nogil:
    cdef vec x_hat, y = load(f.y + at, count)
    cdef index row = f.channels + LANES
    if f.tables != NULL:
        x_hat = (y - load(f.tables + c, LANES)) * load(f.tables + row + c, LANES)
        y = load(f.tables + 2 * row + c, LANES) * x_hat + load(f.tables + 3 * row + c, LANES)
    if f.other != NULL:
        y += load(f.other + at, count)
    store(f.y + at, choose(y <= splat(0), splat(0), y) if f.kind == RELU else y, count)


cdef void finish_span(const void* finish, index at, index count) noexcept nogil:
    cdef Finish f = (<Finish*>finish)[0]
    cdef index i, c = at % f.channels
    if f.tables != NULL or f.other != NULL or f.kind == RELU:
        for i in range(count // LANES):
            finish_vector(&f, at + i * LANES, c, LANES)
            c += f.turn - (f.channels if c + f.turn >= f.channels else 0)
        if count % LANES:
            finish_vector(&f, at + count - count % LANES, c, count % LANES)
    if f.kind >= 0 and f.kind != RELU:
        activate(f.y + at, f.y + at, count, f.kind, f.slope)


def batch_norm_then(
    ndarray x not None, gamma, beta, mean, variance, other, eps, str activation, slope
):
    """`batch_norm`, + other, and an activation."""
    cdef Finish f
    x = dense(x)
    y = new_stored_like(x)
    _alive = read_finish(&f, (None, None, None, None, other, eps, activation, slope), y, 1)
    cdef Rider rider = Rider(finish_span, &f, False)
    return y, normalize_into(y, x, gamma, beta, mean, variance, eps, &rider)


cdef void activation_backward_span(const void* each, index at, index count) noexcept nogil:
    activation_backward_loop(<Each*>each, at, at + count)


def batch_norm_then_backward(
    ndarray grad not None, ndarray y not None, ndarray x not None, gamma, moments, bint training,
    bint keep_dy, str activation, double slope,
):
    """dx, dgamma, dbeta and, if it is to be kept, the gradient before the activation."""
    cdef Each job
    x = dense(x)
    grad, y, dy = stored_like(grad, x), stored_like(y, x), new_stored_like(x)
    job.a, job.b, job.out = elements(y, x), elements(grad, x), elements(dy, x)
    job.kind, job.setting[0] = ACTIVATIONS[activation], slope
    cdef Rider rider = Rider(activation_backward_span, &job, True)
    dx = new_stored_like(x) if keep_dy or not training else dy
    dgamma, dbeta = gradient_into(dx, dy, x, gamma, moments, training, &rider)
    return dx, dgamma, dbeta, dy if keep_dy else None
