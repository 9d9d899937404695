"""The loader: it orders a data set's examples, and joins them into batches."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Generic

import numpy as np

from minigrad.ops.shape import stack
from minigrad.tensors.creation import from_numpy
from minigrad.tensors.draws import draw_seed
from minigrad.tensors.generator import Generator, drawing_from
from minigrad.tensors.tensor import Tensor
from minigrad.utils.data.dataset import Example, as_indices, whole_batch
from minigrad.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler


class DataLoader(Generic[Example]):
    """Iterate over a data set in batches.

    There are no worker processes. Of the options about workers, all that counts is
    which random numbers the examples get: each of PyTorch's workers has a stream of its own.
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
        if shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        self.dataset = dataset
        self.batch_size = batch_size if batch_sampler is None else None
        self.sampler: Any = SequentialSampler(dataset) if sampler is None else sampler
        if self.batch_size is not None:
            batch_sampler = BatchSampler(self.sampler, self.batch_size, drop_last)
        self.batch_sampler: Any = batch_sampler
        self.collate_fn = collate_fn
        self.drop_last = drop_last
        self.generator = generator
        self.num_workers = num_workers
        self.persistent_workers = persistent_workers
        self.pin_memory = pin_memory
        self._streams: list[Generator] = []

    def __len__(self) -> int:
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        keys = iter(self.sampler if self.batch_sampler is None else self.batch_sampler)
        if not (self.persistent_workers and self._streams):
            seed = draw_seed(self.generator)  # PyTorch draws it even if there are no workers
            self._streams = [Generator().manual_seed(seed + i) for i in range(self.num_workers)]
        if self._streams:  # workers start at once, so the shuffle is drawn now
            keys = itertools.chain([*itertools.islice(keys, 1)], keys)
        return self._batches(keys, self._streams)

    def _batches(self, keys: Iterator[Any], streams: list[Generator]) -> Iterator[Any]:
        for number, key in enumerate(keys):
            with drawing_from(streams[number % len(streams)]) if streams else nullcontext():
                if self.batch_sampler is None:
                    batch = (self.collate_fn or _convert)(self.dataset[key])
                else:
                    batch = self._fetch(list(key))
            yield batch

    def _fetch(self, keys: list[Any]) -> Any:
        collate = self.collate_fn or default_collate
        if collate is default_collate and (indices := as_indices(keys)) is not None:
            batch = whole_batch(self.dataset, indices)
            if batch is not None:
                return batch
        return collate([self.dataset[key] for key in keys])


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
