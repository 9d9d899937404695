import copy
import pickle

import numpy as np
import pytest

import minigrad
from minigrad import tensor

RESULTS = {
    "tensor([1, 2.5])": np.float32([1, 2.5]),
    "tensor(np.ones(1))": np.float64([1]),
    "tensor([tensor(1), tensor(2)])": np.int64([1, 2]),
    "minigrad.Tensor(np.arange(2))": np.float32([0, 1]),
    "minigrad.LongTensor([1.5])": np.int64([1]),
    "minigrad.zeros(minigrad.Size([1]) + (2,))": np.float32([[0, 0]]),
    "minigrad.ones(2, 0)": np.ones((2, 0), np.float32),
    "minigrad.full((), True)": np.array(True),
    "minigrad.full_like(tensor([1]), 2.5)": np.int64([2]),
    "minigrad.eye(1, 2, dtype=minigrad.int32)": np.int32([[1, 0]]),
    "minigrad.arange(5, 0, -2)": np.int64([5, 3, 1]),
    "minigrad.linspace(0, 1, 3)": np.float32([0, 0.5, 1]),
    "tensor([1.0]).double().new_ones(1)": np.float64([1]),
    "tensor([3]) / tensor([2])": np.float32([1.5]),
    "tensor([3]) * tensor([2.0])": np.float32([6]),
    "tensor([3.0]) * np.float64(2) * tensor(1.0).double()": np.float32([6]),
    "tensor([3]).int() + 1": np.int32([4]),
    "tensor([1.0]).clamp(max=np.nan)": np.float32([np.nan]),
    "tensor([0.0, 1, 3, 4]).histogram(2, density=True).hist": np.float32([0.25, 0.25]),
    "minigrad.zeros(1, 2).scatter_(1, tensor([[1]]), 5)": np.float32([[0, 5]]),
    "minigrad.nn.functional.one_hot(tensor([1]), 3)": np.int64([[0, 1, 0]]),
}


@pytest.mark.parametrize("code", RESULTS)
def test_values_and_dtypes(code):
    np.testing.assert_array_equal(eval(code).numpy(), RESULTS[code], strict=True)


@pytest.mark.parametrize(
    "code, mean, deviation",
    [
        ("minigrad.rand(N)", 0.5, 12**-0.5),
        ("minigrad.randn_like(minigrad.ones(N))", 0, 1),
        ("minigrad.normal(3, 0.5, (N,))", 3, 0.5),
        ("minigrad.normal(minigrad.ones(N), 0.5)", 1, 0.5),
        ("minigrad.randint(3, 5, (N,))", 3.5, 0.5),
        ("minigrad.randperm(N) / N", 0.5, 12**-0.5),
        ("minigrad.multinomial(tensor([1.0, 0, 4]), N, True)", 1.6, 0.8),
        ("minigrad.multinomial(tensor([1.0, 0, 4]).expand(N, 3), 2)[:, 0]", 1.6, 0.8),
    ],
)
def test_random_numbers_repeat_with_a_seed_or_a_state(code, mean, deviation):
    def draw():
        return eval(code, {**globals(), "N": 20_000}).double()

    minigrad.manual_seed(0)
    first, state, second = draw(), minigrad.get_rng_state(), draw()
    assert [first.mean().item(), first.std().item()] == pytest.approx([mean, deviation], abs=0.02)
    minigrad.set_rng_state(state)
    assert draw().equal(second) and not first.equal(second)
    minigrad.manual_seed(0)
    assert draw().equal(first)


def test_a_0d_tensor_acts_as_a_number():
    one, half = tensor(1), tensor(0.5, requires_grad=True)
    assert (f"{half:.2f} {one}", "ab"[one], float(sum([half, half]))) == ("0.50 1", "b", 1)


@pytest.mark.parametrize(
    "x, text",
    [
        (tensor([1.0, -2.5], requires_grad=True), "tensor([ 1.0000, -2.5000], requires_grad=True)"),
        (tensor(2.0, requires_grad=True).double() * 2, "tensor(4., dtype=float64, grad_fn=<Mul>)"),
        (minigrad.ones(2000), "tensor([1., 1., 1.,  ..., 1., 1., 1.])"),
        (minigrad.ones(0, 2), "tensor([], size=(0, 2))"),
    ],
)
def test_printing(x, text):
    assert repr(x) == text


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies(duplicate):
    x = minigrad.nn.Parameter(tensor([1.0]))
    twin = duplicate(x)
    x.data += 1
    assert type(twin) is type(x) and twin.requires_grad
    assert twin.item() == (2 if duplicate is copy.copy else 1)


def test_tensors_go_straight_into_numpy_and_matplotlib():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    x = tensor([[0.0, 1], [1, 3]])
    assert np.linalg.det(x) == pytest.approx(-1)
    assert axes.plot(x[0], x[1])[0].get_xydata().tolist() == [[0, 1], [1, 3]]
    assert axes.imshow(x).get_array().tolist() == x.tolist()
    assert axes.hist(x.view(-1), 2)[0].tolist() == [3, 1]


@pytest.mark.parametrize(
    "code, error, message",
    [
        ("tensor([1], requires_grad=True)", RuntimeError, "only float"),
        ("tensor(np.ones(1, np.float16))", TypeError, "float16"),
        ("tensor([minigrad.ones(2)])", ValueError, "stack"),
        ("minigrad.zeros(-1)", RuntimeError, "negative"),
        ("minigrad.ones(2).item()", RuntimeError, r"\(2,\)"),
        ("minigrad.ones(2, requires_grad=True).numpy()", RuntimeError, "detach"),
        ("setattr(minigrad.ones(2), 'grad', minigrad.ones(3))", RuntimeError, r"\(3,\).*\(2,\)"),
    ],
)
def test_errors(code, error, message):
    with pytest.raises(error, match=message):
        eval(code)
