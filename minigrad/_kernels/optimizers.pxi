# Optimizer steps, each one pass over a parameter, its gradient and its state.

cdef void sgd_loop(const Each* job, index start, index stop) noexcept nogil:
    cdef real rate = job.setting[0], decay = job.setting[1], momentum = job.setting[2]
    cdef real fresh = job.setting[3], g, v
    cdef bint nesterov = job.setting[4] != 0
    cdef const real* grad = job.a
    cdef real* p = job.out
    cdef real* velocity = job.state[0]
    cdef index i
    if velocity == NULL:
        for i in range(start, stop):
            p[i] -= rate * (grad[i] + decay * p[i])
        return
    for i in range(start, stop):
        g = grad[i] + decay * p[i]
        velocity[i] = v = flush(momentum * velocity[i] + fresh * g)
        p[i] -= rate * (g + momentum * v if nesterov else v)


cdef void adagrad_loop(const Each* job, index start, index stop) noexcept nogil:
    cdef real rate = job.setting[0], decay = job.setting[1], eps = job.setting[2], g, total
    cdef const real* grad = job.a
    cdef real* p = job.out
    cdef real* squares = job.state[0]
    cdef index i
    for i in range(start, stop):
        g = grad[i] + decay * p[i]
        squares[i] = total = squares[i] + g * g
        p[i] -= rate * g / (real_sqrt(total) + eps)


cdef void adam_loop(const Each* job, index start, index stop) noexcept nogil:
    cdef real rate = job.setting[0], decay = job.setting[1], eps = job.setting[2]
    cdef real beta1 = job.setting[3], rest1 = 1 - job.setting[3]
    cdef real beta2 = job.setting[4], rest2 = 1 - job.setting[4]
    cdef real shrink = job.setting[5], g, m, v
    cdef const real* grad = job.a
    cdef real* p = job.out
    cdef real* mean = job.state[0]
    cdef real* square = job.state[1]
    cdef index i
    for i in range(start, stop):
        g = grad[i] + decay * p[i]
        mean[i] = m = flush(beta1 * mean[i] + rest1 * g)
        square[i] = v = flush(beta2 * square[i] + rest2 * g * g)
        p[i] = shrink * p[i] - rate * m / (real_sqrt(v) + eps)


def optimizer_step(str name, ndarray parameter not None, grad, first, second, tuple settings):
    """Update a parameter and its two states (or None). Each loop shows its settings' order."""
    cdef Each job
    cdef index i, states = (first is not None) + (second is not None)
    if name == "sgd":
        job.loop = sgd_loop
    elif name == "adagrad" and first is not None:
        job.loop = adagrad_loop
    elif name == "adam" and states == 2:
        job.loop = adam_loop
    else:
        raise RuntimeError(f"{name} cannot step with {states} states")
    for array in (grad, first, second):
        if array is not None and not cnp.PyArray_SAMESHAPE(parameter, <ndarray?>array):
            raise RuntimeError(f"a parameter of shape {np.shape(parameter)} cannot step with a "
                               f"gradient or state of shape {np.shape(array)}")
    for i in range(min(len(settings), 6)):
        job.setting[i] = settings[i]
    p, grad, m, v = contiguous(parameter), contiguous(grad), contiguous(first), contiguous(second)
    job.size = size_of(parameter)
    job.a, job.out = data(grad, job.size), writable(p, job.size)
    job.state[0], job.state[1] = writable(m, job.size), writable(v, job.size)
    for_each(&job, 1 + states)
    write_back(parameter, p)
    write_back(first, m)
    write_back(second, v)
