# Optimizer steps, each one pass over a parameter, its gradient and its state.

cdef inline real flush(real x) noexcept nogil:
    """A moving average of zero gradients decays into the subnormals, which many CPUs crawl on."""
    cdef real tiny = 2.0**-120 if REAL_BITS == 32 else 2.0**-1016
    return 0 if (x < tiny) & (x > -tiny) else x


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


def optimizer_step(str name, parameter, grad, tuple states, tuple settings):
    """Update a parameter and its states. See each loop for the order of its settings."""
    cdef Each job
    cdef index i, least_states
    if name == "sgd":
        job.loop, least_states = sgd_loop, 0
    elif name == "adagrad":
        job.loop, least_states = adagrad_loop, 1
    else:
        job.loop, least_states = adam_loop, 2
    if not least_states <= len(states) <= 2 or len(settings) > 6:
        raise RuntimeError(f"{name} cannot step with {len(states)} states")
    job.size, job.state[0] = parameter.size, NULL
    grad = contiguous(grad)
    cdef list targets = [updated(array, job.size) for array in (parameter, *states)]
    job.a, job.out = data(grad, job.size), (<Updated>targets[0]).data
    for i in range(len(states)):
        job.state[i] = (<Updated>targets[i + 1]).data
    for i in range(len(settings)):
        job.setting[i] = settings[i]
    for_each(&job, 1 + least_states)
    for target in targets:
        (<Updated>target).finish()
