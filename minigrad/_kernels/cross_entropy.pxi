# Cross-entropy of logits [N, C] against labels [N]:  loss = log(sum(exp(x))) - x[label].
# Uses copy.pxi and softmax.pxi.

cdef struct Entropy:
    const real* logits
    const int64_t* labels
    real* losses
    real* slopes  # each loss's gradient: softmax - one_hot
    index classes
    int64_t ignored


cdef void entropy_rows(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef Entropy job = (<Entropy*>data)[0]
    cdef index few, first, i, j, n = job.classes
    cdef real[FEW_ROWS] top
    cdef real* p
    cdef real share
    cdef double total
    for few in range(ceil_div(stop - start, FEW_ROWS)):
        first = start + few * FEW_ROWS
        p = job.slopes + first * n
        exponentials(job.logits + first * n, p, top, min(stop - first, FEW_ROWS), n)
        for i in range(first, min(first + FEW_ROWS, stop)):
            p, job.losses[i] = job.slopes + i * n, 0
            if job.labels[i] == job.ignored:
                memset(p, 0, n * sizeof(real))
                continue
            total = row_total(p, n)
            share = 1 / total
            for j in range(n):
                p[j] *= share
            p[job.labels[i]] -= 1
            job.losses[i] = top[i - first] - job.logits[i * n + job.labels[i]] + log(total)


def count_labels(labels, index classes, int64_t ignored):
    """How many labels are not ignored. Raises if one of those is not a class."""
    labels = np.ascontiguousarray(labels)
    cdef index i, count = 0, size = labels.size
    cdef const int64_t* label = <int64_t*>address(labels, size, INT64)
    for i in range(size):
        if label[i] != ignored:
            if not 0 <= label[i] < classes:
                raise IndexError(f"Target {label[i]} is out of bounds: with {classes} classes, "
                                 f"labels run from 0 to {classes - 1}")
            count += 1
    return count


def cross_entropy(logits, labels, int64_t ignored):
    """Each example's loss, their sum, how many count, and each loss's gradient."""
    cdef Entropy job
    cdef index i, rows
    rows, job.classes = logits.shape
    logits, labels = contiguous(logits), np.array(labels)  # a copy, that no thread can change
    count = count_labels(labels, job.classes, ignored)
    losses, slopes = new((rows,)), new_like(logits)
    job.logits, job.slopes = data(logits, rows * job.classes), writable(slopes, rows * job.classes)
    job.labels, job.ignored = <int64_t*>address(labels, rows, INT64), ignored
    job.losses = writable(losses, rows)
    parallel(entropy_rows, &job, rows if job.classes else 0, 8.0 * rows * job.classes, 0)
    cdef double total = 0
    for i in range(rows):
        total += job.losses[i]
    return losses, total, count, slopes
