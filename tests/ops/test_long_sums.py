"""A float32 sum of a million terms of 0.7 comes out 1% short, unless it is taken with care."""

import numpy as np
import pytest

import minigrad
from minigrad import full, nn, ones
from minigrad.nn import functional as F

N = 2**20
TERM = float(np.float32(0.7))


@pytest.fixture(params=["kernels", "twins"], autouse=True)
def path(request):
    with minigrad.naive(request.param == "twins"):
        yield request.param


def assert_near(x, expected):
    np.testing.assert_allclose(x.detach().numpy(), expected, 5e-6)


def backward(y):
    y.backward(minigrad.full_like(y, TERM))


@pytest.mark.parametrize("image", [(1024, 1024), (1, N), (N, 1), (9, 8), (8, 8)], ids=str)
@pytest.mark.parametrize("value", [TERM, 3e38, 1e-35])
def test_average_pooling(image, value):
    x = full((1, 2, *image), value)
    assert_near(F.adaptive_avg_pool2d(x, 1), value)
    assert_near(F.avg_pool2d(x, image), value)


def test_four_long_windows_at_once(build):
    x = minigrad.arange(1.0, 5 * 19 + 1).reshape(1, 19, 1, 5) * TERM
    large = x[..., None].expand(1, 19, 90, 5, 90).reshape(1, 19, 90, 450)
    assert_near(F.avg_pool2d(large, 90), x.numpy())


def test_averages_of_the_largest_float64():
    x = full((1, 1, 2, 2), 1.7e308, dtype=minigrad.float64)
    for mean in (x.mean(), x.mean((0, 2)), F.avg_pool2d(x, 2)):
        assert_near(mean, 1.7e308)


def test_gradient_of_a_pixel_in_many_average_windows():
    x = ones(1, 2, 1, 1, requires_grad=True)
    backward(F.adaptive_avg_pool2d(x, 1024))
    assert_near(x.grad, N * TERM)


def test_gradient_of_a_pixel_that_wins_many_windows():
    x = minigrad.zeros(1, 1, 1, 3999)
    x[..., 1999] = 1
    backward(F.max_pool2d(x.requires_grad_(), (1, 2000), 1))
    assert_near(x.grad[..., 1999], 2000 * TERM)
    assert (x.grad != 0).sum() == 1


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("shape", [(1, 2, 1024, 1024), (1, 2, 1, N), (N // 4, 2, 2, 2)], ids=str)
def test_convolution_parameters(shape, groups):
    conv = nn.Conv2d(2, 2, 1, groups=groups)
    backward(conv(ones(shape)))
    assert_near(conv.weight.grad, N * TERM)
    assert_near(conv.bias.grad, N * TERM)


@pytest.mark.parametrize("rows, columns", [(1, 1), (2, 3), (3, 3)])
def test_deep_products(rows, columns):
    a, b = full((rows, 2 * N), TERM), ones(columns, 2 * N)
    assert_near(a @ b.T, 2 * N * TERM)
    assert_near(a[None] @ b.T.contiguous()[None], 2 * N * TERM)
    assert_near(F.linear(a, b, full((columns,), 1e6)), 2 * N * TERM + 1e6)


@pytest.mark.parametrize("make", [lambda: nn.LayerNorm(2, 0), lambda: nn.GroupNorm(1, 2, 0)])
def test_normalization_parameters(make):
    layer = make()
    backward(layer(minigrad.tensor([-1.0, 1]).repeat(N, 1)))
    assert_near(layer.weight.grad, [-N * TERM, N * TERM])
    assert_near(layer.bias.grad, N * TERM)


@pytest.mark.parametrize(
    "pick",
    [
        lambda x, i: F.embedding(i, x),
        lambda x, i: x[i, 0],
        lambda x, i: x.T[:, i],
        lambda x, i: x.gather(0, i[:, None]),
    ],
)
def test_repeated_indices(pick):
    counts = [N, 64, 0, 65, 1000, 1]
    indices = np.random.default_rng(0).permutation(np.repeat(range(6), counts))
    x = ones(6, 1, requires_grad=True)
    backward(pick(x, minigrad.tensor(indices)))
    assert_near(x.grad[:, 0], np.array(counts) * TERM)


def test_cross_entropy_of_many_examples_or_classes():
    labels = minigrad.zeros(N, dtype=minigrad.int64)
    assert_near(F.cross_entropy(minigrad.zeros(N, 2), labels), np.log(2))
    logits = full((1, N), -TERM)
    logits[0, 0] = 0
    assert_near(F.cross_entropy(logits, labels[:1]), np.log(1 + (N - 1) * np.exp(-TERM)))


def test_means_whose_sum_overflows():
    x, labels = full((4, 3, 2), 3e38), minigrad.tensor([0] * 4)
    logits = minigrad.tensor([[-3e38, 0]] * 4)
    for mean in (
        *(x.mean(dim) for dim in (None, 0, 1, (0, 2))),
        F.mse_loss(x.sqrt(), x * 0),
        F.nll_loss(logits, labels),
        F.cross_entropy(logits, labels),
        F.cross_entropy(logits, labels, ones(2)),
        F.binary_cross_entropy_with_logits(x, x * 0),
    ):
        assert_near(mean, 3e38)
