# How a loop sees a batch [outer, channels, inner]: as a matrix in which each column belongs to one
# channel. Then one plain loop serves every layout. Uses only arrays.pxi.

cdef enum:
    SPAN = 1024  # columns in a chunk; their numbers stay in L1
    TABLES = 5  # calls of `per_column` that a loop may make

cdef struct Chunk:  # some rows and columns of that matrix; value [i, j] is at i * stride + j
    double total[SPAN]  # two sums for each column, which start at 0
    double products[SPAN]
    real table[TABLES][SPAN]
    const real* x
    const real* dy
    real* out
    index rows, columns, stride, tables_used
    index first, stop, inner  # the channels [first, stop) take turns, with `inner` columns each
    index channel, skipped  # where in those turns column 0 is

cdef struct Run:  # neighbouring columns: those of one channel or, if inner is 1, one of each
    index column, channel, length


cdef inline bint next_run(const Chunk* k, Run* run, index columns) noexcept nogil:
    """Go through the first `columns`. Start with a run of zeros."""
    cdef index skipped = 0
    if run.length == 0:
        run.channel, skipped = k.channel, k.skipped
    else:
        run.channel = k.first if k.inner == 1 or run.channel + 1 == k.stop else run.channel + 1
    run.column += run.length
    run.length = k.stop - run.channel if k.inner == 1 else k.inner - skipped
    run.length = min(run.length, columns - run.column)
    return run.length > 0


cdef const real* per_column(Chunk* k, const double* per_channel) noexcept nogil:
    """For each column, its channel's number."""
    cdef real* numbers = k.table[k.tables_used]
    cdef Run run = Run(0, 0, 0)
    cdef index i, done = min(k.columns, (k.stop - k.first) * k.inner)
    k.tables_used += 1
    while next_run(k, &run, done):
        if k.inner == 1:
            for i in range(run.length):
                numbers[run.column + i] = per_channel[run.channel + i]
        else:
            for i in range(run.length):
                numbers[run.column + i] = per_channel[run.channel]
    while done < k.columns:  # every channel has had its turn, so the rest repeats
        memcpy(numbers + done, numbers, min(done, k.columns - done) * sizeof(real))
        done *= 2
    return numbers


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


cdef void add_to_channels(const Chunk* k, double* sums, doubles per_channel) noexcept nogil:
    """The reverse of `per_column`: add each column's sum to its channel's."""
    cdef Run run = Run(0, 0, 0)
    cdef index i, columns = k.columns
    while columns % (2 * (k.stop - k.first) * k.inner) == 0:  # both halves have the same channels
        columns //= 2
        for i in range(columns):
            sums[i] += sums[columns + i]
    while next_run(k, &run, columns):
        if k.inner == 1:
            for i in range(run.length):
                per_channel[run.channel + i] += sums[run.column + i]
        else:
            per_channel[run.channel] += total_of(sums + run.column, run.length)


cdef index channels_of(ndarray x) except -1:
    if x.ndim < 2 or size_of(x) == 0:
        raise RuntimeError(f"shape {np.shape(x)} is not a batch (N, C, ...)")
    return x.shape[1]


cdef inline index inner_of(ndarray x) noexcept:
    return size_of(x) // (x.shape[0] * x.shape[1])
