"""Comparing arrays, and a gradient with finite differences, for `layercheck`."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from minigrad.autograd.checks.jacobian import random_weights
from minigrad.engine import Array

TOLERANCE = 1e-6
MOST_SLOPES = 512  # the elements of a larger array are nudged in this many groups
STEPS = 1e-6, 1e-8, 1e-4, 1e-9, 1e-10  # the others are for where the first meets a bend or rounding


def relative_error(got: Any, expected: Any, floor: float = 0.0) -> float:
    """The largest difference, over the largest value or `floor`. NaN counts as infinitely wrong."""
    if np.shape(got) != np.shape(expected):
        return math.inf
    with np.errstate(all="ignore"):
        gap = np.max(abs(np.subtract(got, expected)), initial=0)
        error = gap and gap / max(np.max(np.abs([got, expected])), floor)
    return float(error) if np.isfinite(error) else math.inf


def agree(got: Any, expected: Any) -> bool:
    return relative_error(got, expected) <= TOLERANCE


def by_a_factor(name: str, got: Array, expected: Array, counts: Iterable[float]) -> list[str]:
    """A hint, if one is a multiple of the other. `counts` are what a mean might divide by."""
    factor = np.vdot(got, expected) / (np.vdot(expected, expected) or 1)
    if got.size < 2 or not factor or not agree(got, factor * expected):
        return []
    if agree(factor, -1):
        return [f"{name} has the wrong sign."]
    if factor < 1 and any(agree(1 / factor, count) for count in counts):
        return [f"{name} is {1 / factor:.0f} times too small. Is a sum taken as a mean?"]
    return [f"{name} is {factor:.4g} times what it should be."]


class Slopes:
    """The slopes of sum(dy * function(x)) along each element of x, by central differences."""

    def __init__(self, function: Callable[[Array], Array], x: Array, dy: Array) -> None:
        self.function, self.x, self.dy = function, x, dy
        self.count = min(x.size, MOST_SLOPES)
        self.groups = np.arange(x.size) % max(self.count, 1)
        self.weights = np.ones(x.size) if x.size == self.count else random_weights(x.size, "groups")
        self.scale = float(np.max(abs(x), initial=1))
        self.values = np.array([self.slope(group, STEPS[0]) for group in range(self.count)])
        # A gradient that should be 0 is only rounding, so it is measured against this size.
        self.floor = 1e-3 * float(np.linalg.norm(dy * function(x))) / self.scale

    def slope(self, group: int, step: float) -> float:
        h = step * self.scale
        nudge = (h * self.weights * (self.groups == group)).reshape(self.x.shape)
        change = self.function(self.x + nudge) - self.function(self.x - nudge)
        return float(np.sum(self.dy * change)) / (2 * h)

    def along(self, gradient: Array) -> Array:
        """The slopes that a gradient claims."""
        return np.bincount(self.groups, gradient.ravel() * self.weights, self.count)

    def error(self, gradient: Array) -> float:
        claimed = self.along(gradient)
        allowed = TOLERANCE * np.max(abs(self.values), initial=self.floor)
        for group in np.flatnonzero(abs(claimed - self.values) > allowed):
            others = (self.slope(int(group), step) for step in STEPS[1:])
            fitting = next((s for s in others if abs(s - claimed[group]) <= allowed), None)
            if fitting is None:
                break
            self.values[group] = fitting
        return relative_error(claimed, self.values, self.floor)
