# The Mersenne Twister (Matsumoto and Nishimura, 1998), which PyTorch draws from, and whole numbers
# made of its words. NumPy has it too, but gives one word a call, which is ten times slower.

from libc.math cimport floor

cdef enum:
    BLOCK = 256  # numbers at a time, so that their words stay in the cache
    WORDS = 624
    LAG = 397

cdef struct Twister:  # to Python, an array of WORDS + 4 uint32
    uint32_t words[WORDS]
    uint32_t used  # how many of the words
    uint32_t has_spare
    double spare  # normal numbers come in pairs: the second of one

cdef cnp.dtype UINT32 = np.dtype("uint32")


cdef inline Twister* twister_of(ndarray state) except NULL:
    return <Twister*>address(state, WORDS + 4, UINT32, cnp.NPY_ARRAY_WRITEABLE)


def seeded_twister(uint32_t seed):
    state = np.zeros(WORDS + 4, UINT32)
    cdef Twister* twister = twister_of(state)
    cdef int i
    for i in range(WORDS):
        twister.words[i] = seed
        seed = <uint32_t>1812433253 * (seed ^ (seed >> 30)) + i + 1
    twister.used = WORDS
    return state


cdef inline uint32_t twisted(uint32_t word, uint32_t next, uint32_t lagged) noexcept nogil:
    cdef uint32_t top = 0x80000000U, matrix = 0x9908B0DFU, one = 1
    return lagged ^ ((word & top | next & ~top) >> 1) ^ (-(next & one) & matrix)


cdef void twist(uint32_t* words) noexcept nogil:
    cdef index i
    for i in range(WORDS - LAG):
        words[i] = twisted(words[i], words[i + 1], words[i + LAG])
    for i in range(WORDS - LAG, WORDS - 1):
        words[i] = twisted(words[i], words[i + 1], words[i + LAG - WORDS])
    words[WORDS - 1] = twisted(words[WORDS - 1], words[0], words[LAG - 1])


cdef inline uint32_t tempered(uint32_t word) noexcept nogil:
    word ^= word >> 11
    word ^= (word << 7) & <uint32_t>0x9D2C5680U
    word ^= (word << 15) & <uint32_t>0xEFC60000U
    return word ^ (word >> 18)


cdef void draw_words(Twister* twister, uint32_t* out, index count) noexcept nogil:
    cdef index i, run
    cdef const uint32_t* words
    while count > 0:
        if twister.used >= WORDS:
            twist(twister.words)
            twister.used = 0
        run, words = min(count, WORDS - twister.used), twister.words + twister.used
        for i in range(run):
            out[i] = tempered(words[i])
        twister.used, out, count = twister.used + run, out + run, count - run


cdef inline uint64_t joined(const uint32_t* pair) noexcept nogil:
    return <uint64_t>pair[0] << 32 | pair[1]


cdef inline int remainder(uint32_t word, double limit) noexcept nogil:
    """word % limit, for a limit below 2**31. Vectors divide only floats, and convert int32 best."""
    cdef double whole = <int>(word ^ 0x80000000U) + 2147483648.0
    return <int>(whole - floor(whole / limit) * limit)


def random_integers(ndarray state not None, tuple shape, int64_t low, uint64_t span):
    """From low to low + span - 1. A long span takes two words, or the remainder would be biased."""
    result = empty(shape, INT64)
    cdef int64_t* out = <int64_t*>start_of(result, INT64)
    cdef Twister* twister = twister_of(state)
    cdef uint32_t[2 * BLOCK] words
    cdef index i, run, count = size_of(result)
    cdef bint wide = span >= 1 << 28
    if span == 0:
        raise RuntimeError("there is no integer to draw")
    while count > 0:
        run = min(count, BLOCK)
        draw_words(twister, words, 2 * run if wide else run)
        if wide:
            for i in range(run):
                out[i] = <uint64_t>low + joined(words + 2 * i) % span
        else:
            for i in range(run):
                out[i] = low + remainder(words[i], span)
        out, count = out + run, count - run
    return result


def random_order(ndarray state not None, index n):
    """Fisher and Yates's shuffle of the numbers below n. For a huge n, PyTorch's runs backwards."""
    result = empty((n,), INT64)
    cdef int64_t* order = <int64_t*>start_of(result, INT64)
    cdef Twister* twister = twister_of(state)
    cdef uint32_t[BLOCK] words
    cdef index i, j, run, first = 0
    for i in range(n):
        order[i] = i
    if n >= 0xFFFFFFFFU // 20:
        for i in range(n):
            draw_words(twister, words, 2)
            j = joined(words) % <uint64_t>(i + 1)
            order[i], order[j] = order[j], order[i]
        return result
    while first < n - 1:
        run = min(n - 1 - first, BLOCK)
        draw_words(twister, words, run)
        for i in range(run):
            words[i] = remainder(words[i], <int>(n - first) - <int>i)
        for i in range(first, first + run):
            j = i + words[i - first]
            order[i], order[j] = order[j], order[i]
        first += run
    return result
