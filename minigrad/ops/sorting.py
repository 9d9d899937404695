"""Sorting, and what needs it. Gradients flow to the elements picked."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from minigrad.compat.names import numpy_names
from minigrad.engine import Array, Tensor, compute, reveal
from minigrad.ops.maths import where
from minigrad.ops.operands import axes_of, axis_of, check_floats, check_tensors
from minigrad.ops.order import Picked, pick
from minigrad.ops.reduce import reduced_shape


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


@numpy_names
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Picked:
    """The k largest (or smallest) values along a dimension, in order, and their indices."""
    check_tensors("topk", input)
    axis = axis_of(dim, input.ndim)
    if not 0 <= k <= (length := (input.array.shape or (1,))[axis]):
        raise RuntimeError(f"topk(): k = {k} is out of range for {length} elements")
    return pick(input, axis, compute(_first_in_order, input, axis, k, largest), True)


def _first_in_order(x: Array, axis: int, k: int, largest: bool) -> Any:
    if not x.ndim:
        return np.zeros((), np.int64)
    if largest:  # flipped twice, so that ties keep their order
        order = x.shape[axis] - 1 - np.flip(np.flip(x, axis).argsort(axis, "stable"), axis)
    else:
        order = x.argsort(axis, "stable")
    return order.take(np.arange(k), axis).astype(np.int64)


@numpy_names
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Picked:
    """The values in order along a dimension, and their indices. Ties always keep their order."""
    check_tensors("sort", input)
    return topk(input, (input.array.shape or (1,))[axis_of(dim, input.ndim)], dim, descending)


@numpy_names
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    """The indices that `sort` gives."""
    return sort(input, dim, descending).indices


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The different elements, or slices along `dim`, in order; and perhaps where each element
    stands among them, and how often each occurs."""
    check_tensors("unique", input)
    axis = None if dim is None else axis_of(dim, input.ndim)

    def part(x: Array, which: int) -> Any:
        parts: Any = np.unique(x, False, True, True, axis, equal_nan=False)
        return parts[1].reshape(x.shape if axis is None else -1) if which == 1 else parts[which]

    reveal(input)  # through the result's shape
    wanted = [0] + [1] * return_inverse + [2] * return_counts
    results = tuple(compute(part, input, which) for which in wanted)
    return results if len(results) > 1 else results[0]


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
    ordered = sort(rows).values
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
