"""Settings of 0, tiny values, parameter groups and saved state."""

import copy
import itertools
import warnings
from math import inf

import numpy as np
import pytest

import minigrad
from minigrad import nn, optim

KINDS = [optim.SGD, optim.Adagrad, optim.Adam, optim.AdamW, optim.RMSprop, optim.Adadelta]
DTYPES = [minigrad.float32, minigrad.float64]


def train(kind, start, grads, dtype=minigrad.float32, **settings):
    """Gives the last value and the optimizer. 37 equal elements fill vectors and leave a rest."""
    p = minigrad.full((37,), start, dtype=dtype, requires_grad=True)
    optimizer = kind([p], **settings)
    for grad in grads:
        p.grad = minigrad.full_like(p, grad)
        with np.errstate(all="ignore"):
            optimizer.step()
    np.testing.assert_allclose(p.tolist(), p[0].item(), rtol=1e-6)
    return p[0].item(), optimizer


def state_of(optimizer):
    return optimizer.state_dict()["state"][0]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", [*KINDS, lambda p, **to: optim.SGD(p, momentum=0.9, **to)])
def test_no_decay_and_no_rate_do_nothing(kind, dtype):
    assert train(kind, -inf, [1.0, 0.0], dtype, weight_decay=0)[0] == -inf
    assert train(kind, 2.0, [1.0, inf, 1.0], dtype, lr=0)[0] == 2


@pytest.mark.parametrize(
    "kind, settings",
    [
        (optim.Adam, {"betas": (0, 0)}),
        (optim.RMSprop, {"alpha": 0}),
        (optim.RMSprop, {"alpha": 0, "centered": True, "eps": 1}),
        (optim.Adadelta, {"rho": 0}),
    ],
)
def test_an_average_that_keeps_nothing_forgets_an_infinity(kind, settings):
    _, optimizer = train(kind, 0.0, [1.0], **settings)
    for name, value in state_of(optimizer).items():
        if name not in ("step", "acc_delta"):
            value.fill_(inf)
    optimizer.step()
    expected, _ = train(kind, 0.0, [1.0, 1.0], **settings)
    assert optimizer.param_groups[0]["params"][0][0].item() == expected


def test_full_dampening_ignores_later_gradients():
    assert train(optim.SGD, 0.0, [1.0, inf], lr=1, momentum=0.5, dampening=1)[0] == -1.5


@pytest.mark.parametrize("eps", [0, 1e-30, 1e-20, 1e-12, 1e-8])
@pytest.mark.parametrize("grad", [1e-15, 1e-17, 5e-18])
def test_adam_with_tiny_gradients(grad, eps):
    value, _ = train(optim.Adam, 0.0, [grad] * 3, lr=0.1, eps=eps)
    assert value == pytest.approx(-0.3 * grad / (grad + eps), rel=1e-5, abs=0)


@pytest.mark.parametrize("dtype, grad", [(minigrad.float32, 2e-37), (minigrad.float64, 5e-307)])
def test_a_tiny_momentum_counts_where_it_shows(dtype, grad):
    value, _ = train(optim.SGD, 0.0, [grad, 0.0], dtype, lr=1, momentum=0.5)
    assert value == pytest.approx(-1.5 * grad, rel=1e-6, abs=0)
    value, _ = train(optim.SGD, 1.0, [grad, 0.0], dtype, lr=0.25 / grad, momentum=0.5)
    assert value == pytest.approx(0.625)
    value, _ = train(optim.Adam, 0.0, [grad] * 2, dtype, lr=1)
    assert value == pytest.approx(-2e8 * grad, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    "kind, settings",
    [
        (optim.SGD, {"momentum": 0.9}),
        (optim.SGD, {"momentum": 0.9, "lr": 0.1, "weight_decay": 0.1}),
        (optim.Adam, {"betas": (0.9, 0.95)}),
        (optim.AdamW, {"betas": (0.9, 0.95)}),
        (optim.Adam, {"betas": (0.9, 0.95), "weight_decay": 1e-5}),
    ],
)
def test_a_dead_unit_never_stays_subnormal(kind, settings):
    value, optimizer = train(kind, 0.01, [1e-3] + [0.0] * 2500, **settings)
    assert abs(value) > 2.0**-126
    assert not any(x.any() for name, x in state_of(optimizer).items() if name != "step")


@pytest.mark.parametrize("saver, loader", list(itertools.permutations(KINDS, 2)))
def test_another_optimizers_state(saver, loader):
    saved = train(saver, 1.0, [1.0], lr=0.5)[1].state_dict()
    optimizer = loader([minigrad.ones(37)])
    if {saver, loader} == {optim.Adam, optim.AdamW}:
        optimizer.load_state_dict(saved)
        assert optimizer.param_groups[0]["decoupled_weight_decay"]
    else:
        before = copy.deepcopy(optimizer.state_dict())
        with pytest.raises(ValueError, match="another optimizer"):
            optimizer.load_state_dict(saved)
        assert optimizer.state_dict() == before


def test_a_state_dict_follows_the_optimizer_as_a_whole():
    _, optimizer = train(optim.Adam, 1.0, [1.0])
    state = state_of(optimizer)
    optimizer.step()
    assert state["step"] == 2 and state["exp_avg"][0].item() == pytest.approx(0.19)


def test_state_under_a_key_of_the_users_is_saved():
    first, second = (optim.SGD([minigrad.ones(1)]) for _ in "ab")
    first.state["restarts"] = 3
    second.load_state_dict(first.state_dict())
    assert second.state["restarts"] == 3


def test_amsgrad_is_refused_when_it_is_set_later():
    _, optimizer = train(optim.Adam, 1.0, [1.0])
    optimizer.param_groups[0]["amsgrad"] = True
    with pytest.raises(NotImplementedError, match="amsgrad"):
        optimizer.step()


def test_the_users_dict_is_the_group():
    p = minigrad.ones(1, requires_grad=True)
    p.grad, group = minigrad.ones(1), {"params": p}
    optimizer = optim.SGD([group], lr=0.5)
    group["lr"] *= 4
    optimizer.step()
    assert p.item() == -1


def test_bad_groups():
    p = minigrad.ones(1)
    with pytest.raises(TypeError, match="order"):
        optim.SGD([{"params": {p}}])
    with pytest.raises(ValueError, match="rho"):
        optim.Adadelta([{"params": p, "rho": 2}])
    with pytest.warns(UserWarning, match="duplicate"):
        optim.SGD([p, p])


def test_a_momentum_buffer_of_none_starts_afresh():
    _, optimizer = train(optim.SGD, 0.0, [1.0], lr=1, momentum=0.5, dampening=0.5)
    (p,) = optimizer.state
    optimizer.state[p]["momentum_buffer"] = None
    optimizer.step()
    assert p[0].item() == -2


def test_clipping_a_spent_generator_warns():
    parameters = nn.Linear(1, 1).parameters()
    with warnings.catch_warnings(action="error"):
        nn.utils.clip_grad_norm_(parameters, 1)
    with pytest.warns(UserWarning, match="empty generator"):
        nn.utils.clip_grad_norm_(parameters, 1)
