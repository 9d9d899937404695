"""Functions of each element, and choices between elements."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine import Array, DType, Op, Value
from minigrad.ops.operands import (
    BOOL,
    FLOAT32,
    Operand,
    as_float,
    broadcast_error,
    check_tensors,
    promote,
)
from minigrad.ops.ranges import check_fits, fits
from minigrad.ops.sources import array_of

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class Cast(Op):
    """A copy, in the same dtype or another."""

    def __init__(self, to: DType) -> None:
        self.to = to

    def forward(self, x: Array) -> Array:
        return x.astype(self.to, order="C" if 0 in x.strides else "K")

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad,)


class Exp(Op):
    forward, keeps_output = np.exp, True

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad * self.output(grad),)


class Log(Op):
    forward, keeps_inputs = np.log, True

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad / self.input(0, grad),)


class Log10(Op):
    forward, keeps_inputs = np.log10, True

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad / (self.input(0, grad) * np.log(10)),)


class Sqrt(Op):
    forward, keeps_output = np.sqrt, True

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad / (2 * self.output(grad)),)


class Sin(Op):
    forward, keeps_inputs = np.sin, True

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad * cos(self.input(0, grad)),)


class Cos(Op):
    forward, keeps_inputs = np.cos, True

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (-grad * sin(self.input(0, grad)),)


class Abs(Op):
    forward, keeps_inputs = np.abs, True

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad * grad.wrap(np.asarray(np.sign(self.saved(0)))),)


class Where(Op):
    keeps_inputs = True

    def forward(self, condition: Array, a: Any, b: Any) -> Any:
        try:
            return np.where(condition, a, b)
        except ValueError:
            raise broadcast_error(condition, a, b) from None

    def backward(self, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        condition = self.input(0, grad)
        da = where(condition, grad, 0) if self.needs[1] else None
        return None, da, where(condition, 0, grad) if self.needs[2] else None


def cast(input: Tensor, dtype: DType) -> Tensor:
    """Integers have no gradient, so a cast to them leaves the graph."""
    if dtype.kind != "f":
        input = input.wrap(input.array)
    return Cast(dtype).apply(input)


def clone(input: Tensor) -> Tensor:
    """A copy that stays in the graph."""
    check_tensors("clone", input)
    return cast(input, input.array.dtype)


def exp(input: Tensor) -> Tensor:
    """e ** input"""
    return Exp().apply(as_float(input))


def log(input: Tensor) -> Tensor:
    """The natural logarithm."""
    return Log().apply(as_float(input))


def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return Log10().apply(as_float(input))


def sqrt(input: Tensor) -> Tensor:
    """The square root."""
    return Sqrt().apply(as_float(input))


def rsqrt(input: Tensor) -> Tensor:
    """1 / sqrt(input)"""
    return as_float(input) ** -0.5


def sin(input: Tensor) -> Tensor:
    """The sine."""
    return Sin().apply(as_float(input))


def cos(input: Tensor) -> Tensor:
    """The cosine."""
    return Cos().apply(as_float(input))


def abs(input: Tensor) -> Tensor:
    """The absolute value; its gradient at 0 is 0."""
    check_tensors("abs", input)
    return Abs().apply(input)


def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Any:
    """`input` where the condition holds and `other` elsewhere; alone, the indices where it does."""
    check_tensors("where", condition)
    if input is None and other is None:
        return tuple(condition.wrap(i.copy()) for i in np.atleast_1d(condition.array).nonzero())
    if condition.array.dtype != BOOL:
        raise RuntimeError(f"where() expects a bool condition, got {condition.dtype}")
    if not isinstance(input, Value) and not isinstance(other, Value):
        dtype = FLOAT32 if isinstance(input, float) else array_of(input).dtype
        check_fits(input, dtype)
        input = condition.wrap(np.array(input, dtype))
    return Where().apply(condition, *_choices(input, other))


def _choices(input: Any, other: Any) -> tuple[Any, Any]:
    """Operands of which either may be the result, so that both must fit its dtype."""
    a, b = promote(input, other)
    tensor, number = (a, b) if isinstance(a, Value) else (b, a)
    if not isinstance(number, Value):
        check_fits(number, tensor.array.dtype)
    return a, b


def _unbounded(limit: Any, dtype: DType) -> Any:
    """A limit beyond the range of floats rounds to infinity."""
    is_huge = type(limit) is float and dtype.kind == "f" and not fits(limit, dtype)
    return math.copysign(math.inf, limit) if is_huge else limit


def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limit the elements to [min, max]."""
    check_tensors("clamp", input)
    if min is None and max is None:
        raise RuntimeError("clamp() needs min or max")
    min, max = (_unbounded(limit, input.array.dtype) for limit in (min, max))
    if min is not None:
        input = where((input < min) | (min != min), min, input)  # a NaN limit gives NaN
    return input if max is None else where((input > max) | (max != max), max, input)


class Maximum(Op):
    ufunc, wins, keeps_inputs = np.maximum, np.greater, True

    def forward(self, a: Array, b: Array) -> Any:
        try:
            return self.ufunc(a, b)
        except ValueError:
            raise broadcast_error(a, b) from None

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor]:
        a, b = self.saved(0), self.saved(1)
        grad = where(grad.wrap(np.asarray(a == b)), grad / 2, grad)  # a tie is shared
        a_lost, b_lost = (grad.wrap(np.asarray(self.wins(*pair))) for pair in ((b, a), (a, b)))
        return where(a_lost, 0, grad), where(b_lost, 0, grad)


class Minimum(Maximum):
    ufunc, wins = np.minimum, np.less  # type: ignore[assignment]


def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair of elements."""
    check_tensors("maximum", input, other)
    return Maximum().apply(*_choices(input, other))


def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair of elements."""
    check_tensors("minimum", input, other)
    return Minimum().apply(*_choices(input, other))
