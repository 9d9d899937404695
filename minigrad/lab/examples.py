"""Labelled images, kept as bytes and turned into tensors a batch at a time."""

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
    images: NDArray[np.uint8]  # (N, 28, 28)
    labels: NDArray[Any]  # (N,)
    binary: bool = False  # black or white, as in the paper, in place of greys from 0 to 1

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Rows) -> Examples:
        return replace(self, images=self.images[rows], labels=self.labels[rows])

    def thinned(self, count: int) -> Examples:
        """At most `count` examples, always the same ones, drawn from all over the file."""
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:count])]

    def tensors(self, rows: Rows = slice(None)) -> tuple[Tensor, Tensor]:
        """Pixels (n, 784) and labels (n,)."""
        images = self.images[rows].reshape(-1, 28 * 28)
        pixels = (images > 127).astype(np.float32) if self.binary else images / np.float32(255)
        return minigrad.from_numpy(pixels), minigrad.from_numpy(self.labels[rows].astype(np.int64))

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
