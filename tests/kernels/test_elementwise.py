import operator

import numpy as np
import pytest

import minigrad
from minigrad.nn import functional as F

ACTIVATIONS = [F.sigmoid, F.tanh, F.relu, F.leaky_relu, lambda x: F.leaky_relu(x, -2)]


def any_shape(case):
    limits = (200_000,), (2000, 2000), (99, 99, 99), (40, 70, 30, 30), (6, 20, 9, 9, 9)
    return case.shape(*case.pick(*limits), volume=200_000)


def test_activations(case):
    x = case.stored(case.values(*any_shape(case)) * case.pick(1, 30))
    case.check(case.pick(*ACTIVATIONS), x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sigmoid_and_tanh_are_right_to_the_last_few_bits(build, dtype):
    half = np.concatenate([np.geomspace(1e-30, 1, 3000), np.linspace(0, 80, 9001)])
    x = np.concatenate([half, -half]).astype(dtype)
    exact, tolerance = x.astype(np.longdouble), 4 * np.finfo(dtype).eps
    for function, expected in (F.sigmoid, 1 / (1 + np.exp(-exact))), (F.tanh, np.tanh(exact)):
        np.testing.assert_allclose(function(minigrad.tensor(x)).numpy(), expected, tolerance)


def test_activations_of_special_values(fixed_case):
    x = np.tile(np.array([0, -0.0, np.inf, -np.inf, np.nan, 1e30, -1e30], fixed_case.dtype), 11)
    for activation in ACTIVATIONS:
        fixed_case.check(activation, x)


def test_arithmetic(case):
    shape = any_shape(case)
    other = [case.pick(size, size, 1) for size in shape][case.pick(0, 0, 1, len(shape)) :]
    a, b = (case.values(*sizes) for sizes in case.pick([shape, other], [other, shape]))
    function = case.pick(operator.add, operator.sub, operator.mul, operator.truediv)
    case.check(function, a, case.stored(np.asarray(np.abs(b) + 1)))


def test_arithmetic_with_numbers(case):
    case.check(lambda x: (2 - x) * 0.3 + 1 / (x * x + 1), case.values(*any_shape(case)))


def test_sums(case):
    shape = any_shape(case)
    dims = case.rng.permutation(len(shape))[: case.between(1, len(shape))].tolist()
    case.check(lambda x: x.sum(dims), case.values(*shape))


def test_copies(case):
    shape = any_shape(case)
    order = case.rng.permutation(len(shape)).tolist()
    x = case.values(*shape)

    def run():
        copy = minigrad.from_numpy(x).permute(order).contiguous().numpy()
        assert copy.flags.c_contiguous and np.array_equal(copy, x.transpose(order))
        return [copy]

    case.compare(run, [x.transpose(order)])


def test_embedding(case):
    count, rows, width = case.shape(3000, 50, 200, volume=1_000_000)
    indices = case.stored(case.rng.integers(-rows, rows, count))
    table, seed = case.values(rows, width), case.values(count, width)
    expected = np.zeros(table.shape)
    np.add.at(expected, indices, seed)

    def run():
        weight = minigrad.from_numpy(table).requires_grad_()
        weight[minigrad.from_numpy(indices)].backward(minigrad.from_numpy(seed))
        return [weight.grad.numpy()]

    case.compare(run, [expected])


def test_cross_entropy(case):
    n, classes = case.shape(5000, 1100, volume=100_000)
    ignored, reduction = case.pick(-100, 0), case.pick("mean", "sum", "none")
    labels = np.where(case.rng.random(n) < 0.2, ignored, case.rng.integers(0, classes, n))
    case.check(
        lambda x, y: F.cross_entropy(x, y, ignore_index=ignored, reduction=reduction),
        case.stored(case.values(n, classes) * case.pick(1, 50)),
        case.stored(labels),
    )


def test_dropout(case):
    x = case.stored(np.abs(case.values(*any_shape(case))) + 1)
    p = case.pick(0.1, 0.5, 0.9)

    def run():
        minigrad.manual_seed(5)
        leaf = minigrad.from_numpy(x).requires_grad_()
        y = F.dropout(leaf, p)
        y.sum().backward()
        return y.detach().numpy(), leaf.grad.numpy()

    kept = run()[0] != 0
    assert abs(kept.mean() - (1 - p)) <= 5 * (p * (1 - p) / x.size) ** 0.5
    case.compare(run, [kept * x / (1 - p), kept / (1 - p)])


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3), (2, 0, 3, 3), (0, 2, 3, 3)], ids=str)
def test_empty_and_scalar(fixed_case, shape):
    x = fixed_case.values(*shape)
    for function in [*ACTIVATIONS, lambda x: x * x, lambda x: x.sum(0), lambda x: F.dropout(x, 1)]:
        fixed_case.check(function, x)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy_of_no_examples(fixed_case, reduction):
    inputs = fixed_case.values(0, 3), np.zeros(0, np.int64)
    fixed_case.check(lambda x, y: F.cross_entropy(x, y, reduction=reduction), *inputs)
