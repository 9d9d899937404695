# The one contraction kernel:  c[i, j] = sum over k of a[row[i] + depth[k]] * b[k, j].
#
# i, j and k may each stand for several axes of a strided array, so the same loops multiply
# matrices (transposed or not) and run the three passes of a convolution over a view of windows.
# A *block* of c, some rows by some strips (see tile.pxi), is one thread's item.
# Uses copy.pxi, sums.pxi, finish.pxi and tile.pxi.

cdef enum:
    BLOCK_COLUMNS = 8192 // REAL_BITS  # times DEPTH is the packed part of b: 256 kB, for L2
    DEPTH = 256  # products summed in a register; short sums also keep rounding errors small
    PART_DEPTH = 64 * DEPTH  # products summed in c; longer sums are cut into parts
    BAND = 48  # rows whose offsets are listed together
    SMALL_RESULT = 1 << 16  # elements; too few to share out, so threads share the depth instead
    CROWDING_STRIDE = 256  # elements; rows this far apart, or a multiple, share a few cache sets
    TALL_BLOCK = 512  # rows; cutting a block this tall costs next to nothing

cdef struct Contraction:
    const real* a
    const real* b
    const real* bias
    real* c
    Axes a_batch, a_rows, a_depth, b_batch, b_depth, b_columns, c_batch, c_rows, c_columns
    index run  # columns that lie side by side in c; no strip crosses from one run to the next
    index strips, row_unit, row_blocks, column_blocks, depth_parts
    bint accumulate, pack_b, by_dots
    double work
    Finish finish

cdef struct Block:
    index batch, top, bottom, first_strip, strips

cdef struct Workspace:
    real packed_b[BLOCK_COLUMNS * DEPTH]
    real packed_a[BAND * DEPTH]
    index a_depth[DEPTH]
    index b_depth[DEPTH]
    index packed_depth[DEPTH]
    index a_row[BAND]
    index c_row[BAND]
    index b_column[STRIP]


cdef inline (index, index) strip_span(const Contraction* job, index strip) noexcept nogil:
    """A strip's first column, and how many it has. A run's strips share its vectors evenly."""
    cdef index per_run = ceil_div(job.run, STRIP), vectors = ceil_div(job.run, LANES)
    cdef index start = vectors * (strip % per_run) // per_run * LANES
    cdef index stop = min(vectors * (strip % per_run + 1) // per_run * LANES, job.run)
    return strip // per_run * job.run + start, stop - start


cdef inline void look_ahead(const Contraction* job, Product* p, index top) noexcept nogil:
    """The CPU's own prefetcher loses track of windows. They move along the rows, or the depth."""
    cdef index last_row = p.a_row[p.rows - 1], last_depth = p.a_depth[p.depth - 1]
    p.ahead = p.a + last_row + last_depth
    if job.a_rows.stride[0] > job.a_depth.stride[0]:
        p.ahead_step = (last_row - p.a_row[0]) // p.rows + 1
    else:
        p.ahead_step = (last_depth - p.a_depth[0]) // job.a_rows.size + 1
        p.ahead += top * p.ahead_step
    p.ahead_step = min(p.ahead_step, 16 * <index>LINE)


cdef void finish_band(const Contraction* job, Block block, index top, index rows) noexcept nogil:
    cdef index i, width = job.c_columns.size, left = strip_span(job, block.first_strip)[0]
    cdef index right = strip_span(job, block.first_strip + block.strips)[0]
    if block.strips == job.strips:
        finish_span(&job.finish, top * width, rows * width)
    for i in range(top, top + rows if block.strips < job.strips else 0):
        finish_span(&job.finish, i * width + left, right - left)


cdef void contract_block(
    const Contraction* job, Block block, index k, index depth, real* c, bint first, Workspace* w
) noexcept nogil:
    """One block of c, over depths [k, k + depth)."""
    cdef const real* a = job.a + offset_of(&job.a_batch, block.batch)
    cdef const real* b = job.b + offset_of(&job.b_batch, block.batch)
    cdef index i, strip, column, columns, top = block.top
    cdef Product p
    list_offsets(&job.a_depth, k, depth, w.a_depth)
    # Tiles load whole vectors, which must not reach past the end of b.
    cdef bint pack_b = job.pack_b or (
        job.run % LANES and (job.b_depth.size - k - depth) * job.b_depth.stride[0] < LANES
    )
    if pack_b:
        list_offsets(&job.b_depth, k, depth, w.b_depth)
        for strip in range(block.strips):
            column, columns = strip_span(job, block.first_strip + strip)
            list_offsets(&job.b_columns, column, columns, w.b_column)
            gather(b, w.b_depth, depth, w.b_column, columns,
                   w.packed_b + strip * STRIP * depth, whole_vectors(columns))

    p.a, p.a_row, p.a_depth, p.c_row, p.depth = a, w.a_row, w.a_depth, w.c_row, depth
    p.accumulate, p.ahead_step = job.accumulate or not first, 0
    # Long steps through a (it is transposed) would miss the cache at every k, for every strip.
    cdef index depth_step = job.a_depth.stride[job.a_depth.count - 1]
    cdef bint pack_a = block.strips > 1 and depth_step >= CROWDING_STRIDE
    if pack_a:
        p.a, p.a_depth = w.packed_a, w.packed_depth
        for i in range(depth):
            w.packed_depth[i] = i * BAND
    while top < block.bottom:
        p.rows = min(<index>BAND, block.bottom - top)
        if job.accumulate:  # overlapping rows add in one order, wherever the block started
            p.rows = min(p.rows, job.row_unit - top % job.row_unit)
        list_offsets(&job.a_rows, top, p.rows, w.a_row)
        list_offsets(&job.c_rows, top, p.rows, w.c_row)
        if pack_a:
            gather(a, w.a_depth, depth, w.a_row, p.rows, w.packed_a, BAND)
            for i in range(p.rows):
                w.a_row[i] = i
        elif job.a_rows.count + job.a_depth.count > 2:  # a view of windows, not a matrix
            look_ahead(job, &p, top)
        for strip in range(block.strips):
            column, p.columns = strip_span(job, block.first_strip + strip)
            if pack_b:
                p.b, p.b_stride = w.packed_b + strip * STRIP * depth, whole_vectors(p.columns)
            else:
                p.b, p.b_stride = b + k * job.b_depth.stride[0] + column, job.b_depth.stride[0]
            p.c = c + offset_of(&job.c_batch, block.batch) + offset_of(&job.c_columns, column)
            p.bias = NULL
            if k == 0 and job.bias != NULL:
                p.bias = job.bias + block.batch * job.c_columns.size + column
            multiply_strip(&p)
            p.ahead_step = 0  # the first strip fetches for them all
        if job.finish.y != NULL and job.depth_parts == 1 and k + depth == job.a_depth.size:
            finish_band(job, block, top, p.rows)
        top += p.rows


cdef Block block_at(const Contraction* job, index item) noexcept nogil:
    cdef Block block
    cdef index j = item % job.column_blocks, i = item // job.column_blocks % job.row_blocks
    cdef index units = ceil_div(job.a_rows.size, job.row_unit)
    block.batch = item // (job.column_blocks * job.row_blocks) % job.a_batch.size
    block.top = units * i // job.row_blocks * job.row_unit
    block.bottom = min(units * (i + 1) // job.row_blocks * job.row_unit, job.a_rows.size)
    block.first_strip = job.strips * j // job.column_blocks
    block.strips = job.strips * (j + 1) // job.column_blocks - block.first_strip
    return block


cdef void contract_blocks(void* data, index start, index stop, char* scratch) noexcept nogil:
    cdef const Contraction* job = <Contraction*>data
    cdef index item, part, step, first_step, k
    cdef index depth = job.a_depth.size, steps = ceil_div(depth, DEPTH)
    cdef index step_depth = whole_vectors(ceil_div(depth, steps))
    cdef index c_size = job.c_batch.size * job.c_rows.size * job.c_columns.size
    for item in range(start, stop):
        part = item // (job.column_blocks * job.row_blocks * job.a_batch.size)
        first_step = steps * part // job.depth_parts
        for step in range(first_step, steps * (part + 1) // job.depth_parts):
            k = step * step_depth
            contract_block(job, block_at(job, item), k, min(step_depth, depth - k),
                           job.c + part * c_size, step == first_step, <Workspace*>scratch)


cdef void contract_rows(void* data, index start, index stop, char* scratch) noexcept nogil:
    """Whole rows of blocks, so that columns that overlap stay with one thread."""
    cdef index blocks = (<Contraction*>data).column_blocks
    contract_blocks(data, start * blocks, stop * blocks, scratch)


cdef void contract_dots(void* data, index start, index stop, char* _scratch) noexcept nogil:
    """A layer on one or two examples: packing b would cost more than the product."""
    cdef const Contraction* job = <Contraction*>data
    cdef index i, j, vector, stride = job.b_columns.stride[0], columns = job.c_columns.size
    cdef vec sums
    for vector in range(start, stop):
        j = vector * LANES
        for i in range(job.a_rows.size):
            sums = dots(job.a + offset_of(&job.a_rows, i), job.b + j * stride, stride, columns - j,
                        job.a_depth.size)
            if job.bias != NULL:
                sums += load(job.bias + j, columns - j)
            store(job.c + i * columns + j, sums, columns - j)


cdef index plan(Contraction* job, index first_row_axis, bint has_bias) noexcept:
    """Choose how to pack and cut the work; returns how many items the threads get. Each sum is the
    same however c is cut."""
    cdef index rows = job.a_rows.size, columns = job.b_columns.size, depth = job.a_depth.size
    cdef index size = job.a_batch.size * rows * columns, stride = job.b_depth.stride[0]
    job.by_dots = job.by_dots and rows <= 2 and is_plain(&job.a_depth) and is_plain(&job.b_depth)
    job.by_dots = job.by_dots and job.b_columns.count == 1 and depth <= DEPTH * LANES
    job.depth_parts = 1 if job.accumulate or job.by_dots else ceil_div(depth, PART_DEPTH)
    if job.by_dots:
        job.work = 0.5 * size * depth
        return ceil_div(columns, LANES)
    cdef bint sums_examples = job.a_depth.stride[0] > job.a_rows.stride[0]  # a weight's gradient
    if sums_examples and size <= SMALL_RESULT and not has_bias and not job.accumulate:
        while job.depth_parts < PARTS and job.depth_parts * 8 * DEPTH <= depth:
            job.depth_parts = min(2 * job.depth_parts, <index>PARTS)
    job.work = (rows + 8.0) * whole_vectors(columns) / 48 * job.a_batch.size * depth
    job.run, job.row_unit = 1, 6  # the rows of a tile
    if job.c_columns.stride[job.c_columns.count - 1] == 1:
        job.run = job.c_columns.length[job.c_columns.count - 1]
    if job.accumulate:  # rows that may overlap stay together
        job.row_unit = rows // first_row_axis * ceil_div(2 * BAND, rows // first_row_axis)
    job.strips = columns // job.run * ceil_div(job.run, STRIP)
    job.pack_b = not (  # plain rows of b can stay where they are
        is_plain(&job.b_columns) and job.b_depth.count == 1 and 0 < stride < 4 * CROWDING_STRIDE
        and (stride % CROWDING_STRIDE or rows <= 8) and (job.run % LANES == 0 or rows <= BAND)
    )
    return cut_blocks(job)


cdef index cut_blocks(Contraction* job) noexcept:
    """Cut c until the threads have even shares. Each cut means reading an operand once more."""
    cdef index height, width, blocks, threads = threads_for(job.work)
    job.row_blocks, job.column_blocks = 1, ceil_div(job.strips, BLOCK_COLUMNS // STRIP)
    while True:
        height, width = job.a_rows.size // job.row_blocks, job.b_columns.size // job.column_blocks
        blocks = job.a_batch.size * job.depth_parts * job.row_blocks
        blocks *= 1 if job.accumulate else job.column_blocks
        if blocks >= (threads if height < TALL_BLOCK else pieces_for(job.work)):
            if blocks % threads == 0 or blocks >= 8 * threads:
                return blocks
        if job.pack_b and not job.accumulate and job.column_blocks < job.strips and (
            2 * width > height or height < TALL_BLOCK // 4
        ):
            job.column_blocks += 1
        elif (job.row_blocks + 1) * job.row_unit <= job.a_rows.size:
            job.row_blocks += 1
        else:
            return blocks


def contract(
    ndarray a not None, ndarray b not None, bias=None, int depth_axes=1, int batch_axes=0,
    ndarray add_to=None, tuple finish=None,
):
    """a[batch, rows, depth] times b[batch, depth, columns], plus bias[batch, columns].

    Each of those is any number of axes. The result is a new array [batch, rows, columns], or
    is added to `add_to`, whose entries may overlap unless they differ in the first row axis.
    A new array, of one batch, can be given a `finish`.
    """
    cdef Contraction job
    cdef int i, rows_end = a.ndim - depth_axes, depth_end = batch_axes + depth_axes
    merge_axes(&job.a_batch, a, 0, batch_axes)
    merge_axes(&job.a_rows, a, batch_axes, rows_end)
    merge_axes(&job.a_depth, a, rows_end, a.ndim)
    merge_axes(&job.b_batch, b, 0, batch_axes)
    merge_axes(&job.b_depth, b, batch_axes, depth_end)
    merge_axes(&job.b_columns, b, depth_end, b.ndim)
    cdef cnp.npy_intp[128] shape
    cdef int ndim = rows_end + b.ndim - depth_end
    for i in range(ndim):
        shape[i] = a.shape[i] if i < rows_end else b.shape[i - rows_end + depth_end]
    cdef ndarray c = uninitialized(ndim, shape, REAL) if add_to is None else add_to
    if job.a_batch.size != job.b_batch.size or job.a_depth.size != job.b_depth.size or (
        c.ndim != ndim or not cnp.PyArray_CompareLists(c.shape, shape, ndim)
    ):
        raise RuntimeError(f"cannot contract shapes {np.shape(a)} and {np.shape(b)}")
    cdef index size = size_of(c)
    if size == 0 or job.a_depth.size == 0:
        if add_to is None:
            c[...] = 0 if bias is None else bias
        return c
    merge_axes(&job.c_batch, c, 0, batch_axes)
    merge_axes(&job.c_rows, c, batch_axes, rows_end)
    merge_axes(&job.c_columns, c, rows_end, ndim)

    job.accumulate, job.by_dots = add_to is not None, batch_axes == 0 and add_to is None
    cdef index items = plan(&job, shape[batch_axes] if job.accumulate else 1, bias is not None)
    parts, bias = c if job.depth_parts == 1 else new((job.depth_parts, size)), contiguous(bias)
    job.a, job.b = <real*>start_of(a, REAL), <real*>start_of(b, REAL)
    job.c = <real*>start_of(parts, REAL, cnp.NPY_ARRAY_WRITEABLE)
    job.bias = data(bias, job.a_batch.size * job.b_columns.size)
    if finish is not None and (job.accumulate or job.a_batch.size > 1):
        raise RuntimeError("only a plain product can be finished")
    _alive = read_finish(&job.finish, finish, c, job.c_columns.size)
    if job.by_dots:
        parallel(contract_dots, &job, items, job.work, 0)
    else:
        parallel(contract_rows if job.accumulate else contract_blocks, &job, items, job.work,
                 sizeof(Workspace))
    if parts is not c:
        c[...] = channel_sums(parts, size).reshape(np.shape(c))
    if finish is not None and (job.by_dots or parts is not c):
        finish_span(&job.finish, 0, size)
    return c


def linear_then(x, ndarray weight not None, bias, *finish):
    return contract(x, cnp.PyArray_Transpose(weight, NULL), bias, 1, 0, None, finish)
