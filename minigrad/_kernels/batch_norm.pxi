# Batch normalization. Forward and backward are each two sweeps over memory (see sweeps.pxi): one
# that sums over the batch, and one that writes the result. Between them is a line a channel.

cdef struct Norm:  # each has a value for every channel; a Batch has those from b.first on
    double* mean
    double* variance
    const real* gamma  # or NULL
    const real* beta  # or NULL
    real* dgamma
    real* dbeta
    double eps
    bint training


cdef int take_moments(Batch* b, Norm n) except -1 nogil:
    """mean = sum(x) / m and variance = sum((x - mean)**2) / m, in one sweep."""
    cdef double* centre = b.table[<int>CENTRE]
    cdef double offset, spread, share = 1.0 / b.count
    cdef index c
    for c in range(b.channels):  # sums around one of the channel's own values do not cancel
        centre[c] = b.x[c * b.inner]
    sweep(b, MOMENTS)  # sums of d = x - centre, and of d * d
    for c in range(b.channels):
        offset = b.sums[c] * share
        spread = b.sums[b.channels + c] * share - offset * offset
        n.mean[b.first + c] = centre[c] + offset
        n.variance[b.first + c] = 0 if spread < 0 else spread
    return 0


cdef void fill_table(Batch* b, Norm n) noexcept nogil:
    cdef double* inv_std = b.table[<int>INV_STD]
    cdef index c
    memcpy(b.table[<int>CENTRE], n.mean + b.first, b.channels * sizeof(double))
    for c in range(b.channels):
        inv_std[c] = 1 / sqrt(n.variance[b.first + c] + n.eps)
    for c in range(b.channels):
        b.table[<int>SCALE][c] = inv_std[c] * (1 if n.gamma == NULL else n.gamma[b.first + c])


cdef inline double rounding_error(double mean) noexcept nogil:
    """What `x - mean` misses when the mean is rounded to `real`; the shift makes up for it."""
    return mean - <real>mean


cdef int norm_forward(Batch* b, const void* arguments) except -1 nogil:
    """y = gamma * (x - mean) / sqrt(variance + eps) + beta"""
    cdef Norm n = (<Norm*>arguments)[0]
    cdef index c
    if n.training:
        take_moments(b, n)
    fill_table(b, n)
    for c in range(b.channels):
        b.table[<int>SHIFT][c] = (0 if n.beta == NULL else n.beta[b.first + c]) - (
            rounding_error(n.mean[b.first + c]) * b.table[<int>SCALE][c]
        )
    return sweep(b, NORMALIZE)  # y = (x - CENTRE) * SCALE + SHIFT


cdef int norm_backward(Batch* b, const void* arguments) except -1 nogil:
    """dbeta = sum(grad), dgamma = sum(grad * x_hat), and in training

    dx = gamma / sqrt(variance + eps) * (grad - mean(grad) - x_hat * mean(grad * x_hat))
    """
    cdef Norm n = (<Norm*>arguments)[0]
    cdef double* inv_std = b.table[<int>INV_STD]
    cdef double* slope = b.table[<int>SLOPE]
    cdef double share = 1.0 / b.count
    cdef index c
    fill_table(b, n)
    sweep(b, GRADIENT_SUMS)  # sums of grad, and of grad * (x - mean)
    for c in range(b.channels):
        n.dbeta[b.first + c] = b.sums[c]
        n.dgamma[b.first + c] = b.sums[b.channels + c] * inv_std[c]
    if b.out == NULL:
        return 0
    if not n.training:  # the statistics are constants, so dx = SCALE * grad
        for c in range(b.channels):
            b.table[<int>CENTRE][c] = b.table[<int>SHIFT][c] = 0
        b.x = b.grad
        return sweep(b, NORMALIZE)
    for c in range(b.channels):
        slope[c] = b.sums[b.channels + c] * inv_std[c] * share
        b.table[<int>SHIFT][c] = b.sums[c] * share - (
            rounding_error(n.mean[b.first + c]) * inv_std[c] * slope[c]
        )
    return sweep(b, INPUT_GRADIENT)  # dx = SCALE * (grad - SHIFT - x_hat * SLOPE)


cdef inline double* statistics(moments, index channels) except NULL:
    return <double*>address(moments, 2 * channels, DOUBLE)


def batch_norm(ndarray x not None, index channels, index inner, moments, gamma, beta, double eps):
    """y, and the mean and biased variance [2, channels]: those given, or for None the batch's."""
    cdef Norm n
    n.training, n.eps = moments is None, eps
    if n.training:
        moments = empty((2, channels), DOUBLE)
    x, gamma, beta, y = contiguous(x), contiguous(gamma), contiguous(beta), new_like(x)
    n.gamma, n.beta = data(gamma, channels), data(beta, channels)
    n.mean = statistics(moments, channels)
    n.variance = n.mean + channels
    over_batch(norm_forward, &n, x, None, y, channels, inner)
    return y, moments


def batch_norm_backward(
    grad, ndarray x not None, index channels, index inner, moments, gamma, double eps,
    bint training, bint need_dx,
):
    """dx, dgamma and dbeta."""
    cdef Norm n
    x, grad, gamma = contiguous(x), contiguous(grad), contiguous(gamma)
    dx, dgamma, dbeta = new_like(x) if need_dx else None, new((channels,)), new((channels,))
    n.mean, n.gamma = statistics(moments, channels), data(gamma, channels)
    n.variance, n.training, n.eps = n.mean + channels, training, eps
    n.dgamma, n.dbeta = writable(dgamma, channels), writable(dbeta, channels)
    over_batch(norm_backward, &n, x, grad, dx, channels, inner)
    return dx, dgamma, dbeta


def blend_moments(running_mean, running_var, moments, double momentum, double count):
    """Move the running statistics towards a batch's mean and *unbiased* variance."""
    cdef index c, channels = len(running_mean)
    cdef const double* batch = statistics(moments, channels)
    plain_mean, plain_var = contiguous(running_mean), contiguous(running_var)
    cdef real* mean = writable(plain_mean, channels)
    cdef real* variance = writable(plain_var, channels)
    cdef double keep = 1 - momentum, unbiased = count / (count - 1)
    for c in range(channels):
        mean[c] = keep * mean[c] + momentum * batch[c]
        variance[c] = keep * variance[c] + momentum * unbiased * batch[channels + c]
    write_back(running_mean, plain_mean)
    write_back(running_var, plain_var)
