"""The same work in JAX, at its best: one jit for the whole step, NHWC, and donated buffers."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.default_rng(0)


def normal(*shape):
    return jnp.asarray(rng.standard_normal(shape, "float32"))


def initial(layers):
    """A (parameters, running statistics) entry for each layer."""
    parameters, statistics = [], []
    for kind, *sizes in layers:
        own, running = (), ()
        if kind == "linear":
            own = (normal(*sizes[:2]) / sizes[0] ** 0.5, *[jnp.zeros(sizes[1])] * sizes[2])
        elif kind == "conv":
            own = (normal(sizes[2], sizes[2], *sizes[:2]) / (sizes[2] * sizes[0] ** 0.5),)
        elif kind.startswith("bn"):
            own, running = ((jnp.ones(sizes[0]), jnp.zeros(sizes[0])) for _ in range(2))
        elif kind == "residual":
            own, running = zip(initial(sizes[0]), initial(sizes[1]))
        parameters.append(own)
        statistics.append(running)
    return parameters, statistics


def normalize(x, own, running, training, axis=-1):
    others = tuple(i for i in range(x.ndim) if i != axis % x.ndim)
    variance, mean = running
    if training:
        mean, variance, count = x.mean(others), x.var(others), x.size / x.shape[axis]
        unbiased = variance * count / (count - 1)
        running = 0.9 * running[0] + 0.1 * unbiased, 0.9 * running[1] + 0.1 * mean
    scale = own[0] * jax.lax.rsqrt(variance + 1e-5)
    mean, scale, shift = (jnp.expand_dims(v, others) for v in (mean, scale, own[1]))
    return (x - mean) * scale + shift, running


def forward(layers, parameters, statistics, x, training):
    updated = []
    for (kind, *sizes), own, running in zip(layers, parameters, statistics):
        if kind == "linear":
            x = x @ own[0] + own[1] if sizes[2] else x @ own[0]
        elif kind == "conv":
            options = sizes[3:4] * 2, [sizes[4:] * 2] * 2
            x = jax.lax.conv_general_dilated(
                x, own[0], *options, None, None, ("NHWC", "HWIO", "NHWC")
            )
        elif kind.startswith("bn"):
            x, running = normalize(x, own, running, training)
        elif kind == "residual":
            sides = [forward(*side, x, training) for side in zip(sizes, own, running)]
            x, running = sides[0][0] + sides[1][0], (sides[0][1], sides[1][1])
        elif kind == "pool":
            n, height, width, channels = x.shape
            x = x.reshape(n, height // 2, 2, width // 2, 2, channels).max((2, 4))
        elif kind == "flatten":
            x = x.reshape(len(x), -1)
        else:
            x = x.mean((1, 2)) if kind == "average" else getattr(jax.nn, kind)(x)
        updated.append(running)
    return x, updated


def update(optimizer, p, g, m, v, t):
    if optimizer == "SGD":
        m = 0.9 * m + g
        return p - 1e-3 * m, m, v
    if optimizer == "Adagrad":
        m = m + g * g
        return p - 1e-3 * g / (jnp.sqrt(m) + 1e-10), m, v
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return p - 1e-3 * m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v


def examples(model, batch):
    return normal(batch, *model.shape[1:], model.shape[0])


def train(peer, model, optimizer="SGD"):
    parameters, statistics = initial(model.layers)
    flat, tree = jax.tree.flatten(parameters)
    means = [jnp.zeros_like(p) for p in flat]
    squares = [jnp.zeros_like(p) if optimizer == "Adam" else None for p in flat]
    state = flat, means, squares, statistics, jnp.ones(())

    def loss(flat, statistics, x, y):
        logits, statistics = forward(model.layers, tree.unflatten(flat), statistics, x, True)
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean(), statistics

    def advance(state, x, y):
        flat, means, squares, statistics, t = state
        grads, statistics = jax.grad(loss, has_aux=True)(flat, statistics, x, y)
        news = [update(optimizer, *each, t) for each in zip(flat, grads, means, squares)]
        return *map(list, zip(*news)), statistics, t + 1

    advance = jax.jit(advance, donate_argnums=0)
    labels = [jnp.asarray(rng.integers(10, size=model.batch)) for _ in range(4)]
    batches = itertools.cycle([(examples(model, model.batch), y) for y in labels])

    def step():
        nonlocal state
        state = advance(state, *next(batches))
        state[-1].block_until_ready()

    return step


def infer(peer, model, batch):
    # Trained-looking values, so that the compiler cannot drop a multiplication by 1.
    values = jax.tree.map(lambda v: v + abs(normal(*v.shape)) / 1e3, initial(model.layers))
    x, run = examples(model, batch), jax.jit(lambda x: forward(model.layers, *values, x, False)[0])
    return lambda: run(x).block_until_ready()


def batch_norm(peer, shape, last=False):
    (own,), (running,) = initial([("bn", shape[1])])
    shape = (shape[0], *shape[2:], shape[1]) if last else shape
    x, grad = normal(*shape), normal(*shape)

    @jax.jit
    def both(x, own, running, grad):
        def layer(x, own):
            return normalize(x, own, running, True, -1 if last else 1)

        y, pullback, running = jax.vjp(layer, x, own, has_aux=True)
        return y, running, pullback(grad)

    return lambda: both(x, own, running, grad)[0].block_until_ready()
