# Cross-entropy of logits [N, C] against labels [N]:  loss = log(sum(exp(x))) - x[label].
# Uses copy.pxi, and `exp_minus` from activations.pxi.

cdef struct Entropy:
    const real* logits
    const int64_t* labels
    real* losses
    real* slopes  # each loss's gradient: softmax - one_hot
    index classes
    int64_t ignored


cdef void entropy_rows(void* data, index start, index stop, char* _scratch) noexcept nogil:
    cdef Entropy job = (<Entropy*>data)[0]
    cdef index i, j, classes = job.classes
    cdef const real* x
    cdef real* p
    cdef real top, share
    cdef double total
    for i in range(start, stop):  # shift each row to a maximum of 0, so that exp cannot overflow
        x, p = job.logits + i * classes, job.slopes + i * classes
        top = x[0]
        for j in range(classes):
            top = x[j] if x[j] > top else top
        for j in range(classes):
            p[j] = x[j] - top
        job.losses[i] = 0 if job.labels[i] == job.ignored else -p[job.labels[i]]
    for j in range(start * classes, stop * classes):
        job.slopes[j] = exp_minus(job.slopes[j], 0)
    for i in range(start, stop):
        p, total = job.slopes + i * classes, 0
        if job.labels[i] == job.ignored:
            memset(p, 0, classes * sizeof(real))
            continue
        for j in range(classes):
            total += p[j]
        share = 1 / total
        for j in range(classes):
            p[j] *= share
        p[job.labels[i]] -= 1
        job.losses[i] += log(total)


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
