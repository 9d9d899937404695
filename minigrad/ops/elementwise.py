"""Applying a NumPy function to two operands of one dtype, with broadcasting."""

from collections.abc import Callable
from typing import Any

from numpy import ndarray

from minigrad._kernels import kernels
from minigrad.ops.operands import broadcast_error
from minigrad.ops.ranges import is_beyond, widely


def elementwise(function: Callable[..., Any], a: Any, b: Any) -> Any:
    """function(a, b), in a kernel if there is one. Either operand may be a Python number."""
    dtype = (a if type(a) is ndarray else b).dtype
    try:
        if dtype.kind == "f" and (result := kernels[dtype].arithmetic(function, a, b)) is not None:
            return result
        if is_beyond(b if type(a) is ndarray else a, dtype):
            return widely(function, a, b)
        return function(a, b)  # which keeps any layout, as PyTorch does
    except ValueError:
        raise broadcast_error(a, b) from None
