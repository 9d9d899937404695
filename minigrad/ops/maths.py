"""Functions of each element, and choices between elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from minigrad.engine import Array, DType, Op, Tensor, compute, wrap
from minigrad.engine.dtypes import BOOL, FLOAT32
from minigrad.ops.elementwise import elementwise
from minigrad.ops.operands import Operand, as_float, broadcast_error, check_tensors, promote
from minigrad.ops.ranges import check_fits, fits
from minigrad.ops.sources import array_of


class Cast(Op):
    """A copy, in the same dtype or another."""

    def __init__(self, to: DType) -> None:
        self.to, self.differentiable = to, to.kind == "f"

    def forward(self, x: Array) -> Array:
        return x.astype(self.to, order="C" if 0 in x.strides else "K")

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad,)


class Unary(Op):
    """Saves its input or, if the derivative is simpler from that, its output."""

    ufunc: np.ufunc
    saves = "x"

    def forward(self, x: Array) -> Any:
        y = self.ufunc(x)
        self.save(**{self.saves: x if self.saves == "x" else y})
        return y


class Exp(Unary):
    ufunc, saves = np.exp, "output"

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad * self.saved("output"),)


class Log(Unary):
    ufunc = np.log

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad / self.saved("x"),)


class Log10(Unary):
    ufunc = np.log10

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad / (self.saved("x") * np.log(10)),)


class Sqrt(Unary):
    ufunc, saves = np.sqrt, "output"

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad / (2 * self.saved("output")),)


class Sin(Unary):
    ufunc = np.sin

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad * cos(self.saved("x")),)


class Cos(Unary):
    ufunc = np.cos

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (-grad * sin(self.saved("x")),)


class Abs(Unary):
    ufunc = np.abs

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad * compute(np.sign, self.saved("x")),)


class Where(Op):
    def forward(self, condition: Array, a: Any, b: Any) -> Any:
        self.save(condition=condition)
        try:
            return np.where(condition, a, b)
        except ValueError:
            raise broadcast_error(condition, a, b) from None

    def backward(self, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        condition, needs = self.saved("condition"), self.needs
        da = where(condition, grad, 0) if needs[1] else None
        return None, da, where(condition, 0, grad) if needs[2] else None


def clone(input: Tensor) -> Tensor:
    """A copy that stays in the graph."""
    check_tensors("clone", input)
    return Cast(input.array.dtype).apply(input)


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
        return tuple(compute(lambda mask: np.array(np.atleast_1d(mask).nonzero()), condition))
    if condition.array.dtype != BOOL:
        raise RuntimeError(f"where() expects a bool condition, got {condition.dtype}")
    if not isinstance(input, Tensor) and not isinstance(other, Tensor):
        dtype = FLOAT32 if isinstance(input, float) else array_of(input).dtype
        check_fits(input, dtype)
        input = wrap(np.array(input, dtype))
    return Where().apply(condition, *_choices(input, other))


def _choices(input: Any, other: Any) -> tuple[Any, Any]:
    """Operands of which either may be the result, so that both must fit its dtype."""
    a, b = promote(input, other)
    tensor, number = (a, b) if isinstance(a, Tensor) else (b, a)
    if not isinstance(number, Tensor):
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
    ufunc, wins = np.maximum, np.greater

    def forward(self, a: Array, b: Array) -> Any:
        self.save(a=a, b=b)
        return elementwise(self.ufunc, a, b)

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor]:
        a, b = self.saved("a"), self.saved("b")
        grad = where(a == b, grad / 2, grad)  # a tie is shared
        return where(compute(self.wins, b, a), 0, grad), where(compute(self.wins, a, b), 0, grad)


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
