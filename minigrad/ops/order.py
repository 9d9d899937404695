"""Reductions that pick elements by their order. Gradients flow to the elements picked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigrad.compat.names import numpy_names
from minigrad.engine import Array, Op, Shape, Tensor, compute
from minigrad.ops.maths import maximum, minimum, where
from minigrad.ops.operands import Dims, axes_of, axis_of, check_floats, check_tensors
from minigrad.ops.reduce import reduced_shape


class Picked(NamedTuple):
    values: Tensor
    indices: Tensor


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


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


def _pick(x: Tensor, dim: int, indices: Tensor, keepdim: bool) -> Picked:
    values = x.gather(dim, indices)
    if keepdim:
        return Picked(values, indices)
    return Picked(values.squeeze(dim), indices.squeeze(dim))


@numpy_names
def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The largest element; along `dim`, (values, indices); with a second tensor, `maximum`."""
    if other is not None or isinstance(dim, Tensor):
        return maximum(input, dim if other is None else other)
    return amax(input) if dim is None else _pick(input, dim, argmax(input, dim, True), keepdim)


@numpy_names
def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The smallest element; along `dim`, (values, indices); with a second tensor, `minimum`."""
    if other is not None or isinstance(dim, Tensor):
        return minimum(input, dim if other is None else other)
    return amin(input) if dim is None else _pick(input, dim, argmin(input, dim, True), keepdim)


@numpy_names
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Picked:
    """The k largest (or smallest) values along a dimension, in order, and their indices."""
    check_tensors("topk", input)
    axis = axis_of(dim, input.ndim)
    if not 0 <= k <= (length := (input.array.shape or (1,))[axis]):
        raise RuntimeError(f"topk(): k = {k} is out of range for {length} elements")
    return _pick(input, axis, compute(_first_in_order, input, axis, k, largest), True)


def _first_in_order(x: Array, axis: int, k: int, largest: bool) -> Any:
    if not x.ndim:
        return np.zeros((), np.int64)
    if largest:  # flipped twice, so that ties keep their order
        order = x.shape[axis] - 1 - np.flip(np.flip(x, axis).argsort(axis, "stable"), axis)
    else:
        order = x.argsort(axis, "stable")
    return order.take(np.arange(k), axis).astype(np.int64)


def _between(below: Tensor, above: Tensor, weight: Tensor) -> Any:
    """below + weight * (above - below), from the nearer end: exact there, and with no overflow."""
    is_low = weight < 0.5
    near, step = where(is_low, below, above), where(is_low, weight, weight - 1)
    moves = near.isfinite() & ((step != 0) | (below.isfinite() & above.isfinite()))
    return near + (where(moves, above, 0) * step - where(moves, below, 0) * step)


@numpy_names
def quantile(
    input: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """Quantiles along a dimension, or of all elements. A 1-d `q` adds a first dimension."""
    check_floats("quantile", input, q if isinstance(q, Tensor) else None)
    q = q if isinstance(q, Tensor) else input.new_tensor(q)
    if input.numel() == 0 or q.ndim > 1 or not ((q >= 0) & (q <= 1)).all():
        raise RuntimeError("quantile() needs a tensor with elements, and q in [0, 1], 0-d or 1-d")
    axes = axes_of(dim, input.ndim)
    rows = input.permute(*(axis for axis in range(input.ndim) if axis not in axes), *axes)
    rows = rows.flatten(input.ndim - len(axes)) if axes else rows.reshape(1)
    ordered = topk(rows, rows.shape[-1], largest=False).values
    last = rows.shape[-1] - 1
    place = (q if last <= 2**24 else q.double()).reshape(-1) * last  # float32 is exact to 2**24
    low, high = compute(np.floor, place), compute(np.ceil, place)
    weights = {
        "linear": place - low,
        "lower": place.new_tensor(0),
        "higher": place.new_tensor(1),
        "midpoint": place.new_tensor(0.5),
        "nearest": compute(np.round, place) - low,
    }
    if interpolation not in weights:
        raise RuntimeError(f"interpolation is one of {', '.join(weights)}; got {interpolation!r}")
    below, above = ordered[..., low.long()], ordered[..., high.long()]
    between = _between(below, above, weights[interpolation].to(input.dtype))
    result: Tensor = where(ordered[..., -1:].isnan(), ordered[..., -1:], between)  # NaNs sort last
    shape = q.array.shape + reduced_shape(input.array.shape, axes, keepdim)
    return result.permute(-1, *range(result.ndim - 1)).contiguous().reshape(shape)


def histogram(
    input: Tensor,
    bins: Tensor | int = 100,
    *,
    range: tuple[float, float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Counts of the elements in bins, and the bins' edges."""
    check_floats("histogram", input, weight)

    def count(x: Array, bins: Any, weights: Array | None) -> Array:
        try:
            parts = np.histogram(x.astype(float), bins, range, density, weights)
        except ValueError as error:
            raise RuntimeError(f"histogram(): {error}") from None
        return np.concatenate(parts).astype(x.dtype)

    both = compute(count, input, bins, weight)
    return Histogram(both[: len(both) // 2].clone(), both[len(both) // 2 :].clone())
