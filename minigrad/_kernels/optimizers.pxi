# Optimizer steps, each one pass over the parameters, their gradients and their state.
# Uses copy.pxi, PARTS from sweeps.pxi, and elementwise.pxi.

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


cdef struct Steps:
    const Each* jobs  # one for each parameter
    index count


cdef void step_task(void* data, index start, index stop, char* _scratch) noexcept nogil:
    """Some PARTS of each parameter. So a thread has the rows that it had in the products, and that
    are in its cache. The first has the small parameters, as it had their products."""
    cdef Steps steps = (<Steps*>data)[0]
    cdef const Each* job
    cdef index i, lines
    for i in range(steps.count):
        job, lines = steps.jobs + i, ceil_div(steps.jobs[i].size, LINE)
        if job.size > 8 * RUN:
            job.loop(job, lines * start // PARTS * LINE,
                     min(lines * stop // PARTS * LINE, job.size))
        elif start == 0:
            job.loop(job, 0, job.size)


def optimizer_step(*arguments):
    """Takes n parameters, their n first and n second states (or None), their n gradients, the
    rule's name, and a list with each one's settings. Each loop shows their order."""
    name, settings = arguments[len(arguments) - 2], arguments[len(arguments) - 1]
    cdef index i, j, count = len(<list?>settings), work = 0
    if len(arguments) != 4 * count + 2:
        raise RuntimeError(f"expected 4 arrays for each of {count} parameters")
    cdef list plain = [contiguous(array) for array in arguments[:4 * count]]
    room = empty((count, sizeof(Each) // 8), INT64)
    cdef Each* jobs = <Each*>start_of(room, INT64)
    for i in range(count):
        describe_step(&jobs[i], name, settings[i], plain[i], plain[count + i], plain[2 * count + i],
                      plain[3 * count + i])
        work += jobs[i].size * (1 + (jobs[i].state[0] != NULL) + (jobs[i].state[1] != NULL))
        for j in range(i):  # threads must not step the same memory at once
            if -jobs[j].size < jobs[j].out - jobs[i].out < jobs[i].size:
                work = -(1LL << 60)
    cdef Steps steps = Steps(jobs, count)
    parallel(step_task, &steps, PARTS, max(work, 0), 0)
    for i in range(3 * count):
        write_back(arguments[i], plain[i])


cdef int describe_step(
    Each* job, str name, tuple settings, ndarray p, ndarray first, ndarray second, ndarray grad
) except -1:
    cdef index i
    if name == "sgd":
        job.loop = sgd_loop
    elif name == "adagrad" and first is not None:
        job.loop = adagrad_loop
    elif name == "adam" and first is not None and second is not None:
        job.loop = adam_loop
    else:
        raise RuntimeError(f"{name} cannot step with these states")
    if p is None or grad is None:
        raise RuntimeError("a step needs a parameter and its gradient")
    for array in (grad, first, second):
        if array is not None and not cnp.PyArray_SAMESHAPE(p, <ndarray>array):
            raise RuntimeError(f"a parameter of shape {np.shape(p)} cannot step with a "
                               f"gradient or state of shape {np.shape(array)}")
    for i in range(min(len(settings), 6)):
        job.setting[i] = settings[i]
    job.size = size_of(p)
    job.a, job.out = data(grad, job.size), writable(p, job.size)
    job.state[0], job.state[1] = writable(first, job.size), writable(second, job.size)
    return 0
