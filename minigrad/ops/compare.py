"""Comparisons and logic. They have no gradient, so they stay out of the graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine import Tensor, compute
from minigrad.ops.elementwise import elementwise
from minigrad.ops.operands import Operand, check_tensors, promote


def _compared(function: Callable[..., Any], a: Any, b: Any) -> Tensor:
    if isinstance(a, Tensor) and a.array.dtype.kind in "iu" and isinstance(b, float):
        a = a.double()  # float32 would round large integers
    return compute(elementwise, function, *promote(a, b))


def _binary(name: str, ufunc: np.ufunc, symbol: str) -> Callable[[Tensor, Operand], Tensor]:
    def function(input: Tensor, other: Operand) -> Tensor:
        return _compared(ufunc, input, other)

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
logical_and = _binary("logical_and", np.logical_and, "and")
logical_or = _binary("logical_or", np.logical_or, "or")


def logical_not(input: Tensor) -> Tensor:
    """not input, for each element."""
    return eq(input, 0)


def bitwise_not(input: Tensor) -> Tensor:
    """~input"""
    return compute(np.invert, input)


def isnan(input: Tensor) -> Tensor:
    """Which elements are NaN."""
    check_tensors("isnan", input)
    return compute(np.isnan, input)


def isfinite(input: Tensor) -> Tensor:
    """Which elements are neither NaN nor infinite."""
    check_tensors("isfinite", input)
    return compute(np.isfinite, input)


def isinf(input: Tensor) -> Tensor:
    """Which elements are infinite."""
    check_tensors("isinf", input)
    return compute(np.isinf, input)


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    check_tensors("equal", input, other)
    return input.shape == other.shape and bool(eq(input, other).all())


def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where |input - other| <= atol + rtol * |other|."""
    check_tensors("isclose", input, other)
    if input.dtype != other.dtype:
        raise RuntimeError(f"expected one dtype to compare, got {input.dtype} and {other.dtype}")
    return _compared(lambda a, b: np.isclose(a, b, rtol, atol, equal_nan), input, other)


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())
