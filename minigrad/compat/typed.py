"""The old classes of tensors: `FloatTensor` and its kin, and `Variable`."""

from typing import Any

import numpy as np

from minigrad.engine import DType, Tensor, Value
from minigrad.engine.dtypes import set_default_dtype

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


def set_default_tensor_type(t: Any) -> None:
    """`set_default_dtype`, for FloatTensor or DoubleTensor."""
    set_default_dtype(dtype_named(t))


def _typed(name: str) -> type:
    dtype = dtype_named(name)

    class Constructor(type):
        def __call__(cls, *args: Any) -> Tensor:
            return Value.tensor_class(*args, dtype=dtype)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, Tensor) and value.dtype == dtype

    return Constructor(name, (), {"__doc__": f"Like `Tensor(...)`, in {dtype}."})


FloatTensor, DoubleTensor = _typed("FloatTensor"), _typed("DoubleTensor")
LongTensor, IntTensor = _typed("LongTensor"), _typed("IntTensor")
ByteTensor, BoolTensor = _typed("ByteTensor"), _typed("BoolTensor")


class _IsTensor(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor)


class Variable(metaclass=_IsTensor):
    """Once a tensor had to be wrapped in this to get a gradient. It gives a new leaf."""

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        if not isinstance(data, Tensor):
            raise TypeError(f"Variable() expects a Tensor, got {type(data).__name__}")
        return data.detach().requires_grad_(requires_grad)
