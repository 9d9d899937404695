"""Streams of random numbers. NumPy's random module is loaded on first use."""

from __future__ import annotations

import operator
import os
from typing import Any, Self

import numpy as np

from minigrad._device import conversion
from minigrad._kernels import empty
from minigrad.engine import Array, DType, Shape
from minigrad.ops.sources import check_shape


class Generator:
    """A stream of random numbers of its own, for `generator=`."""

    def __init__(self, device: Any = None) -> None:
        conversion(device=device)
        self.manual_seed(0)

    def manual_seed(self, seed: int) -> Self:
        self._seed = operator.index(seed) % 2**64
        self._stream: np.random.Generator | None = None
        return self

    def initial_seed(self) -> int:
        return self._seed


default_generator = Generator().manual_seed(int.from_bytes(os.urandom(8)))


def stream(generator: Generator | None = None) -> np.random.Generator:
    generator = generator or default_generator
    if generator._stream is None:
        generator._stream = np.random.Generator(np.random.PCG64(generator._seed))
    return generator._stream


def _float_array(shape: Shape, dtype: DType) -> Array:
    if dtype.kind != "f":
        raise NotImplementedError(f"these random numbers are floats, not {dtype}: use randint()")
    return empty(check_shape(tuple(shape)), dtype)


def draw_normal(
    shape: Shape, dtype: DType, generator: Generator | None, mean: float = 0, std: float = 1
) -> Array:
    if not std >= 0:
        raise RuntimeError(f"expected std >= 0, got {std}")
    array = _float_array(shape, dtype)
    stream(generator).standard_normal(dtype=dtype, out=array)
    return _stretched(array, std, mean)


def draw_uniform(
    shape: Shape, dtype: DType, generator: Generator | None, low: float = 0, high: float = 1
) -> Array:
    if not low <= high:
        raise RuntimeError(f"expected a range from low to high, got {low} and {high}")
    array = _float_array(shape, dtype)
    stream(generator).random(dtype=dtype, out=array)
    return _stretched(array, high - low, low)


def _stretched(array: Array, scale: float, shift: float) -> Array:
    if (scale, shift) != (1, 0):
        array *= float(scale)
        array += float(shift)
    return array
