"""Comparisons and logic. They have no gradient, so they stay out of the graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine import Value, quietly
from minigrad.ops.operands import Operand, broadcast_error, check_tensors, promote
from minigrad.ops.ranges import is_beyond, widely

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def elementwise(function: Callable[..., Any], a: Any, b: Any) -> Tensor:
    if isinstance(a, Value) and a.array.dtype.kind in "iu" and isinstance(b, float):
        a = a.wrap(a.array.astype(np.float64))  # float32 would round large integers
    a, b = promote(a, b)
    arrays = [x.array if isinstance(x, Value) else x for x in (a, b)]
    like: Value = a if isinstance(a, Value) else b
    if is_beyond(b if like is a else a, like.array.dtype):
        return like.wrap(widely(function, *arrays))
    try:
        result = np.asarray(quietly(function, *arrays))
    except ValueError:
        raise broadcast_error(*arrays) from None
    return like.wrap(result)


def _binary(name: str, ufunc: np.ufunc, symbol: str) -> Callable[[Tensor, Operand], Tensor]:
    def function(input: Tensor, other: Operand) -> Tensor:
        return elementwise(ufunc, input, other)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"input {symbol} other, for each element."
    return function


eq = _binary("eq", np.equal, "==")
ne = _binary("ne", np.not_equal, "!=")
lt = _binary("lt", np.less, "<")
le = _binary("le", np.less_equal, "<=")
gt = _binary("gt", np.greater, ">")
ge = _binary("ge", np.greater_equal, ">=")
bitwise_and = _binary("bitwise_and", np.bitwise_and, "&")
bitwise_or = _binary("bitwise_or", np.bitwise_or, "|")
bitwise_xor = _binary("bitwise_xor", np.bitwise_xor, "^")


def bitwise_not(input: Tensor) -> Tensor:
    """~input"""
    return input.wrap(np.asarray(~input.array))


def isnan(input: Tensor) -> Tensor:
    """Which elements are NaN."""
    check_tensors("isnan", input)
    return input.wrap(np.asarray(np.isnan(input.array)))


def isfinite(input: Tensor) -> Tensor:
    """Which elements are neither NaN nor infinite."""
    check_tensors("isfinite", input)
    return input.wrap(np.asarray(np.isfinite(input.array)))


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    check_tensors("equal", input, other)
    return input.shape == other.shape and bool(eq(input, other).array.all())


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether |input - other| <= atol + rtol * |other| everywhere."""
    check_tensors("allclose", input, other)
    if input.dtype != other.dtype:
        raise RuntimeError(f"allclose() expects one dtype, got {input.dtype} and {other.dtype}")
    return bool(elementwise(lambda a, b: np.allclose(a, b, rtol, atol, equal_nan), input, other))
