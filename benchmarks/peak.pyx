# distutils: extra_compile_args = -O3 -march=native -ffp-contract=fast
"""As many multiply-adds as one core can do."""

cdef extern from *:
    """
    #if defined(__AVX512F__)
    #define BYTES 64
    #elif defined(__AVX__)
    #define BYTES 32
    #else
    #define BYTES 16
    #endif
    typedef float vec __attribute__((vector_size(BYTES)));
    #define splat(x) ((x) - (vec){0})
    """
    ctypedef float vec
    vec splat(float) nogil


def multiply_adds(long rounds, float a, float b):
    """The operations done, and a result, so that the compiler cannot skip them."""
    cdef vec[12] totals  # enough independent sums to hide each one's latency
    cdef vec result = splat(0)
    cdef long _round
    cdef int i
    with nogil:
        for i in range(12):
            totals[i] = splat(i * b)
        for _round in range(rounds):
            for i in range(12):
                totals[i] = totals[i] * splat(a) + splat(b)
        for i in range(12):
            result += totals[i]
    return 2 * rounds * 12 * (sizeof(vec) // 4), (<float*>&result)[0]
