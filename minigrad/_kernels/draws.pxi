# Random floats, made of the twister's words just as PyTorch makes them.
# Uses curves.pxi and twister.pxi.

from libc.math cimport M_LN2, M_PI, M_SQRT2, cos, log1p, sin

cdef enum:
    FRACTION_BITS = 23 + 29 * (REAL_BITS == 64)


cdef inline double fine_fraction(const uint32_t* pair) noexcept nogil:
    """In [0, 1), from the low 53 bits of two words. Vectors convert int32 best."""
    cdef double high = <int>(pair[0] & <uint32_t>0x1FFFFF), low = <int>(pair[1] ^ 0x80000000U)
    return (high + 0.5) * (1.0 / (1 << 21)) + low * (1.0 / (1LL << 53))


cdef void draw_uniform(
    Twister* twister, reals out, index count, real low, real high
) noexcept nogil:
    cdef uint32_t[2 * BLOCK] words
    cdef index i, run
    cdef real x
    while count > 0:
        run = min(count, BLOCK)
        draw_words(twister, words, run * REAL_BITS // 32)
        for i in range(run):
            if REAL_BITS == 32:
                x = <real><int>(words[i] & <uint32_t>0xFFFFFF) * <real>(1.0 / (1 << 24))
            else:
                x = fine_fraction(words + 2 * i)
            x = x * (high - low) + low
            out[i] = low if x == high else x  # it may round up
        out, count = out + run, count - run


def random_uniform(ndarray state not None, tuple shape, double low, double high):
    result = new(shape)
    draw_uniform(twister_of(state), writable(result, size_of(result)), size_of(result), low, high)
    return result


def random_mask(ndarray state not None, tuple shape, double chance, double value):
    """`value` with that chance, and else 0."""
    result = new(shape)
    cdef Twister* twister = twister_of(state)
    cdef uint32_t[2 * BLOCK] words
    cdef index i, run, count = size_of(result)
    cdef real* out = writable(result, count)
    cdef real kept = value, zero = 0
    while count > 0:
        run = min(count, BLOCK)
        draw_words(twister, words, 2 * run)
        for i in range(run):
            out[i] = kept if fine_fraction(words + 2 * i) < chance else zero
        out, count = out + run, count - run
    return result


# Box and Muller: for uniform u and v, the point at radius sqrt(-2 log(1 - u)) and angle 2 pi v has
# two normal coordinates. The C library's log, sin and cos do not vectorise, so these are series.

cdef inline real logarithm(real x) noexcept nogil:
    """With x = 2**n * m and m near 1, log(x) = n log(2) + log(m)."""
    cdef real one = 1, scaled = x * <real>M_SQRT2, m
    cdef real_bits bits, exponent
    cdef int n
    memcpy(&bits, &x, sizeof(real))
    memcpy(&exponent, &scaled, sizeof(real))
    n = <int>(exponent >> FRACTION_BITS) - (127 if REAL_BITS == 32 else 1023)
    bits -= <real_bits>n << FRACTION_BITS
    memcpy(&m, &bits, sizeof(real))
    return <real>n * <real>M_LN2 + log_ratio((m - one) / (m + one))


cdef inline real sine_of_turns(real turns) noexcept nogil:
    """sin(2 pi turns), for turns within a quarter of 0."""
    cdef real x = turns * <real>(2 * M_PI), one = 1, series = 1
    cdef int term
    for term in range(13 if REAL_BITS == 32 else 21, 1, -2):
        series = one - series * (x * x * <real>(1.0 / (term * (term - 1))))
    return x * series


cdef void make_normal(real* x, index sixteens, real mean, real std) noexcept nogil:
    """Each 16 uniform numbers are 8 of u, then 8 of v."""
    cdef real[BLOCK] u, v
    cdef real radius, turns, one = 1, half = 0.5, quarter = 0.25
    cdef index i
    for i in range(sixteens):
        memcpy(u + 8 * i, x + 16 * i, 8 * sizeof(real))
        memcpy(v + 8 * i, x + 16 * i + 8, 8 * sizeof(real))
    for i in range(8 * sixteens):
        radius, turns = real_sqrt(<real>-2 * logarithm(one - u[i])), half - v[i]
        u[i] = radius * sine_of_turns(real_abs(turns) - quarter) * std + mean
        turns = turns if real_abs(turns) < quarter else (half if turns > 0 else -half) - turns
        v[i] = radius * sine_of_turns(turns) * std + mean
    for i in range(sixteens):
        memcpy(x + 16 * i, u + 8 * i, 8 * sizeof(real))
        memcpy(x + 16 * i + 8, v + 8 * i, 8 * sizeof(real))


cdef double one_normal(Twister* twister) noexcept nogil:
    cdef uint32_t[4] words
    twister.has_spare = not twister.has_spare
    if not twister.has_spare:
        return twister.spare
    draw_words(twister, words, 4)
    cdef double angle = 2 * M_PI * fine_fraction(words)
    cdef double radius = sqrt(-2 * log1p(-fine_fraction(words + 2)))
    twister.spare = radius * sin(angle)
    return radius * cos(angle)


def random_normal(ndarray state not None, tuple shape, double mean, double std, bint one_by_one):
    result = new(shape)
    cdef Twister* twister = twister_of(state)
    cdef index i, run, count = size_of(result)
    cdef real* out = writable(result, count)
    if one_by_one or count < 16:
        for i in range(count):
            out[i] = one_normal(twister) * std + mean
        return result
    for i in range(0, count, 2 * BLOCK):
        run = min(count - i, 2 * BLOCK)
        draw_uniform(twister, out + i, run, 0, 1)
        make_normal(out + i, run // 16, mean, std)
    if count % 16:  # the last 16 are drawn again
        draw_uniform(twister, out + count - 16, 16, 0, 1)
        make_normal(out + count - 16, 1, mean, std)
    return result
