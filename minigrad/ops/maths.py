"""Functions of each element, and choices between elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine import Array, DType, Op, Tensor, compute, reveal, wrap
from minigrad.engine.dtypes import BOOL, get_default_dtype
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


class Exp(Op):
    def forward(self, x: Array) -> Any:
        y = np.exp(x)
        self.save(output=y)
        return y

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad * self.saved("output"),)


def unary(
    ufunc: np.ufunc, doc: str, derivative: Callable[[Any, Any], Tensor], saves: str = "x"
) -> Callable[[Tensor], Tensor]:
    """A function like `exp`, with an op like Exp. `derivative` gives the input's gradient from the
    output's, and from what the op `saves`: its input "x", or its "output"."""

    class Unary(Op):
        def forward(self, x: Array) -> Any:
            y = ufunc(x)
            self.save(**{saves: x if saves == "x" else y})
            return y

        def backward(self, grad: Tensor) -> tuple[Tensor]:
            return (derivative(grad, self.saved(saves)),)

    def function(input: Tensor) -> Tensor:
        return Unary().apply(as_float(input))

    Unary.__name__ = ufunc.__name__.capitalize()
    function.__name__ = function.__qualname__ = ufunc.__name__
    function.__doc__ = doc
    return function


log = unary(np.log, "The natural logarithm.", lambda grad, x: grad / x)
log10 = unary(np.log10, "The logarithm to base 10.", lambda grad, x: grad / (x * np.log(10)))
sqrt = unary(np.sqrt, "The square root.", lambda grad, y: grad / (2 * y), saves="output")
sin = unary(np.sin, "The sine.", lambda grad, x: grad * x.cos())
cos = unary(np.cos, "The cosine.", lambda grad, x: -grad * x.sin())


class Abs(Op):
    def forward(self, x: Array) -> Any:
        self.save(x=x)
        return np.abs(x)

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


def rsqrt(input: Tensor) -> Tensor:
    """1 / sqrt(input)"""
    return as_float(input) ** -0.5


def abs(input: Tensor) -> Tensor:
    """The absolute value; its gradient at 0 is 0."""
    check_tensors("abs", input)
    return Abs().apply(input)


def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Any:
    """`input` where the condition holds and `other` elsewhere; alone, the indices where it does."""
    check_tensors("where", condition)
    if input is None and other is None:
        reveal(condition)  # through the result's shape
        return tuple(compute(lambda mask: np.array(np.atleast_1d(mask).nonzero()), condition))
    if condition.array.dtype != BOOL:
        raise RuntimeError(f"where() expects a bool condition, got {condition.dtype}")
    if not isinstance(input, Tensor) and not isinstance(other, Tensor):
        dtype = get_default_dtype() if isinstance(input, float) else array_of(input).dtype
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
