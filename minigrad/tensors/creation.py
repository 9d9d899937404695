"""Making tensors. Each function also takes `dtype`, `device` and `requires_grad`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad._kernels import quietly
from minigrad.engine import Array, DType, Shape
from minigrad.engine.dtypes import INT64, check_dtype, get_default_dtype
from minigrad.ops.operands import check_tensors, sizes_of
from minigrad.ops.sources import array_of, check_shape, converted, filled
from minigrad.tensors.tensor import Tensor, create, on_memory_of


def shape_of(sizes: tuple[Any, ...], size: Any) -> Shape:
    if not sizes and size is None:
        raise TypeError("a size is needed, as in zeros(2, 3); for a 0-d tensor, zeros(())")
    return sizes if len(sizes) == 1 and type(sizes[0]) is int else sizes_of(sizes or [size])


def tensor(data: Any, **options: Any) -> Tensor:
    """A copy of a number, nested lists or an array. Python floats become float32."""
    return create(array_of, [data], None, **options)


def from_numpy(array: Array) -> Tensor:
    """A tensor on the same memory as the array."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy() expects an ndarray, got {type(array).__name__}")
    whole_steps = all(stride % array.itemsize == 0 for stride in array.strides)
    if not (array.dtype.isnative and array.flags.aligned and whole_steps):
        raise ValueError(
            "the array is byte-swapped or misaligned: use minigrad.tensor() to copy it"
        )
    check_dtype(array.dtype)
    return on_memory_of(array.view(np.ndarray))


def as_tensor(data: Any, dtype: DType | None = None, device: Any = None) -> Tensor:
    """A tensor of the data, with no copy if it is already a tensor or an array of that dtype."""
    if isinstance(data, np.ndarray) and (dtype is None or data.dtype == dtype):
        data = from_numpy(data)
    convert = data.to if isinstance(data, Tensor) else lambda **to: tensor(data, **to)
    return convert(dtype=dtype, device=device)


def is_tensor(value: object) -> bool:
    """Whether the value is a Tensor."""
    return isinstance(value, Tensor)


def full(size: Any, fill_value: Any, **options: Any) -> Tensor:
    """A tensor with one value everywhere."""
    shape, default = sizes_of([size]), quietly(array_of, fill_value).dtype
    default = get_default_dtype() if default.kind == "f" else default
    return create(filled, [shape, fill_value], default, **options)


def zeros(*sizes: Any, size: Any = None, **options: Any) -> Tensor:
    """A tensor of zeros."""
    return full(shape_of(sizes, size), 0.0, **options)


def ones(*sizes: Any, size: Any = None, **options: Any) -> Tensor:
    """A tensor of ones."""
    return full(shape_of(sizes, size), 1.0, **options)


def eye(n: int, m: int | None = None, **options: Any) -> Tensor:
    """The identity matrix."""
    rows, columns = check_shape((n, n if m is None else m))
    return create(np.eye, [rows, columns, 0], get_default_dtype(), **options)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    """Numbers from start up to, but without, end. With one argument, from 0."""
    bounds = (0, start, step) if end is None else (start, end, step)
    start, end, step = (x.item() if isinstance(x, Tensor | np.generic) else x for x in bounds)
    if step == 0 or not 0 <= (end - start) / step < np.inf:
        raise RuntimeError(f"cannot step from {start} to {end} by {step}")
    values = np.arange(start, end, step)
    default = get_default_dtype() if float in map(type, (start, end, step)) else INT64
    return create(converted, [values], default, **options)


def linspace(start: Any, end: Any, steps: int, **options: Any) -> Tensor:
    """`steps` evenly spaced numbers from start to end."""
    values = np.linspace(float(start), float(end), check_shape((steps,))[0])
    return create(converted, [values], get_default_dtype(), **options)


def like(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The `_like` form of a function that takes a size."""

    def function_like(input: Tensor, *args: Any, dtype: Any = None, **options: Any) -> Tensor:
        check_tensors(function_like.__name__, input)
        return function(input.shape, *args, dtype=dtype or input.dtype, **options)

    function_like.__name__ = function_like.__qualname__ = f"{function.__name__}_like"
    function_like.__doc__ = f"`{function.__name__}`, in the shape and dtype of `input`."
    return function_like


zeros_like, ones_like, full_like = like(zeros), like(ones), like(full)
empty, empty_like = zeros, zeros_like  # unset memory would only make bugs harder to repeat
