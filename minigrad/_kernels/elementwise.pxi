# Loops over elements. They are plain scalar loops, which the compiler vectorises.

cdef enum:
    RUN = 2048  # elements in an item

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
    mask = new(shape)
    job.loop, job.size = mask_loop, mask.size
    job.out = writable(mask, job.size)
    job.setting[0], job.setting[1] = divmod(seed, 2**32)
    job.setting[2], job.setting[3] = min(p * 2.0**32, 2.0**32 - 1), 1 / (1 - p) if p < 1 else 0
    for_each(&job, 1)
    return mask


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


def arithmetic(a, b, str symbol):
    """a + b, a - b, a * b or a / b, with NumPy's broadcasting, as a C-contiguous array."""
    cdef Arithmetic job
    cdef Axes a_columns, b_columns
    cdef tuple shape = a.shape if a.shape == b.shape else np.broadcast(a, b).shape
    cdef Strided left = strided(a), right = strided(b)
    cdef int split = 0, ndim = len(shape)
    left.broadcast_to(shape)
    right.broadcast_to(shape)
    while True:  # a row is as many trailing axes as one stride walks, in both operands
        left.axes(&a_columns, split, ndim)
        right.axes(&b_columns, split, ndim)
        if a_columns.count == 1 and b_columns.count == 1:
            break
        split += 1
    left.axes(&job.a_rows, 0, split)
    right.axes(&job.b_rows, 0, split)
    job.length, job.a_step, job.b_step = a_columns.size, a_columns.stride[0], b_columns.stride[0]
    result = new(shape)
    cdef index size = job.a_rows.size * job.length
    job.a, job.b, job.out = <real*>left.view.buf, <real*>right.view.buf, writable(result, size)
    job.operator = <Operator><int>"+-*/".index(symbol)
    parallel(arithmetic_task, &job, ceil_div(size, RUN), size * 0.5, 0)
    return result


def add_rows(rows, places, index count):
    """Zeros [count, width] to which rows[i] is added at places[i]: an embedding's gradient."""
    cdef index i, j, place, size = len(rows), width = rows.shape[1]
    rows, places, result = contiguous(rows), np.ascontiguousarray(places), new((count, width))
    cdef const real* source = data(rows, size * width)
    cdef const int64_t* where = <int64_t*>address(places, size, sizeof(int64_t))
    cdef real* target = writable(result, count * width)
    memset(target, 0, count * width * sizeof(real))
    for i in range(size):
        place = where[i] + count if where[i] < 0 else where[i]
        if not 0 <= place < count:
            raise IndexError(f"index {where[i]} is out of bounds for {count} rows")
        for j in range(width):
            target[place * width + j] += source[i * width + j]
    return result
