"""Writing in place: PyTorch's result or a clear error, never a different number.

Outside the graph a write just changes the array. Inside it, the result is computed out of place
and the tensor is rebound to it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad._kernels import owner
from minigrad.engine import Tensor, compute, mode, rebind, reveal, write
from minigrad.ops import arithmetic
from minigrad.ops.index import Places, Put, along, separated
from minigrad.ops.operands import Operand, common_dtype, sizes_of
from minigrad.ops.ranges import check_fits, is_beyond


def _is_recorded(x: Tensor, *others: Any) -> bool:
    """Does this write belong in the graph? Raises if it is not allowed at all."""
    if not x.array.flags.writeable:
        raise RuntimeError(
            "this tensor is read-only (it is expanded, or made from a read-only array): "
            "write to a .clone()"
        )
    if not mode.grad:
        return False
    if x.tracked and (x.grad_fn is None or (x.family is not None and x.family.of_leaf)):
        raise RuntimeError(
            "a leaf Variable that requires grad, or a view of one, is being used in an in-place "
            "operation. To update a parameter, do it inside `with minigrad.no_grad():`"
        )
    nodes = [value.node() for value in (x, *others) if isinstance(value, Tensor)]
    return x.array.dtype.kind == "f" and any(node is not None for node in nodes)


def update(x: Tensor, function: Callable[..., Tensor], *others: Any, **options: Any) -> Tensor:
    """x becomes function(x, *others)."""
    if not _is_recorded(x, *others, *options.values()):
        write(np.copyto, (x,), _fitted(function(x, *others, **options), x))
        return x

    def before_the_write(value: Any) -> Any:
        """The op may save this for backward, so it must not be what we overwrite."""
        if x.shared and isinstance(value, Tensor) and owner(value.array) is owner(x.array):
            return value.clone() if value.grad_fn is None else _copy_in_its_place(value)
        return value

    options = {name: before_the_write(value) for name, value in options.items()}
    result = _fitted(function(*map(before_the_write, (x, *others)), **options), x)
    if x.shared:
        write(np.copyto, (x,), result)  # so that aliases see the new values
    else:
        rebind(x, result)
    x.take_history(result)
    return x


def _copy_in_its_place(x: Tensor) -> Tensor:
    copy = compute(np.copy, x)
    copy.tracked, copy.grad_fn = True, x.grad_fn
    return copy


def _fitted(result: Tensor, x: Tensor) -> Tensor:
    if result.array.shape != x.array.shape:
        raise RuntimeError(
            f"a result of shape {result.array.shape} cannot be written in place to shape "
            f"{x.array.shape}"
        )
    if x.dtype.kind != "f" and (result.dtype.kind == "f" or x.dtype.kind == "b"):
        if common_dtype(result.dtype, x.dtype) != x.dtype:
            raise RuntimeError(
                f"a {result.dtype} result cannot be written in place to a {x.dtype} tensor: "
                "assign it instead, as in x = x / 2"
            )
    if x.dtype.kind != "f" and not np.can_cast(result.dtype, x.dtype):
        check_fits(reveal(result), x.dtype)
    return result.to(x.dtype)


def _arithmetic(ufunc: np.ufunc, function: Callable[..., Tensor], x: Tensor, other: Any) -> Tensor:
    """`update`, without a temporary result in the commonest case: a step on a parameter."""
    array, operand = x.array, other.array if isinstance(other, Tensor) else other
    alike = type(operand) in (int, float) or (
        type(operand) is np.ndarray and (operand.shape, operand.dtype) == (array.shape, array.dtype)
    )
    if (
        not alike
        or array.dtype.kind != "f"
        or is_beyond(other, array.dtype)
        or _is_recorded(x, other)
    ):
        return update(x, function, other)
    write(combine_into, (x,), other, ufunc)
    return x


def combine_into(x: Any, other: Any, ufunc: np.ufunc) -> None:
    ufunc(x, other, x)


def add_(input: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
    """input += alpha * other"""
    return _arithmetic(np.add, arithmetic.add, input, other if alpha == 1 else other * alpha)


def sub_(input: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
    """input -= alpha * other"""
    return _arithmetic(np.subtract, arithmetic.sub, input, other if alpha == 1 else other * alpha)


def mul_(input: Tensor, other: Operand) -> Tensor:
    """input *= other"""
    return _arithmetic(np.multiply, arithmetic.mul, input, other)


def div_(input: Tensor, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """input /= other"""
    if rounding_mode is not None:
        return update(input, arithmetic.div, other, rounding_mode=rounding_mode)
    return _arithmetic(np.divide, arithmetic.div, input, other)


def in_place(function: Any) -> Callable[..., Tensor]:
    """The form of a function that writes its result to its input."""

    def write_result(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return update(input, function, *args, **kwargs)

    write_result.__name__ = write_result.__qualname__ = f"{function.__name__}_"
    write_result.__doc__ = f"`{function.__name__}`, in place."
    return write_result


def reshaping(function: Any) -> Callable[..., Tensor]:
    """The form of a function such as `squeeze` in which the input becomes its own view."""

    def become_view(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        recorded, view = _is_recorded(input), function(input, *args, **kwargs)
        rebind(input, view)
        input.grad_fn = view.grad_fn if recorded else input.grad_fn
        return input

    become_view.__doc__ = f"`{function.__name__}`, in place."
    return become_view


def resize_(input: Tensor, *sizes: Any) -> Tensor:
    """Take another shape of the same size."""
    if math.prod(shape := sizes_of(sizes)) != input.array.size or not input.is_contiguous():
        raise NotImplementedError(
            f"resize_() only gives a contiguous tensor another shape of the same size, "
            f"got {input.array.shape} and {shape}"
        )
    if input.tracked and shape != input.array.shape:
        raise RuntimeError("cannot resize a tensor that requires grad: use .view()")
    rebind(input, input.view(shape))
    return input


def detach_(input: Tensor) -> Tensor:
    """Leave the graph."""
    input.tracked, input.grad_fn = False, None
    return input


def setitem(input: Tensor, index: Any, value: Any) -> None:
    parts, keys = separated(index)
    if isinstance(value, np.ndarray | np.generic):
        value = input.new_tensor(value)
    if not isinstance(value, Tensor | int | float):
        raise TypeError(f"can't assign a {type(value).__name__} to a tensor: use minigrad.tensor()")
    if input.family and input.family.rewrites and getattr(value, "tracked", False):
        places = Places(parts, [key.array for key in keys])
        if not places.arrays:
            input.catch_up(input.array[places.basic])
    if _is_recorded(input, value):
        update(input, Put(parts).apply, value, *keys)
    else:
        write(Put(parts).assign, (input,), value, *keys)


def copy_(input: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """Overwrite the elements with those of `src`, broadcast and converted."""
    if isinstance(src, Tensor) and src.ndim > input.ndim:
        raise RuntimeError(f"cannot copy shape {src.array.shape} into shape {input.array.shape}")
    setitem(input, ..., src)
    return input


def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to one value."""
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"fill_() expects a number, got shape {value.array.shape}: use copy_()")
    return copy_(input, value)  # type: ignore[arg-type]


def zero_(input: Tensor) -> Tensor:
    """Set every element to 0."""
    return fill_(input, 0)


def scatter_(
    input: Tensor, dim: int, index: Tensor, src: Operand | None = None, *, value: Any = None
) -> Tensor:
    """For dim=1: input[i, index[i, j]] = src[i, j], or one value."""
    places = along(input, dim, index)
    if isinstance(src, Tensor):
        covers = src.ndim == index.ndim and all(n >= m for n, m in zip(src.shape, index.shape))
        if not covers or src.dtype != input.dtype:
            raise RuntimeError(
                f"scatter_() expects a {input.dtype} source that covers the index's shape "
                f"{index.array.shape}, got {src.dtype} of shape {src.array.shape}"
            )
        src = src[tuple(map(slice, index.shape))]
    setitem(input, places if input.ndim else ..., value if src is None else src)
    return input
