import numpy as np
import pytest

import minigrad
from minigrad.utils.data import DataLoader, Dataset, Subset, TensorDataset, random_split


def numbers(count=10):
    return TensorDataset(minigrad.arange(count), minigrad.arange(2.0 * count).view(2, count).T)


def order(loader):
    return [batch[0].tolist() for batch in loader]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"batch_size": 2}, [[0, 1], [2, 3], [4]]),
        ({"batch_size": 2, "drop_last": True}, [[0, 1], [2, 3]]),
        ({"batch_size": 9, "drop_last": True}, []),
        ({"batch_size": None}, [0, 1, 2, 3, 4]),
        ({"batch_size": 2, "sampler": [4, -2, 4]}, [[4, 3], [4]]),
        ({"batch_sampler": [[3], [1, 0]]}, [[3], [1, 0]]),
        ({"batch_size": 5, "num_workers": 4, "pin_memory": True}, [[0, 1, 2, 3, 4]]),
    ],
)
def test_batches_and_length(options, expected):
    loader = DataLoader(numbers(5), **options)
    assert order(loader) == expected and len(loader) == len(expected)


def test_shuffling_is_new_each_epoch_and_follows_the_seed():
    loader = DataLoader(numbers(50), batch_size=50, shuffle=True)
    minigrad.manual_seed(1)
    first, second = order(loader), order(loader)
    assert first != second and sorted(first[0]) == sorted(second[0]) == list(range(50))
    minigrad.manual_seed(1)
    assert order(loader) == first


def test_a_generator_leaves_the_global_stream_alone():
    def shuffled():
        generator = minigrad.Generator().manual_seed(3)
        return order(DataLoader(numbers(50), 50, shuffle=True, generator=generator))

    before = minigrad.get_rng_state()
    assert shuffled() == shuffled() and minigrad.equal(before, minigrad.get_rng_state())


@pytest.mark.parametrize("kind", [list, np.array, minigrad.tensor])
def test_nested_subsets_are_fetched_whole(monkeypatch, kind):
    monkeypatch.setattr(TensorDataset, "__getitem__", lambda *_: pytest.fail("fetched one row"))
    subset = Subset(Subset(numbers(), kind([9, 7, 5, 3])), kind([2, 0, 3]))
    [(index, pairs)] = DataLoader(subset, batch_size=3)
    assert index.tolist() == [5, 9, 3] and pairs.view(-1).tolist() == [5, 15, 9, 19, 3, 13]


def test_a_batch_is_a_copy_that_carries_gradients():
    x = minigrad.ones(3, 2)
    next(iter(DataLoader(TensorDataset(x), 3)))[0].zero_()
    assert x.sum().item() == 6
    next(iter(DataLoader(TensorDataset(x.requires_grad_()), 2)))[0].sum().backward()
    assert x.grad.tolist() == [[1, 1], [1, 1], [0, 0]]


def test_a_users_data_set_may_take_any_key():
    class Words(Dataset):
        def __getitem__(self, word):
            return {"word": word, "length": len(word)}

    [batch] = DataLoader(Subset(Words(), ["a", "bcd"]), batch_size=2)
    assert batch["word"] == ["a", "bcd"] and batch["length"].tolist() == [1, 3]


def test_concatenation():
    joined = numbers(2) + numbers(0) + numbers(3)
    assert order(DataLoader(joined, 5)) == [[0, 1, 0, 1, 2]] and joined[-3][0].item() == 0
    with pytest.raises(IndexError):
        joined[5]


@pytest.mark.parametrize(("lengths", "sizes"), [([7, 3], [7, 3]), ([0.35, 0.35, 0.3], [4, 3, 3])])
def test_random_split_uses_every_example_once(lengths, sizes):
    parts = random_split(numbers(), lengths, minigrad.Generator().manual_seed(0))
    indices = [i for part in parts for i in part.indices]
    assert [len(part) for part in parts] == sizes
    assert sorted(indices) == list(range(10)) != indices


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: random_split(numbers(), [12, -2]), ValueError, "negative"),
        (lambda: random_split(numbers(), [5, 4]), ValueError, "length, 10"),
        (lambda: TensorDataset(np.ones(3)), TypeError, "takes tensors"),
        (lambda: list(DataLoader([np.ones(1), np.ones(2)], 2)), RuntimeError, "one shape"),
        (lambda: list(DataLoader([None])), TypeError, "collate_fn"),
    ],
)
def test_errors(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
