"""Streams of random numbers. NumPy's random module is loaded on first use."""

from __future__ import annotations

import operator
import os
from typing import Any, Self

import numpy as np

from minigrad._kernels import empty
from minigrad.compat.devices import conversion
from minigrad.engine import Array, DType, Shape, Tensor, wrap
from minigrad.ops.ranges import check_fits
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

    def get_state(self) -> Tensor:
        """PCG64's four numbers, in 16 little-endian bytes each."""
        state = stream(self).bit_generator.state
        pcg = state["state"]
        numbers = pcg["state"], pcg["inc"], state["has_uint32"], state["uinteger"]
        data = b"".join(number.to_bytes(16, "little") for number in numbers)
        return wrap(np.array(list(data), np.uint8))

    def set_state(self, new_state: Tensor) -> Self:
        """Go back to a state from `get_state` or `get_rng_state`."""
        expected = "expected the 64 bytes that get_rng_state() or Generator.get_state() returned"
        array = getattr(new_state, "array", None)
        if not isinstance(array, np.ndarray) or array.shape != (64,) or array.dtype != np.uint8:
            raise RuntimeError(expected)
        rows = array.reshape(4, 16)
        state, inc, has_uint32, uinteger = (int.from_bytes(row.tobytes(), "little") for row in rows)
        if inc % 2 == 0 or has_uint32 > 1 or uinteger >= 2**32:
            raise RuntimeError(f"{expected}, but these are no such state")
        stream(self).bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": state, "inc": inc},
            "has_uint32": has_uint32,
            "uinteger": uinteger,
        }
        return self


default_generator = Generator().manual_seed(int.from_bytes(os.urandom(8)))


def manual_seed(seed: int) -> Generator:
    """Seed the default stream of random numbers."""
    return default_generator.manual_seed(int(seed))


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
    shape: Shape, generator: Generator | None, mean: float, std: float, dtype: DType
) -> Array:
    if not std >= 0:
        raise RuntimeError(f"expected std >= 0, got {std}")
    array = _float_array(shape, dtype)
    stream(generator).standard_normal(dtype=dtype, out=array)
    return _stretched(array, std, mean)


def draw_uniform(
    shape: Shape, generator: Generator | None, low: float, high: float, dtype: DType
) -> Array:
    if not low <= high:
        raise RuntimeError(f"expected a range from low to high, got {low} and {high}")
    check_fits(high - low, dtype)
    array = _float_array(shape, dtype)
    stream(generator).random(dtype=dtype, out=array)
    return _stretched(array, high - low, low)


def _stretched(array: Array, scale: float, shift: float) -> Array:
    if (scale, shift) != (1, 0):
        array *= float(scale)
        array += float(shift)
    return array
