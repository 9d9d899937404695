"""Arrays of random numbers. Each function uses up the stream just as PyTorch's does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, DType, Shape, Tensor, compute
from minigrad.engine.dtypes import FLOAT32, FLOAT64, INT64
from minigrad.ops.ranges import LARGEST, check_fits, check_whole_numbers
from minigrad.ops.sources import check_shape
from minigrad.tensors.generator import twister


def _float_kernels(dtype: DType) -> Any:
    if dtype.kind != "f":
        raise NotImplementedError(f"these random numbers are floats, not {dtype}: use randint()")
    return kernels[dtype]


def draw_uniform(shape: Shape, generator: Any, low: float, high: float, dtype: DType) -> Any:
    if not -LARGEST / 2 < low <= high < LARGEST / 2:
        check_fits(np.array([low, high, high - low]), dtype)
        if not 0 <= high - low < np.inf:
            raise RuntimeError(f"expected a finite range from low to high, got {low} and {high}")
    return _float_kernels(dtype).random_uniform(twister(generator), check_shape(shape), low, high)


def draw_normal(
    shape: Shape, generator: Any, mean: float, std: float, dtype: DType, one_by_one: bool = False
) -> Any:
    if not std >= 0:
        raise RuntimeError(f"expected std >= 0, got {std}")
    draw = _float_kernels(dtype).random_normal
    return draw(twister(generator), check_shape(shape), mean, std, one_by_one)


def draw_mask(shape: Shape, generator: Any, chance: float, value: float, dtype: DType) -> Any:
    """`value` with that chance, and else 0."""
    if not 0 <= chance <= 1:
        raise RuntimeError(f"a probability is between 0 and 1, got {chance}")
    draw = kernels[dtype if dtype.kind == "f" else FLOAT32].random_mask
    return draw(twister(generator), shape, chance, value).astype(dtype, copy=False)


def draw_integers(shape: Shape, generator: Any, low: int, high: int, dtype: DType) -> Any:
    if low >= high:
        raise RuntimeError(f"expected low < high, got {low} and {high}")
    check_whole_numbers(low, high - 1, dtype)
    draw = kernels[FLOAT32].random_integers
    return draw(twister(generator), check_shape(shape), low, high - low).astype(dtype, copy=False)


def draw_order(n: int, generator: Any, dtype: DType = INT64) -> Any:
    check_whole_numbers(0, n - 1, dtype)
    return kernels[FLOAT32].random_order(twister(generator), n).astype(dtype, copy=False)


def draw_seed(generator: Any) -> int:
    return int(draw_integers((), generator, 0, 2**63, INT64))


def draw_indices(weights: Array, count: int, replacement: bool, generator: Any) -> Any:
    """From each row, in proportion to its weights."""
    largest = weights.max(-1) if weights.ndim in (1, 2) and weights.shape[-1] else np.array(np.nan)
    if not (((largest > 0) & (largest < np.inf)).all() and weights.min(initial=0) >= 0):
        raise RuntimeError("expected 1-d or 2-d weights that are finite, >= 0 and not all 0")
    if count < 1 or (not replacement and count > weights.shape[-1]):
        raise RuntimeError(f"cannot draw {count} of {weights.shape[-1]} without replacement")
    if count == 1 or not replacement:  # a race of exponential clocks, each as fast as its weight
        speeds = weights / -np.log1p(-draw_uniform(weights.shape, generator, 0, 1, FLOAT64))
        if count == 1:
            return speeds.argmax(-1, keepdims=True)
        return np.argsort(-speeds, -1)[..., :count].copy()
    rows = np.atleast_2d(weights)
    ends = rows.cumsum(1)
    if ends.size and (ends[:, -1].max() == np.inf or rows.shape[1] > 2**20):
        ends = (rows / largest[..., None]).cumsum(1, FLOAT64)  # where PyTorch's sums go wrong
    points = draw_uniform((len(rows), count), generator, 0, 1, FLOAT64)
    drawn = np.array([*map(np.searchsorted, ends / ends[:, -1:], points)], INT64)
    return drawn.reshape(*weights.shape[:-1], count)


def drawn_for(x: Tensor, draw: Callable[..., Array], *arguments: Any) -> Tensor:
    """draw(x's shape, *arguments). The numbers go to x's elements in the order of its memory."""
    if x.array.flags.c_contiguous or (x.array.ndim >= 4 and not x.shared):  # see `settle`
        return compute(draw, x.array.shape, *arguments)
    axes = np.argsort([-(stride or np.inf) for stride in x.array.strides], kind="stable")
    shape = tuple(x.array.shape[axis] for axis in axes)
    arguments += (True,) * (draw is draw_normal)  # one by one
    return compute(lambda: draw(shape, *arguments).transpose(axes.argsort()))
