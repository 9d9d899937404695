"""Indexing, and its adjoint: adding into zeros at the same places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, Op, Shape, Value, View
from minigrad.ops.layout import contiguous
from minigrad.ops.operands import INT64, axis_of, check_tensors
from minigrad.ops.ranges import check_fits

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class Places:
    """An index in two stages, as PyTorch applies it: x[basic] is a view, and [arrays] a copy."""

    def __init__(self, index: Any) -> None:
        parts = [_plain(part) for part in _parts(index)]
        self.arrays: tuple[Any, ...] = ()
        if any(type(part) is np.ndarray for part in parts):
            self.arrays = tuple([part for part in parts if type(part) is not int])
            parts = [basic for part in parts for basic in _first_stage(part)]
        # With an ellipsis, NumPy gives a 0-d view where it would give a scalar.
        self.basic = tuple(parts if ... in parts else [*parts, ...])

    def picks_rows(self) -> bool:
        return len(self.arrays) == 1 and len(self.basic) == 2 and self.arrays[0].dtype == INT64


def _parts(index: Any) -> Any:
    if type(index) is list and len(index) < 32:  # PyTorch reads x[[rows, columns]] as a tuple
        if not all(isinstance(part, int | float | np.generic) for part in index):
            return index
    return index if isinstance(index, tuple) else [index]


def _plain(part: Any) -> Any:
    """One part of an index as an int, a slice, None, an ellipsis, or an array of our own."""
    if type(part) is int or part is None or part is ...:
        return part
    if isinstance(part, slice):
        if part.step is not None and part.step <= 0:
            raise ValueError("step must be greater than zero")
        return part
    array = np.array(part.array if isinstance(part, Value) else part)
    if array.dtype.kind == "b" or (array.dtype == np.uint8 and isinstance(part, Value)):
        return array.astype(bool, copy=False)
    if array.dtype.kind not in "iu" and (array.size or isinstance(part, Value)):
        raise IndexError(f"indices must be integers or bools, got {array.dtype}: use .long()")
    return array.astype(INT64, copy=False) if array.ndim else int(array)


def _first_stage(part: Any) -> list[Any]:
    if type(part) is int or part is ...:
        return [part]
    is_mask = type(part) is np.ndarray and part.dtype.kind == "b"
    return [slice(None)] * (part.ndim if is_mask else part is not None)


class Index(View):
    def __init__(self, places: Places) -> None:
        self.places = places

    def forward(self, x: Array) -> Any:
        self.input_shape, places = x.shape, self.places
        if places.picks_rows() and x.ndim and x.flags.c_contiguous:
            return x.take(places.arrays[0], 0)
        view = x[places.basic]
        return contiguous(np.asarray(view[places.arrays])) if places.arrays else view

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (ScatterAdd(self.places, self.input_shape).apply(grad),)


class ScatterAdd(Op):
    def __init__(self, places: Places, shape: Shape) -> None:
        self.places, self.shape = places, shape

    def forward(self, values: Array) -> Any:
        places = self.places
        if places.picks_rows() and values.size:
            rows = places.arrays[0].reshape(-1)
            sums = kernels[values.dtype].add_rows(
                values.reshape(len(rows), -1), rows, self.shape[0]
            )
            return sums.reshape(self.shape)
        result = np.zeros(self.shape, values.dtype)
        if places.arrays and values.dtype == np.float32 and values.size > 64:
            wide = np.zeros(self.shape)[places.basic]  # a long float32 sum would stop growing
            np.add.at(wide, places.arrays, values.astype(np.float64))
            result[places.basic][places.arrays] = wide[places.arrays]
        elif places.arrays:
            np.add.at(result[places.basic], places.arrays, values)  # repeated places add up
        else:
            result[places.basic] = values
        return result

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (Index(self.places).apply(grad),)


def assign(x: Array, places: Places, values: Any) -> None:
    if x.dtype.kind != "f" or type(values) is not np.ndarray:
        check_fits(values, x.dtype)
    try:
        if places.arrays:
            x[places.basic][places.arrays] = values
        else:
            x[places.basic] = values
    except (ValueError, TypeError, OverflowError) as error:
        raise RuntimeError(f"cannot assign to this part of shape {x.shape}: {error}") from None


class Put(Op):
    """A copy of x with values written at some places."""

    def __init__(self, places: Places) -> None:
        self.places = places

    def forward(self, x: Array, values: Any) -> Array:
        result, self.values_ndim = x.copy(order="K"), np.ndim(values)
        assign(result, self.places, values)
        return result

    def backward(self, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        dx = Put(self.places).apply(grad, 0) if self.needs[0] else None
        if not self.needs[1]:
            return dx, None
        dvalues = Index(self.places).apply(grad)
        return dx, dvalues[(None,) * (self.values_ndim - dvalues.ndim)]  # they may lead with 1s


def getitem(input: Tensor, index: Any) -> Tensor:
    return Index(Places(index)).apply(input)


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
    if index.numel() and not 0 <= index.array.min() <= index.array.max() < shape[axis]:
        raise RuntimeError(f"an index is out of bounds for dimension {axis} of shape {shape}")
    grids = list(np.indices(wanted, sparse=True))
    grids[axis] = index.array.reshape(wanted).astype(INT64)
    return tuple(grids)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """For dim=1: result[i, j] = input[i, index[i, j]]."""
    places = along(input, dim, index)
    result = getitem(input if input.ndim else input[None], places)
    return result if index.ndim else result.reshape(())


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add (before, after) elements to each of the last dimensions, starting with the very last."""
    shape = input.array.shape
    if len(pad) % 2 or len(pad) > 2 * len(shape):
        raise RuntimeError(f"padding {tuple(pad)} does not fit shape {shape}")
    pairs = [(0, 0)] * (len(shape) - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2]))
    if any(n + min(before, 0) + min(after, 0) < 0 for n, (before, after) in zip(shape, pairs)):
        raise RuntimeError(f"padding {tuple(pad)} cuts more than there is of shape {shape}")
    # Negative padding cuts.
    x = input[tuple(slice(-min(a, 0), n + min(b, 0)) for n, (a, b) in zip(shape, pairs))]
    pairs = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if mode == "constant":
        frame = x.new_full([n + sum(pair) for n, pair in zip(x.shape, pairs)], value or 0)
        inside = tuple(slice(before, before + n) for n, (before, _) in zip(x.shape, pairs))
        return Put(Places(inside)).apply(frame, x)
    modes: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    if mode not in modes:
        raise NotImplementedError(f"padding mode is constant or {', '.join(modes)}; got {mode!r}")
    for axis, (n, pair) in enumerate(zip(x.shape, pairs)):
        if mode != "replicate" and max(pair) > n - (mode == "reflect") and any(pair):
            raise RuntimeError(f"{mode} padding {tuple(pad)} is too wide for shape {shape}")
        if any(pair) or axis == len(shape) - 1:
            x = x[(*[slice(None)] * axis, np.pad(np.arange(n), pair, modes[mode]))]
    return x
