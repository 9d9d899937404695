"""Labelled examples, kept as arrays and turned into tensors a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import minigrad
from minigrad import Tensor

Rows = slice | NDArray[Any]


@dataclass(frozen=True)
class Examples:
    images: NDArray[Any]  # (N, ...): pixels as bytes, or any other inputs
    labels: NDArray[Any]  # classes (N,) as integers, or targets (N, ...) as floats
    binary: bool = False  # black or white, as in the paper, in place of greys from 0 to 1
    shape: tuple[int, ...] = (-1,)  # in which a model gets one example

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Rows) -> Examples:
        return replace(self, images=self.images[rows], labels=self.labels[rows])

    def thinned(self, count: int) -> Examples:
        """At most `count` examples, always the same ones, drawn from all over the file."""
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:count])]

    def tensors(self, rows: Rows = slice(None)) -> tuple[Tensor, Tensor]:
        """Inputs (n, *shape) and labels. Both are copies, so a model may write to them."""
        x = self.images[rows]
        if x.dtype == np.uint8:
            x = (x > 127).astype(np.float32) if self.binary else x / np.float32(255)
        else:
            x = x.copy()
        return minigrad.from_numpy(x.reshape(len(x), *self.shape)), self.targets(rows)

    def targets(self, rows: Rows = slice(None)) -> Tensor:
        y = self.labels[rows]
        return minigrad.from_numpy(y.astype(np.float32 if y.dtype.kind == "f" else np.int64))

    def in_order(self, size: int = 500) -> Iterator[tuple[Tensor, Tensor]]:
        """One pass, in batches."""
        for start in range(0, len(self), size):
            yield self.tensors(slice(start, start + size))

    def shuffled(self, size: int, seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Full batches without end. The order of the examples depends on the seed alone."""
        random = np.random.default_rng(seed)
        order = np.empty(0, np.int64)
        while True:
            while len(order) < size:
                order = np.concatenate([order, random.permutation(len(self))])
            yield self.tensors(order[:size])
            order = order[size:]
