"""Data sets and loaders give PyTorch's batches, containers, dtypes and error types."""

from collections import namedtuple

import numpy as np
import pytest
import torch

import minigrad

Point = namedtuple("Point", "x y")


def plain(value):
    """A form in which the two frameworks' results can be compared."""
    if isinstance(value, torch.Tensor | minigrad.Tensor):
        return str(value.numpy().dtype), tuple(value.shape), value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    return value


def rows(t, count=7):
    return t.utils.data.TensorDataset(t.arange(count * 2.0).view(count, 2), t.arange(count))


EXAMPLES = {
    "tensor": lambda t, i: t.full((2,), float(i)),
    "tensor and int": lambda t, i: (t.full((1, 2), float(i)), i),
    "python numbers": lambda t, i: (i / 4, i % 2 == 0, [i, i + 1]),
    "int then float": lambda t, i: i + 0.5 if i % 2 else i,
    "numpy": lambda t, i: (np.full((2, 1), i, np.uint8), np.float32(i), np.int32(i), np.ones(1)),
    "strings": lambda t, i: (f"word{i}", {"name": str(i)}),
    "nested": lambda t, i: {"point": Point(i, t.tensor(float(i))), "pair": ((i,), i)},
}


@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize("batch_size", [None, 1, 2])
def test_collation(example, batch_size):
    ours, theirs = (
        list(t.utils.data.DataLoader([EXAMPLES[example](t, i) for i in range(5)], batch_size))
        for t in (minigrad, torch)
    )
    assert plain(ours) == plain(theirs)


LOADERS = {
    "short last batch": lambda t, d: d.DataLoader(rows(t), 3),
    "drop last": lambda t, d: d.DataLoader(rows(t), 3, drop_last=True),
    "empty": lambda t, d: d.DataLoader(rows(t, 0), 3),
    "sampler": lambda t, d: d.DataLoader(rows(t), 2, sampler=[6, 0, 3]),
    "batch sampler": lambda t, d: d.DataLoader(rows(t), batch_sampler=[[1], [5, 2]]),
    "collate_fn": lambda t, d: d.DataLoader(rows(t), 4, collate_fn=lambda batch: batch[::-1]),
    "subset": lambda t, d: d.DataLoader(d.Subset(rows(t), t.tensor([5, 1, 2])), 2),
    "concatenation": lambda t, d: d.DataLoader(d.ConcatDataset([rows(t, 2), rows(t)]), 4),
    "a bare tensor": lambda t, d: d.DataLoader(t.arange(5), 2),
}


@pytest.mark.parametrize("name", LOADERS)
def test_loaders(name):
    ours, theirs = (LOADERS[name](t, t.utils.data) for t in (minigrad, torch))
    assert plain(list(ours)) == plain(list(theirs))
    assert (len(ours), len(ours.sampler)) == (len(theirs), len(theirs.sampler))
    assert ours.batch_size == theirs.batch_size


@pytest.mark.parametrize("lengths", [[20, 3], [0.8, 0.2], [0.3, 0.3, 0.4], [1 / 3] * 3, [1]])
def test_split_sizes(lengths):
    ours, theirs = (t.utils.data.random_split(range(23), lengths) for t in (minigrad, torch))
    assert list(map(len, ours)) == list(map(len, theirs))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda t, d: d.DataLoader(rows(t), 0), ValueError),
        (lambda t, d: d.DataLoader(rows(t), 2.0), ValueError),
        (lambda t, d: d.DataLoader(rows(t), None, drop_last=True), ValueError),
        (lambda t, d: d.DataLoader(rows(t), shuffle=True, sampler=[0]), ValueError),
        (lambda t, d: d.DataLoader(rows(t), 2, batch_sampler=[[0]]), ValueError),
        (lambda t, d: d.DataLoader([], shuffle=True), ValueError),
        (lambda t, d: list(d.DataLoader(rows(t), sampler=[7])), IndexError),
        (lambda t, d: list(d.DataLoader([t.ones(1), t.ones(2)], 2)), RuntimeError),
        (lambda t, d: list(d.DataLoader([[1], [1, 2]], 2)), RuntimeError),
        (lambda t, d: list(d.DataLoader([object()])), TypeError),
        (lambda t, d: d.TensorDataset(t.ones(1), t.ones(2)), AssertionError),
        (lambda t, d: d.ConcatDataset([]), AssertionError),
        (lambda t, d: d.ConcatDataset([rows(t)])[-8], ValueError),
        (lambda t, d: d.random_split(rows(t), [3, 3]), ValueError),
        (lambda t, d: d.Dataset()[0], NotImplementedError),
    ],
)
def test_error_types(call, error):
    for t in minigrad, torch:
        with pytest.raises(error):
            call(t, t.utils.data)
