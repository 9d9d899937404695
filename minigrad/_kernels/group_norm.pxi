# Layer and group normalization. x is [examples, groups, channels, positions], and each *row*, one
# group of one example, is normalised on its own. Weight and bias are [groups, channels].
# Uses sums.pxi, and the moments of batch_norm.pxi.

cdef struct RowNorm:
    const real* x
    const real* grad
    const real* weight
    const real* bias
    real* out
    double* moments  # [rows, 2]: mean and 1 / deviation
    real* sums  # [parts, 2, groups, channels]: shares of the weight's and the bias's gradient
    index rows, groups, channels, positions, parts
    double eps
    bint centres  # RMS norm does not: its mean counts as 0


cdef inline (double, double) row_sums(
    const real* x, const real* grad, const real* weight, index length, double centre
) noexcept nogil:
    """With d = x - centre: the sums of d and d * d, or of g and g * d for g = grad * weight."""
    cdef double[32] first, second  # 32 running sums, which the compiler keeps in vectors
    cdef double d, term, total = 0, product = 0
    cdef index block, i, j
    for i in range(32):
        first[i] = second[i] = 0
    for block in range(length // 32):
        for i in range(32):
            j = block * 32 + i
            d = x[j] - centre
            term = d if grad == NULL else grad[j] if weight == NULL else grad[j] * weight[j]
            first[i] += term
            second[i] += term * d
    for j in range(length - length % 32, length):
        d = x[j] - centre
        term = d if grad == NULL else grad[j] if weight == NULL else grad[j] * weight[j]
        total, product = total + term, product + term * d
    for i in range(8):
        first[i] += first[i + 8] + first[i + 16] + first[i + 24]
        second[i] += second[i + 8] + second[i + 16] + second[i + 24]
    for i in range(8):
        total, product = total + first[i], product + second[i]
    return total, product


cdef struct Moments:
    real centre, error, inv_std  # the mean is centre + error


cdef inline Moments moments_of(const double* saved) noexcept nogil:
    return Moments(saved[0], rounding_error(saved[0]), saved[1])


cdef inline real standard(real x, Moments m) noexcept nogil:
    return (x - m.centre - m.error) * m.inv_std


cdef void normalize_rows(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef RowNorm job = (<RowNorm*>data)[0]
    cdef double guess, total, squares, variance
    cdef const real* x
    cdef real* y
    cdef real gamma, beta
    cdef Moments m
    cdef index row, first, c, j, n = job.channels * job.positions
    for row in range(start, stop):
        x, y, first = job.x + row * n, job.out + row * n, row % job.groups * job.channels
        guess = x[0] if job.centres else 0
        total, squares = row_sums(x, NULL, NULL, n, guess)
        total = total if job.centres else 0
        job.moments[2 * row], variance = moments_from(guess, total, squares, n)
        job.moments[2 * row + 1] = 1 / sqrt(variance + job.eps)
        m = moments_of(job.moments + 2 * row)
        if job.positions == 1:
            for j in range(n):
                y[j] = standard(x[j], m) * job.weight[first + j] + job.bias[first + j]
            continue
        for c in range(job.channels):
            gamma, beta = job.weight[first + c], job.bias[first + c]
            for j in range(c * job.positions, (c + 1) * job.positions):
                y[j] = standard(x[j], m) * gamma + beta


cdef inline void row_gradient(
    const real* x, const real* grad, const real* weight, index channels, index positions,
    const double* moments, bint centres, reals dx, reals dweight, reals dbias,
) noexcept nogil:
    """With g = grad * weight:  dx = inv_std * (g - mean(g) - x_hat * mean(g * x_hat))"""
    cdef Moments m = moments_of(moments)
    cdef double total = 0, product = 0, own_total, own_product
    cdef index c, j, n = channels * positions
    if positions == 1:
        total, product = row_sums(x, grad, weight, n, moments[0])
    for c in range(channels if positions > 1 else 0):
        j = c * positions
        own_total, own_product = row_sums(x + j, grad + j, NULL, positions, moments[0])
        dweight[c], dbias[c] = dweight[c] + own_product * moments[1], dbias[c] + own_total
        total, product = total + weight[c] * own_total, product + weight[c] * own_product
    cdef real shift = total / n if centres else 0, slope = product * moments[1] / n
    if positions == 1:
        for j in range(n):
            dx[j] = m.inv_std * (grad[j] * weight[j] - shift - standard(x[j], m) * slope)
            dweight[j], dbias[j] = dweight[j] + grad[j] * standard(x[j], m), dbias[j] + grad[j]
    for c in range(channels if positions > 1 else 0):
        for j in range(c * positions, (c + 1) * positions):
            dx[j] = m.inv_std * (grad[j] * weight[c] - shift - standard(x[j], m) * slope)


cdef void row_gradients(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef RowNorm job = (<RowNorm*>data)[0]
    cdef index part, row, at, first, size = job.groups * job.channels
    cdef real* sums
    for part in range(start, stop):
        sums = job.sums + part * 2 * size
        memset(sums, 0, 2 * size * sizeof(real))
        for row in range(job.rows * part // job.parts, job.rows * (part + 1) // job.parts):
            at, first = row * job.channels * job.positions, row % job.groups * job.channels
            row_gradient(job.x + at, job.grad + at, job.weight + first, job.channels, job.positions,
                         job.moments + 2 * row, job.centres, job.out + at, sums + first,
                         sums + size + first)


cdef int describe_rows(RowNorm* job, x, tuple blocks, weight, moments, out) except -1:
    examples, job.groups, job.channels, job.positions = blocks
    job.rows = examples * job.groups
    cdef index size = job.rows * job.channels * job.positions
    job.x, job.out = data(x, size), writable(out, size)
    job.weight = data(weight, job.groups * job.channels)
    job.moments = <double*>address(moments, 2 * job.rows, DOUBLE)
    return 0


def group_norm(x, tuple blocks, weight, bias, double eps, bint centres=True):
    """The output, and the moments that backward needs. x must not be empty."""
    cdef RowNorm job
    y, moments = new_like(x), empty((blocks[0], blocks[1], 2), DOUBLE)
    describe_rows(&job, x, blocks, weight, moments, y)
    job.bias, job.eps, job.centres = data(bias, job.groups * job.channels), eps, centres
    parallel(normalize_rows, &job, job.rows, 2.0 * size_of(y), 0)
    return y, moments


def group_norm_backward(grad, x, tuple blocks, weight, moments, bint centres=True):
    """dx, and dweight followed by dbias in one array."""
    cdef RowNorm job
    dx, job.centres = new_like(x), centres
    describe_rows(&job, x, blocks, weight, moments, dx)
    job.parts = 2 * max(1, min(job.rows // job.groups // 32, 8 + job.rows // 8192))
    if size_of(dx) >= LARGE_BATCH:
        job.parts = max(job.parts, min(job.rows, <index>PARTS))
    # The parts are added in float64. Each is short, since it is summed in x's dtype.
    job.parts = max(job.parts, 2 * ceil_div(job.rows // job.groups, 2 * 256))
    sums = new((job.parts, 2, job.groups, job.channels))
    job.grad, job.sums = data(grad, size_of(dx)), writable(sums, size_of(sums))
    parallel(row_gradients, &job, job.parts, 3.0 * size_of(dx), 0)
    return dx, channel_sums(sums, 2 * job.groups * job.channels)
