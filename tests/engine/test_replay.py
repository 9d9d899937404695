"""Higher derivatives of fused ops, which come from replaying their twins."""

import math

import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import grad, gradcheck, gradgradcheck
from minigrad.nn import functional as F


def random(*shape):
    generator = minigrad.Generator().manual_seed(math.prod(shape))
    return minigrad.randn(shape, dtype=minigrad.float64, generator=generator).requires_grad_()


def normalize(x, weight, bias):
    return F.batch_norm(x, None, None, weight, bias, training=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.linear(x, x, x[0]),
        lambda x: F.linear(x, x.tanh()),
        lambda x: F.linear(h := x.sigmoid(), F.linear(h, h)),
        lambda x: normalize(x, row := x[0], row),
        lambda x: normalize(x, x.mean(0), x.var(0)) * x,
    ],
    ids=["repeated", "dependent", "nested", "one vector twice", "statistics"],
)
def test_inputs_that_repeat_or_depend_on_each_other(function):
    x, seed = random(3, 3), random(9).detach().view(3, 3)
    replayed, direct = (
        grad(function(x), x, seed, create_graph=again)[0] for again in (True, False)
    )
    assert replayed.allclose(direct, 1e-10, 1e-10)
    assert gradcheck(function, x) and gradgradcheck(function, x)


def test_the_first_four_derivatives_of_tanh():
    x = random()
    t, y = math.tanh(x.item()), x.tanh()
    for factor in (1, -2 * t, 6 * t**2 - 2, 16 * t - 24 * t**3):
        (y,) = grad(y, x, create_graph=True)
        assert y.item() == pytest.approx(factor * (1 - t**2), 1e-10)


def test_the_third_derivative_of_batch_norm():
    def gradient(x, weight):
        return grad((normalize(x, weight, None) ** 3).sum(), x, create_graph=True)

    assert gradgradcheck(gradient, (random(5, 2), random(2)))


def test_a_replay_moves_no_statistics_and_repeats_no_hook():
    layer, x, calls = nn.BatchNorm1d(2).double(), random(5, 2), []
    h = x * 2
    h.register_hook(calls.append)
    y = layer(h)
    before = [buffer.tolist() for buffer in layer.buffers()]
    grad((y**3).sum(), x, create_graph=True)
    assert [buffer.tolist() for buffer in layer.buffers()] == before and len(calls) == 1


def test_a_replay_notices_an_overwritten_input():
    x, weight = random(2, 3), random(4, 3)
    y = F.linear(x, weight).sum()
    with minigrad.no_grad():
        weight += 1
    with pytest.raises(RuntimeError, match="inplace"):
        grad(y, x, create_graph=True)


def test_the_naive_setting_at_forward_time_counts(monkeypatch):
    x = random(3)
    fused = x.sigmoid()
    monkeypatch.setattr(type(fused.grad_fn), "twin", None)
    with minigrad.naive():
        fused.sum().backward()
    assert x.grad.allclose(fused * (1 - fused))
