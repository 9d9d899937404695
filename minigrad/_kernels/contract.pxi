# The one contraction kernel:  c[i, j] = sum over k of a[row[i] + depth[k]] * b[k, j].
#
# i, j and k may each stand for several axes of a strided array, so the same loops multiply
# matrices (transposed or not) and run the three passes of a convolution over a view of windows.
# From the inside out: a *tile* of c stays in registers; a *strip* is as wide as the widest tile;
# a *block* of c, some rows by some strips, is one thread's item.

cdef enum:
    STRIP = LANES * REGISTERS // 8  # columns: 4 vectors of 32 registers, or 2 of 16
    BLOCK_COLUMNS = 8192 // REAL_BITS  # times DEPTH is the packed part of b: 256 kB, for L2
    DEPTH = 256  # products summed in a register; short sums also keep rounding errors small
    BAND = 48  # rows whose offsets are listed together

cdef struct Product:  # the operands of a few tiles
    const real* a
    const index* a_row
    const index* a_depth
    const real* b  # [depth, whole vectors]
    real* c
    const index* c_row
    const real* bias  # added to each row, or NULL
    index rows, depth, columns, b_stride
    bint accumulate  # add to c, do not overwrite it


cdef inline void tile(const Product* p, index top, const int ROWS, const int VECS) noexcept nogil:
    """ROWS by VECS vectors of c. Both are constants, so the loops over them unroll."""
    cdef vec[8][4] total
    cdef vec[4] b_row
    cdef vec value
    cdef (const real*)[8] a_row
    cdef const real* b = p.b
    cdef real* c_row
    cdef index k, offset, count, rows = p.rows - top, columns = p.columns
    cdef bint accumulate = p.accumulate
    cdef int i, j
    for j in range(VECS):
        value = splat(0) if p.bias == NULL else load(p.bias + j * LANES, columns - j * LANES)
        for i in range(ROWS):
            total[i][j] = value
    for i in range(ROWS):
        a_row[i] = p.a + p.a_row[top + i if i < rows else top]
    for k in range(p.depth):
        offset = p.a_depth[k]
        for j in range(VECS):
            b_row[j] = load(b + j * LANES, LANES)
        for i in range(ROWS):
            value = splat(a_row[i][offset])
            for j in range(VECS):
                total[i][j] += value * b_row[j]
        b += p.b_stride
    for i in range(ROWS):
        if i < rows:
            c_row = p.c + p.c_row[top + i]
            for j in range(VECS):
                count = LANES if j < VECS - 1 else columns - j * LANES
                value = total[i][j]
                if accumulate:
                    value += load(c_row + j * LANES, count)
                store(c_row + j * LANES, value, count)


cdef inline void tiles(Product p, const int ROWS, const int VECS) noexcept nogil:
    cdef index i
    for i in range(ceil_div(p.rows, ROWS)):
        tile(&p, i * ROWS, ROWS, VECS)


cdef void multiply_strip(const Product* p) noexcept nogil:
    """Cover at most STRIP columns with the largest tiles that fit the registers."""
    if p.columns <= LANES:
        tiles(p[0], 8, 1)
    elif REGISTERS == 16:
        tiles(p[0], 6, 2)
    elif p.columns <= 2 * LANES:
        tiles(p[0], 8, 2)
    elif p.columns <= 3 * LANES:
        tiles(p[0], 6, 3)
    else:
        tiles(p[0], 6, 4)


cdef struct Contraction:
    const real* a
    const real* b
    const real* bias
    real* c
    Axes a_batch, a_rows, a_depth, b_batch, b_depth, b_columns, c_batch, c_rows, c_columns
    index run  # columns that lie side by side in c; no strip crosses from one run to the next
    index strips, block_strips, block_rows, row_blocks, column_blocks, depth_parts
    bint accumulate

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
    """A strip's first column, and how many it has."""
    cdef index per_run = ceil_div(job.run, STRIP), start = strip % per_run * STRIP
    return strip // per_run * job.run + start, min(<index>STRIP, job.run - start)


cdef void contract_block(
    const Contraction* job, index batch, index top, index first_strip, index k, index depth,
    real* c, bint first, Workspace* w,
) noexcept nogil:
    """One block of c, over depths [k, k + depth)."""
    cdef const real* a = job.a + offset_of(&job.a_batch, batch)
    cdef const real* b = job.b + offset_of(&job.b_batch, batch)
    cdef index strips = min(job.block_strips, job.strips - first_strip)
    cdef index i, strip, column, columns, bottom = min(top + job.block_rows, job.a_rows.size)
    cdef Product p
    list_offsets(&job.a_depth, k, depth, w.a_depth)
    list_offsets(&job.b_depth, k, depth, w.b_depth)
    for strip in range(strips):
        column, columns = strip_span(job, first_strip + strip)
        list_offsets(&job.b_columns, column, columns, w.b_column)
        gather(b, w.b_depth, depth, w.b_column, columns,
               w.packed_b + strip * STRIP * depth, whole_vectors(columns))

    p.a, p.a_row, p.a_depth, p.c_row, p.depth = a, w.a_row, w.a_depth, w.c_row, depth
    p.accumulate = job.accumulate or not first
    # Long steps through a (it is transposed) would miss the cache at every k, for every strip.
    cdef bint pack_a = strips > 1 and job.a_depth.stride[job.a_depth.count - 1] >= 256
    if pack_a:
        p.a, p.a_depth = w.packed_a, w.packed_depth
        for i in range(depth):
            w.packed_depth[i] = i * BAND
    while top < bottom:
        p.rows = min(<index>BAND, bottom - top)
        list_offsets(&job.a_rows, top, p.rows, w.a_row)
        list_offsets(&job.c_rows, top, p.rows, w.c_row)
        if pack_a:
            gather(a, w.a_depth, depth, w.a_row, p.rows, w.packed_a, BAND)
            for i in range(p.rows):
                w.a_row[i] = i
        for strip in range(strips):
            column, p.columns = strip_span(job, first_strip + strip)
            p.b, p.b_stride = w.packed_b + strip * STRIP * depth, whole_vectors(p.columns)
            p.c = c + offset_of(&job.c_batch, batch) + offset_of(&job.c_columns, column)
            p.bias = NULL
            if first and job.bias != NULL:
                p.bias = job.bias + batch * job.c_columns.size + column
            multiply_strip(&p)
        top += BAND


cdef void contract_blocks(void* data, index start, index stop, char* scratch) noexcept nogil:
    cdef const Contraction* job = <Contraction*>data
    cdef index item, strip, top, batch, part, step, first_step, k
    cdef index depth = job.a_depth.size, steps = ceil_div(depth, DEPTH)
    cdef index step_depth = whole_vectors(ceil_div(depth, steps))
    cdef index c_size = job.c_batch.size * job.c_rows.size * job.c_columns.size
    for item in range(start, stop):
        strip = item % job.column_blocks * job.block_strips
        top = item // job.column_blocks % job.row_blocks * job.block_rows
        batch = item // (job.column_blocks * job.row_blocks) % job.a_batch.size
        part = item // (job.column_blocks * job.row_blocks * job.a_batch.size)
        first_step = steps * part // job.depth_parts
        for step in range(first_step, steps * (part + 1) // job.depth_parts):
            k = step * step_depth
            contract_block(job, batch, top, strip, k, min(step_depth, depth - k),
                           job.c + part * c_size, step == first_step, <Workspace*>scratch)


cdef void plan_blocks(Contraction* job, double work, index row_unit) noexcept:
    """Cut c into enough blocks for the threads. Each sum is the same however c is cut."""
    cdef index rows = job.a_rows.size
    cdef index wanted = ceil_div(pieces_for(work), job.a_batch.size * job.depth_parts)
    job.run = 1
    if job.c_columns.stride[job.c_columns.count - 1] == 1:
        job.run = job.c_columns.length[job.c_columns.count - 1]
    job.strips = job.c_columns.size // job.run * ceil_div(job.run, STRIP)
    job.block_strips = BLOCK_COLUMNS // STRIP
    if rows < 256 * wanted and not job.accumulate:  # each block of rows would pack b again
        job.block_strips = min(job.block_strips, ceil_div(job.strips, wanted))
    job.column_blocks = ceil_div(job.strips, job.block_strips)
    job.block_strips = ceil_div(job.strips, job.column_blocks)
    job.row_blocks = ceil_div(wanted, job.column_blocks)
    job.block_rows = ceil_div(ceil_div(rows, job.row_blocks), row_unit) * row_unit
    job.row_blocks = ceil_div(rows, job.block_rows)


def contract(a, b, bias=None, int depth_axes=1, int batch_axes=0, add_to=None):
    """a[batch, rows, depth] times b[batch, depth, columns], plus bias[batch, columns].

    Each of those is any number of axes. The result is a new array [batch, rows, columns], or
    is added to `add_to`, whose entries may overlap unless they differ in the first row axis.
    """
    cdef Contraction job
    cdef Strided left = strided(a), right = strided(b), out
    cdef int rows_end = left.view.ndim - depth_axes, depth_end = batch_axes + depth_axes
    left.axes(&job.a_batch, 0, batch_axes)
    left.axes(&job.a_rows, batch_axes, rows_end)
    left.axes(&job.a_depth, rows_end, left.view.ndim)
    right.axes(&job.b_batch, 0, batch_axes)
    right.axes(&job.b_depth, batch_axes, depth_end)
    right.axes(&job.b_columns, depth_end, right.view.ndim)
    cdef tuple shape = (<tuple>a.shape)[:rows_end] + (<tuple>b.shape)[depth_end:]
    if job.a_batch.size != job.b_batch.size or job.a_depth.size != job.b_depth.size or (
        add_to is not None and add_to.shape != shape
    ):
        raise RuntimeError(f"cannot contract shapes {a.shape} and {b.shape}")

    # A small result of long sums (a weight's gradient) is shared out along the depth.
    cdef index size = job.a_batch.size * job.a_rows.size * job.b_columns.size
    job.accumulate, job.depth_parts = add_to is not None, 1
    if size <= 65536 and bias is None and add_to is None:
        while job.depth_parts < 16 and job.depth_parts * 8 * DEPTH <= job.a_depth.size:
            job.depth_parts *= 2
    c = result = add_to
    if add_to is None:
        result = new(shape if job.depth_parts == 1 else (job.depth_parts, *shape))
        c = result if job.depth_parts == 1 else result[0, ...]
    if size == 0 or job.a_depth.size == 0:
        if add_to is None:
            c[...] = 0 if bias is None else bias
        return c

    out, bias = strided(c, PyBUF_WRITABLE), contiguous(bias)
    out.axes(&job.c_batch, 0, batch_axes)
    out.axes(&job.c_rows, batch_axes, rows_end)
    out.axes(&job.c_columns, rows_end, out.view.ndim)
    job.a, job.b, job.c = <real*>left.view.buf, <real*>right.view.buf, <real*>out.view.buf
    job.bias = data(bias, job.a_batch.size * job.b_columns.size)
    cdef double work = (job.a_rows.size + 8.0) * whole_vectors(job.b_columns.size) / 48
    work *= <double>job.a_batch.size * job.a_depth.size
    plan_blocks(&job, work, job.a_rows.size // shape[batch_axes] if job.accumulate else 6)
    cdef index items = job.depth_parts * job.a_batch.size * job.row_blocks
    if job.accumulate:  # overlapping columns stay with one thread
        parallel(contract_rows, &job, items, work, sizeof(Workspace))
    else:
        parallel(contract_blocks, &job, items * job.column_blocks, work, sizeof(Workspace))
    return result if job.depth_parts == 1 else np.asarray(result.sum(0))


cdef void contract_rows(void* data, index start, index stop, char* scratch) noexcept nogil:
    cdef index blocks = (<Contraction*>data).column_blocks
    contract_blocks(data, start * blocks, stop * blocks, scratch)
