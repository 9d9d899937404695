"""Streams of random numbers. A seed gives the numbers that it gives on PyTorch's CPU."""

from __future__ import annotations

import operator
import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from minigrad._kernels import kernels
from minigrad.compat.devices import CPU, conversion
from minigrad.compat.random_state import packed, unpacked
from minigrad.engine import Array, Tensor, wrap
from minigrad.engine.dtypes import FLOAT32


class Generator:
    """A stream of random numbers of its own, for `generator=`."""

    device = CPU

    def __init__(self, device: Any = None) -> None:
        conversion(device=device)
        self.manual_seed(67280421310721)  # as PyTorch's starts

    def manual_seed(self, seed: int) -> Self:
        self._seed = operator.index(seed) % 2**64
        self._twister: Array = kernels[FLOAT32].seeded_twister(self._seed % 2**32)
        return self

    def seed(self) -> int:
        """Start from a seed that nobody chose, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def get_state(self) -> Tensor:
        """The 5,056 bytes that PyTorch's generator would give."""
        return wrap(packed(self._seed, self._twister))

    def set_state(self, new_state: Tensor) -> Self:
        """Go back to a state from `get_state` or `get_rng_state`."""
        state = getattr(new_state, "array", None)
        if not isinstance(state, np.ndarray) or state.ndim != 1 or state.dtype != np.uint8:
            raise RuntimeError("expected the uint8 tensor that get_rng_state() or get_state() gave")
        if len(state) == 64:  # checkpoints of 0.1.0 hold another generator's state
            return self.manual_seed(zlib.crc32(state.tobytes()))
        self._seed, self._twister = unpacked(state)
        return self


class _Default(threading.local):
    generator = Generator().manual_seed(int.from_bytes(os.urandom(8)))  # all threads start with it


default = _Default()


@contextmanager
def drawing_from(generator: Generator) -> Iterator[None]:
    """Inside the block, this is the thread's default stream."""
    before, default.generator = default.generator, generator
    try:
        yield
    finally:
        default.generator = before


def twister(generator: Generator | None) -> Array:
    """What the kernels draw from: see _kernels/twister.pxi."""
    if generator is not None and not isinstance(generator, Generator):
        raise TypeError(f"expected a minigrad.Generator, got {type(generator).__name__}")
    return (generator or default.generator)._twister
