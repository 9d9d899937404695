"""The parts of exercises 4 to 7. minigrad's BN, and its altered twins, say what to expect."""

from typing import Any
from unittest import mock

import numpy as np

import minigrad
from minigrad import Tensor
from minigrad.autograd.checks import norm_mistakes
from minigrad.autograd.checks.slopes import agree, by_a_factor
from minigrad.engine import Array, Shape
from minigrad.exercises.parts import (
    Hint,
    Part,
    array,
    check_layer,
    compare,
    earlier,
    forward_of,
    normal,
    on_arrays,
    require,
    titled,
)
from minigrad.nn import functional as F
from minigrad.ops.batch_norm import batch_moments

EPS, MOMENTUM = 1e-3, 0.25  # not the usual ones, so that a number in the code shows
M, C = MATRIX = 6, 4
IMAGES = 2, 3, 5, 4


def inputs(shape: Shape = MATRIX) -> list[Array]:
    return norm_mistakes.revealing(shape, shape[1:2], shape[1:2])


def like(x: Tensor, gamma: Tensor, beta: Tensor, eps: float = EPS) -> Tensor:
    return F.batch_norm(x, None, None, gamma, beta, training=True, eps=eps)


def check_places(name: str, got: Array, true: Array) -> None:
    moved = not agree(got, true) and agree(np.sort(got, None), np.sort(true, None))
    advice = " On the way back, undo each step, the last one first." if true.ndim == 4 else ""
    require(not moved, f"{name} has the right values, but in the wrong places.{advice}")


def check_output(name: str, y: Any, arrays: list[Array]) -> None:
    y, true = array(name, y, arrays[0].shape), on_arrays(like, *arrays)
    if not agree(y, true):
        check_places(name, y, true)
        otherwise = f"{name} is wrong. Go through the formulas of exercise 4, bracket by bracket."
        if y.ndim == 4:
            otherwise = (
                "y is wrong. Does each column of your matrix hold one channel, and nothing else? "
                "Try your arrangement, there and back, on the example at the top of the file."
            )
        raise Hint(*norm_mistakes.in_output(y, arrays, EPS) or [otherwise])


def forward_part(name: str, *shapes: Shape) -> Part:
    def part(work: Any) -> None:
        for arrays in map(inputs, shapes):
            check_output("y", forward_of(getattr(work, name), *arrays, EPS)[0], arrays)

    return titled(name, part)


def backward_part(prefix: str, otherwise: str, *shapes: Shape) -> Part:
    def part(work: Any) -> None:
        pair = getattr(work, f"{prefix}_forward"), getattr(work, f"{prefix}_backward")
        for shape in shapes:
            check_layer(*pair, [*inputs(shape), EPS], like, otherwise)

    return titled(f"{prefix}_backward", part)


# Exercise 4


def cached(work: Any, name: str, shape: Shape) -> Array:
    cache = forward_of(work.batchnorm_forward, *inputs(), EPS)[1]
    require(isinstance(cache, dict) and name in cache, f"Keep {name!r} in the cache, for later.")
    return array(name, cache[name], shape)


def moments(x: Array) -> list[Array]:
    return [moment.numpy() for moment in batch_moments(minigrad.tensor(x))]


def mean(work: Any) -> None:
    """mean"""
    true = moments(inputs()[0])[0]
    hint = "It is wrong. Each column of x has its own mean."
    compare(cached(work, "mean", (C,)), true, hint, (M * true, "That is the sum."))


def variance(work: Any) -> None:
    """variance"""
    centre, true = moments(inputs()[0])
    compare(
        cached(work, "variance", (C,)),
        true,
        "It is wrong. Square each distance from the mean first, and average afterwards.",
        (true * M / (M - 1), norm_mistakes.SLIPS["unbiased"]),
        (true**0.5, "That is the standard deviation."),
        (true * M, "That is a sum, where the variance is an average."),
        (true + centre**2, norm_mistakes.SLIPS["no mean"]),
        (true + EPS, "eps is no part of the variance. It comes in the next line."),
    )


def x_hat(work: Any) -> None:
    """x_hat"""
    check_output("x_hat", cached(work, "x_hat", MATRIX), [inputs()[0], np.ones(C), np.zeros(C)])


def layer_of(work: Any) -> Any:
    layer = work.BatchNorm(C, MOMENTUM, EPS)
    layer.gamma, layer.beta = inputs()[1:]
    return layer


def in_training(work: Any) -> None:
    """BatchNorm, in training"""
    y = layer_of(work).forward(inputs()[0])
    require(y is not None and not isinstance(y, tuple), "forward must return y, and y alone.")
    check_output("y", y, inputs())


def running(name: str) -> Part:
    batches = [2 + 3 * x for x in normal(MATRIX, MATRIX, MATRIX)]

    def ours(momentum: float) -> Array:
        layer = minigrad.nn.BatchNorm1d(C, momentum=momentum).double()
        for x in batches:
            layer(minigrad.tensor(x))
        return np.asarray(getattr(layer, name))

    def part(work: Any) -> None:
        layer = layer_of(work)
        for x in batches:
            layer.forward(x.copy())
        true, start = ours(MOMENTUM), ours(0) * (1 - MOMENTUM) ** len(batches)
        compare(
            array(name, getattr(layer, name), (C,)),
            true,
            "It is wrong. From 1, a quarter of the way to 9 is 3. Does your line give that, and "
            "does it go towards the right statistic of the batch?",
            (ours(0), f"It never moves. Store the new estimate in self.{name}."),
            (ours(1), "That is the last batch's alone. The earlier estimate keeps a share."),
            (
                ours(1 - MOMENTUM),
                "momentum is the share of the new batch, not of the old estimate.",
            ),
            (ours(0.1), "Use self.momentum: it need not be 0.1."),
            (start + (true - start) * (M - 1) / M, "This one takes the unbiased variance."),
        )

    return titled(name, part)


def in_eval_mode(work: Any) -> None:
    """BatchNorm, in eval mode"""
    layer, (x, gamma, beta) = layer_of(work), inputs()
    statistics = moments(x[:3])
    layer.running_mean, layer.running_var = (each.copy() for each in statistics)
    layer.training = False
    y = layer.forward(x.copy())
    require(y is not None and not isinstance(y, tuple), "forward must return y, and y alone.")
    y = array("y", y, MATRIX)
    require(
        all(map(agree, (layer.running_mean, layer.running_var), statistics)),
        "The running estimates move. In eval mode they are only read.",
    )
    require(not agree(y, on_arrays(like, x, gamma, beta)), "That uses the batch's own statistics.")
    if not agree(y, on_arrays(F.batch_norm, x, *statistics, gamma, beta, False, 0, EPS)):
        check_output("y", y[:3], [x[:3], gamma, beta])  # these rows have just those statistics
        raise Hint("One example's result depends on the rest of the batch.")


MATRIX_FORWARD = forward_part("batchnorm_forward", MATRIX, (2, 1), (9, 17))
FUNCTION = [mean, variance, x_hat, titled("y", forward_part("batchnorm_forward", MATRIX, (2, 1)))]
LAYER = [in_training, running("running_mean"), running("running_var"), in_eval_mode]
FORWARD = FUNCTION + LAYER

# Exercise 5

STEPS = {
    "dbeta": "beta is added to every row of y. How fast does each of them move with it?",
    "dgamma": "gamma is used in every row of y. What does it multiply there?",
    "dx_hat": "Each element of x_hat moves one element of y. How fast?",
    "dvariance": "The variance moves every row of x_hat. Write 1 / sqrt(variance + eps) as a "
    "power, and differentiate that. The gradient at this arrow's head is dx_hat.",
    "dmean": "The mean moves every row of x_hat, and the variance. Take each arrow by itself.",
    "dx": "It has three terms: from dx_hat, from dvariance and from dmean.",
}


def true_steps(dy: Array) -> dict[str, Array]:
    x, gamma, beta = (minigrad.tensor(each, requires_grad=True) for each in inputs())
    mean, variance = batch_moments(x)
    x_hat = (x - mean) / (variance + EPS).sqrt()
    nodes = beta, gamma, x_hat, variance, mean, x
    grads = minigrad.autograd.grad(gamma * x_hat + beta, nodes, minigrad.tensor(dy))
    return {name: grad.numpy() for name, grad in zip(STEPS, grads)}


def step(name: str) -> Part:
    def part(work: Any) -> None:
        (x, gamma, beta), (dy,) = inputs(), normal(MATRIX)
        y, cache = forward_of(work.batchnorm_forward, x, gamma, beta, EPS)
        steps, true = work.backward_steps(dy.copy(), cache), true_steps(dy)[name]
        require(isinstance(steps, dict) and name in steps, f"Return a dict that has {name!r}.")
        got = array(name, steps[name], true.shape)
        if agree(got, true):
            return
        hints = by_a_factor(name, got, true, [M])
        if name == "dx":
            hints = hints or norm_mistakes.in_dx(got, x, gamma, dy, EPS)
        elif name == "dgamma":
            hints = hints or norm_mistakes.in_dgamma(got, x, y, dy)
        elif agree(got * gamma, true):
            hints = [norm_mistakes.SLIPS["no gamma"]]
        raise Hint(*hints or [f"{name} is wrong."], STEPS[name])

    return titled(name, part)


MATRIX_BACKWARD = backward_part(
    "batchnorm", "Compare it with your backward_steps, term by term.", MATRIX, (9, 17), (3, 1)
)


def closed_form(work: Any) -> None:
    """batchnorm_backward, in closed form"""
    refusal = Hint("It calls backward_steps. Simplify those steps on paper instead.")
    with mock.patch.object(work, "backward_steps", side_effect=refusal):
        MATRIX_BACKWARD(work)


BACKWARD = [earlier(4, *FUNCTION), *map(step, STEPS), closed_form]

# Exercises 6 and 7


def what_images_need(work: Any) -> None:
    """A student may prefer to write the formulas again, and import nothing."""
    if hasattr(work, "batchnorm_forward") and hasattr(work, "batchnorm_backward"):
        MATRIX_BACKWARD(work)


SHAPES = IMAGES, (1, 3, 3, 3)
IMAGE_GRADIENTS = backward_part(
    "batchnorm2d", "Arrange dy just as you did x, and dx as you did y.", *SHAPES
)


def images_backward(work: Any) -> None:
    """batchnorm2d_backward"""
    try:
        IMAGE_GRADIENTS(work)
    except Hint:  # a shuffled dx would be taken for wrong calculus
        arrays, (dy,) = inputs(IMAGES), normal(IMAGES)
        x, gamma, beta = (minigrad.tensor(each, requires_grad=True) for each in arrays)
        (true,) = minigrad.autograd.grad(like(x, gamma, beta), [x], minigrad.tensor(dy))
        grads = work.batchnorm2d_backward(dy, work.batchnorm2d_forward(*arrays, EPS)[1])
        if isinstance(grads, tuple) and grads and np.shape(grads[0]) == IMAGES:
            check_places("dx", grads[0], true.numpy())
        raise


FOR_IMAGES = [
    earlier(5, what_images_need),
    forward_part("batchnorm2d_forward", *SHAPES),
    images_backward,
]
IN_CYTHON = [MATRIX_FORWARD, MATRIX_BACKWARD]
