# Sums for each channel, and for each row of a table, gathered in float64. Uses sweeps.pxi.

cdef struct Totals:
    real* result
    bint average


cdef void sum_columns(Chunk* k, const void* _totals) noexcept nogil:
    cdef const real* x = k.x
    cdef index i, j, stride = k.stride
    for i in range(k.rows // 4):  # four rows at once make fewer trips to the sums
        for j in range(k.columns):
            k.total[j] += <double>x[j] + x[j + stride] + x[j + 2 * stride] + x[j + 3 * stride]
        x += 4 * stride
    for i in range(k.rows % 4):
        for j in range(k.columns):
            k.total[j] += x[i * stride + j]


cdef int sum_channels(Batch* b, const void* totals) except -1 nogil:
    cdef Totals t = (<Totals*>totals)[0]
    cdef index c
    sweep_sums(b, sum_columns, NULL)
    for c in range(b.first, b.stop):
        t.result[c] = b.total[c] / b.m if t.average else b.total[c]
    return 0


def channel_sums(ndarray x not None, index channels, index inner=1, bint average=False):
    """The sum or mean of [outer, channels, inner] over outer and inner: a bias's gradient, say."""
    if size_of(x) == 0:
        return np.full(channels, np.nan if average else 0, REAL)
    cdef bint over_images = x.ndim > 1 and channels == x.shape[1] and (
        inner * channels * x.shape[0] == size_of(x)
    )
    result = new((channels,))
    cdef Totals t = Totals(writable(result, channels), average)
    x = dense(x) if over_images else contiguous(x)
    over_batch(sum_channels, &t, x, None, None, channels, inner)
    return result


cdef struct Rows:
    const real* source
    real* target
    const int64_t* first  # for each row of the target, the first source that goes there, or -1
    const int64_t* later  # for each source, the next one that goes to the same row, or -1
    index width


cdef void sum_rows(void* data, index start, index stop, char* scratch) noexcept nogil:
    cdef Rows job = (<Rows*>data)[0]
    cdef doubles total = <double*>scratch
    cdef index row, j, i
    cdef real* target
    for row in range(start, stop):
        i, target = job.first[row], job.target + row * job.width
        for j in range(ceil_div(job.width, LINE) if row + 8 < stop else 0):
            prefetch(job.source + max(job.first[row + 8], 0) * job.width + j * LINE)
        if i < 0:
            memset(target, 0, job.width * sizeof(real))
        elif job.later[i] < 0:
            memcpy(target, job.source + i * job.width, job.width * sizeof(real))
        else:
            memset(total, 0, job.width * sizeof(double))
            while i >= 0:
                for j in range(job.width):
                    total[j] += job.source[i * job.width + j]
                i = job.later[i]
            for j in range(job.width):
                target[j] = total[j]


def add_rows(rows, places, index count):
    """Zeros [count, width] to which rows[i] is added at places[i]: an embedding's gradient."""
    cdef index i, place, size = len(rows), width = rows.shape[1]
    rows, places, result = contiguous(rows), np.ascontiguousarray(places), new((count, width))
    links = empty((count + size,), INT64)
    cdef const int64_t* where = <int64_t*>address(places, size, INT64)
    cdef int64_t* first = <int64_t*>address(links, count + size, INT64)
    memset(first, -1, count * sizeof(int64_t))
    for i in range(size - 1, -1, -1):
        place = where[i] + count if where[i] < 0 else where[i]
        if not 0 <= place < count:
            raise IndexError(f"index {where[i]} is out of bounds for {count} rows")
        first[count + i], first[place] = first[place], i
    cdef Rows job = Rows(data(rows, size * width), writable(result, count * width), first,
                         first + count, width)
    parallel(sum_rows, &job, count, (size + count) * width, width * sizeof(double))
    return result
