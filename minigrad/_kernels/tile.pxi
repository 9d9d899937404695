# The innermost loops of every matrix product. A *tile* of the result stays in registers while
# its sums grow; a *strip* is a column of the widest tiles.

cdef enum:
    STRIP = LANES * REGISTERS // 8  # columns: 4 vectors of 32 registers, or 2 of 16

cdef struct Product:  # c[c_row[i] + j] = sum over k of a[a_row[i] + a_depth[k]] * b[k, j]
    const real* a
    const index* a_row
    const index* a_depth
    const real* b  # [depth, whole vectors]
    real* c
    const index* c_row
    const real* bias  # added to each row, or NULL
    index rows, depth, columns, b_stride
    bint accumulate  # add to c, do not overwrite it
    const real* ahead  # memory that a later product will read
    index ahead_step  # how much of it to fetch for each row


cdef inline void tile(const Product* p, index top, const int ROWS, const int VECS) noexcept nogil:
    """ROWS by VECS vectors of c. Both are constants, so the loops over them unroll."""
    cdef vec[8][4] total, finished
    cdef vec[4] bias
    cdef vec value
    cdef (const real*)[8] a_row
    cdef const real* b = p.b
    cdef real* c_row
    cdef index k, offset, count, rows = p.rows - top, columns = p.columns
    cdef bint accumulate = p.accumulate
    cdef int i, j
    for j in range(VECS):
        bias[j] = splat(0) if p.bias == NULL else load(p.bias + j * LANES, columns - j * LANES)
    for i in range(ROWS):
        for j in range(VECS):
            total[i][j] = bias[j]
    for i in range(ROWS):
        offset = top + i if i < rows else top  # rows past the end repeat the first
        a_row[i] = p.a + p.a_row[offset]
        for j in range(VECS):
            prefetch(p.c + p.c_row[offset] + j * LANES)
    for k in range(p.depth):
        offset = p.a_depth[k]
        for i in range(ROWS):
            value = splat(a_row[i][offset])
            for j in range(VECS):
                total[i][j] += value * load(b + j * LANES, LANES)
        b += p.b_stride
    # A compiler may not unroll the long loop below. If that read `total`, it would live in memory.
    for i in range(ROWS):
        for j in range(VECS):
            finished[i][j] = total[i][j]
    for i in range(ROWS):
        if i < rows:
            c_row = p.c + p.c_row[top + i]
            for j in range(VECS):
                count = LANES if j < VECS - 1 else columns - j * LANES
                value = finished[i][j]
                if accumulate:
                    value += load(c_row + j * LANES, count)
                store(c_row + j * LANES, value, count)


cdef inline void tiles(Product p, const int ROWS, const int VECS) noexcept nogil:
    cdef index i, top = 0
    while p.rows - top > 4:
        for i in range(ceil_div(ROWS * p.ahead_step, LINE)):
            prefetch(p.ahead + top * p.ahead_step + i * LINE)
        tile(&p, top, ROWS, VECS)
        top += ROWS
    if top < p.rows:
        tile(&p, top, 4, VECS)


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


cdef inline vec dots(
    const real* a, const real* b, index b_stride, index count, index depth
) noexcept nogil:
    """Lane j is the product of a with row j of b, for the first `count` rows."""
    cdef vec[LANES] total
    cdef (const real*)[LANES] row
    cdef vec value
    cdef index k, rest = depth % LANES
    cdef int j, _round, half = LANES
    for j in range(LANES):
        row[j], total[j] = b + (j if j < count else 0) * b_stride, splat(0)
        if rest:
            total[j] = load(a + depth - rest, rest) * load(row[j] + depth - rest, rest)
    for k in range(depth // LANES):
        value = load(a + k * LANES, LANES)
        for j in range(LANES):
            total[j] += value * load(row[j] + k * LANES, LANES)
    for _round in range(LOG_LANES):  # as in `transpose`, but adding the halves
        half //= 2
        for j in range(half):
            total[j] = (interleave(total[j], total[j + half], 0)
                        + interleave(total[j], total[j + half], LANES // 2))
    return total[0]


cdef inline double dot(const real* a, const real* b, index count) noexcept nogil:
    """Short sums are gathered in float64."""
    cdef vec[4] total
    cdef double gathered = 0
    cdef index i, stop, k = 0
    while k < count:
        stop = min(count, k + 256 * LANES)
        for i in range(4):
            total[i] = splat(0)
        while k + 4 * LANES <= stop:
            for i in range(4):
                total[i] += load(a + k + i * LANES, LANES) * load(b + k + i * LANES, LANES)
            k += 4 * LANES
        while k < stop:
            total[0] += load(a + k, stop - k) * load(b + k, stop - k)
            k += LANES
        gathered += sum_lanes((total[0] + total[1]) + (total[2] + total[3]))
    return gathered
