"""Data sets: anything with a length that gives an example for an index."""

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from minigrad.tensors.draws import draw_order
from minigrad.tensors.generator import Generator
from minigrad.tensors.tensor import Tensor

Example = TypeVar("Example", covariant=True)
Indices = NDArray[np.int64]


class Dataset(Generic[Example]):
    """Subclass this, and define `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> Example:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: "Dataset[Any]") -> "ConcatDataset":
        return ConcatDataset([self, other])


def whole_batch(dataset: Any, indices: Indices) -> list[Tensor] | None:
    """Fetch a collated batch in one step, or return None if the data set cannot.

    Only the `_whole_batch` written beside the `__getitem__` in use counts, so a subclass that
    changes its examples is never bypassed.
    """
    for cls in type(dataset).__mro__:
        if "__getitem__" in vars(cls):
            method = vars(cls).get("_whole_batch")
            return method(dataset, indices) if method else None
    return None


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Example i is row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise TypeError(f"TensorDataset takes tensors, not {type(tensor).__name__}")
        lengths = [len(tensor) for tensor in tensors]
        if len(set(lengths)) > 1:
            raise AssertionError(f"Size mismatch between tensors: their lengths are {lengths}")
        self.tensors = tensors

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def _whole_batch(self, indices: Indices) -> list[Tensor]:
        return [tensor[indices].contiguous() for tensor in self.tensors]


class Subset(Dataset[Any]):
    """The examples of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset = dataset
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def _whole_batch(self, indices: Indices) -> list[Tensor] | None:
        own = self.indices.array if isinstance(self.indices, Tensor) else self.indices
        chosen = as_indices([own[i] for i in indices.tolist()])
        return None if chosen is None else whole_batch(self.dataset, chosen)


def as_indices(keys: Sequence[Any]) -> Indices | None:
    """The keys as an array, or None unless all are integers: a data set may take any key."""
    if all(kind is int or issubclass(kind, np.integer) for kind in set(map(type, keys))):
        return np.array(keys, np.int64)
    return None


class ConcatDataset(Dataset[Any]):
    """Several data sets, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise AssertionError("ConcatDataset needs at least one data set")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, index: int) -> Any:
        if index < -len(self):
            raise ValueError(f"index {index} is out of range for {len(self)} examples")
        if index < 0:
            index = index + len(self)
        part = bisect.bisect_right(self.cumulative_sizes, index)
        return self.datasets[part][index - (self.cumulative_sizes[part - 1] if part else 0)]


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset]:
    """Split at random into parts of these lengths, or of these fractions if they sum to 1."""
    if math.isclose(sum(lengths), 1) and sum(lengths) <= 1:
        counts = [math.floor(len(dataset) * fraction) for fraction in lengths]
        for i in range(len(dataset) - sum(counts)):  # deal out what rounding left over
            counts[i % len(counts)] += 1
    else:
        counts = [int(length) for length in lengths]
    if sum(counts) != len(dataset) or min(lengths, default=0) < 0:
        raise ValueError(
            f"lengths {list(lengths)} must not be negative, and must sum to 1 "
            f"or to the data set's length, {len(dataset)}"
        )
    order = draw_order(len(dataset), generator).tolist()
    ends = itertools.accumulate(counts)
    return [Subset(dataset, order[end - count : end]) for count, end in zip(counts, ends)]
