# Sweeps over a batch, for batch_norm.pxi: sums for each channel, or a formula on each value.
#
# The data is [outer, channels, inner]: inner is 1 for (N, C) and for channels-last images, and
# H * W for NCHW. A sweep sees it as a matrix in which each column belongs to one channel, and
# spreads the per-channel numbers over the columns, so one plain loop serves every layout.

cdef enum:
    SPAN = 1024  # columns swept together; their tables stay in L1
    MOST_PARTS = 16

cdef enum Step:
    SUM, MOMENTS, GRADIENT_SUMS, NORMALIZE, INPUT_GRADIENT

cdef enum:  # the rows of a table of per-channel numbers
    CENTRE, SCALE, SHIFT, INV_STD, SLOPE, TABLES

cdef struct Batch:  # an input, or some of its channels
    const real* x
    const real* grad
    real* out
    double* table[TABLES]
    double* sums  # [parts, 2, channels]
    index first, channels, inner, count  # count: values in a channel, the paper's m
    index size, width, stride, row_blocks, parts  # of the matrix; size is up to its last value
    Step step
    char* scratch  # NULL if all threads share each sweep

cdef struct Columns:  # the table and sums for each column of a span
    real table[TABLES][SPAN]
    double centre[SPAN]
    double sums[2][SPAN]


cdef inline void add_up(
    const real* x, const real* grad, index stride, index count, const double* centre,
    doubles first, doubles second, const Step STEP, const int ROWS,
) noexcept nogil:
    """With d = x - centre: sum x, or d and d * d, or grad and grad * d. In float64, throughout."""
    cdef double d, term, total, product
    cdef index i, j
    for j in range(count):
        total, product = first[j], second[j]
        for i in range(ROWS):
            d = x[i * stride + j] - (0 if STEP == SUM else centre[j])
            term = grad[i * stride + j] if STEP == GRADIENT_SUMS else d
            total += term
            product += term * d
        first[j] = total
        if STEP != SUM:
            second[j] = product


cdef inline void normalize(const real* x, reals y, index count, const Columns* c) noexcept nogil:
    cdef index j
    for j in range(count):
        y[j] = (x[j] - c.table[<int>CENTRE][j]) * c.table[<int>SCALE][j] + c.table[<int>SHIFT][j]


cdef inline void input_gradient(
    const real* x, const real* grad, reals dx, index count, const Columns* c
) noexcept nogil:
    cdef real x_hat
    cdef index j
    for j in range(count):
        x_hat = (x[j] - c.table[<int>CENTRE][j]) * c.table[<int>INV_STD][j]
        dx[j] = c.table[<int>SCALE][j] * (
            grad[j] - c.table[<int>SHIFT][j] - x_hat * c.table[<int>SLOPE][j]
        )


cdef inline void sweep_rows(
    const Batch* b, index at, index stop, index columns, Columns* c, const Step STEP
) noexcept nogil:
    cdef index count, stride = b.stride
    cdef const real* x = b.x
    cdef const real* grad = b.grad
    while at < stop:
        count = min(columns, stop - at)  # the last row may be short
        if STEP == NORMALIZE:
            normalize(x + at, b.out + at, count, c)
        elif STEP == INPUT_GRADIENT:
            input_gradient(x + at, grad + at, b.out + at, count, c)
        elif at + 3 * stride + columns <= stop:  # four rows at once: fewer trips to the sums
            add_up(x + at, grad + at, stride, count, c.centre, c.sums[0], c.sums[1], STEP, 4)
            at += 3 * stride
        else:
            add_up(x + at, grad + at, stride, count, c.centre, c.sums[0], c.sums[1], STEP, 1)
        at += stride


ctypedef fused number:
    float
    double


cdef void spread(
    const Batch* b, int row, index left, index columns, number* per_column
) noexcept nogil:
    """Give each of some columns its channel's number from a row of the table."""
    cdef const double* per_channel = b.table[row]
    cdef index i, run, j = 0, channel = left // b.inner % b.channels
    while j < columns:
        if b.inner == 1:
            run = min(columns - j, b.channels - channel)
            for i in range(run):
                per_column[j + i] = per_channel[channel + i]
            channel = 0
        else:
            run = min(columns - j, b.inner - (left % b.inner if j == 0 else 0))
            for i in range(run):
                per_column[j + i] = per_channel[channel]
            channel = channel + 1 if channel + 1 < b.channels else 0
        j += run


cdef inline double total_of(const double* values, index count) noexcept nogil:
    cdef double[8] totals  # eight running sums, which need not wait for one another
    cdef double total = 0
    cdef index block, i
    for i in range(count - count % 8, count):
        total += values[i]
    if count >= 8:
        memcpy(totals, values, sizeof(totals))
        for block in range(1, count // 8):
            for i in range(8):
                totals[i] += values[8 * block + i]
        for i in range(8):
            total += totals[i]
    return total


cdef void collect(
    const Batch* b, const double* per_column, index left, index columns, doubles per_channel
) noexcept nogil:
    """The reverse of `spread`: add each column's sum to its channel's."""
    cdef index i, run, j = 0, channel = left // b.inner % b.channels
    while j < columns:
        if b.inner == 1:
            run = min(columns - j, b.channels - channel)
            for i in range(run):
                per_channel[channel + i] += per_column[j + i]
            channel = 0
        else:
            run = min(columns - j, b.inner - (left % b.inner if j == 0 else 0))
            per_channel[channel] += total_of(per_column + j, run)
            channel = channel + 1 if channel + 1 < b.channels else 0
        j += run


cdef void sweep_block(const Batch* b, index block, double* sums, Columns* c) noexcept nogil:
    cdef index row, rows = ceil_div(b.size, b.stride), spans = ceil_div(b.width, SPAN)
    cdef index left = block % spans * SPAN, columns = min(<index>SPAN, b.width - left)
    cdef index start = rows * (block // spans) // b.row_blocks * b.stride + left
    cdef index stop = min(b.size, rows * (block // spans + 1) // b.row_blocks * b.stride)
    if b.step == NORMALIZE or b.step == INPUT_GRADIENT:
        for row in range(INV_STD if b.step == NORMALIZE else TABLES):
            if REAL_BITS == 32:
                spread(b, row, left, columns, <float*>c.table[row])
            else:
                spread(b, row, left, columns, <double*>c.table[row])
        if b.step == NORMALIZE:
            sweep_rows(b, start, stop, columns, c, NORMALIZE)
        else:
            sweep_rows(b, start, stop, columns, c, INPUT_GRADIENT)
        return
    for row in range(2):
        memset(c.sums[row], 0, columns * sizeof(double))
    if b.step == SUM:
        sweep_rows(b, start, stop, columns, c, SUM)
    else:
        spread(b, CENTRE, left, columns, <double*>c.centre)
        if b.step == MOMENTS:
            sweep_rows(b, start, stop, columns, c, MOMENTS)
        else:
            sweep_rows(b, start, stop, columns, c, GRADIENT_SUMS)
    for row in range(1 if b.step == SUM else 2):
        collect(b, c.sums[row], left, columns, sums + row * b.channels)


cdef void sweep_parts(void* job, index start, index stop, char* scratch) noexcept nogil:
    cdef const Batch* b = <Batch*>job
    cdef index part, block, blocks = ceil_div(b.width, SPAN) * b.row_blocks
    cdef double* sums
    for part in range(start, stop):
        sums = b.sums + part * 2 * b.channels
        if b.step < NORMALIZE:
            memset(sums, 0, 2 * b.channels * sizeof(double))
        for block in range(blocks * part // b.parts, blocks * (part + 1) // b.parts):
            sweep_block(b, block, sums, <Columns*>scratch)


cdef int sweep_together(Batch* b) except -1 with gil:
    cdef index i, part, length = 2 * b.channels
    parallel(sweep_parts, b, b.parts, b.size, sizeof(Columns))
    for part in range(1, b.parts if b.step < NORMALIZE else 0):
        for i in range(length):
            b.sums[i] += b.sums[part * length + i]
    return 0


cdef int sweep(Batch* b, Step step) except -1 nogil:
    """Afterwards b.sums[c] and b.sums[channels + c] hold the step's two sums, if it has any."""
    b.step = step
    if b.scratch == NULL:
        return sweep_together(b)
    sweep_parts(b, 0, 1, b.scratch)
    return 0


ctypedef int (*Method)(Batch* b, const void* arguments) except -1 nogil

cdef struct Shared:
    Batch whole
    Method method
    const void* arguments
    index groups


cdef void place_tables(Batch* b, double* memory) noexcept nogil:
    cdef int row
    for row in range(TABLES):
        b.table[row] = memory + row * b.channels
    b.sums = memory + TABLES * b.channels


cdef void channel_groups(void* data, index start, index stop, char* scratch) noexcept nogil:
    cdef const Shared* job = <Shared*>data
    cdef Batch b
    cdef index group
    for group in range(start, stop):
        b = job.whole
        b.first = b.channels * group // job.groups
        b.channels = b.channels * (group + 1) // job.groups - b.first
        if job.groups > 1:
            b.x, b.grad = b.x + b.first * b.inner, b.grad + b.first * b.inner
            b.out = b.out if b.out == NULL else b.out + b.first * b.inner
            b.width = b.channels * b.inner
            b.size -= b.stride - b.width
        b.row_blocks, b.parts, b.scratch = 1, 1, scratch
        place_tables(&b, <double*>(scratch + sizeof(Columns)))
        job.method(&b, job.arguments)


cdef int over_batch(
    Method method, const void* arguments, ndarray x, grad, out, index channels, index inner
) except -1:
    """Run a method of sweeps. How the work is cut depends on the shape alone."""
    cdef Shared job
    cdef Batch* b = &job.whole
    b.size, b.channels, b.inner, b.width = size_of(x), channels, inner, channels * inner
    if b.size == 0 or b.width <= 0 or b.size % b.width:
        raise RuntimeError(f"shape {np.shape(x)} is not a batch of {channels} x {inner} values")
    b.x, b.out = data(x, b.size), writable(out, b.size)
    b.grad = b.x if grad is None else data(grad, b.size)
    b.first, b.count, b.row_blocks, b.scratch = 0, b.size // channels, 1, NULL
    job.method, job.arguments = method, arguments
    job.groups = ceil_div(channels, max(1, SPAN // inner))
    while (b.width < 256 or b.width % LANES) and b.width <= min(SPAN // 2, b.size // 64):
        b.width *= 2  # two short rows make one that fills the vectors better
    b.stride = b.width
    if job.groups >= 4 or b.size < 32768:
        # Each thread takes whole channels, which are still in its cache for the second sweep.
        return parallel(channel_groups, &job, job.groups, 2 * b.size,
                        sizeof(Columns) + (TABLES + 2) * SPAN * sizeof(double))
    cdef index spans = ceil_div(b.width, SPAN)
    while b.row_blocks * spans < MOST_PARTS and (
        b.size >= 2 * b.row_blocks * max(64 * b.width, <index>16384)
    ):
        b.row_blocks *= 2
    b.parts = min(spans * b.row_blocks, <index>MOST_PARTS)
    memory = empty(((TABLES + 2 * b.parts) * channels,), DOUBLE)
    place_tables(b, <double*>address(memory, memory.size, DOUBLE))
    return method(b, arguments)


cdef int sum_channels(Batch* b, const void* totals) except -1 nogil:
    cdef index c
    sweep(b, SUM)
    for c in range(b.channels):
        (<real*>totals)[b.first + c] = b.sums[c]
    return 0


def channel_sums(ndarray x not None, index channels, index inner=1):
    """The sum of [outer, channels, inner] over outer and inner, such as a bias's gradient."""
    if size_of(x) == 0:
        return np.zeros(channels, REAL)
    totals = new((channels,))
    over_batch(sum_channels, writable(totals, channels), contiguous(x), None, None, channels,
               inner)
    return totals
