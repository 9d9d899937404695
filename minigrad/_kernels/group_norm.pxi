# Layer and group normalization: x is [examples, groups, length], and each row of `length`
# values is normalised on its own. Weight and bias are [groups, length].

cdef struct RowNorm:
    const real* x
    const real* grad
    const real* weight
    const real* bias
    real* out
    double* moments  # [rows, 2]: mean and 1 / deviation
    real* sums  # [parts, 2, groups, length]: shares of the weight's and the bias's gradient
    index rows, groups, length, parts
    double eps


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
            term = d if grad == NULL else grad[j] * weight[j]
            first[i] += term
            second[i] += term * d
    for j in range(length - length % 32, length):
        d = x[j] - centre
        term = d if grad == NULL else grad[j] * weight[j]
        total, product = total + term, product + term * d
    for i in range(8):
        first[i] += first[i + 8] + first[i + 16] + first[i + 24]
        second[i] += second[i + 8] + second[i + 16] + second[i + 24]
    for i in range(8):
        total, product = total + first[i], product + second[i]
    return total, product


cdef void normalize_rows(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef RowNorm job = (<RowNorm*>data)[0]
    cdef const real* x
    cdef const real* weight
    cdef const real* bias
    cdef double total, squares, offset, mean
    cdef real centre, error, inv_std
    cdef index row, j, n = job.length
    for row in range(start, stop):
        x = job.x + row * n
        weight, bias = job.weight + row % job.groups * n, job.bias + row % job.groups * n
        total, squares = row_sums(x, NULL, NULL, n, x[0])
        offset = total / n
        job.moments[2 * row] = mean = x[0] + offset
        job.moments[2 * row + 1] = 1 / sqrt(max(squares / n - offset * offset, 0.0) + job.eps)
        centre, error, inv_std = mean, mean - <real>mean, job.moments[2 * row + 1]
        for j in range(n):
            job.out[row * n + j] = (x[j] - centre - error) * inv_std * weight[j] + bias[j]


cdef inline void row_gradient(
    const real* x, const real* grad, const real* weight, index n, const double* moments,
    reals dx, reals dweight, reals dbias,
) noexcept nogil:
    cdef double total, product
    total, product = row_sums(x, grad, weight, n, moments[0])
    cdef real centre = moments[0], error = moments[0] - <real>moments[0], inv_std = moments[1]
    cdef real x_hat, shift = total / n, slope = product * moments[1] / n
    cdef index j
    for j in range(n):
        x_hat = (x[j] - centre - error) * inv_std
        dx[j] = inv_std * (grad[j] * weight[j] - shift - x_hat * slope)
        dweight[j] += grad[j] * x_hat
        dbias[j] += grad[j]


cdef void row_gradients(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef RowNorm job = (<RowNorm*>data)[0]
    cdef index part, row, at, group, n = job.length, size = job.groups * n
    cdef real* sums
    for part in range(start, stop):
        sums = job.sums + part * 2 * size
        memset(sums, 0, 2 * size * sizeof(real))
        for row in range(job.rows * part // job.parts, job.rows * (part + 1) // job.parts):
            at, group = row * n, row % job.groups * n
            row_gradient(job.x + at, job.grad + at, job.weight + group, n, job.moments + 2 * row,
                         job.out + at, sums + group, sums + size + group)


cdef int describe_rows(RowNorm* job, x, weight, moments, out) except -1:
    examples, job.groups, job.length = x.shape
    job.rows = examples * job.groups
    job.x, job.out = data(x, job.rows * job.length), writable(out, job.rows * job.length)
    job.weight = data(weight, job.groups * job.length)
    job.moments = statistics(moments, job.rows)
    return 0


def group_norm(x, weight, bias, double eps):
    """The output, and the moments that backward needs. x must not be empty."""
    cdef RowNorm job
    y, moments = new(x.shape), empty((*x.shape[:2], 2), DOUBLE)
    describe_rows(&job, x, weight, moments, y)
    job.bias, job.eps = data(bias, job.groups * job.length), eps
    parallel(normalize_rows, &job, job.rows, 2.0 * job.rows * job.length, 0)
    return y, moments


def group_norm_backward(grad, x, weight, moments):
    """dx, and [parts, 2, groups, length] to be summed into dweight and dbias."""
    cdef RowNorm job
    dx = new(x.shape)
    describe_rows(&job, x, weight, moments, dx)
    job.parts = 2 * max(1, min(job.rows // job.groups // 32, 8 + job.rows // 8192))
    sums = new((job.parts, 2, job.groups, job.length))
    job.grad, job.sums = data(grad, job.rows * job.length), writable(sums, sums.size)
    parallel(row_gradients, &job, job.parts, 3.0 * job.rows * job.length, 0)
    return dx, sums
