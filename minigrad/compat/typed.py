"""The old way to name a dtype, as in `FloatTensor`."""

from typing import Any

import numpy as np

from minigrad.engine import DType, Tensor, Value
from minigrad.engine.dtypes import FLOAT32, INT64

_TYPE_NAMES = {
    "float32": "Float",
    "float64": "Double",
    "int64": "Long",
    "int32": "Int",
    "int16": "Short",
    "int8": "Char",
    "uint8": "Byte",
    "bool": "Bool",
}


def type_name(dtype: DType) -> str:
    return f"minigrad.{_TYPE_NAMES[dtype.name]}Tensor"


def dtype_named(kind: Any) -> DType:
    """The dtype for a dtype, a class such as FloatTensor, or such a class's name."""
    name = kind if isinstance(kind, str) else getattr(kind, "__name__", "")
    for dtype, short in _TYPE_NAMES.items():
        if name.rpartition(".")[2] == f"{short}Tensor":
            return np.dtype(dtype)
    result: DType = np.dtype(kind)
    return result


def _typed(name: str, dtype: DType) -> type:
    class Constructor(type):
        def __call__(cls, *args: Any) -> Tensor:
            return Value.tensor_class(*args, dtype=dtype)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, Tensor) and value.dtype == dtype

    return Constructor(name, (), {"__doc__": f"Like `Tensor(...)`, in {dtype}."})


FloatTensor, LongTensor = _typed("FloatTensor", FLOAT32), _typed("LongTensor", INT64)
