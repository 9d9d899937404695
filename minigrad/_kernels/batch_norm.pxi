# Batch normalization: the formulas of ops/batch_norm.py, as loops. Each way takes two passes over
# the batch, one that sums and one that writes, with a line or two for each channel between them.
#
# Uses sweeps.pxi, of which you need to know only this:
#   over_batch(method, n, x, dy, out, ...)  calls method(b, n), for channels b.first to b.stop
#   sweep(b, loop, n)        calls loop(k, n) on each chunk k of the batch: a matrix with rows of
#                            examples, in which each column belongs to one channel
#   sweep_sums(b, loop, n)   also adds k.total and k.products up by channel, into those of b
#   per_column(k, numbers)   turns a number for each channel into one for each column

cdef struct Norm:
    double eps
    bint training
    double* mean  # these have a number for each channel
    double* variance
    double* inv_std  # 1 / sqrt(variance + eps)
    double* gamma
    double* beta
    double* mean_dy
    double* mean_dy_x_hat
    real* dgamma
    real* dbeta


cdef int norm_forward(Batch* b, const void* norm) except -1 nogil:
    cdef Norm n = (<Norm*>norm)[0]
    cdef index c
    if n.training:
        for c in range(b.first, b.stop):
            n.mean[c] = first_value(b, c)  # a guess: sums of deviations from it keep their digits
        sweep_sums(b, sum_deviations, &n)
        for c in range(b.first, b.stop):
            n.mean[c], n.variance[c] = moments_from(n.mean[c], b.total[c], b.products[c], b.m)
    for c in range(b.first, b.stop):
        n.inv_std[c] = 1 / sqrt(n.variance[c] + n.eps)
        n.beta[c] -= n.gamma[c] * n.inv_std[c] * rounding_error(n.mean[c])
    return sweep(b, normalize, &n)


cdef void sum_deviations(Chunk* k, const void* norm) noexcept nogil:
    cdef const real* guess = per_column(k, (<Norm*>norm).mean)
    cdef double deviation
    cdef index i, j
    for i in range(k.rows):
        for j in range(k.columns):
            deviation = <double>k.x[i * k.stride + j] - guess[j]
            k.total[j] += deviation
            k.products[j] += deviation * deviation


cdef inline (double, double) moments_from(
    double guess, double deviations, double squares, double m
) noexcept nogil:
    """The mean and the variance of m values, from the sums of x - guess and of its square."""
    cdef double offset = deviations * (1 / m), variance = squares * (1 / m) - offset * offset
    return guess + offset, 0 if variance < 0 else variance


cdef inline double rounding_error(double mean) noexcept nogil:
    """The loops subtract a mean that is rounded to `real`. This is what that leaves in x - mean."""
    return mean - <real>mean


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
    cdef double dgamma, dbeta, error, share = 1.0 / b.m
    cdef index c
    sweep_sums(b, sum_gradients, &n)
    for c in range(b.first, b.stop):
        error = rounding_error(n.mean[c])
        dbeta = b.total[c]  # sum(dy)
        dgamma = (b.products[c] - (error * dbeta if error else 0)) * n.inv_std[c]  # sum(dy * x_hat)
        n.dgamma[c], n.dbeta[c] = dgamma, dbeta
        n.mean_dy_x_hat[c] = dgamma * share
        n.mean_dy[c] = (dbeta - error * n.inv_std[c] * dgamma) * share
        n.gamma[c] *= n.inv_std[c]  # from here on, gamma / std
    if b.out == NULL:  # nobody wants dx
        return 0
    return sweep(b, input_gradient if n.training else scale_gradient, &n)


cdef void sum_gradients(Chunk* k, const void* norm) noexcept nogil:
    cdef const real* mean = per_column(k, (<Norm*>norm).mean)
    cdef double dy
    cdef index i, j
    for i in range(k.rows):
        for j in range(k.columns):
            dy = k.dy[i * k.stride + j]
            k.total[j] += dy
            k.products[j] += dy * (<double>k.x[i * k.stride + j] - mean[j])


cdef void input_gradient(Chunk* k, const void* norm) noexcept nogil:
    cdef const Norm* n = <Norm*>norm
    cdef const real* mean = per_column(k, n.mean)
    cdef const real* inv_std = per_column(k, n.inv_std)
    cdef const real* gamma_over_std = per_column(k, n.gamma)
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
    cdef const real* gamma_over_std = per_column(k, (<Norm*>norm).gamma)
    cdef index i, j
    for i in range(k.rows):
        for j in range(k.columns):
            k.out[i * k.stride + j] = gamma_over_std[j] * k.dy[i * k.stride + j]


# What Python calls. x is (N, C, ...), and `moments` is [3, C]: mean, variance and inv_std.

def batch_norm(ndarray x not None, gamma, beta, mean, variance, double eps):
    """y and the moments: those given or, for None, the batch's."""
    cdef index channels = channels_of(x)
    moments, work = empty((3, channels), DOUBLE), empty((2, channels), DOUBLE)
    cdef Norm n
    n.eps, n.training, n.inv_std = eps, mean is None, row_of(moments, 2, channels)
    n.mean = filled_row(moments, 0, mean, 0)
    n.variance = filled_row(moments, 1, variance, 0)
    n.gamma, n.beta = filled_row(work, 0, gamma, 1), filled_row(work, 1, beta, 0)
    x = dense(x)
    y = new_stored_like(x)
    over_batch(norm_forward, &n, x, None, y, channels, inner_of(x))
    return y, moments


def batch_norm_backward(dy, ndarray x not None, gamma, moments, bint training, bint need_dx):
    """dx, dgamma and dbeta."""
    cdef index channels = channels_of(x)
    dgamma, dbeta, work = new((channels,)), new((channels,)), empty((3, channels), DOUBLE)
    cdef Norm n
    n.training, n.gamma = training, filled_row(work, 0, gamma, 1)
    n.mean, n.inv_std = row_of(moments, 0, channels), row_of(moments, 2, channels)
    n.mean_dy, n.mean_dy_x_hat = row_of(work, 1, channels), row_of(work, 2, channels)
    n.dgamma, n.dbeta = writable(dgamma, channels), writable(dbeta, channels)
    x = dense(x)
    dx = new_stored_like(x) if need_dx else None
    over_batch(norm_backward, &n, x, stored_like(dy, x), dx, channels, inner_of(x))
    return dx, dgamma, dbeta


def track_moments(running_mean, running_var, batches, moments, momentum, double m):
    """Move the running statistics towards a batch's mean and *unbiased* variance, and count it."""
    cdef index c, channels = len(running_mean)
    plain_mean, plain_var = contiguous(running_mean), contiguous(running_var)
    cdef real* mean = writable(plain_mean, channels)
    cdef real* variance = writable(plain_var, channels)
    cdef const double* batch_mean = row_of(moments, 0, channels)
    cdef const double* batch_variance = row_of(moments, 1, channels)
    count = 1 if batches is None else batches.item() + 1
    cdef double share = 1.0 / count if momentum is None else momentum
    if batches is not None:
        batches.fill(count)
    for c in range(channels):
        mean[c] = (1 - share) * mean[c] + share * batch_mean[c]
        variance[c] = (1 - share) * variance[c] + share * (m / (m - 1)) * batch_variance[c]
    write_back(running_mean, plain_mean)
    write_back(running_var, plain_var)
