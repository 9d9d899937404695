"""Sums, means and truth over dimensions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad._kernels import empty, kernels
from minigrad.compat.names import numpy_names
from minigrad.engine import Array, DType, Op, Shape, Tensor, compute
from minigrad.engine.dtypes import BOOL, FLOAT64
from minigrad.ops.operands import Dims, axes_of, check_floats, check_tensors, listed_axes, sizes_of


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


@functools.lru_cache(1024)
def count_of(shape: Shape, axes: Shape) -> int:
    return math.prod(map(shape.__getitem__, axes))


def sums(x: Array, axes: Shape, shape: Shape, average: bool = False) -> Array:
    """Sums of floats, into `shape`. They are gathered, and for an average divided, in float64."""
    sizes = _as_channels(x.shape, axes)
    if sizes is None:
        total = x.sum(axes, FLOAT64) / (count_of(x.shape, axes) if average else 1)
        return np.asarray(total, x.dtype, order="C").reshape(shape)
    result: Array = kernels[x.dtype].channel_sums(x, *sizes, average).reshape(shape)
    return result


def means(x: Array, axes: Shape, shape: Shape) -> Array:
    """Means of floats, into `shape`. Where a float64 sum overflows, divide first and add after."""
    result = sums(x, axes, shape, True)
    if x.itemsize == 8 and x.size and not np.isfinite(result).all():
        shares = np.asarray(x / count_of(x.shape, axes))
        return np.where(np.isfinite(result), result, sums(shares, axes, shape))
    return result


class OverAxes(Op):
    """An op along some axes, whose result has `shape`."""

    def __init__(self, axes: Shape, shape: Shape) -> None:
        self.axes, self.shape = axes, shape


class Sum(OverAxes):
    def forward(self, x: Array) -> Any:
        self.input_shape = x.shape
        if x.dtype.kind == "f":
            return sums(x, self.axes, self.shape)
        return np.asarray(x.sum(self.axes, np.int64), order="C").reshape(self.shape)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (Spread(self.axes, self.input_shape).apply(grad),)


class Mean(OverAxes):
    def forward(self, x: Array) -> Array:
        self.input_shape = x.shape
        return means(x, self.axes, self.shape)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        share = grad / count_of(self.input_shape, self.axes)
        return (Spread(self.axes, self.input_shape).apply(share),)


class Spread(OverAxes):
    """Sum's adjoint: repeat each value along the axes."""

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
    axes = axes_of(dim, input.array.ndim)
    return Sum(axes, reduced_shape(input.array.shape, axes, keepdim)).apply(input)


def floats(name: str, x: Tensor, dtype: DType | None) -> Tensor:
    check_tensors(name, x)
    x = x if dtype is None else x.to(dtype)
    check_floats(name, x)
    return x


@numpy_names
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The mean over some dimensions, or all."""
    input = floats("mean", input, dtype)
    axes = axes_of(dim, input.array.ndim)
    return Mean(axes, reduced_shape(input.array.shape, axes, keepdim)).apply(input)


def _truth(reduce: Callable[..., Any], x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    check_tensors(reduce.__name__, x)
    axes, dtype = listed_axes(dim, x.array.ndim), x.dtype if x.dtype == np.uint8 else BOOL
    return compute(lambda x: np.asarray(reduce(x, axes, keepdims=keepdim), dtype, order="C"), x)


@numpy_names
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element is true."""
    return _truth(np.all, input, dim, keepdim)


@numpy_names
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some element is true."""
    return _truth(np.any, input, dim, keepdim)
