# Smooth activations, and other functions of one number. Backward computes the slope from the input
# again, which is quicker than keeping it. Uses elementwise.pxi and activations.pxi.

from libc.math cimport M_2_SQRTPI, M_SQRT1_2, erf, erfc

cdef enum Curve:
    ELU, GELU, GELU_TANH, SILU, SOFTPLUS, SQUARE, SMOOTH_ABS, ERF

cdef list CURVES = ["elu", "gelu", "gelu_tanh", "silu", "softplus", "square", "smooth_abs", "erf"]


cdef inline real log_ratio(real s) noexcept nogil:
    """log((1 + s) / (1 - s)) = 2 (s + s**3 / 3 + s**5 / 5 + ...), for s within a third of 0."""
    cdef real series = 0
    cdef int term
    for term in range(13 if REAL_BITS == 32 else 31, 0, -2):
        series = series * (s * s) + <real>(2.0 / term)
    return s * series


cdef inline real normal_tail(real x, real bell) noexcept nogil:
    """The chance that a normal number exceeds x >= 0, given bell = exp(-x**2 / 2).

    In float32, it is bell times a polynomial in t, fitted to a relative error of 9e-8.
    """
    if REAL_BITS == 64:
        return erfc(x * M_SQRT1_2) / 2
    cdef real one = 1, t = one / (one + x * <real>0.3), series = 0
    cdef real[9] fit = [
        0.00448091494, 0.0154313271, -0.118597929, 0.165886829, -0.028260037,
        0.118785996, 0.102154926, 0.120474164, 0.119643852,
    ]
    cdef int term
    for term in range(9):
        series = (series + fit[term]) * t
    return bell * series


cdef inline real curve(real x, real a, real b, const Curve KIND, const bint SLOPE) noexcept nogil:
    """The value at x, or the slope there. `a` and `b` are the curve's settings."""
    cdef real zero = 0, one = 1, two = 2, size = real_abs(x), e, gate, inner, rise
    if KIND == ELU:  # a x, or below 0, b (exp(x) - 1)
        e = exp_minus(-size, 0 if SLOPE else 1)
        return (a if SLOPE else a * x) if x > 0 else b * e
    if KIND == GELU:  # x Phi(x)
        e = exp_minus(-size * size / two, 0)
        gate = normal_tail(size, e)
        gate = gate if x < 0 else one - gate
        return gate + x * e * <real>(M_2_SQRTPI * M_SQRT1_2 / 2) if SLOPE else x * gate
    if KIND == SILU or KIND == GELU_TANH:  # x sigmoid(inner), where inner rises with x
        inner = x if KIND == SILU else x * (a + b * x * x)
        rise = x if KIND == SILU else x * (a + <real>3 * b * x * x)  # x times inner's slope
        e = exp_minus(-real_abs(inner), 0)
        gate = one / (one + e)
        rise = zero if e == 0 else rise * e * gate * gate
        gate = e * gate if x < 0 else gate
        return gate + rise if SLOPE else x * gate
    if KIND == SOFTPLUS:  # log(1 + exp(a x)) / a, or where a x > b, x
        inner = a * x
        if SLOPE:
            return one if inner > b else sigmoid(inner)
        e = exp_minus(-real_abs(inner), 0)
        return x if inner > b else ((zero if inner < 0 else inner) + log_ratio(e / (two + e))) / a
    if KIND == SQUARE:
        return two * x if SLOPE else x * x
    if KIND == SMOOTH_ABS:  # x**2 / 2a, or from a on, |x| - a / 2
        if SLOPE:
            return x / a if size < a else one if x > 0 else -one if x < 0 else x
        return x / a * x / two if size < a else size - a / two
    return <real>M_2_SQRTPI * exp_minus(-x * x, 0) if SLOPE else <real>erf(x)


cdef inline void curve_run(
    const Each* job, index start, index stop, const Curve KIND
) noexcept nogil:
    cdef const real* x = job.a
    cdef const real* grad = job.b
    cdef reals out = job.out
    cdef real a = job.setting[0], b = job.setting[1], each = job.setting[2]
    cdef index i
    if grad == NULL and not job.setting[3]:
        for i in range(start, stop):
            out[i] = curve(x[i], a, b, KIND, False)
    elif grad == NULL:
        for i in range(start, stop):
            out[i] = flush(each * curve(x[i], a, b, KIND, True))
    else:
        for i in range(start, stop):
            out[i] = flush(grad[i] * curve(x[i], a, b, KIND, True))


cdef void curve_loop(const Each* job, index start, index stop) noexcept nogil:
    """With a constant kind, each loop has no branch, and vectorises."""
    if job.kind == ELU:
        curve_run(job, start, stop, ELU)
    elif job.kind == GELU:
        curve_run(job, start, stop, GELU)
    elif job.kind == GELU_TANH:
        curve_run(job, start, stop, GELU_TANH)
    elif job.kind == SILU:
        curve_run(job, start, stop, SILU)
    elif job.kind == SOFTPLUS:
        curve_run(job, start, stop, SOFTPLUS)
    elif job.kind == SQUARE:
        curve_run(job, start, stop, SQUARE)
    elif job.kind == SMOOTH_ABS:
        curve_run(job, start, stop, SMOOTH_ABS)
    else:
        curve_run(job, start, stop, ERF)


def along_curve(ndarray x not None, grad, str name, double a, double b):
    """Forward if grad is None. Else backward, where grad may be one float for all."""
    cdef Each job
    job.loop, job.kind, job.setting[0], job.setting[1] = curve_loop, CURVES.index(name), a, b
    job.setting[2], job.setting[3] = (grad, True) if type(grad) is float else (0, False)
    return map_elements(&job, x, None if job.setting[3] else grad, 2)
