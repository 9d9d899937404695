"""Making arguments ready for an op: dtypes, dimensions and sizes, by PyTorch's rules."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.engine import DType, Shape, Tensor, wrap
from minigrad.engine.dtypes import BOOL, FLOAT32, FLOAT64, INT64, check_dtype, get_default_dtype
from minigrad.ops.ranges import fits

Operand: TypeAlias = "Tensor | float"
Dims = int | Sequence[int] | None
Pair = int | Sequence[int]

_KIND_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}
_NUMBERS = frozenset([bool, int, float])


def check_tensors(name: str, *values: Any) -> None:
    for value in values:
        if not isinstance(value, Tensor):
            hint = ": use minigrad.tensor(...)" if isinstance(value, np.ndarray | list) else ""
            if isinstance(value, list | tuple) and value and isinstance(value[0], Tensor):
                hint = " of tensors: unpack it, as in `for x, y in loader`, or stack it"
            hint += ": does forward return its result?" * (value is None)
            name += "()" * name.isidentifier()
            raise TypeError(f"{name} expects a Tensor, got {type(value).__name__}{hint}")


def check_floats(name: str, x: Tensor, *others: Tensor | None) -> None:
    """Kernels take tensors of one floating dtype."""
    if not isinstance(x, Tensor):
        check_tensors(name, x)
    dtype = x.array.dtype
    if dtype.kind != "f":
        raise RuntimeError(
            f"{name}() expects a float32 or float64 input, got {dtype}: use .float()"
        )
    for other in others:
        if other is not None and not (isinstance(other, Tensor) and other.array.dtype == dtype):
            check_tensors(name, other)
            raise RuntimeError(
                f"{name}() expects one dtype, got {dtype} and {other.dtype}: "
                "convert with .float() or .double()"
            )


def as_float(x: Tensor) -> Tensor:
    """Functions such as exp take integers as float32."""
    if isinstance(x, Tensor) and x.array.dtype.kind == "f":
        return x
    check_tensors("this function", x)
    return x.to(get_default_dtype())


def common_dtype(a: DType, b: DType) -> DType:
    if _KIND_RANK[a.kind] != _KIND_RANK[b.kind]:
        return a if _KIND_RANK[a.kind] > _KIND_RANK[b.kind] else b
    return np.promote_types(a, b)


def promote(a: Any, b: Any, to_float: bool = False) -> tuple[Any, Any]:
    """Two operands in their result's dtype. A Python number beside floats stays a number.

    An integer that the dtype cannot hold comes back as a Python number too: see ranges.py.
    """
    if isinstance(a, Tensor) and ((dtype := a.array.dtype) is FLOAT32 or dtype is FLOAT64):
        if type(b) in _NUMBERS or (isinstance(b, Tensor) and b.array.dtype is dtype):
            return a, b
    elif type(a) in _NUMBERS and isinstance(b, Tensor) and b.array.dtype.kind == "f":
        return a, b
    check_tensors("this function", a if isinstance(a, Tensor) else b)
    a, b = _operand(a), _operand(b)

    # A 0-d tensor or a number widens a tensor with dimensions only by being of a higher kind.
    (rank_a, dtype_a), (rank_b, dtype_b) = _standing(a), _standing(b)
    dtype = common_dtype(dtype_a, dtype_b)
    if rank_a != rank_b and _KIND_RANK[dtype_a.kind] == _KIND_RANK[dtype_b.kind]:
        dtype = dtype_a if rank_a > rank_b else dtype_b
    if to_float and dtype.kind != "f":
        dtype = get_default_dtype()

    def convert(x: Any) -> Any:
        if dtype.kind in "iu" and not (isinstance(x, Tensor) and x.array.ndim):
            number = x if not isinstance(x, Tensor) else 0 if x.dtype == dtype else x.item()
            if not fits(number, dtype):
                return number
        if isinstance(x, Tensor):
            return x.to(dtype)
        return x if dtype.kind == "f" else wrap(np.array(x).astype(dtype))

    return convert(a), convert(b)


def _operand(x: Any) -> Any:
    if isinstance(x, Tensor) or type(x) in _NUMBERS:
        return x
    if isinstance(x, np.generic):
        return x.item()
    if isinstance(x, np.ndarray):
        return wrap(np.array(x, check_dtype(x.dtype)))
    raise TypeError(f"expected a Tensor or a number, got {type(x).__name__}")


def _standing(x: Any) -> tuple[int, DType]:
    if isinstance(x, Tensor):
        return 2 if x.array.ndim else 1, x.array.dtype
    return 0, {bool: BOOL, int: INT64, float: get_default_dtype()}[type(x)]


def broadcast_error(*arrays: Any) -> RuntimeError:
    shapes = " and ".join(str(np.shape(array)) for array in arrays)
    return RuntimeError(
        f"shapes {shapes} do not broadcast: counted from the right, sizes must match or be 1"
    )


def axis_of(dim: int, ndim: int) -> int:
    """A dimension as a number from 0. A 0-d tensor answers to 0 and -1."""
    dim, ndim = operator.index(dim), max(ndim, 1)
    if not -ndim <= dim < ndim:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-ndim}, {ndim - 1}], "
            f"but got {dim})"
        )
    return dim % ndim


def axes_of(dims: Dims, ndim: int) -> Shape:
    """Sorted dimensions; all of them for None, or for an empty sequence."""
    if type(dims) is int and ndim:
        return (axis_of(dims, ndim),)
    if dims is None or (isinstance(dims, Sequence) and len(dims) == 0):
        return tuple(range(ndim))
    axes = sorted(axis_of(dim, ndim) for dim in (dims if isinstance(dims, Sequence) else [dims]))
    if len(set(axes)) != len(axes):
        raise RuntimeError(f"a dimension appears more than once in {dims}")
    return tuple(axes) if ndim else ()


def listed_axes(dims: Dims, ndim: int) -> Shape:
    """As `axes_of`, but an empty sequence means no dimension, as it does for squeeze."""
    return () if isinstance(dims, Sequence) and not dims else axes_of(dims, ndim)


def sizes_of(args: Sequence[Any]) -> Shape:
    """Sizes come as f(2, 3) or as f((2, 3))."""
    if len(args) == 1 and (type(args[0]) is tuple or isinstance(args[0], Sequence)):
        args = args[0]
    try:
        return tuple(map(operator.index, args))
    except TypeError:
        hint = ": divide with //, not /" * any(isinstance(size, float) for size in args)
        raise TypeError(f"sizes must be integers, got {tuple(args)}{hint}") from None


def pair_of(name: str, value: Any, least: int) -> tuple[int, int]:
    """An option for height and width, given as one number or two."""
    sizes = (value,) if type(value) is int else sizes_of([value])
    if len(sizes) not in (1, 2) or not (least <= sizes[0] < 2**31 and least <= sizes[-1] < 2**31):
        raise RuntimeError(f"{name} must be one or two integers of at least {least}, got {value}")
    return sizes[0], sizes[-1]
