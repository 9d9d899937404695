"""More ways to pick and arrange elements, each a line or two over shape.py and index.py."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine import Array, Op, Shape, Tensor, compute, reveal
from minigrad.ops.index import Put, on_axis
from minigrad.ops.maths import where
from minigrad.ops.operands import axis_of, check_tensors, listed_axes, sizes_of


class Flip(Op):
    def __init__(self, axes: Shape) -> None:
        self.axes = axes

    def forward(self, x: Array) -> Any:
        return np.array(np.flip(x, self.axes), order="K")

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (Flip(self.axes).apply(grad),)


def flip(input: Tensor, *axes: Any, dims: Any = None) -> Tensor:
    """A copy with some dimensions reversed."""
    check_tensors("flip", input)
    return Flip(listed_axes(sizes_of(axes if dims is None else [dims]), input.ndim)).apply(input)


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose`, by NumPy's name."""
    return input.transpose(axis0, axis1)


def movedim(input: Tensor, source: int, destination: int) -> Tensor:
    """A view with one dimension in another place."""
    order = [axis for axis in range(input.ndim) if axis != axis_of(source, input.ndim)]
    order.insert(axis_of(destination, input.ndim), source)
    return input.permute(order[: input.ndim])


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one dimension into several."""
    shape, axis = input.array.shape, axis_of(dim, input.ndim)
    return input.reshape((*shape[:axis], *sizes, *shape[axis + 1 :]))


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """(..., C * r * r, H, W) as (..., C, H * r, W * r)"""
    blocks = input.unflatten(-3, (-1, upscale_factor, upscale_factor))
    return blocks.movedim(-2, -4).movedim(-2, -1).flatten(-2).flatten(-3, -2).contiguous()


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along a dimension."""
    axis = axis_of(dim, input.ndim)
    return tuple(input[on_axis(axis, i)] for i in range(input.size(dim)))


def tile(input: Tensor, *counts: Any, dims: Any = None) -> Tensor:
    """`repeat`, where missing counts are 1."""
    counts = sizes_of(counts if dims is None else [dims])
    return input.repeat((1,) * (input.ndim - len(counts)) + counts)


def repeat_interleave(input: Tensor, repeats: Any, dim: int | None = None) -> Tensor:
    """Repeat each element, or each slice along a dimension, in its place."""
    x, dim = (input.flatten(), 0) if dim is None else (input, dim)
    counts = repeats.tolist() if isinstance(repeats, Tensor) else repeats
    return index_select(x, dim, compute(np.repeat, np.arange(x.size(dim)), counts))


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """For dim=1: input[:, index]."""
    check_tensors("index_select", input, index)
    if index.ndim > 1 or index.dtype.kind != "i":
        error = IndexError if index.ndim > 1 else RuntimeError
        raise error(f"expected 1-d integer indices, got {index.dtype} of shape {index.array.shape}")
    return input[on_axis(axis_of(dim, input.ndim), index.reshape(-1))]


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The indices of the elements that are not 0: a row for each, or a tensor for each axis."""
    check_tensors("nonzero", input)
    reveal(input)  # through the result's shape
    return where(input) if as_tuple else compute(lambda x: np.argwhere(x).copy(), input)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Each vector, spread over a grid with a dimension for each. "xy" swaps the first two."""
    vectors = tensors[0] if tensors and isinstance(tensors[0], list | tuple) else tensors
    check_tensors("meshgrid", *vectors)
    if indexing not in (None, "ij", "xy") or any(x.ndim > 1 for x in vectors):
        raise RuntimeError("meshgrid() expects vectors, and indexing 'ij' or 'xy'")
    shape, last = [x.numel() for x in vectors], len(vectors) - 1
    grids = [x.reshape(-1, *[1] * (last - axis)).expand(shape) for axis, x in enumerate(vectors)]
    return tuple(grid.transpose(0, 1) if indexing == "xy" and last else grid for grid in grids)


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix's diagonal; or for a vector, the matrix with that diagonal."""
    check_tensors("diag", input)
    if input.ndim not in (1, 2):
        raise RuntimeError(f"diag() expects a vector or a matrix, got shape {input.array.shape}")
    rows, columns = input.shape if input.ndim == 2 else [len(input) + abs(diagonal)] * 2
    along = np.arange(max(-diagonal, 0), min(rows, columns - diagonal))
    if input.ndim == 2:
        return input[along, along + diagonal]
    return Put([along, along + diagonal]).apply(input.new_zeros(rows, columns), input)


def _lower(x: Tensor, diagonal: int) -> Tensor:
    check_tensors("tril or triu", x)
    if x.ndim < 2:
        raise RuntimeError(f"a triangle needs a matrix, got shape {x.array.shape}")
    return compute(np.tri, *x.shape[-2:], diagonal, bool)


def tril(input: Tensor, diagonal: int = 0) -> Any:
    """With zeros above a diagonal."""
    return input.masked_fill(~_lower(input, diagonal), 0)


def triu(input: Tensor, diagonal: int = 0) -> Any:
    """With zeros below a diagonal."""
    return input.masked_fill(_lower(input, diagonal - 1), 0)
