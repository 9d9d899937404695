"""The loader: it orders a data set's examples, and joins them into batches."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic

import numpy as np

from minigrad.ops.shape import stack
from minigrad.tensors.creation import from_numpy
from minigrad.tensors.generator import Generator, stream
from minigrad.tensors.tensor import Tensor
from minigrad.utils.data.dataset import Example, as_indices, whole_batch


class DataLoader(Generic[Example]):
    """Iterate over a data set in batches.

    Everything happens in the calling thread. The options about workers and pinned memory are
    hints about hardware, and are ignored.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Iterable[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if batch_size is not None and (type(batch_size) is not int or batch_size < 1):
            raise ValueError(f"batch_size must be a positive int or None, not {batch_size!r}")
        if batch_size is None and drop_last:
            raise ValueError("drop_last needs a batch_size")
        if shuffle and sampler is not None:
            raise ValueError("give either shuffle or a sampler, not both")
        if batch_sampler is not None and (
            batch_size != 1 or shuffle or sampler is not None or drop_last
        ):
            raise ValueError("batch_sampler replaces batch_size, shuffle, sampler and drop_last")
        if shuffle and len(dataset) == 0:
            raise ValueError("cannot shuffle an empty data set")
        self.dataset = dataset
        self.batch_size = batch_size if batch_sampler is None else None
        self.sampler: Any = _Order(dataset, shuffle, generator) if sampler is None else sampler
        self.batch_sampler: Any = batch_sampler
        self.collate_fn = collate_fn
        self.drop_last = drop_last
        self.generator = generator
        self.num_workers = num_workers
        self.pin_memory = pin_memory

    def __len__(self) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)
        full, rest = divmod(len(self.sampler), self.batch_size or 1)
        return full + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        if self.batch_sampler is not None:
            for keys in self.batch_sampler:
                yield self._fetch(list(keys))
        elif self.batch_size is None:
            for key in self.sampler:
                yield (self.collate_fn or _convert)(self.dataset[key])
        else:
            order = iter(self.sampler)
            while keys := list(itertools.islice(order, self.batch_size)):
                if len(keys) == self.batch_size or not self.drop_last:
                    yield self._fetch(keys)

    def _fetch(self, keys: list[Any]) -> Any:
        collate = self.collate_fn or default_collate
        if collate is default_collate and (indices := as_indices(keys)) is not None:
            batch = whole_batch(self.dataset, indices)
            if batch is not None:
                return batch
        return collate([self.dataset[key] for key in keys])


class _Order:
    """Every index of a data set, in a new random order each time if shuffled."""

    def __init__(self, dataset: Any, shuffle: bool | None, generator: Generator | None) -> None:
        self.dataset, self.shuffle, self.generator = dataset, shuffle, generator

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[int]:
        if self.shuffle:
            order: list[int] = stream(self.generator).permutation(len(self)).tolist()
            return iter(order)
        return iter(range(len(self)))


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack examples along a new first axis, field by field if they are tuples or dicts."""
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, np.ndarray):
        if len(shapes := {np.shape(example) for example in batch}) > 1:
            raise RuntimeError(f"the arrays in a batch must have one shape, not {sorted(shapes)}")
        return from_numpy(np.array(batch, order="C"))
    if isinstance(first, np.generic | int | float):  # a Python float gives float64, as in PyTorch
        numbers = np.array(batch)
        if isinstance(first, int) and numbers.dtype == np.float64:
            numbers = numbers.astype(np.float32)
        return from_numpy(numbers)
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            raise RuntimeError(f"the examples in a batch differ in length: {sorted(lengths)}")
        return _like(first, [default_collate(field) for field in zip(*batch)])
    raise TypeError(
        f"cannot batch a {type(first).__name__}: examples must be made of tensors, arrays, "
        "numbers, strings, tuples, lists and dicts, unless the loader has a collate_fn"
    )


def _convert(example: Any) -> Any:
    """With no batching, only turn an example's arrays into tensors."""
    if isinstance(example, np.ndarray | np.generic) and example.dtype.kind in "biuf":
        return from_numpy(np.asarray(example))
    if isinstance(example, Mapping):
        return {key: _convert(value) for key, value in example.items()}
    if isinstance(example, tuple | list):
        return _like(example, [_convert(field) for field in example])
    return example


def _like(example: Any, fields: list[Any]) -> Any:
    """A named tuple keeps its type; any other sequence becomes a list."""
    return type(example)(*fields) if hasattr(example, "_fields") else fields
