# Batch normalization: the formulas of ops/batch_norm.py, as loops. Each way takes two passes over
# the batch, one that sums and one that writes, with a line or two for each channel between them.
#
# If Cython is new to you: `cdef` declares C types; skip `noexcept`, `except` and `nogil`. `real` is
# float32 or float64, as the tensors are; `reals` points at them; `index` is an integer; `<T>` is a
# cast. A pointer plus a number points that many elements further on.
#
# The batch is seen as a matrix with a row for each example. Each column belongs to one channel, so
# (N, C) is itself, and (N, C, H, W) has H * W columns a channel. From sweeps.pxi, this file uses:
#   b, a Batch     channels b.first to b.stop, with b.m values each; b.spare is room to work in
#   k, a Chunk     k.rows by k.columns of the matrices k.x, k.dy and k.out; rows are k.stride apart
#   sweep(b, loop, n)        calls loop(k, n) on every chunk
#   sweep_sums(b, loop, n)   also adds the loop's two sums a column, k.total and k.products, up into
#                            two a channel, b.total and b.products
#   per_column(k, numbers)   turns a number for each channel into one for each column

cdef struct Norm:
    double eps
    bint training
    const real* weight  # the rest have a number for each channel. These two may be NULL
    const real* bias
    double* mean
    double* variance
    double* inv_std  # 1 / sqrt(variance + eps)
    double* gamma
    double* beta
    double* gamma_over_std
    double* mean_dy
    double* mean_dy_x_hat
    real* dgamma
    real* dbeta


cdef int norm_forward(Batch* b, const void* norm) except -1 nogil:
    cdef Norm n = (<Norm*>norm)[0]
    cdef index c
    n.gamma, n.beta = b.spare[0], b.spare[1]
    if n.training:
        for c in range(b.first, b.stop):
            n.mean[c] = first_value(b, c)  # a guess, near enough for the sums to keep their digits
        sweep_sums(b, sum_deviations, &n)
        for c in range(b.first, b.stop):
            n.mean[c], n.variance[c] = moments_from(n.mean[c], b.total[c], b.products[c], b.m)
    for c in range(b.first, b.stop):
        n.inv_std[c] = 1 / sqrt(n.variance[c] + n.eps)
    for c in range(b.first, b.stop):
        n.gamma[c] = 1 if n.weight == NULL else n.weight[c]
        n.beta[c] = 0 if n.bias == NULL else n.bias[c]
    mend_beta(b, &n)
    return sweep(b, normalize, &n)


cdef void sum_deviations(Chunk* k, const void* norm) noexcept nogil:
    cdef const real* guess = per_column(k, (<Norm*>norm).mean)
    cdef index i
    for i in range(k.rows // 4):  # four rows at once make fewer trips to the sums
        add_deviations(k, guess, k.x + 4 * i * k.stride, 4)
    for i in range(k.rows // 4 * 4, k.rows):
        add_deviations(k, guess, k.x + i * k.stride, 1)


cdef inline void add_deviations(
    Chunk* k, const real* guess, const real* x, const int ROWS
) noexcept nogil:
    cdef double deviation, deviations, squares
    cdef index i, j, stride = k.stride
    for j in range(k.columns):
        deviations, squares = k.total[j], k.products[j]
        for i in range(ROWS):
            deviation = <double>x[i * stride + j] - guess[j]
            deviations += deviation
            squares += deviation * deviation
        k.total[j], k.products[j] = deviations, squares


cdef inline (double, double) moments_from(
    double guess, double deviations, double squares, double m
) noexcept nogil:
    """The mean and the variance of m values, from the sums of x - guess and of its square."""
    cdef double offset = deviations * (1 / m), variance = squares * (1 / m) - offset * offset
    return guess + offset, 0 if variance < 0 else variance


cdef void normalize(Chunk* k, const void* norm) noexcept nogil:
    cdef const Norm* n = <Norm*>norm
    cdef const real* mean = per_column(k, n.mean)
    cdef const real* inv_std = per_column(k, n.inv_std)
    cdef const real* gamma = per_column(k, n.gamma)
    cdef const real* beta = per_column(k, n.beta)
    cdef const real* x = k.x
    cdef reals y = k.out
    cdef real x_hat
    cdef index _row, j
    for _row in range(k.rows):
        for j in range(k.columns):
            x_hat = (x[j] - mean[j]) * inv_std[j]
            y[j] = gamma[j] * x_hat + beta[j]
        x, y = x + k.stride, y + k.stride


cdef int norm_backward(Batch* b, const void* norm) except -1 nogil:
    cdef Norm n = (<Norm*>norm)[0]
    cdef double dgamma, dbeta, share = 1.0 / b.m
    cdef index c
    n.gamma_over_std, n.mean_dy, n.mean_dy_x_hat = b.spare[0], b.spare[1], b.spare[2]
    sweep_sums(b, sum_gradients, &n)
    for c in range(b.first, b.stop):
        dbeta = b.total[c]  # sum(dy)
        dgamma = b.products[c] * n.inv_std[c]  # sum(dy * x_hat)
        n.dgamma[c], n.dbeta[c] = dgamma, dbeta
        n.mean_dy[c], n.mean_dy_x_hat[c] = dbeta * share, dgamma * share
    mend_gradients(b, &n)
    for c in range(b.first, b.stop):
        n.gamma_over_std[c] = n.inv_std[c] * (1 if n.weight == NULL else n.weight[c])
    if b.out == NULL:  # nobody wants dx
        return 0
    return sweep(b, input_gradient if n.training else scale_gradient, &n)


cdef void sum_gradients(Chunk* k, const void* norm) noexcept nogil:
    cdef const real* mean = per_column(k, (<Norm*>norm).mean)
    cdef index i
    for i in range(k.rows // 4):
        add_gradients(k, mean, k.x + 4 * i * k.stride, k.dy + 4 * i * k.stride, 4)
    for i in range(k.rows // 4 * 4, k.rows):
        add_gradients(k, mean, k.x + i * k.stride, k.dy + i * k.stride, 1)


cdef inline void add_gradients(
    Chunk* k, const real* mean, const real* x, const real* dy, const int ROWS
) noexcept nogil:
    cdef double sum_dy, sum_dy_deviation
    cdef index i, j, stride = k.stride
    for j in range(k.columns):
        sum_dy, sum_dy_deviation = k.total[j], k.products[j]
        for i in range(ROWS):
            sum_dy += dy[i * stride + j]
            sum_dy_deviation += dy[i * stride + j] * (<double>x[i * stride + j] - mean[j])
        k.total[j], k.products[j] = sum_dy, sum_dy_deviation


cdef void input_gradient(Chunk* k, const void* norm) noexcept nogil:
    cdef const Norm* n = <Norm*>norm
    cdef const real* mean = per_column(k, n.mean)
    cdef const real* inv_std = per_column(k, n.inv_std)
    cdef const real* gamma_over_std = per_column(k, n.gamma_over_std)
    cdef const real* mean_dy = per_column(k, n.mean_dy)
    cdef const real* mean_dy_x_hat = per_column(k, n.mean_dy_x_hat)
    cdef const real* x = k.x
    cdef const real* dy = k.dy
    cdef reals dx = k.out
    cdef real x_hat
    cdef index _row, j
    for _row in range(k.rows):
        for j in range(k.columns):
            x_hat = (x[j] - mean[j]) * inv_std[j]
            dx[j] = gamma_over_std[j] * (dy[j] - mean_dy[j] - x_hat * mean_dy_x_hat[j])
        x, dy, dx = x + k.stride, dy + k.stride, dx + k.stride


cdef void scale_gradient(Chunk* k, const void* norm) noexcept nogil:
    """In eval mode the mean and the variance are constants, so no gradient passes through them."""
    cdef const real* gamma_over_std = per_column(k, (<Norm*>norm).gamma_over_std)
    cdef index i, j
    for i in range(k.rows):
        for j in range(k.columns):
            k.out[i * k.stride + j] = gamma_over_std[j] * k.dy[i * k.stride + j]


# That was the algorithm; the rest can be skipped.
#
# The loops subtract a mean that is rounded to `real`, so their x_hat is too large by a tiny amount,
# the same for a whole channel. That shows when the mean dwarfs the deviation, so it is made up for.

cdef inline double rounding_error(double mean) noexcept nogil:
    return mean - <real>mean


cdef inline void mend_beta(const Batch* b, Norm* n) noexcept nogil:
    cdef index c
    for c in range(b.first, b.stop):
        n.beta[c] -= n.gamma[c] * rounding_error(n.mean[c]) * n.inv_std[c]


cdef inline void mend_gradients(const Batch* b, Norm* n) noexcept nogil:
    cdef double excess, dgamma, share = 1.0 / b.m
    cdef index c
    for c in range(b.first, b.stop):
        excess = rounding_error(n.mean[c]) * n.inv_std[c]
        dgamma = b.products[c] * n.inv_std[c] - (excess * b.total[c] if excess else 0)  # no 0 * inf
        n.dgamma[c], n.mean_dy_x_hat[c] = dgamma, dgamma * share
        n.mean_dy[c] -= excess * dgamma * share


# What Python calls. It checks the arrays, and `over_batch` calls norm_forward or norm_backward.
# x is (N, C, ...), and `moments` is [3, C]: mean, variance and inv_std.

cdef Norm norm_of(moments, gamma, index channels) except *:
    cdef Norm n
    n.mean, n.weight = <double*>address(moments, 3 * channels, DOUBLE), data(gamma, channels)
    n.variance, n.inv_std = n.mean + channels, n.mean + 2 * channels
    return n


cdef normalize_into(y, ndarray x, gamma, beta, mean, variance, double eps, const Rider* rider):
    cdef index c, channels = channels_of(x)
    gamma, beta, moments = contiguous(gamma), contiguous(beta), empty((3, channels), DOUBLE)
    cdef Norm n = norm_of(moments, gamma, channels)
    n.eps, n.training, n.bias = eps, mean is None, data(beta, channels)
    mean, variance = contiguous(mean), contiguous(variance)
    cdef const real* given_mean = data(mean, channels)
    cdef const real* given_variance = data(variance, channels)
    for c in range(channels if given_mean != NULL and given_variance != NULL else 0):
        n.mean[c], n.variance[c] = given_mean[c], given_variance[c]
    over_batch(norm_forward, &n, x, None, y, channels, inner_of(x), rider)
    return moments


cdef gradient_into(dx, dy, ndarray x, gamma, moments, bint training, const Rider* rider):
    cdef index channels = channels_of(x)
    gamma, dgamma, dbeta = contiguous(gamma), new((channels,)), new((channels,))
    cdef Norm n = norm_of(moments, gamma, channels)
    n.training, n.dgamma, n.dbeta = training, writable(dgamma, channels), writable(dbeta, channels)
    over_batch(norm_backward, &n, x, dy, dx, channels, inner_of(x), rider)
    return dgamma, dbeta


def batch_norm(ndarray x not None, gamma, beta, mean, variance, double eps):
    """y and the moments: those given or, for None, the batch's."""
    x = dense(x)
    y = new_stored_like(x)
    return y, normalize_into(y, x, gamma, beta, mean, variance, eps, NULL)


def batch_norm_backward(dy, ndarray x not None, gamma, moments, bint training, bint need_dx):
    """dx, dgamma and dbeta."""
    x = dense(x)
    dx = new_stored_like(x) if need_dx else None
    dgamma, dbeta = gradient_into(dx, stored_like(dy, x), x, gamma, moments, training, NULL)
    return dx, dgamma, dbeta


def track_moments(running_mean, running_var, batches, moments, momentum, double m):
    """Move the running statistics towards a batch's mean and *unbiased* variance, and count it."""
    cdef index c, channels = len(running_mean)
    plain_mean, plain_var = contiguous(running_mean), contiguous(running_var)
    cdef real* mean = writable(plain_mean, channels)
    cdef real* variance = writable(plain_var, channels)
    cdef const double* batch = <double*>address(moments, max(len(moments), 2) * channels, DOUBLE)
    count = 1 if batches is None else batches.item() + 1
    cdef double share = 1.0 / count if momentum is None else momentum
    if batches is not None:
        batches.fill(count)
    for c in range(channels):
        mean[c] = (1 - share) * mean[c] + share * batch[c]
        variance[c] = (1 - share) * variance[c] + share * (m / (m - 1)) * batch[channels + c]
    write_back(running_mean, plain_mean)
    write_back(running_var, plain_var)
