"""Numbers that a dtype cannot hold. They give the right result or an error, and never wrap."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine import Array, DType

SMALLEST, LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


@functools.cache
def _limits(dtype: DType) -> tuple[int, int]:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def fits(number: Any, dtype: DType) -> bool:
    """Is a Python number within the range? It may still be rounded, or lose its fraction."""
    if dtype.kind in "iu":
        low, high = _limits(dtype)
        return bool(low - 1 < number < high + 1)
    return dtype != np.float32 or not LARGEST * (1 + 2**-25) < abs(number) < math.inf


def check_fits(values: Any, dtype: DType) -> None:
    """Raise unless a number, or every element of an array, is within the dtype's range."""
    if isinstance(values, np.ndarray | np.generic):
        if np.can_cast(values.dtype, dtype) or not values.size:
            return
        ends = np.array([values.min(), values.max()]).tolist()
    else:
        ends = [values]
    for number in ends:
        if not fits(number, dtype):
            raise RuntimeError(f"{number!r} cannot be converted to {dtype} without overflow")


def check_whole_numbers(low: int, high: int, dtype: DType) -> None:
    """Does the dtype tell apart all the integers from low to high?"""
    if dtype.kind == "f":
        most = 2 ** (np.finfo(dtype).nmant + 1)
        least = -most
    else:
        least, most = (0, 1) if dtype.kind == "b" else _limits(dtype)
    if low < least or high > most:
        raise RuntimeError(f"{dtype} cannot hold every integer from {low} to {high}")


def is_beyond(operand: Any, dtype: DType) -> bool:
    """Is this a Python number that a conversion would spoil? `promote` converts other integers."""
    if type(operand) not in (int, float):
        return False
    if dtype.kind != "f":
        return True
    size = abs(operand)
    return (0 < size < SMALLEST or LARGEST < size < math.inf) and dtype == np.float32


def widely(function: Callable[..., Any], a: Any, b: Any) -> Array:
    """function(a, b) of an array and a number beyond its dtype, computed in a wider one."""
    array, number = (a, b) if isinstance(a, np.ndarray) else (b, a)
    wide = float if array.dtype.kind == "f" else np.int64 if abs(number) < 2**31 else object
    result = np.asarray(function(np.asarray(a, wide), np.asarray(b, wide)))
    if result.dtype.kind == "b":
        return result
    if array.dtype.kind != "f":
        check_fits(result, array.dtype)
    return result.astype(array.dtype)
