# Scheduling for batch_norm.pxi and sums.pxi, which can be read without it. A *sweep* runs a loop
# over every chunk of a batch; a *method* is a function that makes sweeps. Threads share a method
# in one of two ways, chosen by the shape alone. Uses layout.pxi and columns.pxi.

cdef enum:
    PARTS = 16  # so that as many cores have work
    SMALL_BATCH = 1 << 15  # values; one thread takes such a batch whole
    LARGE_BATCH = 1 << 19  # values; from here on, fewer than PARTS pieces would waste cores

cdef struct Rider:  # more work on each chunk, while it is in the cache: see finish.pxi
    void (*span)(const void* data, index at, index count) noexcept nogil
    const void* data
    bint with_sums  # does it come before a sweep that sums, or after one that writes?

cdef struct Batch:
    const real* x
    const real* dy
    real* out
    index first, stop  # the channels in hand
    index m  # values in each
    double* total  # after `sweep_sums`: each channel's two sums
    double* products
    double* spare[3]  # room for the method's own numbers, one a channel
    index inner, size, width, stride  # of the matrix; size reaches to its last value
    index row_blocks, parts
    const Rider* rider  # or NULL
    const real* origin  # where the whole of x starts
    Chunk* chunk  # the thread's own; NULL if all threads share each sweep

ctypedef void (*Loop)(Chunk* chunk, const void* arguments) noexcept nogil
ctypedef int (*Method)(Batch* batch, const void* arguments) except -1 nogil

cdef struct Sweep:
    const Batch* batch
    Loop loop
    const void* arguments
    bint sums


cdef inline double first_value(const Batch* b, index channel) noexcept nogil:
    return b.x[(channel - b.first) * b.inner]


cdef void ride(const Batch* b, const Chunk* k) noexcept nogil:
    cdef index i, rows = 1 if k.columns == k.stride else k.rows
    for i in range(rows):
        b.rider.span(b.rider.data, k.x - b.origin + i * k.stride, k.rows // rows * k.columns)


cdef void run_chunk(
    const Sweep* s, Chunk* k, index at, index rows, index columns, index sums_at
) noexcept nogil:
    cdef const Batch* b = s.batch
    k.x, k.dy, k.out = b.x + at, b.dy + at, b.out + at if b.out != NULL else NULL
    k.rows, k.columns, k.tables_used, k.skipped = rows, columns, 0, at % b.stride % b.inner
    k.channel = b.first + at % b.stride // b.inner % (b.stop - b.first)
    if s.sums:
        memset(k.total, 0, columns * sizeof(double))
        memset(k.products, 0, columns * sizeof(double))
    if b.rider != NULL and b.rider.with_sums and s.sums:
        ride(b, k)
    s.loop(k, s.arguments)
    if b.rider != NULL and not b.rider.with_sums and not s.sums:
        ride(b, k)
    if s.sums:
        add_to_channels(k, k.total, b.total + sums_at)
        add_to_channels(k, k.products, b.products + sums_at)


cdef void sweep_parts(void* job, index start, index stop, char* scratch) noexcept nogil:
    """A part is some chunks, with sums of its own."""
    cdef const Sweep* s = <Sweep*>job
    cdef const Batch* b = s.batch
    cdef Chunk* k = <Chunk*>scratch
    cdef index part, i, left, top, bottom, columns, rest, channels = b.stop - b.first
    cdef index spans = ceil_div(b.width, SPAN), chunks = spans * b.row_blocks
    cdef index rows = (b.size - b.width) // b.stride + 1  # whole ones; a short one may follow
    k.first, k.stop, k.inner, k.stride = b.first, b.stop, b.inner, b.stride
    for part in range(start, stop):
        if s.sums:
            memset(b.total + b.first + 2 * part * channels, 0, 2 * channels * sizeof(double))
        for i in range(chunks * part // b.parts, chunks * (part + 1) // b.parts):
            left, columns = i % spans * SPAN, min(<index>SPAN, b.width - i % spans * SPAN)
            top = rows * (i // spans) // b.row_blocks
            bottom = rows * (i // spans + 1) // b.row_blocks
            run_chunk(s, k, top * b.stride + left, bottom - top, columns, 2 * part * channels)
            rest = min(columns, b.size - rows * b.stride - left)
            if bottom == rows and rest > 0:
                run_chunk(s, k, rows * b.stride + left, 1, rest, 2 * part * channels)


cdef int run_sweep(Sweep s) except -1 nogil:
    cdef const Batch* b = s.batch
    cdef index part, i, length = 2 * (b.stop - b.first)
    if b.chunk != NULL:
        sweep_parts(&s, 0, 1, <char*>b.chunk)
        return 0
    with gil:
        parallel(sweep_parts, &s, b.parts, b.size, sizeof(Chunk))
    for part in range(1, b.parts if s.sums else 0):
        for i in range(length):
            b.total[i] += b.total[part * length + i]
    return 0


cdef inline int sweep(const Batch* b, Loop loop, const void* arguments) except -1 nogil:
    return run_sweep(Sweep(b, loop, arguments, False))


cdef inline int sweep_sums(const Batch* b, Loop loop, const void* arguments) except -1 nogil:
    """Also add the loop's sums up by channel, into b.total and b.products."""
    return run_sweep(Sweep(b, loop, arguments, True))


cdef void give_room(Batch* b, double* room) noexcept nogil:
    cdef index i, channels = b.stop - b.first
    for i in range(3):
        b.spare[i] = room + i * channels - b.first
    b.total, b.products = b.spare[2] + channels, b.spare[2] + 2 * channels


cdef struct Groups:
    Batch whole
    Method method
    const void* arguments
    index count


cdef void by_channels(void* data, index start, index stop, char* scratch) noexcept nogil:
    """Each thread takes whole channels, which are still in its cache for the second sweep."""
    cdef const Groups* job = <Groups*>data
    cdef index group, skipped, channels = job.whole.stop
    cdef Batch b
    for group in range(start, stop):
        b = job.whole
        b.first, b.stop = channels * group // job.count, channels * (group + 1) // job.count
        if job.count > 1:
            skipped, b.width = b.first * b.inner, (b.stop - b.first) * b.inner
            b.x, b.dy, b.size = b.x + skipped, b.dy + skipped, b.size - b.stride + b.width
            b.out = b.out + skipped if b.out != NULL else NULL
        b.chunk = <Chunk*>scratch
        give_room(&b, <double*>(scratch + sizeof(Chunk)))
        job.method(&b, job.arguments)


cdef int by_rows(Batch* b, Method method, const void* arguments) except -1:
    """With few channels, the threads share each sweep."""
    cdef index spans = ceil_div(b.width, SPAN), least = max(16 * b.width, <index>SMALL_BATCH // 2)
    while b.row_blocks * spans < PARTS and b.size >= 2 * b.row_blocks * least:
        b.row_blocks *= 2
    b.parts = min(spans * b.row_blocks, <index>PARTS)
    room = empty((3 + 2 * b.parts, b.stop), DOUBLE)
    give_room(b, <double*>address(room, size_of(room), DOUBLE))
    return method(b, arguments)


cdef int over_batch(
    Method method, const void* arguments, ndarray x, dy, out, index channels, index inner,
    const Rider* rider=NULL,
) except -1:
    """Run a method on x, a `dense` [outer, channels, inner]. dy and out are stored like it."""
    cdef Groups job
    cdef Batch* b = &job.whole
    b.inner = 1 if is_channels_last(x) else inner
    b.size, b.first, b.stop, b.width = size_of(x), 0, channels, channels * b.inner
    if b.size == 0 or b.width <= 0 or b.size % b.width:
        raise RuntimeError(f"shape {np.shape(x)} is not a batch of {channels} x {inner} values")
    b.x, b.out = elements(x, x), elements(out, x)
    b.dy, b.origin, b.rider = b.x if dy is None else elements(dy, x), b.x, rider
    b.m, b.row_blocks, b.parts, b.chunk = b.size // channels, 1, 1, NULL
    job.method, job.arguments = method, arguments
    job.count = ceil_div(channels, max(1, SPAN // b.inner))
    while (b.width < 256 or b.width % LANES) and b.width <= min(SPAN // 2, b.size // 64):
        b.width *= 2  # two short rows make one that fills the vectors better
    b.stride = b.width
    if job.count >= 4 and b.size >= LARGE_BATCH:
        job.count = max(job.count, <index>PARTS) if channels >= PARTS else 0
    if job.count < 4 and b.size >= SMALL_BATCH:
        return by_rows(b, method, arguments)
    return parallel(by_channels, &job, job.count, 2 * b.size,
                    sizeof(Chunk) + 5 * SPAN * sizeof(double))
