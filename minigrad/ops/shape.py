"""Ops that move elements about without changing them."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad._kernels import empty, is_channels_last
from minigrad.compat.names import numpy_names
from minigrad.engine import Array, Op, Shape, Tensor, View, compute, mode
from minigrad.ops import layout
from minigrad.ops.index import on_axis
from minigrad.ops.operands import Dims, axis_of, check_tensors, common_dtype, listed_axes, sizes_of


class Reshape(View):
    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def forward(self, x: Array) -> Array:
        self.input_shape = x.shape
        try:
            if min(self.shape, default=0) >= -1:
                return x.reshape(self.shape)
        except ValueError:
            pass
        raise RuntimeError(
            f"shape {list(self.shape)} is invalid for input of size {x.size} (shape {x.shape})"
        )

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (Reshape(self.input_shape).apply(grad),)


class Permute(View):
    def __init__(self, order: Shape) -> None:
        self.order = order

    def forward(self, x: Array) -> Array:
        return x.transpose(self.order)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (Permute(tuple(map(self.order.index, range(len(self.order))))).apply(grad),)


class Expand(View):
    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def forward(self, x: Array) -> Array:
        try:
            view = np.broadcast_to(x, self.shape)
        except ValueError:
            raise RuntimeError(f"cannot expand shape {x.shape} to {self.shape}") from None
        return x.reshape(self.shape) if view.size == x.size else view  # writable, if none repeats

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad,)


class Contiguous(Op):
    def forward(self, x: Array) -> Array:
        return layout.contiguous(x)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad,)


class Cat(Op):
    parts: Sequence[slice | int]  # where each input lies along the result's axis

    def __init__(self, axis: int) -> None:
        self.axis = axis

    def forward(self, *arrays: Array) -> Array:
        first, ends = arrays[0], [0]
        for x in arrays:
            ends.append(ends[-1] + x.shape[self.axis])
        self.parts = [*map(slice, ends, ends[1:])]
        shape = (*first.shape[: self.axis], ends[-1], *first.shape[self.axis + 1 :])
        result = empty(shape, first.dtype, is_channels_last(first))
        return np.concatenate(arrays, self.axis, out=result)

    def backward(self, grad: Tensor) -> list[Tensor]:
        places = [on_axis(self.axis, part) for part in self.parts]
        if self.axis == 1 and is_channels_last(grad.array) and not (mode.grad or grad.shared):
            return [compute(operator.getitem, grad, at) for at in places]  # a view would copy it
        return [grad[at] for at in places]


class Stack(Cat):
    def forward(self, *arrays: Array) -> Array:
        self.parts = range(len(arrays))
        return layout.contiguous(np.moveaxis(np.array(arrays), 0, self.axis))


def reshape(input: Tensor, *size: Any, shape: Any = None) -> Tensor:
    """The same elements in another shape: a view if possible, else a copy."""
    check_tensors("reshape", input)
    return Reshape(sizes_of(size if shape is None else [shape])).apply(input)


def view(input: Tensor, *shape: Any, size: Any = None) -> Tensor:
    """The same memory in another shape."""
    result = reshape(input, *shape, shape=size)
    if not result.shared and result.array.size:
        raise RuntimeError(
            "view size is not compatible with the tensor's size and stride (was it transposed or "
            "sliced?). Use .reshape(...) instead"
        )
    return result


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """A view in the other tensor's shape."""
    return view(input, other.shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge a range of dimensions into one."""
    check_tensors("flatten", input)
    shape = input.array.shape
    start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    if start >= end:
        raise RuntimeError("flatten(): start_dim cannot come after end_dim")
    if shape and end - start == 1:
        return input
    return Reshape((*shape[:start], math.prod(shape[start:end]), *shape[end:])).apply(input)


@numpy_names
def squeeze(input: Tensor, dim: Dims = None) -> Tensor:
    """Drop dimensions of size 1."""
    check_tensors("squeeze", input)
    axes = listed_axes(dim, input.ndim)
    return reshape(input, [n for axis, n in enumerate(input.shape) if n != 1 or axis not in axes])


@numpy_names
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Add a dimension of size 1."""
    check_tensors("unsqueeze", input)
    shape, axis = input.array.shape, axis_of(dim, input.ndim + 1)
    return Reshape((*shape[:axis], 1, *shape[axis:])).apply(input)


def permute(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    """A view with the dimensions in another order."""
    check_tensors("permute", input)
    axes = tuple(axis_of(dim, input.ndim) for dim in sizes_of(order if dims is None else [dims]))
    if sorted(axes) != list(range(input.ndim)):
        raise RuntimeError(f"{axes} is no order of the dimensions of shape {input.array.shape}")
    return Permute(axes).apply(input)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two dimensions swapped."""
    check_tensors("transpose", input)
    ndim = input.array.ndim
    a, b = axis_of(dim0, ndim), axis_of(dim1, ndim)
    return Permute(tuple([b if i == a else a if i == b else i for i in range(ndim)])).apply(input)


def t(input: Tensor) -> Tensor:
    """A matrix's transpose."""
    result = transpose(input, 0, -1)
    if input.ndim > 2:
        raise RuntimeError(f"t() expects at most 2 dimensions, got shape {input.array.shape}")
    return result


def expand(input: Tensor, *sizes: Any) -> Tensor:
    """A view that repeats dimensions of size 1; -1 keeps a size."""
    shape = sizes_of(sizes)
    old = (-1,) * (len(shape) - input.ndim) + input.array.shape
    return Expand(tuple(was if n == -1 else n for n, was in zip(shape, old))).apply(input)


def contiguous(input: Tensor) -> Tensor:
    """The tensor, or a copy, with its elements in row-major order."""
    input.settle()
    return input if input.array.flags.c_contiguous else Contiguous().apply(input)


def repeat(input: Tensor, *sizes: Any) -> Tensor:
    """Tile the tensor along each dimension."""
    counts = sizes_of(sizes)
    if len(counts) < input.ndim or min(counts, default=0) < 0:
        raise RuntimeError(f"cannot repeat shape {input.array.shape} {counts} times")
    pairs = list(zip(counts, (1,) * (len(counts) - input.ndim) + input.array.shape))
    tiles = reshape(input, [n for _, size in pairs for n in (1, size)])
    tiles = expand(tiles, [n for pair in pairs for n in pair]).clone()
    return reshape(tiles, [count * size for count, size in pairs])


def _alike(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The tensors, in one dtype."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name}() takes a list of tensors, as in {name}([a, b])")
    check_tensors(name, *tensors)
    dtypes = {x.array.dtype for x in tensors}
    if len(dtypes) <= 1:
        return tensors
    dtype = functools.reduce(common_dtype, dtypes)
    return [x.to(dtype) for x in tensors]


@numpy_names
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dimension that they have."""
    tensors = _alike("cat", tensors)
    if not tensors:
        raise ValueError("cat() expects at least one tensor")
    tensors = [x for x in tensors if x.array.shape != (0,)] or tensors  # tensor([]) joins anything
    if any(x.array.ndim == 0 for x in tensors):
        raise RuntimeError("zero-dimensional tensors cannot be concatenated: use stack()")
    axis, shapes = axis_of(dim, tensors[0].ndim), [x.array.shape for x in tensors]
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise RuntimeError(
            f"Sizes of tensors must match except in dimension {axis}, got {sorted(set(shapes))}"
        )
    return Cat(axis).apply(*tensors)


@numpy_names
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    tensors = _alike("stack", tensors)
    shapes = {x.array.shape for x in tensors}
    if len(shapes) != 1:
        raise RuntimeError(f"stack expects each tensor to be equal size, got {sorted(shapes)}")
    return Stack(axis_of(dim, tensors[0].ndim + 1)).apply(*tensors)


@numpy_names
def split(
    input: Tensor, split_size: Any = None, dim: int = 0, *, split_size_or_sections: Any = None
) -> tuple[Tensor, ...]:
    """Views of consecutive parts: of one size (the last may be short), or of the sizes listed."""
    check_tensors("split", input)
    if input.ndim == 0:
        raise RuntimeError("cannot split a 0-d tensor")
    axis = axis_of(dim, input.ndim)
    length, sizes = input.shape[axis], split_size_or_sections if split_size is None else split_size
    if not isinstance(sizes, Sequence):
        sizes = [min(int(sizes), length - i) for i in range(0, length, max(sizes, 1))] or [0]
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise RuntimeError(f"cannot split {length} elements into parts of {sizes}")
    ends = itertools.accumulate(sizes, initial=0)
    return tuple(input[on_axis(axis, slice(*pair))] for pair in itertools.pairwise(ends))


@numpy_names
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Split into at most `chunks` parts of one size."""
    check_tensors("chunk", input)
    if chunks <= 0 or input.ndim == 0:
        raise RuntimeError(f"cannot cut shape {input.array.shape} into {chunks} chunks")
    length = input.size(dim)
    return split(input, -(-length // chunks) if length else [0] * chunks, dim)
