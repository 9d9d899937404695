# Batch normalization. Forward and backward are each two sweeps over memory: one that sums over
# the batch, and one that writes the result. Start with the drivers, at the end of the file.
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

cdef struct Sweep:
    Step step
    const real* x
    const real* grad
    real* out
    const double* table  # [TABLES, channels]
    double* sums  # [parts, 2, channels]
    index size, channels, inner, width, spans, row_blocks, parts

cdef struct Columns:  # the same numbers for each column of a span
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
    const Sweep* s, index at, index stop, index columns, Columns* c, const Step STEP
) noexcept nogil:
    cdef index count, width = s.width
    cdef const real* x = s.x
    cdef const real* grad = s.grad
    while at < stop:
        count = min(columns, stop - at)  # the last row may be short
        if STEP == NORMALIZE:
            normalize(x + at, s.out + at, count, c)
        elif STEP == INPUT_GRADIENT:
            input_gradient(x + at, grad + at, s.out + at, count, c)
        elif at + 3 * width + columns <= stop:  # four rows at once: fewer trips to the sums
            add_up(x + at, grad + at, width, count, c.centre, c.sums[0], c.sums[1], STEP, 4)
            at += 3 * width
        else:
            add_up(x + at, grad + at, width, count, c.centre, c.sums[0], c.sums[1], STEP, 1)
        at += width


ctypedef fused number:
    float
    double


cdef void spread(
    const Sweep* s, int row, index left, index columns, number* per_column
) noexcept nogil:
    """Give each of some columns its channel's number from a row of the table."""
    cdef const double* per_channel = s.table + row * s.channels
    cdef index i, run, j = 0, channel = left // s.inner % s.channels
    while j < columns:
        if s.inner == 1:
            run = min(columns - j, s.channels - channel)
            for i in range(run):
                per_column[j + i] = per_channel[channel + i]
            channel = 0
        else:
            run = min(columns - j, s.inner - (left % s.inner if j == 0 else 0))
            for i in range(run):
                per_column[j + i] = per_channel[channel]
            channel = channel + 1 if channel + 1 < s.channels else 0
        j += run


cdef void collect(
    const Sweep* s, const double* per_column, index left, index columns, doubles per_channel
) noexcept nogil:
    """The reverse of `spread`: add each column's sum to its channel's."""
    cdef index i, run, j = 0, channel = left // s.inner % s.channels
    cdef double total
    while j < columns:
        if s.inner == 1:
            run = min(columns - j, s.channels - channel)
            for i in range(run):
                per_channel[channel + i] += per_column[j + i]
            channel = 0
        else:
            run, total = min(columns - j, s.inner - (left % s.inner if j == 0 else 0)), 0
            for i in range(run):
                total += per_column[j + i]
            per_channel[channel] += total
            channel = channel + 1 if channel + 1 < s.channels else 0
        j += run


cdef void sweep_block(const Sweep* s, index block, double* sums, Columns* c) noexcept nogil:
    cdef index row, rows = ceil_div(s.size, s.width), row_block = block // s.spans
    cdef index left = block % s.spans * SPAN, columns = min(<index>SPAN, s.width - left)
    cdef index start = rows * row_block // s.row_blocks * s.width + left
    cdef index stop = min(s.size, rows * (row_block + 1) // s.row_blocks * s.width)
    if s.step == NORMALIZE or s.step == INPUT_GRADIENT:
        for row in range(INV_STD if s.step == NORMALIZE else TABLES):
            if REAL_BITS == 32:
                spread(s, row, left, columns, <float*>c.table[row])
            else:
                spread(s, row, left, columns, <double*>c.table[row])
        if s.step == NORMALIZE:
            sweep_rows(s, start, stop, columns, c, NORMALIZE)
        else:
            sweep_rows(s, start, stop, columns, c, INPUT_GRADIENT)
        return
    for row in range(2):
        memset(c.sums[row], 0, columns * sizeof(double))
    if s.step == SUM:
        sweep_rows(s, start, stop, columns, c, SUM)
    else:
        spread(s, CENTRE, left, columns, <double*>c.centre)
        if s.step == MOMENTS:
            sweep_rows(s, start, stop, columns, c, MOMENTS)
        else:
            sweep_rows(s, start, stop, columns, c, GRADIENT_SUMS)
    for row in range(1 if s.step == SUM else 2):
        collect(s, c.sums[row], left, columns, sums + row * s.channels)


cdef void sweep_parts(void* job, index start, index stop, char* scratch) noexcept nogil:
    cdef const Sweep* s = <Sweep*>job
    cdef index part, block, blocks = s.spans * s.row_blocks
    for part in range(start, stop):
        for block in range(blocks * part // s.parts, blocks * (part + 1) // s.parts):
            sweep_block(s, block, s.sums + part * 2 * s.channels, <Columns*>scratch)


@cython.final
cdef class Batch:
    """One input, ready to be swept. How it is cut into parts depends on its shape alone."""

    cdef Sweep s
    cdef object memory
    cdef double* table
    cdef double count  # values in a channel: the paper's m

    cdef int sweep(self, Step step) except -1:
        """Afterwards s.sums[c] and s.sums[channels + c] hold the step's two sums, if it has any."""
        cdef index i, part, length = 2 * self.s.channels
        self.s.step = step
        if step < NORMALIZE:
            memset(self.s.sums, 0, self.s.parts * length * sizeof(double))
        parallel(sweep_parts, &self.s, self.s.parts, self.s.size, sizeof(Columns))
        for part in range(1, self.s.parts if step < NORMALIZE else 0):
            for i in range(length):
                self.s.sums[i] += self.s.sums[part * length + i]
        return 0

    cdef inline double* row(self, int row) noexcept:
        return self.table + row * self.s.channels


cdef Batch batch_of(x, index channels, index inner):
    cdef Batch batch = Batch.__new__(Batch)
    cdef Sweep* s = &batch.s
    s.size, s.channels, s.inner, s.width = x.size, channels, inner, channels * inner
    if s.size == 0 or s.width <= 0 or s.size % s.width:
        raise RuntimeError(f"shape {x.shape} is not a batch of {channels} x {inner} values")
    s.x = s.grad = data(x, s.size)
    while (s.width < 256 or s.width % LANES) and s.width <= min(SPAN // 2, s.size // 64):
        s.width *= 2  # two short rows make one that fills the vectors better
    s.spans = ceil_div(s.width, SPAN)
    s.row_blocks = 1
    while s.row_blocks * s.spans < MOST_PARTS and (
        s.size >= 2 * s.row_blocks * max(64 * s.width, <index>16384)
    ):
        s.row_blocks *= 2
    s.parts = min(s.spans * s.row_blocks, <index>MOST_PARTS)
    cdef index length = (TABLES + 2 * s.parts) * channels
    batch.memory = empty((length,), DOUBLE)
    s.table = batch.table = <double*>address(batch.memory, length, sizeof(double))
    s.sums, batch.count = batch.row(TABLES), s.size // channels
    return batch


cdef inline double* statistics(moments, index channels) except NULL:
    return <double*>address(moments, 2 * channels, sizeof(double))


def batch_moments(x, index channels, index inner):
    """Each channel's mean and biased variance, as a float64 array [2, channels]."""
    cdef Batch batch = batch_of(x, channels, inner)
    moments = empty((2, channels), DOUBLE)
    cdef double* mean = statistics(moments, channels)
    cdef double* variance = mean + channels
    cdef double* centre = batch.row(CENTRE)
    cdef double offset, share = 1 / batch.count
    cdef index c
    for c in range(channels):  # sums around one of the channel's own values do not cancel
        centre[c] = batch.s.x[c * inner]
    batch.sweep(MOMENTS)
    for c in range(channels):
        offset = batch.s.sums[c] * share
        mean[c] = centre[c] + offset
        variance[c] = max(batch.s.sums[channels + c] * share - offset * offset, 0.0)
    return moments


cdef int fill_table(Batch batch, moments, weight, double eps) except -1:
    cdef index c, channels = batch.s.channels
    cdef const double* mean = statistics(moments, channels)
    cdef const real* gamma = data(weight, channels)
    for c in range(channels):
        batch.row(CENTRE)[c] = mean[c]
        batch.row(INV_STD)[c] = 1 / sqrt(mean[channels + c] + eps)
    for c in range(channels):
        batch.row(SCALE)[c] = batch.row(INV_STD)[c] * (1 if gamma == NULL else gamma[c])
    return 0


cdef inline double rounding_error(double mean) noexcept:
    """What `x - mean` misses when the mean is rounded to `real`; the shift makes up for it."""
    return mean - <real>mean


def batch_norm(x, index channels, index inner, moments, weight, bias, double eps):
    """y = gamma * (x - mean) / sqrt(variance + eps) + beta"""
    cdef Batch batch = batch_of(x, channels, inner)
    fill_table(batch, moments, contiguous(weight), eps)
    bias = contiguous(bias)
    cdef const real* beta = data(bias, channels)
    cdef index c
    for c in range(channels):
        batch.row(SHIFT)[c] = (0 if beta == NULL else beta[c]) - (
            rounding_error(batch.row(CENTRE)[c]) * batch.row(SCALE)[c]
        )
    y = new(x.shape)
    batch.s.out = writable(y, batch.s.size)
    batch.sweep(NORMALIZE)
    return y


def batch_norm_backward(
    grad, x, index channels, index inner, moments, weight, double eps, bint training, bint need_dx
):
    """dbeta = sum(grad), dgamma = sum(grad * x_hat), and in training

    dx = gamma / sqrt(variance + eps) * (grad - mean(grad) - x_hat * mean(grad * x_hat))
    """
    x, grad = contiguous(x), contiguous(grad)
    cdef Batch batch = batch_of(x, channels, inner)
    fill_table(batch, moments, contiguous(weight), eps)
    batch.s.grad = data(grad, batch.s.size)
    batch.sweep(GRADIENT_SUMS)
    dx, dweight, dbias = None, new((channels,)), new((channels,))
    cdef real* dgamma = writable(dweight, channels)
    cdef real* dbeta = writable(dbias, channels)
    cdef double inv_std, slope, share = 1 / batch.count
    cdef index c
    for c in range(channels):
        inv_std = batch.row(INV_STD)[c]
        dbeta[c], dgamma[c] = batch.s.sums[c], batch.s.sums[channels + c] * inv_std
        batch.row(SLOPE)[c] = slope = batch.s.sums[channels + c] * inv_std * share
        batch.row(SHIFT)[c] = batch.s.sums[c] * share - (
            rounding_error(batch.row(CENTRE)[c]) * inv_std * slope
        )
    if need_dx:
        dx = new(x.shape)
        batch.s.out = writable(dx, batch.s.size)
        if not training:  # the statistics are constants, so dx = scale * grad
            for c in range(channels):
                batch.row(CENTRE)[c] = batch.row(SHIFT)[c] = 0
            batch.s.x = batch.s.grad
        batch.sweep(INPUT_GRADIENT if training else NORMALIZE)
    return dx, dweight, dbias


def blend_moments(running_mean, running_var, moments, double momentum, double count):
    """Move the running statistics towards a batch's mean and *unbiased* variance."""
    cdef index c, channels = len(running_mean)
    cdef const double* batch = statistics(moments, channels)
    cdef Updated means = updated(running_mean, channels), variances = updated(running_var, channels)
    cdef double keep = 1 - momentum, unbiased = count / (count - 1)
    for c in range(channels):
        means.data[c] = keep * means.data[c] + momentum * batch[c]
        variances.data[c] = keep * variances.data[c] + momentum * unbiased * batch[channels + c]
    means.finish()
    variances.finish()


def channel_sums(x, index channels, index inner=1):
    """The sum of [outer, channels, inner] over outer and inner, such as a bias's gradient."""
    if x.size == 0:
        return np.zeros(channels, REAL)
    cdef Batch batch = batch_of(x, channels, inner)
    batch.sweep(SUM)
    result = new((channels,))
    cdef real* out = writable(result, channels)
    cdef index c
    for c in range(channels):
        out[c] = batch.s.sums[c]
    return result
