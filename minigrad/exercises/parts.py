"""What the parts of all exercises share.

A part is a function of the student's module, whose docstring is its title. It returns if the work
is right, and otherwise raises a Hint, which says where to look and never what to write.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import minigrad
from minigrad import Tensor
from minigrad.autograd import layercheck
from minigrad.autograd.checks.slopes import agree
from minigrad.engine import Array, Shape

Part = Callable[[Any], None]


class Hint(Exception):
    """Its arguments are paragraphs, or tables."""


def require(condition: object, hint: str) -> None:
    if not condition:
        raise Hint(hint)


def titled(title: str, part: Part) -> Part:
    part.__doc__ = title
    return part


def earlier(number: int, *parts: Part) -> Part:
    """A part for what a file imports from an earlier exercise, so that the blame goes there."""

    def part(work: Any) -> None:
        try:
            for each in parts:
                each(work)
        except (Hint, NotImplementedError):
            raise Hint(f"This builds on exercise {number}. Make that one pass first.") from None

    return titled(f"what it needs of exercise {number}", part)


def normal(*shapes: Shape) -> list[Array]:
    rng = np.random.default_rng(1)
    return [rng.standard_normal(shape) for shape in shapes]


def on_arrays(function: Callable[..., Tensor], *inputs: Any) -> Array:
    return function(*[minigrad.tensor(x) if np.ndim(x) else x for x in inputs]).numpy()


def array(name: str, value: Any, shape: Shape) -> Array:
    """One of the student's results, if it is of the right kind. None is one that is still to do."""
    if value is None:
        raise NotImplementedError
    kind = type(value).__name__
    if "memoryview" in kind:
        raise Hint(f"{name} is a Cython view. Return its array, which np.asarray gives.")
    require(
        isinstance(value, np.ndarray | np.number),
        f"{name} should be an array, but its type is {kind}.",
    )
    hint = "A sum or a mean removes the axis that it runs over: which is that here, if any?"
    if value.size == math.prod(shape):
        hint = "Its size is right. Is it transposed, or has keepdims left an axis of length 1?"
    elif value.shape == (2, *shape):
        hint = "A forward returns a pair: y, cache. Is the whole pair used as y somewhere?"
    require(
        value.shape == shape, f"{name} has shape {value.shape}, and should have {shape}. {hint}"
    )
    require(np.isfinite(value).all(), f"{name} holds NaN or infinity.")
    require(value.dtype == float, f"{name} is {value.dtype}. Keep the inputs' float64.")
    return np.asarray(value)


def forward_of(function: Callable[..., Any], *inputs: Any) -> tuple[Any, Any]:
    """(y, cache)"""
    lent = [np.copy(x) if np.ndim(x) else x for x in inputs]
    result = function(*lent)
    require(isinstance(result, tuple) and len(result) == 2, "It must return a pair: y, cache.")
    require(
        all(map(np.array_equal, lent, inputs)),
        "It changes an array that it was given, as `x -= ...` would. Make a new one.",
    )
    return result[0], result[1]


def compare(got: Any, expected: Any, otherwise: str, *mistakes: tuple[Any, str]) -> None:
    """Each mistake is what the result would be with it, and its hint."""
    if not agree(got, expected):
        raise Hint(next((hint for result, hint in mistakes if agree(got, result)), otherwise))


def check_layer(
    forward: Any, backward: Any, inputs: Sequence[Any], like: Any, otherwise: str
) -> None:
    report = layercheck(forward, backward, inputs, like)
    if not report:
        report.note = ""
        raise Hint(report, *report.hints or [otherwise])
