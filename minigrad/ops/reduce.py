"""Sums over dimensions, and what is built on them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from minigrad._kernels import empty, kernels
from minigrad.engine import Array, DType, Op, Shape, mode
from minigrad.ops.layout import is_channels_last, to_last
from minigrad.ops.maths import where
from minigrad.ops.operands import (
    BOOL,
    FLOAT32,
    Dims,
    axes_of,
    check_floats,
    check_tensors,
    sizes_of,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])


def numpy_names(function: F) -> F:
    """Also accept `axis=` for `dim=` and `keepdims=` for `keepdim=`. Refuse `mean(2, 3)`."""
    names = {"axis": "dim", "keepdims": "keepdim"}
    takes_flag = function.__code__.co_varnames[2:3] in (("keepdim",), ("unbiased",))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if takes_flag and len(args) > 2 and type(args[2]) is int:
            raise TypeError(f"{function.__name__}(): give several dimensions as one tuple")
        for name in names.keys() & kwargs if kwargs else ():
            kwargs[names[name]] = kwargs.pop(name)
        return function(*args, **kwargs)

    return call  # type: ignore[return-value]


@functools.lru_cache(1024)
def reduced_shape(shape: Shape, axes: Shape, keepdim: bool) -> Shape:
    if keepdim:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


@functools.lru_cache(1024)
def _as_channels(shape: Shape, axes: Shape) -> tuple[int, int] | None:
    """(channels, inner), if the sum is over outer and inner of [outer, channels, inner]."""
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    if not kept:
        return 1, 1
    if kept[-1] - kept[0] >= len(kept):
        return None
    return math.prod(shape[kept[0] : kept[-1] + 1]), math.prod(shape[kept[-1] + 1 :])


class Sum(Op):
    """Sum over some axes, into `shape`. Float sums are gathered in float64."""

    def __init__(self, axes: Shape, shape: Shape) -> None:
        self.axes, self.shape = axes, shape

    def forward(self, x: Array) -> Any:
        self.input_shape = x.shape
        sizes = _as_channels(x.shape, self.axes)
        if x.dtype.kind != "f":
            total = x.sum(self.axes, np.int64)
        elif mode.naive or sizes is None:
            total = x.sum(self.axes, np.float64).astype(x.dtype)
        elif is_channels_last(x) and self.axes == (0, *range(2, x.ndim)):
            total = kernels[x.dtype].channel_sums(to_last(x), x.shape[1])
        else:
            total = kernels[x.dtype].channel_sums(x, *sizes)
        return np.asarray(total, order="C").reshape(self.shape)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (Spread(self.axes, self.input_shape).apply(grad),)


class Spread(Op):
    """Sum's adjoint: repeat each value along the axes."""

    def __init__(self, axes: Shape, shape: Shape) -> None:
        self.axes, self.shape = axes, shape

    def forward(self, x: Array) -> Array:
        self.input_shape = x.shape
        result = empty(self.shape, x.dtype)
        result[...] = x.reshape(reduced_shape(self.shape, self.axes, True))
        return result

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (Sum(self.axes, self.input_shape).apply(grad),)


@functools.lru_cache(1024)
def _broadcast_axes(shape: Shape, large: Shape) -> Shape:
    padded = (1,) * (len(large) - len(shape)) + shape
    axes = tuple(axis for axis in range(len(large)) if padded[axis] != large[axis])
    if reduced_shape(large, axes, True) != padded:
        raise RuntimeError(f"shape {shape} does not broadcast to {large}")
    return axes


def sum_to_size(input: Tensor, *size: Any) -> Tensor:
    """Sum over the dimensions that broadcasting from `size` would add."""
    shape = sizes_of(size)
    return Sum(_broadcast_axes(shape, input.array.shape), shape).apply(input)


@numpy_names
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The sum over some dimensions, or all."""
    check_tensors("sum", input)
    if dtype is not None:
        return sum(input.to(dtype), dim, keepdim).to(dtype)
    return _total(input, axes_of(dim, input.array.ndim), keepdim)


def _total(x: Tensor, axes: Shape, keepdim: bool) -> Tensor:
    return Sum(axes, reduced_shape(x.array.shape, axes, keepdim)).apply(x)


def _floats(name: str, x: Tensor, dtype: DType | None) -> Tensor:
    check_tensors(name, x)
    x = x if dtype is None else x.to(dtype)
    check_floats(name, x)
    return x


def _count(x: Tensor, axes: Shape) -> int:
    return math.prod(map(x.array.shape.__getitem__, axes))


@numpy_names
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The mean over some dimensions, or all."""
    input = _floats("mean", input, dtype)
    axes = axes_of(dim, input.array.ndim)
    return _total(input, axes, keepdim) / _count(input, axes)


def _variance(
    x: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    correction: float | None = None,
) -> Tensor:
    """In float64, if the squares would leave float32's range."""
    check_floats("var", x)
    if isinstance(dim, bool):
        return _variance(x, None, dim, keepdim, correction)
    axes = axes_of(dim, x.array.ndim)
    count = _count(x, axes)
    centred = x - _total(x, axes, True) / count
    degrees = count - (unbiased if correction is None else correction)
    result = _total(centred * centred, axes, keepdim) / max(degrees, 0)
    if x.array.dtype == FLOAT32 and not ((result.array > 1e-30) & (result.array < np.inf)).all():
        return _variance(x.double(), dim, unbiased, keepdim, correction)
    return result


@numpy_names
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance. It divides by n - correction, which is n - 1 unless you say otherwise."""
    result = _variance(input, dim, unbiased, keepdim, correction)
    return result if result.dtype == input.dtype else result.float()


def _root(x: Tensor, p: float) -> Tensor:
    """x ** (1 / p), with a gradient of 0 at 0, where the true one is infinite."""
    zero = x == 0
    root: Tensor = where(zero, 0, where(zero, 1, x) ** (1 / p))
    return root


@numpy_names
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The square root of `var`."""
    return _root(_variance(input, dim, unbiased, keepdim, correction), 2).to(input.dtype)


@numpy_names
def norm(
    input: Tensor,
    p: float | str | None = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The p-norm of the elements over some dimensions, or all."""
    input = _floats("norm", input, dtype)
    p = 2 if p is None or p == "fro" else p
    if isinstance(p, str):
        raise NotImplementedError(f"norm(p={p!r}) is not implemented: p is a number or 'fro'")
    if math.isinf(p):
        return input.abs().amax(dim, keepdim) if p > 0 else input.abs().amin(dim, keepdim)
    if p == 0:
        return sum(input != 0, dim, keepdim).to(input.dtype)
    return _root(sum(input * input if p == 2 else input.abs() ** p, dim, keepdim), p)


def _truth(reduce: Callable[..., Any], x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    check_tensors(reduce.__name__, x)
    result = reduce(x.array, axes_of(dim, x.array.ndim), keepdims=keepdim)
    return x.wrap(np.asarray(result, x.dtype if x.dtype == np.uint8 else BOOL, order="C"))


@numpy_names
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element is true."""
    return _truth(np.all, input, dim, keepdim)


@numpy_names
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some element is true."""
    return _truth(np.any, input, dim, keepdim)
