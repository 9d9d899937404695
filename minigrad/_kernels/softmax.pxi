# Softmax along rows. Uses copy.pxi, tile.pxi for `dot`, and activations.pxi for `exp_minus`.

cdef enum:
    FEW_ROWS = 16  # taken together: they stay in the cache, and fill vectors even if they are short

cdef struct Softmax:
    const real* x  # in backward, the output
    const real* grad
    real* out
    index length
    bint is_log


cdef inline real largest(const real* x, index length) noexcept nogil:
    cdef vec value, best = splat(x[0])
    cdef index j
    for j in range(length // LANES):
        value = load(x + j * LANES, LANES)
        best = choose(beats(value, best), value, best)
    cdef real top = x[0]
    for j in range(LANES if length >= LANES else 0):
        top = lane(best, j) if lane(best, j) > top else top
    for j in range(length - length % LANES, length):
        top = x[j] if x[j] > top else top
    return top


cdef inline double row_total(const real* x, index length) noexcept nogil:
    """Short sums are gathered in float64."""
    cdef double gathered = 0
    cdef vec total
    cdef index stop, j = 0
    while j < length:
        total, stop = splat(0), min(j + 32 * LANES, length)
        while j < stop:
            total += load(x + j, length - j)
            j += LANES
        gathered += sum_lanes(total)
    return gathered


cdef inline void exponentials(
    const real* x, reals e, real* top, index rows, index length
) noexcept nogil:
    """e = exp(x - top), where top is the row's largest, so that exp cannot overflow."""
    cdef index i, j
    cdef real shift
    for i in range(rows):
        top[i] = shift = largest(x + i * length, length)
        for j in range(i * length, (i + 1) * length):
            e[j] = x[j] - shift
    for j in range(rows * length):
        e[j] = exp_minus(e[j], 0)


cdef void softmax_rows(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef Softmax job = (<Softmax*>data)[0]
    cdef real[FEW_ROWS] top
    cdef real share, log_total
    cdef index few, first, i, j, n = job.length
    for few in range(ceil_div(stop - start, FEW_ROWS)):
        first = start + few * FEW_ROWS
        exponentials(job.x + first * n, job.out + first * n, top, min(stop - first, FEW_ROWS), n)
        for i in range(first, min(first + FEW_ROWS, stop)):
            if job.is_log:
                log_total = log(row_total(job.out + i * n, n))
                for j in range(i * n, (i + 1) * n):
                    job.out[j] = job.x[j] - top[i - first] - log_total
            else:
                share = 1 / row_total(job.out + i * n, n)
                for j in range(i * n, (i + 1) * n):
                    job.out[j] *= share


cdef void softmax_backward_rows(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef Softmax job = (<Softmax*>data)[0]
    cdef const real* y = job.x
    cdef reals dx = job.out
    cdef real total
    cdef index i, j, n = job.length
    for i in range(start, stop):
        if job.is_log:
            total = row_total(job.grad + i * n, n)
            for j in range(i * n, (i + 1) * n):
                dx[j] = job.grad[j] - exp_minus(y[j], 0) * total
        else:
            total = dot(job.grad + i * n, y + i * n, n)
            for j in range(i * n, (i + 1) * n):
                dx[j] = flush(y[j] * (job.grad[j] - total))


def softmax(ndarray x not None, grad, bint is_log):
    """Along the last axis. Forward if grad is None; else backward, where x is the output."""
    cdef index size = size_of(x)
    if size == 0 or x.ndim == 0:
        raise RuntimeError(f"shape {np.shape(x)} has no rows")
    x, grad, result = contiguous(x), contiguous(grad), new_like(x)
    cdef Softmax job = Softmax(
        data(x, size), data(grad, size), writable(result, size), x.shape[x.ndim - 1], is_log
    )
    cdef Task task = softmax_rows if grad is None else softmax_backward_rows
    parallel(task, &job, size // job.length, 2.0 * size, 0)
    return result
