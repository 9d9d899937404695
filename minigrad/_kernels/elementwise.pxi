# Loops over elements. They are plain scalar loops, which the compiler vectorises.
# Uses layout.pxi.

cdef enum:
    RUN = 2048  # threads share the elements out in runs of this many

cdef struct Each:
    void (*loop)(const Each* job, index start, index stop) noexcept nogil
    const real* a
    const real* b
    real* out
    real* state[2]
    double setting[6]
    int kind
    index size


cdef void each_task(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef const Each* job = <Each*>data
    job.loop(job, start * RUN, min(stop * RUN, job.size))


cdef int for_each(Each* job, double cost) except -1:
    return parallel(each_task, job, ceil_div(job.size, RUN), job.size * cost, 0)


cdef inline real flush(real x) noexcept nogil:
    """Saturated units' gradients reach the subnormals, which many CPUs crawl on."""
    cdef real tiny = 2.0**-126 if REAL_BITS == 32 else 2.0**-1022
    return 0 if (x < tiny) & (x > -tiny) else x


cdef inline uint32_t scramble(uint32_t bits) noexcept nogil:
    """An integer hash: each input bit flips about half of the output bits."""
    bits = (bits ^ (bits >> 16)) * <uint32_t>0x85EBCA6BU
    bits = (bits ^ (bits >> 13)) * <uint32_t>0xC2B2AE35U
    return bits ^ (bits >> 16)


cdef void mask_loop(const Each* job, index start, index stop) noexcept nogil:
    cdef uint32_t key = <uint32_t>job.setting[0], salt = <uint32_t>job.setting[1]
    cdef uint32_t threshold = <uint32_t>job.setting[2]
    cdef real scale = job.setting[3]
    cdef real* mask = job.out
    cdef index i
    for i in range(start, stop):
        mask[i] = scale if scramble(scramble(<uint32_t>i + key) ^ salt) >= threshold else 0


def dropout_mask(tuple shape, double p, seed):
    """0 with probability p, else 1 / (1 - p). Each element is a hash of its place and the seed."""
    cdef Each job
    mask = empty(shape, REAL, True)  # as images mostly are
    job.loop, job.size, job.out = mask_loop, mask.size, elements(mask, mask)
    job.setting[0], job.setting[1] = divmod(seed, 2**32)
    job.setting[2], job.setting[3] = min(p * 2.0**32, 2.0**32 - 1), 1 / (1 - p) if p < 1 else 0
    for_each(&job, 1)
    return mask
