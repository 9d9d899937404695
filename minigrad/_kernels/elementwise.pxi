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


cdef ndarray map_elements(Each* job, ndarray x, ndarray other, double cost):
    """What the job's loop makes of x and perhaps another array of its shape, in x's layout."""
    x = dense(x)
    other, result = stored_like(other, x), new_stored_like(x)
    job.a, job.b, job.out = elements(x, x), elements(other, x), elements(result, x)
    job.size = size_of(x)
    for_each(job, cost)
    return result


cdef inline real flush(real x) noexcept nogil:
    """Saturated units' gradients reach the subnormals, which many CPUs crawl on."""
    cdef real tiny = 2.0**-126 if REAL_BITS == 32 else 2.0**-1022
    return 0 if (x < tiny) & (x > -tiny) else x
