"""Samplers: the order in which a loader takes a data set's examples."""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from minigrad.engine.dtypes import FLOAT64, INT64
from minigrad.tensors.creation import as_tensor
from minigrad.tensors.draws import draw_integers, draw_order, draw_seed
from minigrad.tensors.generator import Generator
from minigrad.tensors.random import multinomial

Key = TypeVar("Key", covariant=True)


class Sampler(Generic[Key]):
    """Subclass this, and define `__iter__` and perhaps `__len__`."""

    def __iter__(self) -> Iterator[Key]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


def _positive(name: str, count: int) -> int:
    if type(count) is not int or count < 1:
        raise ValueError(f"{name} must be a positive int, not {count!r}")
    return count


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __len__(self) -> int:
        return len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))


class RandomSampler(Sampler[int]):
    """Indices in a new random order each time: all of them, or `num_samples`."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        _positive("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        n, count = len(self.data_source), self.num_samples
        generator = self.generator or Generator().manual_seed(draw_seed(None))
        if self.replacement:
            for done in range(0, count, 32):  # as PyTorch draws them
                yield from draw_integers((min(32, count - done),), generator, 0, n, INT64).tolist()
        else:
            for done in range(0, count + 1, n):  # PyTorch shuffles once more when all are done
                yield from draw_order(n, generator)[: count - done].tolist()


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new random order each time."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        yield from map(self.indices.__getitem__, draw_order(len(self), self.generator).tolist())


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn in proportion to its weight."""

    def __init__(
        self,
        weights: Any,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.weights = as_tensor(weights, FLOAT64)
        if self.weights.ndim != 1:
            raise ValueError(f"expected a weight for each example, got {self.weights.array.shape}")
        self.num_samples = _positive("num_samples", num_samples)
        self.replacement, self.generator = replacement, generator

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        drawn = multinomial(self.weights, len(self), self.replacement, generator=self.generator)
        yield from drawn.tolist()


class BatchSampler(Sampler[list[Any]]):
    """Another sampler's indices, in lists of `batch_size`."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        self.sampler: Any = sampler
        self.batch_size, self.drop_last = _positive("batch_size", batch_size), drop_last

    def __len__(self) -> int:
        full, rest = divmod(len(self.sampler), self.batch_size)
        return full + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[list[Any]]:
        order = iter(self.sampler)
        while keys := list(itertools.islice(order, self.batch_size)):
            if len(keys) == self.batch_size or not self.drop_last:
                yield keys
