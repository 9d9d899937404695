"""Applying a NumPy function to two operands of one dtype, with broadcasting."""

from collections.abc import Callable
from typing import Any

from numpy import ndarray

from minigrad._kernels import kernels
from minigrad.ops.operands import broadcast_error
from minigrad.ops.ranges import LARGEST, SMALLEST, is_beyond, widely


def elementwise(function: Callable[..., Any], a: Any, b: Any) -> Any:
    """function(a, b), in a kernel if there is one. Either operand may be a Python number."""
    array, other = (a, b) if type(a) is ndarray else (b, a)
    dtype = array.dtype
    if type(other) is not ndarray and not (dtype.kind == "f" and SMALLEST < abs(other) < LARGEST):
        if is_beyond(other, dtype):
            return widely(function, a, b)
    try:
        return kernels[dtype].arithmetic(function, a, b) if dtype.kind == "f" else function(a, b)
    except ValueError:
        raise broadcast_error(a, b) from None
