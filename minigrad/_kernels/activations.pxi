# Activations. The C library's exp takes one number at a time, so we have our own.
# Uses elementwise.pxi.

cdef enum Activation:
    SIGMOID, TANH, RELU, LEAKY_RELU

cdef dict ACTIVATIONS = {"sigmoid": SIGMOID, "tanh": TANH, "relu": RELU, "leaky_relu": LEAKY_RELU}


cdef inline real exp_minus(real x, const int ONE) noexcept nogil:
    """exp(x) - ONE for x <= 0, where ONE is 0 or 1. What would be subnormal is 0.

    With x = n log(2) + r and |r| <= log(2) / 2, exp(x) = 2**n * (1 + r + r**2 / 2 + ...).
    """
    cdef int term, fraction_bits = 23 if REAL_BITS == 32 else 52
    cdef real lowest = -87.3365 if REAL_BITS == 32 else -708.3964
    # Adding this rounds to a whole number, and leaves 2**n's exponent in the low bits.
    cdef real rounder = 1.5 * 2.0**23 + 127 if REAL_BITS == 32 else 1.5 * 2.0**52 + 1023
    cdef real clamped = lowest if x < lowest else x
    cdef real power = clamped * <real>1.4426950408889634 + rounder
    cdef real n = power - rounder
    cdef real r = clamped - n * <real>0.693359375 + n * <real>2.1219444005469058e-4
    cdef real series = 0
    cdef double factorial = 5040.0 if REAL_BITS == 32 else 6227020800.0
    for term in range(7 if REAL_BITS == 32 else 13, 0, -1):  # Horner's rule
        series = series * r + <real>(1 / factorial)
        factorial /= term
    cdef real_bits bits
    memcpy(&bits, &power, sizeof(real))
    bits <<= fraction_bits
    memcpy(&power, &bits, sizeof(real))
    power = 0 if x < lowest else power
    return power * (series * r) + (power - <real>ONE)


cdef inline real sigmoid(real x) noexcept nogil:
    cdef real one = 1, e = exp_minus(x if x < 0 else -x, 0)
    return (e if x < 0 else one) / (one + e)


cdef inline real tanh(real x) noexcept nogil:
    cdef real two = 2, e = exp_minus(two * (x if x < 0 else -x), 1)
    return (e if x < 0 else -e) / (two + e)


cdef inline real zero_if(bint condition, real x) noexcept nogil:
    """Written in the loop, Clang would load x only if needed, which takes AVX to vectorise."""
    return 0 if condition else x


cdef inline void activate(const real* x, real* y, index count, int kind, real slope) noexcept nogil:
    cdef index i
    if kind == SIGMOID:
        for i in range(count):
            y[i] = sigmoid(x[i])
    elif kind == TANH:
        for i in range(count):
            y[i] = tanh(x[i])
    elif kind == RELU:
        for i in range(count):
            y[i] = 0 if x[i] <= 0 else x[i]
    else:
        for i in range(count):
            y[i] = x[i] * (1 if x[i] > 0 else slope)


cdef void activation_loop(const Each* job, index start, index stop) noexcept nogil:
    activate(job.a + start, job.out + start, stop - start, job.kind, job.setting[0])


cdef void activation_backward_loop(const Each* job, index start, index stop) noexcept nogil:
    cdef const real* y = job.a
    cdef const real* grad = job.b
    cdef real* dx = job.out
    cdef real one = 1, slope = job.setting[0]
    cdef index i
    if job.kind == SIGMOID:
        for i in range(start, stop):
            dx[i] = flush(grad[i] * y[i] * (one - y[i]))
    elif job.kind == TANH:
        for i in range(start, stop):
            dx[i] = flush(grad[i] * (one - y[i] * y[i]))
    elif job.kind == RELU:
        for i in range(start, stop):
            dx[i] = zero_if(y[i] <= 0, grad[i])
    else:
        for i in range(start, stop):
            dx[i] = grad[i] * (one if y[i] > 0 else slope)


def activation(ndarray x not None, grad, str name, double slope):
    """Forward if grad is None. Else backward, where x is the output (for leaky ReLU, the input)."""
    cdef Each job
    job.loop = activation_loop if grad is None else activation_backward_loop
    job.kind, job.setting[0] = ACTIVATIONS[name], slope
    return map_elements(&job, x, grad, 1.5 if job.kind < RELU and grad is None else 0.5)
