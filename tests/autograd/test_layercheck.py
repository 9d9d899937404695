"""layercheck passes right layers, and names what is wrong in the others."""

import re

import numpy as np
import pytest

import minigrad
from minigrad.autograd import layercheck
from minigrad.nn import functional as F

FORWARD = """
def forward(x, gamma, beta, settings):
    axes, column = (0, *range(2, x.ndim)), (-1, *[1] * (x.ndim - 2))
    eps, g = settings["eps"], gamma.reshape(column)
    settings["calls"] += 1
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    std = np.sqrt(variance + eps)
    x_hat = (x - mean) / std
    return g * x_hat + beta.reshape(column), (x, x_hat, variance, std, g, eps, axes)
"""
BACKWARD = """
def backward(dy, cache):
    x, x_hat, variance, std, g, eps, axes = cache
    m = x.size / x.shape[1]
    by_mean = dy.sum(axes, keepdims=True) / m
    by_variance = x_hat * (dy * x_hat).sum(axes, keepdims=True) / m
    dgamma, dbeta = (dy * x_hat).sum(axes), dy.sum(axes)
    return g / std * (dy - by_mean - by_variance), dgamma, dbeta
"""


def like_bn(x, gamma, beta, settings):
    return F.batch_norm(x, None, None, gamma, beta, training=True, eps=settings["eps"])


def check(*changes, shape=(6, 3), eps=1e-5, like=like_bn):
    """On inputs that hide all they can: unit variance, mean 0, gamma 1 and beta 0."""
    source, names = FORWARD + BACKWARD, {"np": np}
    for old, new in zip(changes[::2], changes[1::2]):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    exec(source, names)
    x, axes = np.random.default_rng(1).normal(size=shape), (0, *range(2, len(shape)))
    x = (x - x.mean(axes, keepdims=True)) / x.std(axes, keepdims=True)
    settings = {"eps": eps, "calls": 0}
    inputs = x, np.ones(shape[1]), np.zeros(shape[1]), settings
    report = layercheck(names["forward"], names["backward"], inputs, like)
    assert settings["calls"] == 0
    return report


@pytest.mark.parametrize("like", [like_bn, None])
@pytest.mark.parametrize("eps", [0, 1e-8, 1e-5, 1e-3])
@pytest.mark.parametrize("shape", [(2, 1), (2, 3), (6, 3), (4, 4), (1, 2, 3, 2), (30, 20)])
def test_a_right_batch_norm_passes(shape, eps, like):
    report = check(shape=shape, eps=eps, like=like)
    assert report and not report.hints, report
    assert [(row.name, row.shape) for row in report] == [
        ("output", shape),
        ("x", shape),
        ("gamma", shape[1:2]),
        ("beta", shape[1:2]),
    ]
    assert report["output"].verdict == ("ok" if like else "not checked")


MISTAKES = [
    ("x", "through the mean is left out", "- by_mean ", ""),
    ("x", "through the variance is left out", " - by_variance", ""),
    ("x", "mean is left out.*variance is left out", " - by_mean - by_variance", ""),
    ("x", "through the mean has the wrong sign", "- by_mean", "+ by_mean"),
    ("x", "mean is m times too large", "dy.sum(axes, keepdims=True) / m", "dy.sum(axes, None, None, 1)"),
    ("x", "variance divides by m - 1", "x_hat).sum(axes, keepdims=True) / m", "x_hat).sum(axes, keepdims=True) / (m - 1)"),
    ("x", "gamma is forgotten", "g / std *", "1 / std *"),
    ("x", "direct path .* lacks gamma", "(dy - by", "(dy / g - by"),
    ("x", "Every path has eps outside", "g / std *", "g / (variance**0.5 + eps) *"),
    ("x", "wrong axis", "dy.sum(axes, keepdims=True) / m", "dy.mean(1, keepdims=True)"),
    ("gamma", "summed", "(dy * x_hat).sum(axes), dy", "dy * x_hat, dy"),
    ("gamma", "axis of length 1", "x_hat).sum(axes), dy", "x_hat).sum(axes)[None], dy"),
    ("gamma", "treats x as", "(dy * x_hat).sum(axes), dy", "(dy * x).sum(axes), dy"),
    ("gamma", "place of beta", "), dgamma, dbeta", "), dbeta, dgamma"),
    ("beta", "taken as a mean", "dy.sum(axes)\n", "dy.mean(axes)\n"),
    ("beta", "gave None", "), dgamma, dbeta", "), dgamma, None"),
    ("output", "unbiased", "x.var(axes,", "x.var(axes, ddof=1,"),
    ("output", "eps is outside", "sqrt(variance + eps)", "sqrt(variance) + eps"),
    ("output", "eps is left out", "sqrt(variance + eps)", "sqrt(variance)"),
    ("output", "eps = 0.001", "sqrt(variance + eps)", "sqrt(variance + 1e-3)"),
    ("output", "unbiased.*eps is outside", "np.sqrt(variance + eps)", "x.std(axes, ddof=1, keepdims=True) + eps"),
    ("output", "wrong axis: axis 1", "x.mean(axes, keepdims=True), x.var(axes,", "x.mean(1, keepdims=True), x.var(1,"),
    ("output", "gamma is forgotten", "g * x_hat +", "x_hat +"),
    ("output", "beta is forgotten", " + beta.reshape(column)", ""),
    ("x", "writes to its caller's x", "x_hat = (x - mean) / std", "x -= mean; x_hat = x / std"),
]  # fmt: skip


@pytest.mark.parametrize("shape", [(6, 3), (2, 3, 4, 2)])
@pytest.mark.parametrize(("name", "hint", "old", "new"), MISTAKES)
def test_a_mistake_in_batch_norm_is_named(name, hint, old, new, shape):
    report = check(old, new, shape=shape)
    assert not report and not report[name].ok
    assert re.search(hint, " ".join(report[name].hints)), report


def test_without_like_backward_is_still_diagnosed_and_forward_remarked_on():
    assert "variance is left out" in check(" - by_variance", "", eps=1e-3, like=None).hints[0]
    assert "unbiased" in check("x.var(axes,", "x.var(axes, ddof=1,", like=None).note


def test_another_layer_with_the_same_shapes_is_not_taken_for_batch_norm():
    def forward(x, a, b):
        return a * x + b, (x, a)

    def backward(dy, cache):
        return dy * cache[1], (dy * cache[0]).sum(0), dy.sum(0)

    inputs = minigrad.randn(5, 3), np.ones(3, np.float32), np.zeros(3)
    for like in None, lambda x, a, b: a * x + b:
        report = layercheck(forward, backward, inputs, like)
        assert report and "BatchNorm" not in repr(report)


def test_one_wrong_element_among_many_is_found_and_kinks_nearby_are_no_fault():
    x = np.random.default_rng(0).normal(size=(50, 40))
    x[3, 3] = 1e-7

    def relu(x):
        return np.maximum(x, 0), x

    assert layercheck(relu, lambda dy, x: dy * (x > 0), x)
    spoilt = np.ones_like(x)
    spoilt.flat[x.argmax()] = 1.001
    assert not layercheck(relu, lambda dy, x: dy * (x > 0) * spoilt, x)


def test_a_mean_that_dwarfs_the_spread_is_no_fault():
    names = {"np": np}
    exec(FORWARD + BACKWARD, names)
    x = 1e5 + np.random.default_rng(0).normal(size=(8, 3))
    inputs = x, np.ones(3), np.zeros(3), {"eps": 1e-5, "calls": 0}
    assert layercheck(names["forward"], names["backward"], inputs)


def test_a_loss_with_labels_and_a_gradient_that_is_zero():
    def forward(scores, shift, labels):
        e = np.exp(scores + shift)
        p = e / e.sum(1, keepdims=True)
        return -np.log(p[range(4), labels]).mean(), p - np.eye(3)[labels]

    def backward(dy, slopes):
        return dy * slopes / 4, np.array(dy * slopes.sum() / 4), None

    inputs = np.arange(12.0).reshape(4, 3) % 5, np.array(0.5), np.array([0, 2, 1, 1])
    assert layercheck(forward, backward, inputs, lambda s, b, y: F.cross_entropy(s + b, y))


@pytest.mark.parametrize(
    ("forward", "verdict"),
    [
        (lambda x: (x / 0, None), "not finite"),
        (lambda x: (x.astype("f"), None), "too coarse"),
        (lambda x: (x + np.random.rand(), None), "not repeatable"),
        (lambda x: (x[:1], None), "wrong shape"),
    ],
)
def test_an_output_that_cannot_be_measured(forward, verdict):
    report = layercheck(forward, lambda dy, _: dy, np.ones(2), like=lambda x: x)
    assert not report and report["output"].verdict == verdict


def test_wrong_arguments():
    x = np.ones(2)
    with pytest.raises(ValueError, match="no input is a NumPy array of floats"):
        layercheck(lambda n: (n, n), lambda dy, n: dy, np.arange(2))
    with pytest.raises(TypeError, match=r"must return \(y, cache\), but returned ndarray"):
        layercheck(lambda x: x, lambda dy, _: dy, x)
    with pytest.raises(TypeError, match="a gradient for each of a, b, but returned ndarray"):
        layercheck(lambda a, b: (a + b, None), lambda dy, _: dy, (x, x))
