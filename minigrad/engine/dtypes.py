"""The dtypes that a value can have."""

from typing import Any

import numpy as np

from minigrad.engine.value import DType

FLOAT32, FLOAT64, INT64, BOOL = map(np.dtype, ("float32", "float64", "int64", "bool"))
DTYPES = frozenset([FLOAT32, FLOAT64, INT64, BOOL, *map(np.dtype, ("i4", "i2", "i1", "u1"))])


def check_dtype(dtype: Any) -> DType:
    result: DType = np.dtype(dtype)
    if result not in DTYPES:
        names = ", ".join(sorted(map(str, DTYPES)))
        raise TypeError(f"minigrad has no tensors of dtype {result}; it has {names}")
    return result


_default = FLOAT32


def get_default_dtype() -> DType:
    """The dtype of Python's floats, and of new layers."""
    return _default


def set_default_dtype(d: Any) -> None:
    """Make that float32 or float64."""
    global _default
    if not isinstance(d, np.dtype) or d not in (FLOAT32, FLOAT64):
        raise TypeError(f"the default dtype is minigrad.float32 or minigrad.float64, not {d!r}")
    _default = d
