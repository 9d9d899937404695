"""Naming the mistake in someone's BatchNorm, by finding the altered twin that makes it too."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.autograd.checks.slopes import agree
from minigrad.engine import Array, Shape, Switch
from minigrad.engine.gradients import grad
from minigrad.tensors.tensor import Tensor, from_array

USUAL_EPS = 1e-5

SLIPS = {  # in the forward pass
    "unbiased": "This is the unbiased variance, over m - 1. Training uses the biased one.",
    "eps outside": "eps is outside the square root. It belongs with the variance.",
    "no eps": "eps is left out, so a feature that never varies would be divided by 0.",
    "no root": "This divides by the variance, where it should by the standard deviation.",
    "no mean": "The mean is not subtracted.",
    "no gamma": "gamma is forgotten.",
    "no beta": "beta is forgotten.",
    "scrambled": "A reshape mixes the channels: it reads values in order, and moves no axis.",
}
PATHS = (
    "the direct path through x_hat",
    "the path through the mean",
    "the path through the variance",
)


class Twin(NamedTuple):
    """Algorithm 1, with some of SLIPS, or with its statistics over other axes."""

    eps: float
    slips: tuple[str, ...] = ()
    axes: tuple[int, ...] | None = None

    def apply(self, x: Tensor, gamma: Tensor, beta: Tensor, constant: Sequence[str] = ()) -> Any:
        """The statistics named in `constant` pass no gradient on."""
        shape, slips = x.shape, self.slips
        x = x.reshape(-1, shape[1]) if "scrambled" in slips else x
        axes, per_channel = self.axes or batch_axes(x.ndim), (-1, *[1] * (x.ndim - 2))
        mean = x.mean(axes, keepdim=True)
        variance = ((x - mean) ** 2).mean(axes, keepdim=True)
        if "unbiased" in slips:
            variance = variance / (1 - mean.numel() / x.numel() or math.nan)  # (m - 1) / m
        mean = mean.detach() if "mean" in constant else mean
        variance = variance.detach() if "variance" in constant else variance
        inside = 0 if {"eps outside", "no eps"} & set(slips) else self.eps
        std = variance + inside if "no root" in slips else (variance + inside).sqrt()
        std = std + self.eps if "eps outside" in slips else std
        y = (x if "no mean" in slips else x - mean) / std
        y = y if "no gamma" in slips else y * gamma.reshape(per_channel)
        y = y if "no beta" in slips else y + beta.reshape(per_channel)
        return y.reshape(shape)

    def output(self, x: Array, gamma: Array, beta: Array) -> Any:
        return self.apply(from_array(x), from_array(gamma), from_array(beta)).array

    def dx(self, x: Array, gamma: Array, dy: Array, *constant: str) -> Any:
        leaf, scale = from_array(x, True), from_array(gamma)
        with Switch(grad=True):
            y = self.apply(leaf, scale, 0 * scale, constant)
        return grad(y, leaf, from_array(dy))[0].array

    def hints(self, ndim: int) -> list[str]:
        if self.axes is None:
            return [SLIPS[slip] for slip in self.slips]
        axes = " and ".join(f"axis {axis}" for axis in self.axes)
        return [
            f"The statistics are over the wrong axis: {axes}. Each of the C features along axis 1 "
            f"has one mean and one variance, over {'the batch' if ndim == 2 else 'all its values'}."
        ]


def batch_axes(ndim: int) -> tuple[int, ...]:
    return (0, *range(2, ndim))


def twins(eps: float, ndim: int) -> Iterator[Twin]:
    """The right one first, then those with one mistake, then those with two."""
    yield Twin(eps)
    yield from (Twin(eps, (slip,)) for slip in SLIPS)
    subsets = (itertools.combinations(range(ndim), n) for n in range(1, ndim + 1))
    yield from (Twin(eps, (), axes) for axes in itertools.chain(*subsets))
    yield from (Twin(eps, pair) for pair in itertools.combinations(SLIPS, 2))


def has_shapes_of_norm(arrays: Sequence[Array]) -> bool:
    if len(arrays) != 3 or arrays[0].ndim < 2 or not arrays[0].size:
        return False
    x, gamma, beta = arrays
    return gamma.size == beta.size == x.shape[1] < x.size


def revealing(x: Shape, gamma: Shape, beta: Shape) -> list[Array]:
    """Arrays of these shapes on which every slip shows: eps hides at a variance of 1, as gamma
    does at 1, and beta and the mean at 0."""
    rng = np.random.default_rng(0)
    deviations = np.geomspace(0.01, 3, x[1]).reshape(-1, *[1] * (len(x) - 2))
    values = deviations * (2 + rng.standard_normal(x))
    return [values, rng.uniform(1.5, 3, gamma), rng.uniform(0.5, 1, beta)]


def measured_eps(y: Array, x: Array, gamma: Array) -> float:
    """From the first channel, where var(y) = gamma² · var(x) / (var(x) + eps)."""
    eps = x[:, 0].var() * (gamma.flat[0] ** 2 / y[:, 0].var() - 1)
    return float(f"{eps:.9g}") if eps > 1e-15 else 0.0


def recognise(y: Array, inputs: Sequence[Array], eps: float = USUAL_EPS) -> Twin | None:
    """The twin that gives y on `revealing` inputs: any with this eps, or else a right one."""
    x = inputs[0]
    if np.shape(y) != x.shape:
        return None
    with np.errstate(all="ignore"):
        # Another eps comes last, since in a single channel it can mimic any slip.
        candidates = *twins(eps, x.ndim), Twin(measured_eps(y, *inputs[:2]))
        return next((twin for twin in candidates if agree(y, twin.output(*inputs))), None)


def in_output(y: Array, inputs: Sequence[Array], eps: float) -> list[str]:
    twin = recognise(y, inputs, eps)
    if twin and twin.eps != eps:
        return [f"This is BatchNorm with eps = {twin.eps:.3g}, where it should be {eps:.3g}."]
    return twin.hints(y.ndim) if twin else []


def in_dx(dx: Array, x: Array, gamma: Array, dy: Array, eps: float) -> list[str]:
    """For a forward pass that is right."""
    with np.errstate(all="ignore"):
        for twin in twins(eps, x.ndim):
            if agree(dx, twin.dx(x, gamma, dy)):
                return twin.hints(x.ndim)
        return _in_paths(dx, x, gamma.ravel(), dy, eps)


def _in_paths(dx: Array, x: Array, gamma: Array, dy: Array, eps: float) -> list[str]:
    """The true dx is a sum of three paths. Find how much of each this one has, in each channel."""
    m, twin = x.size // x.shape[1], Twin(eps)
    if m <= len(PATHS) or not np.isfinite(dx).all():  # so few values would fit any weights
        return []
    direct = twin.dx(x, gamma, dy, "mean", "variance")
    paths = [direct, *(twin.dx(x, gamma, dy, other) - direct for other in ("variance", "mean"))]
    bases = np.stack([path.swapaxes(0, 1).reshape(-1, m) for path in paths], -1)  # (C, m, 3)
    given = dx.swapaxes(0, 1).reshape(-1, m, 1)
    weights = np.linalg.pinv(bases) @ given
    if not agree(bases @ weights, given):
        return [
            "It is no sum of the three paths: direct, through the mean, and through the variance. "
            "Is one of its sums over the wrong axis? Each should leave one value a feature."
        ]
    variance = x.var(batch_axes(x.ndim))
    std = np.sqrt(variance + eps)
    causes: list[tuple[Any, str]] = [
        (0, "is left out"),
        (-1, "has the wrong sign"),
        (1 / gamma, "lacks gamma, which is forgotten on the way from y to x_hat"),
        (gamma, "has gamma twice"),
        (m, "is m times too large: one value is only one m-th of a mean"),
        (1 / m, "is divided by m once too often"),
        (m / len(x), "counts only the N examples as m, where each channel has more values"),
        (m / (m - 1), "divides by m - 1, as for the unbiased variance"),
        (2, "is twice too large: look at the derivative of the square root"),
        (1 / 2, "is half of what it should be: look at the derivative of the square"),
        (std, "is not divided by the standard deviation"),
        (1 / std, "is divided by the standard deviation once too often"),
    ]
    for power in 1, 3:
        causes += [((std / (np.sqrt(variance) + eps)) ** power, "has eps outside the square root")]
        causes += [((std / np.sqrt(variance)) ** power, "lacks eps")]

    found: dict[str, list[str]] = {}
    for path, weight in zip(PATHS, weights[..., 0].T):
        if not np.allclose(weight, 1, 1e-6):
            fitting = (text for factor, text in causes if np.allclose(weight, factor, 1e-5, 1e-7))
            found.setdefault(next(fitting, "is wrong"), []).append(path)
    return [
        f"{'Every path' if wrong == list(PATHS) else path.capitalize()} {cause}."
        for cause, wrong in found.items()
        for path in (wrong[:1] if wrong == list(PATHS) else wrong)
    ]


def in_dgamma(dgamma: Array, x: Array, y: Array, dy: Array) -> list[str]:
    for name, factor in ("x", x), ("y", y):
        if agree(dgamma.ravel(), (dy * factor).sum(batch_axes(x.ndim))):
            return [
                f"This treats {name} as what gamma multiplies. Look at the last line of forward."
            ]
    return []
