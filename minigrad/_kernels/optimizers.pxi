# Optimizer steps, each one pass over a parameter, its gradient and its state.
# Uses copy.pxi and elementwise.pxi.

cdef inline real times(real setting, real x) noexcept nogil:
    """A setting of 0 turns its term off, even if x is infinite."""
    return setting * x if setting != 0 else 0


# Averages decay into the subnormals, which many CPUs crawl on. So below TINY they become 0, but
# only where the difference is lost in rounding: 1 + ROUNDING is 1.
cdef double TINY = 2.0**-120 if REAL_BITS == 32 else 2.0**-1016
cdef double ROUNDING = 2.0**-25 if REAL_BITS == 32 else 2.0**-54


cdef inline real out_of_reach(double gain, real decay) noexcept nogil:
    """The least p that 2**15 steps of gain * TINY together cannot move.

    Weight decay takes a dead unit's p down along with its average. That p may stop short of the
    subnormals too, unless the gain is so great that it would show.
    """
    cdef double least = 2.0**15 * gain * TINY / ROUNDING
    return 0 if decay != 0 and least < 1e-12 else least


cdef inline real flush_if(bint harmless, real x, real tiny) noexcept nogil:
    return 0 if harmless & (real_abs(x) < tiny) else x


cdef void sgd_loop(const Each* job, index start, index stop) noexcept nogil:
    cdef real rate = job.setting[0], decay = job.setting[1], momentum = job.setting[2]
    cdef real fresh = job.setting[3], tiny = TINY, least = out_of_reach(max(rate, 1), decay), g, v
    cdef bint nesterov = job.setting[4] != 0
    cdef const real* grad = job.a
    cdef real* p = job.out
    cdef real* velocity = job.state[0]
    cdef index i
    if velocity == NULL:
        for i in range(start, stop):
            p[i] -= times(rate, grad[i] + times(decay, p[i]))
        return
    for i in range(start, stop):
        g = grad[i] + times(decay, p[i])
        v = momentum * velocity[i] + times(fresh, g)
        velocity[i] = v = flush_if(real_abs(p[i]) > least, v, tiny)
        p[i] -= times(rate, g + momentum * v if nesterov else v)


cdef void adagrad_loop(const Each* job, index start, index stop) noexcept nogil:
    cdef real rate = job.setting[0], decay = job.setting[1], eps = job.setting[2], g, total
    cdef const real* grad = job.a
    cdef real* p = job.out
    cdef real* squares = job.state[0]
    cdef index i
    for i in range(start, stop):
        g = grad[i] + times(decay, p[i])
        squares[i] = total = squares[i] + g * g
        p[i] -= times(rate, g / (real_sqrt(total) + eps))


cdef void adam_loop(const Each* job, index start, index stop) noexcept nogil:
    cdef real rate = job.setting[0], decay = job.setting[1], eps = job.setting[2]
    cdef real beta1 = job.setting[3], rest1 = 1 - job.setting[3]
    cdef real beta2 = job.setting[4], rest2 = 1 - job.setting[4]
    cdef real shrink = job.setting[5], g, m, v
    cdef real tiny = TINY, least = out_of_reach(max(rate, 1) / eps, decay)
    # Even 1 / rest2 values this small together have a root that is lost beside eps.
    cdef real tiny_square = min(TINY, rest2 * (eps * ROUNDING) * (eps * ROUNDING))
    cdef const real* grad = job.a
    cdef real* p = job.out
    cdef real* mean = job.state[0]
    cdef real* square = job.state[1]
    cdef index i
    for i in range(start, stop):
        g = grad[i] + times(decay, p[i])
        m = times(beta1, mean[i]) + rest1 * g
        v = times(beta2, square[i]) + rest2 * g * g
        mean[i] = m = flush_if(real_abs(p[i]) > least, m, tiny)
        square[i] = v = 0 if v < tiny_square else v
        p[i] = shrink * p[i] - times(rate, m / (real_sqrt(v) + eps))


def optimizer_step(ndarray parameter not None, first, second, grad, str name, tuple settings):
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
