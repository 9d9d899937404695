# Resizing and padding of channels-last images: each output pixel is a weighted sum of a few input
# pixels.

cdef struct Taps:  # along one axis, output i takes taps ends[i] up to ends[i + 1]
    const int64_t* ends
    const int64_t* sources
    const double* weights
    index outputs, inputs

cdef struct Resampling:
    const real* x
    real* y
    Taps down, across
    index channels


cdef int read_taps(
    Taps* taps, index inputs, ndarray ends, ndarray sources, ndarray weights
) except -1:
    cdef index i, count = len(sources)
    taps.outputs, taps.inputs = len(ends) - 1, inputs
    taps.ends = <int64_t*>address(ends, len(ends), INT64)
    taps.sources = <int64_t*>address(sources, count, INT64)
    taps.weights = <double*>address(weights, count, DOUBLE)
    for i in range(len(ends)):
        if not 0 <= taps.ends[i] <= count:
            raise RuntimeError("an output's taps lie outside their table")
    for i in range(count):
        if not 0 <= taps.sources[i] < inputs:
            raise RuntimeError("a tap lies outside the image")
    return 0


cdef void resample_task(void* data, index start, index stop, char* scratch) noexcept nogil:
    """A row at a time: first mix the input's rows, and then the pixels of that mixed row."""
    cdef const Resampling* job = <Resampling*>data
    cdef Taps down = job.down, across = job.across
    cdef index row, i, j, tap, vector, c
    cdef index channels = job.channels, width = across.inputs * channels
    cdef reals mixed = <real*>scratch
    cdef const real* source
    cdef real* y
    cdef real weight
    cdef vec total
    for row in range(start, stop):
        i, y = row % down.outputs, job.y + row * across.outputs * channels
        memset(mixed, 0, width * sizeof(real))
        for tap in range(down.ends[i], down.ends[i + 1]):
            source = job.x + (row // down.outputs * down.inputs + down.sources[tap]) * width
            weight = down.weights[tap]
            for c in range(width):
                mixed[c] += weight * source[c]
        for j in range(across.outputs):
            for vector in range(ceil_div(channels, LANES)):
                total, c = splat(0), vector * LANES
                for tap in range(across.ends[j], across.ends[j + 1]):
                    source = mixed + across.sources[tap] * channels + c
                    total += splat(across.weights[tap]) * load(source, channels - c)
                store(y + j * channels + c, total, channels - c)


def resample(ndarray x not None, tuple down not None, tuple across not None):
    """Of [N, H, W, C]. The other two are each (ends, sources, weights)."""
    cdef Resampling job
    cdef index images, height, width
    images, height, width, job.channels = (<object>x).shape
    read_taps(&job.down, height, down[0], down[1], down[2])
    read_taps(&job.across, width, across[0], across[1], across[2])
    y = new((images, job.down.outputs, job.across.outputs, job.channels))
    job.x, job.y = data(x, size_of(x)), writable(y, size_of(y))
    cdef index row_bytes = width * job.channels * sizeof(real)
    parallel(resample_task, &job, images * job.down.outputs, size_of(x) + size_of(y), row_bytes)
    return y
