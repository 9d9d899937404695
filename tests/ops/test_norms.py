"""Variance, norms and quantiles keep their digits over a dtype's whole range."""

import math

import numpy as np
import pytest

import minigrad
from minigrad import nn, tensor
from minigrad.autograd import grad, gradcheck, gradgradcheck

SCALES = [("float32", s) for s in (1e-36, 1e-21, 1, 1e19, 4e37)]
SCALES += [("float64", s) for s in (1e-300, 1e-160, 1e160, 2e307)]


@pytest.fixture(params=[False, True], ids=["kernels", "twins"], autouse=True)
def _path(request):
    with minigrad.naive(request.param):
        yield


def assert_near(x, expected):
    np.testing.assert_allclose(x.detach().numpy(), expected, 16 * np.finfo(x.dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("rows", [3, 7, 1000, 100_003])
def test_constants_have_no_spread(dtype, rows):
    x = tensor([0.9, 0.1, -3.3e7, 1e-30, 3e38, 0], dtype=dtype).repeat(rows, 1).requires_grad_()
    for spread in (x.var(0), x.std(0), x.T.std(1), x[:, 0].var(), x[:, :, None].std((0, 2))):
        assert not spread.any()
        assert not grad(spread.sum(), x)[0].any()


@pytest.mark.parametrize("dtype, offset", [("float32", 1e7), ("float64", 8e15)])
def test_spread_in_the_last_digit(dtype, offset):
    x = tensor([offset, offset + 1, offset + 1], dtype=dtype, requires_grad=True)
    assert_near(x.var(), 1 / 3)
    assert_near(x.std(), 3**-0.5)
    assert_near(grad(x.var(), x)[0], [-2 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize("dtype, scale", SCALES)
def test_std_at_any_scale(dtype, scale):
    """The second column's scale is ordinary. In the first, x - mean may overflow."""
    values = np.array([8.0] * 9 + [-8])
    x = tensor(np.outer(values, [scale, 1]), dtype=dtype, requires_grad=True)
    std = values.std(ddof=1)
    assert_near(x.std(0), [std * scale, std])
    assert_near(grad(x.std(0).sum(), x)[0], np.outer(values - values.mean(), [1, 1]) / (9 * std))


def test_variance_whose_squares_overflow():
    assert_near(tensor([3e19, -3e19] + [0] * 99).var(), 1.8e37)
    assert tensor([3e38, 3e38, -3e38]).var() == math.inf


@pytest.mark.parametrize("dtype, scale", SCALES)
@pytest.mark.parametrize("p", [1, 1.5, 2, 3, 10, -2])
def test_norm_at_any_scale(dtype, scale, p):
    values = np.array([3, -4.0])
    x = tensor(np.outer([scale, 1], values), dtype=dtype, requires_grad=True)
    norm = np.linalg.norm(values, p)
    assert_near(x.norm(p, 1) / x.new_tensor([scale, 1]), norm)
    slopes = np.sign(values) * (abs(values) / norm) ** (p - 1)
    np.testing.assert_allclose(grad(x.norm(p, 1).sum(), x)[0].numpy(), [slopes, slopes], 1e-5)


def test_norms_of_high_order_and_of_special_values():
    assert_near(tensor([[3.0, 4], [0.03, 0.04]]).norm(2000, 1), [4, 0.04])
    x = tensor([[0, 0], [math.inf, 1], [math.nan, 1], [0, 2]])
    assert_near(x.norm(dim=1), [0, math.inf, math.nan, 2])
    assert_near(x.norm(-1, dim=1), [0, 1, math.nan, 0])
    assert tensor([]).norm() == 0


@pytest.mark.parametrize("p", [0.5, 1, 2, 3])
def test_zeros_get_no_gradient_from_a_norm(p):
    x = tensor([[0.0, 0], [0, -2]], requires_grad=True)
    assert grad(x.norm(p, 1).sum(), x)[0].tolist() == [[0, 0], [0, -1]]


@pytest.mark.parametrize("scale", [1e19, 1e37])
def test_clipping_huge_gradients(scale):
    p = nn.Parameter(minigrad.zeros(2))
    p.grad = tensor([3 * scale, 4 * scale])
    assert_near(nn.utils.clip_grad_norm_([p], 1), 5 * scale)
    assert_near(p.grad, [0.6, 0.8])


@pytest.mark.parametrize(
    "code", ["x.var(1)", "x.std((0, 2), keepdim=True)", "x.std()", "x.norm(dim=0)", "x.norm(1.5)"]
)
def test_derivatives(code):
    x = tensor(np.random.default_rng(0).standard_normal((2, 3, 4)), requires_grad=True)
    function = eval(f"lambda x: {code} ** 3")
    assert gradcheck(function, x) and gradgradcheck(function, x)


@pytest.mark.parametrize(
    "values, q, interpolation, expected",
    [
        ([-3e38, 3e38], 0.5, "linear", 0),
        ([-3e38, 3e38], 0.75, "linear", 1.5e38),
        ([-3e38, 3e38], 0.1, "lower", -3e38),
        ([-1e30, 1], 0.5, "higher", 1),
        ([1, math.inf], 0.5, "lower", 1),
        ([1, math.inf], 0.2, "linear", math.inf),
        ([1, math.inf], 1, "linear", math.inf),
        ([-math.inf, 1], 0.2, "linear", -math.inf),
        ([0.9, 0.9], 0.3, "linear", 0.9),
    ],
)
def test_quantiles(values, q, interpolation, expected):
    assert tensor(values).quantile(q, interpolation=interpolation) == expected


def test_tanh_and_sigmoid_keep_the_smallest_normal_numbers():
    assert_near(tensor([1e-30, -1e-9, 9e-4]).tanh(), np.tanh([1e-30, -1e-9, 9e-4]))
    x = tensor([-85, -87.25], requires_grad=True)
    assert_near(x.sigmoid(), np.exp([-85, -87.25]))
    assert_near(grad(x.sigmoid().sum(), x)[0], np.exp([-85, -87.25]))
