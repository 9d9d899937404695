"""Indexing, and its adjoint: adding into zeros at the same places."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from minigrad._kernels import kernels, now
from minigrad.engine import Array, Op, Shape, Tensor, View, compute, mode
from minigrad.engine.dtypes import INT64
from minigrad.engine.parts import Parts
from minigrad.ops.layout import contiguous
from minigrad.ops.operands import axis_of, check_tensors
from minigrad.ops.ranges import check_fits

KEY = object()  # stands in an index for a tensor, which the op gets as an input instead


class Places:
    """An index in two stages, as PyTorch applies it: x[basic] is a view, and [arrays] a copy."""

    def __init__(self, index: Sequence[Any], keys: Sequence[Array] = ()) -> None:
        given = iter(keys)
        parts = [_plain(next(given), True) if part is KEY else _plain(part) for part in index]
        self.arrays: tuple[Any, ...] = ()
        if np.ndarray in map(type, parts):
            self.arrays = tuple([part for part in parts if type(part) is not int])
            parts = [basic for part in parts for basic in _first_stage(part)]
        # With an ellipsis, NumPy gives a 0-d view where it would give a scalar.
        self.basic = tuple(parts if ... in parts else [*parts, ...])

    def picks_rows(self) -> bool:
        return len(self.arrays) == 1 and len(self.basic) == 2 and self.arrays[0].dtype == INT64


def separated(index: Any) -> tuple[list[Any], list[Tensor]]:
    """The parts of an index, with KEY for each tensor; and those tensors."""
    if not isinstance(index, tuple):  # PyTorch reads x[[rows, columns]] as a tuple too
        is_short_list = type(index) is list and len(index) < 32
        if not is_short_list or all(isinstance(part, int | float | np.generic) for part in index):
            return ([KEY], [index]) if isinstance(index, Tensor) else ([index], [])
    keys = [part for part in index if isinstance(part, Tensor)]
    return [KEY if isinstance(part, Tensor) else part for part in index], keys


def _plain(part: Any, was_tensor: bool = False) -> Any:
    """One part of an index as an int, a slice, None, an ellipsis, or an array of our own."""
    if type(part) is int or part is None or part is ...:
        return part
    if isinstance(part, slice):
        if part.step is not None and part.step <= 0:
            raise ValueError("step must be greater than zero")
        bounds = part.start, part.stop, part.step  # a tensor among them may change before backward
        return slice(*[None if n is None else operator.index(n) for n in bounds])
    array = np.array(part)
    if array.dtype.kind == "b" or (array.dtype == np.uint8 and was_tensor):
        return array.astype(bool, copy=False)
    if array.dtype.kind not in "iu" and (array.size or was_tensor):
        raise IndexError(f"indices must be integers or bools, got {array.dtype}: use .long()")
    return array.astype(INT64, copy=False) if array.ndim else int(array)


def _first_stage(part: Any) -> list[Any]:
    """What stands for a part in x[basic]: it keeps the axes that the second stage will index."""
    if type(part) is int or part is ...:
        return [part]
    is_mask = type(part) is np.ndarray and part.dtype.kind == "b"
    return [slice(None)] * (part.ndim if is_mask else part is not None)


class Indexing(Op):
    """`index` is from `separated`, or is the Places of an op that has run."""

    def __init__(self, index: Any) -> None:
        self.index = index

    def locate(self, keys: Sequence[Array]) -> Places:
        self.places = self.index if type(self.index) is Places else Places(self.index, keys)
        return self.places


class Index(Indexing, View):
    def forward(self, x: Array, *keys: Array) -> Any:
        self.input_shape, places = x.shape, self.locate(keys)
        if places.picks_rows() and x.ndim and x.flags.c_contiguous:
            return x.take(places.arrays[0], 0)
        view = x[places.basic]
        return contiguous(np.asarray(view[places.arrays])) if places.arrays else view

    def backward(self, grad: Tensor) -> list[Any]:
        nothing = [None] * (len(self.parents) - 1)
        if isinstance(self.parents[0], Collect):
            return [Pieces(self.places, grad, self.input_shape), *nothing]
        return [ScatterAdd([self.places], self.input_shape).apply(grad), *nothing]


class Pieces(Parts):
    """They are added up whenever they outgrow the whole, as windows that overlap would."""

    def __init__(self, places: Places, grad: Tensor, whole: Shape) -> None:
        super().__init__(places, grad)
        self.whole, self.size = whole, grad.array.size

    def __add__(self, other: Any) -> Parts:
        super().__add__(other)
        self.size += other.size
        if self.size > 2 * math.prod(self.whole):
            total = ScatterAdd(self.keys, self.whole).apply(*self.grads)
            return Pieces(Places([]), total, self.whole)
        return self


class Collect(Op):
    """A node between a tensor and its small pieces, such as its rows. If each piece's gradient
    became a whole tensor of zeros, backward would take time quadratic in their number."""

    def __init__(self, node: Any, shape: Shape) -> None:
        self.parents, self.time, self.input_shape = [node], now(), shape
        self.shape, self.dtype = Parts.array.shape, Parts.array.dtype

    def backward(self, parts: Any) -> tuple[Tensor]:
        return (ScatterAdd(parts.keys, self.input_shape).apply(*parts.grads),)


_collectors: WeakValueDictionary[int, Collect] = WeakValueDictionary()  # by their node's id


class ScatterAdd(Op):
    """Zeros, with each input added at its places."""

    def __init__(self, places: Sequence[Places], shape: Shape) -> None:
        self.places, self.shape = places, shape

    def forward(self, *pieces: Array) -> Any:
        dtype, first = pieces[0].dtype, self.places[0]
        if len(pieces) == 1 and first.picks_rows() and pieces[0].size:
            rows = first.arrays[0].reshape(-1)
            sums = kernels[dtype].add_rows(pieces[0].reshape(len(rows), -1), rows, self.shape[0])
            return sums.reshape(self.shape)
        # A long float32 sum would stop growing, and only arrays can repeat a place many times.
        is_long = sum(x.size for at, x in zip(self.places, pieces) if at.arrays) > 64
        result = np.zeros(self.shape, np.float64 if is_long else dtype)
        for places, values in zip(self.places, pieces):
            view = result[places.basic]
            if places.arrays:
                np.add.at(view, places.arrays, values.astype(result.dtype, copy=False))
            else:
                view += values
        return result.astype(dtype, copy=False)

    def backward(self, grad: Tensor) -> list[Tensor]:
        return [picked(Index(places), grad) for places in self.places]


class Put(Indexing):
    """A copy of x with values written at some places."""

    def forward(self, x: Array, values: Any, *keys: Array) -> Array:
        result, self.values_ndim = x.copy(order="K"), np.ndim(values)
        self.assign(result, values, *keys)
        return result

    def assign(self, x: Array, values: Any, *keys: Array) -> None:
        places = self.locate(keys)
        if x.dtype.kind != "f" or type(values) is not np.ndarray:
            check_fits(values, x.dtype)
        try:
            if places.arrays:
                x[places.basic][places.arrays] = values
            else:
                x[places.basic] = values
        except (ValueError, TypeError, OverflowError) as error:
            raise RuntimeError(f"cannot assign to this part of shape {x.shape}: {error}") from None

    def backward(self, grad: Tensor) -> list[Tensor | None]:
        dx, dvalues = Put(self.places).apply(grad, 0) if self.needs[0] else None, None
        if self.needs[1]:
            dvalues = Index(self.places).apply(grad)
            dvalues = dvalues[(None,) * (self.values_ndim - dvalues.ndim)]  # as in x[0] = y[None]
        return [dx, dvalues, *[None] * (len(self.parents) - 2)]


def getitem(input: Tensor, index: Any) -> Tensor:
    parts, keys = separated(index)
    return picked(Index(parts), input, *keys)


def picked(op: Index, x: Tensor, *keys: Tensor) -> Tensor:
    """op.apply(x, *keys), by way of x's Collect if the piece is small."""
    piece = op.apply(x, *keys)
    is_small = 16 * piece.array.size < x.array.size
    if op.parents and is_small and not hasattr(mode.watcher, "backward"):  # that expects tensors
        op.parents, op.time = [collector(op.parents[0], x.array.shape), *op.parents[1:]], now()
    return piece


def collector(node: Any, shape: Shape) -> Collect:
    found = _collectors.get(id(node))
    if found is None or found.input_shape != shape:
        found = _collectors[id(node)] = Collect(node, shape)
    return found


def on_axis(axis: int, part: Any) -> tuple[Any, ...]:
    """The index for x[:, :, part], with `part` in place `axis`."""
    return (*[slice(None)] * axis, part)


def along(x: Tensor, dim: int, index: Tensor) -> tuple[Any, ...]:
    """The index for x[i, index[i, j], j], with `index` in place `dim`."""
    check_tensors("gather or scatter_", x, index)
    axis, shape, wanted = axis_of(dim, x.ndim), x.array.shape or (1,), index.array.shape or (1,)
    if index.dtype.kind != "i" and index.numel():
        raise RuntimeError(f"expected an int64 index, got {index.dtype}: use .long()")
    if len(wanted) != len(shape) or any(
        wanted[i] > shape[i] for i in range(len(shape)) if i != axis
    ):
        raise RuntimeError(f"an index of shape {wanted} does not fit shape {shape} along {axis}")

    def checked(index: Array) -> Array:
        if index.size and not 0 <= index.min() <= index.max() < shape[axis]:
            raise RuntimeError(f"an index is out of bounds for dimension {axis} of shape {shape}")
        return index.reshape(wanted).astype(INT64)

    grids: list[Any] = list(np.indices(wanted, sparse=True))
    grids[axis] = compute(checked, index)
    return tuple(grids)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """For dim=1: result[i, j] = input[i, index[i, j]]."""
    places = along(input, dim, index)
    result = getitem(input if input.ndim else input[None], places)
    return result if index.ndim else result.reshape(())
