"""Reductions that pick elements by their order. Gradients flow to the elements picked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigrad.compat.names import numpy_names
from minigrad.engine import Array, Op, Shape, Tensor, compute
from minigrad.ops.maths import maximum, minimum, where
from minigrad.ops.operands import Dims, axes_of, axis_of, check_tensors
from minigrad.ops.reduce import reduced_shape


class Picked(NamedTuple):
    values: Tensor
    indices: Tensor


class Extreme(Op):
    """The largest or smallest value. Ties share the gradient evenly."""

    def __init__(self, ufunc: np.ufunc, axes: Shape, keepdim: bool) -> None:
        self.ufunc, self.axes, self.keepdim = ufunc, axes, keepdim

    def forward(self, x: Array) -> Array:
        y = np.asarray(self.ufunc.reduce(x, self.axes, keepdims=self.keepdim), order="C")
        self.save(x=x, output=y)
        return y

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        x = self.saved("x")
        shape = reduced_shape(x.array.shape, self.axes, True)
        winners = (x == self.saved("output").reshape(shape)) | x.isnan()
        return (where(winners, grad.reshape(shape) / winners.sum(self.axes, True), 0),)


def _nonempty_axes(x: Tensor, dim: Dims) -> Shape:
    check_tensors("this function", x)
    axes = axes_of(dim, x.ndim)
    if any(x.shape[axis] == 0 for axis in axes):
        error = RuntimeError if dim is None else IndexError
        raise error(f"no element to pick: shape {x.array.shape} is empty along a reduced dimension")
    return axes


@numpy_names
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest values over some dimensions, or all."""
    return Extreme(np.maximum, _nonempty_axes(input, dim), keepdim).apply(input)


@numpy_names
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest values over some dimensions, or all."""
    return Extreme(np.minimum, _nonempty_axes(input, dim), keepdim).apply(input)


def _position(find: Callable[..., Any], x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    check_tensors("this function", x)
    if dim is None and x.array.size == 0:
        raise IndexError("no element to pick: the tensor is empty")
    axes = _nonempty_axes(x, dim if dim is None else axis_of(dim, x.ndim))
    axis = None if dim is None or not axes else axes[0]
    shape = reduced_shape(x.array.shape, axes, keepdim)
    return compute(lambda x: np.asarray(find(x, axis), np.int64, order="C").reshape(shape), x)


@numpy_names
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest element."""
    return _position(np.ndarray.argmax, input, dim, keepdim)


@numpy_names
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest element."""
    return _position(np.ndarray.argmin, input, dim, keepdim)


def pick(x: Tensor, dim: int, indices: Tensor, keepdim: bool) -> Picked:
    values = x.gather(dim, indices)
    if keepdim:
        return Picked(values, indices)
    return Picked(values.squeeze(dim), indices.squeeze(dim))


@numpy_names
def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The largest element; along `dim`, (values, indices); with a second tensor, `maximum`."""
    if other is not None or isinstance(dim, Tensor):
        return maximum(input, dim if other is None else other)
    return amax(input) if dim is None else pick(input, dim, argmax(input, dim, True), keepdim)


@numpy_names
def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The smallest element; along `dim`, (values, indices); with a second tensor, `minimum`."""
    if other is not None or isinstance(dim, Tensor):
        return minimum(input, dim if other is None else other)
    return amin(input) if dim is None else pick(input, dim, argmin(input, dim, True), keepdim)
