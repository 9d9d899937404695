# Sums for each channel, gathered in float64. Uses sweeps.pxi.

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
