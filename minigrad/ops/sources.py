"""The arrays that new tensors start from. They are always C-contiguous copies."""

from typing import Any

import numpy as np

from minigrad._kernels import empty
from minigrad.engine import Array, DType, Shape, Tensor
from minigrad.engine.dtypes import check_dtype, get_default_dtype
from minigrad.ops.ranges import check_fits


def check_shape(shape: Shape) -> Shape:
    if shape and min(shape) < 0:
        raise RuntimeError(f"cannot create a tensor with a negative size: {shape}")
    return shape


def filled(shape: Shape, value: Any, dtype: DType) -> Array:
    array = empty(check_shape(shape), dtype)
    value = value.item() if isinstance(value, Tensor | np.ndarray) else value
    check_fits(value, dtype)
    try:
        array.fill(value)
    except (OverflowError, ValueError):
        raise RuntimeError(f"{value!r} cannot be converted to {dtype}") from None
    return array


def array_of(data: Any, dtype: DType | None = None) -> Array:
    """Python floats become float32; arrays and tensors keep their dtype."""
    array = np.asarray(data.array if isinstance(data, Tensor) else _unwrapped(data))
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"cannot make a tensor of {type(data).__name__} data of dtype {array.dtype}"
        )
    if dtype is None:
        narrow = array.dtype == np.float64 and not _has_float64(data)
        dtype = get_default_dtype() if narrow else check_dtype(array.dtype.newbyteorder("="))
    elif dtype.kind in "iu":  # a float may round to infinity, but an integer must not wrap
        check_fits(array, dtype)
    result = empty(array.shape, dtype)
    np.copyto(result, array, "unsafe")
    return result


def converted(values: Array, dtype: DType) -> Array:
    check_fits(values, dtype)
    return values.astype(dtype)


def _is_plain(items: Any) -> bool:
    return set(map(type, items)) <= {int, float, bool}


def _unwrapped(data: Any) -> Any:
    """A tensor of one element inside a list counts as a number."""
    if isinstance(data, Tensor):
        if data.array.size != 1:
            raise ValueError("a list of tensors cannot be made a tensor this way: use stack()")
        return data.array.reshape(())
    if isinstance(data, list | tuple) and not _is_plain(data):
        return [_unwrapped(item) for item in data]
    return data


def _has_float64(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not _is_plain(data) and any(map(_has_float64, data))
    return bool(getattr(data, "dtype", None) == np.float64)
