# Arithmetic with broadcasting, a row at a time. Uses RUN from elementwise.pxi.

cdef enum Operator:
    ADD, SUBTRACT, MULTIPLY, DIVIDE

cdef struct Arithmetic:
    const real* a
    const real* b
    real* out
    Axes a_rows, b_rows
    index length, a_step, b_step  # of a row; a step is 1, or 0 where the operand is broadcast
    Operator operator


cdef inline void combine(
    const real* a, const real* b, reals out, index count, Operator operator,
    const index A_STEP, const index B_STEP,
) noexcept nogil:
    cdef index i
    if operator == ADD:
        for i in range(count):
            out[i] = a[i * A_STEP] + b[i * B_STEP]
    elif operator == SUBTRACT:
        for i in range(count):
            out[i] = a[i * A_STEP] - b[i * B_STEP]
    elif operator == MULTIPLY:
        for i in range(count):
            out[i] = a[i * A_STEP] * b[i * B_STEP]
    else:
        for i in range(count):
            out[i] = a[i * A_STEP] / b[i * B_STEP]


cdef void arithmetic_task(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef const Arithmetic* job = <Arithmetic*>data
    cdef index row, column, count, at = start * RUN
    cdef const real* a
    cdef const real* b
    stop = min(stop * RUN, job.a_rows.size * job.length)
    row, column = at // job.length, at % job.length
    while at < stop:
        count = min(job.length - column, stop - at)
        a = job.a + offset_of(&job.a_rows, row) + column * job.a_step
        b = job.b + offset_of(&job.b_rows, row) + column * job.b_step
        if job.a_step == 1 and job.b_step == 1:
            combine(a, b, job.out + at, count, job.operator, 1, 1)
        elif job.a_step == 1 and job.b_step == 0:
            combine(a, b, job.out + at, count, job.operator, 1, 0)
        elif job.a_step == 0 and job.b_step == 1:
            combine(a, b, job.out + at, count, job.operator, 0, 1)
        else:
            combine(a, b, job.out + at, count, job.operator, job.a_step, job.b_step)
        at, row, column = at + count, row + 1, 0


cdef ndarray operand(x):
    if isinstance(x, ndarray):
        return x
    cdef double value = x
    if REAL_BITS == 32 and value != 0 and not FLT_MIN <= abs(value) <= FLT_MAX:
        return None
    number = uninitialized(0, NULL, REAL)
    writable(number, 1)[0] = value
    return number


cdef inline index length_from_end(ndarray x, int back) noexcept:
    return x.shape[x.ndim - back] if back <= x.ndim else 1


cdef inline index stride_from_end(ndarray x, int back) noexcept:
    return 0 if length_from_end(x, back) == 1 else stride_of(x, x.ndim - back)


cdef dict OPERATORS = {np.add: ADD, np.subtract: SUBTRACT, np.multiply: MULTIPLY, np.divide: DIVIDE}


def arithmetic(function, a, b):
    """function(a, b) for arrays or numbers. None for a function, number or layout that we lack."""
    cdef ndarray left = operand(a), right = operand(b)
    operator = OPERATORS.get(function)
    if operator is None or left is None or right is None:
        return None
    if cnp.PyArray_IS_C_CONTIGUOUS(left) and cnp.PyArray_IS_C_CONTIGUOUS(right):
        return broadcast(operator, left, right)
    if is_channels_last(left) and right.ndim <= left.ndim:
        right = right[(None,) * (left.ndim - right.ndim)]
        return to_first(broadcast(operator, to_last(left), to_last(right)))
    return None


cdef ndarray broadcast(Operator operator, ndarray left, ndarray right):
    cdef Arithmetic job
    cdef cnp.npy_intp[64] shape
    cdef int back, ndim = max(left.ndim, right.ndim)
    cdef index m, n, a_stride, b_stride
    clear_axes(&job.a_rows)
    clear_axes(&job.b_rows)
    job.length, job.a_step, job.b_step = 1, 1, 1
    for back in range(ndim, 0, -1):
        m, n = length_from_end(left, back), length_from_end(right, back)
        if m != n and m != 1 and n != 1:
            raise ValueError("the shapes do not broadcast")
        shape[ndim - back] = n = n if m == 1 else m
        if n == 1:
            continue
        a_stride, b_stride = stride_from_end(left, back), stride_from_end(right, back)
        if job.a_step != n * a_stride or job.b_step != n * b_stride:
            add_axis(&job.a_rows, job.length, job.a_step)  # this axis starts a shorter row
            add_axis(&job.b_rows, job.length, job.b_step)
            job.length = 1
        job.length, job.a_step, job.b_step = job.length * n, a_stride, b_stride
    result = uninitialized(ndim, shape, REAL)
    cdef index size = size_of(result)
    job.a, job.b = <real*>start_of(left, REAL), <real*>start_of(right, REAL)
    job.out, job.operator = writable(result, size), operator
    parallel(arithmetic_task, &job, ceil_div(size, RUN), size * 0.5, 0)
    return result
