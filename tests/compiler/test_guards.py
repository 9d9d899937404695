"""What a call reads is guarded. What cannot be guarded runs plainly, and says why and where."""

import argparse
import copy
import functools
import inspect
import pickle
import random
import time
import weakref
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import minigrad
from minigrad import autograd, nn, probe
from minigrad.compiler.compiled import MOST_RECORDINGS
from minigrad.nn import functional as F

SCALE, SETTINGS, OPTIONS = 2, {"shifts": [1, 2]}, argparse.Namespace(power=2)


class Model(nn.Module):
    factor = 1

    def __init__(self):
        self.layer, self.act = nn.Linear(3, 3), functools.partial(F.leaky_relu, negative_slope=0.1)
        self.layer.weight.gain = 1

    @property
    def doubled(self):
        return self.factor * 2

    def helper(self, x, offset=0):
        return x * self.doubled + offset

    def forward(self, x):
        y = self.helper(self.act(self.layer(x))) * SCALE + sum(SETTINGS["shifts"])
        y = y * gain_of(self.layer.weight)
        return y**OPTIONS.power if not hasattr(self, "flat") else y


def gain_of(weight):
    return weight.gain


CHANGES = {
    "global": lambda m, patch: patch.setitem(globals(), "SCALE", 3),
    "global's type": lambda m, patch: patch.setitem(globals(), "SCALE", minigrad.tensor(5)),
    "builtin shadowed": lambda m, patch: patch.setitem(globals(), "sum", max),
    "list in a dict": lambda m, patch: SETTINGS["shifts"].append(1),
    "dict": lambda m, patch: patch.setitem(SETTINGS, "shifts", [9]),
    "namespace": lambda m, patch: patch.setattr(OPTIONS, "power", 3),
    "class attribute": lambda m, patch: patch.setattr(Model, "factor", 4),
    "attribute over it": lambda m, patch: setattr(m, "factor", 4),
    "new attribute": lambda m, patch: setattr(m, "flat", True),
    "tensor's attribute": lambda m, patch: setattr(m.layer.weight, "gain", 7),
    "method": lambda m, patch: patch.setattr(Model, "helper", lambda self, x: x),
    "default": lambda m, patch: patch.setattr(Model.helper, "__defaults__", (5,)),
    "partial": lambda m, patch: m.act.keywords.update(negative_slope=3),
    "layer's forward": lambda m, patch: setattr(m.layer, "forward", lambda x: -x),
    "built-in forward": lambda m, patch: patch.setattr(nn.Linear, "forward", lambda self, x: -x),
    "layer's class": lambda m, patch: setattr(m.layer, "__class__", nn.Identity),
    "parameter": lambda m, patch: setattr(m.layer, "bias", nn.Parameter(minigrad.ones(3))),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_seen(replays, monkeypatch, name):
    minigrad.manual_seed(0)
    model, x = Model(), minigrad.randn(8, 3)
    compiled = minigrad.compile(model)
    before = [compiled(x), compiled(x)][1]
    CHANGES[name](model, monkeypatch)
    assert not model(x).equal(before)
    assert compiled(x).equal(model(x)) and compiled(x).equal(model(x)) and len(replays) == 2


def test_a_closure_and_plain_arguments(replays):
    @minigrad.compile
    def shifted(x, by, scale=1):
        return x * scale + by[0] + offset

    x, offset = minigrad.zeros((), dtype=minigrad.long), 0
    for offset, by, scale in [(0, 1, 1), (5, 1, 1), (5, 2, 1), (5, 2.0, 1), (5, 2, True)] * 2:
        result = shifted(x, [by], scale=scale)
        assert (result.item(), result.is_floating_point()) == (offset + by, type(by) is float)
    assert len(replays) == 5


ARRAY = np.ones(3, "f4")


class Doubling(autograd.Function):
    forward = staticmethod(lambda context, x: x * 2)
    backward = staticmethod(lambda context, grad: grad * 2)


class Dice(NamedTuple):
    sides: int

    def throw(self):
        return self.sides * random.random()


def assigns(m, x):
    m.calls = m.calls + 1
    return x * m.calls


def catches(m, x):
    try:
        return x * F.embedding((x[0] * 9).long(), m.layer.weight).sum()
    except IndexError:
        return x * 0


PLAIN = [
    (lambda m, x: x * 2 if x.sum() > 0 else -x, "steer"),
    (lambda m, x: x * x.max().item(), "steer"),
    (lambda m, x: x * float(x[0, 0]), "steer"),
    (lambda m, x: x[: x[0].argmax() + 1] * 1, "steer"),
    (lambda m, x: x * len(x.relu().nonzero()), "steer"),
    (lambda m, x: x * F.one_hot(x.argmax(1)).shape[1], "steer"),
    (lambda m, x: x * np.sqrt(x.detach().abs()).sum(), "steer"),
    (lambda m, x: x / float(x.array.max()), "uses array"),
    (lambda m, x: x * Dice(6).throw(), "random.random"),
    (lambda m, x: x[x > 0].mean(), "mask"),
    (lambda m, x: minigrad.tensor([x.max(), x.min()]), "list of tensors"),
    (lambda m, x: x * random.random(), "random.random"),
    (lambda m, x: x * np.random.rand(), "np.random.rand"),
    (lambda m, x: x * minigrad.from_numpy(ARRAY), "ARRAY"),
    (lambda m, x: x * (time.time() > 0), "time.time"),
    (lambda m, x: print(end="") or -x, "print"),
    (lambda m, x: m.history.append(1) or x * len(m.history), "changes history"),
    (lambda m, x: minigrad.manual_seed(1) and x + minigrad.rand(3), "manual_seed"),
    (lambda m, x: Doubling.apply(x), "apply"),
    (assigns, "assigns to calls"),
    (catches, "catches exceptions"),
    (lambda m, x: x.t(), "returns a constant, or a view"),
    (lambda m, x: x * minigrad.ones(3, requires_grad=True), "new tensor"),
]


class Any(nn.Module):
    def __init__(self, function):
        self.layer, self.function, self.calls, self.history = nn.Linear(3, 3), function, 0, []

    def forward(self, x):
        return self.function(self, x)


@pytest.mark.parametrize(("function", "reason"), PLAIN)
def test_it_runs_plainly_with_one_warning(twins, helpers, function, reason):
    def use(*given):
        random.seed(pair.seed), np.random.seed(pair.seed)
        return helpers.step(*given)

    pair = twins(Any(function), (4, 3))
    with pytest.warns(UserWarning, match=reason) as caught:
        pair.check(use, times=6)
    assert len(caught) == 1 and reason in repr(pair.compiled)
    if not reason.startswith(("returns", "new tensor")):
        culprit = Dice.throw if "Dice" in function.__code__.co_names else function
        lines, first = inspect.getsourcelines(culprit)
        places = [f"{__file__}, line {first + i})" for i in range(len(lines))]
        assert str(caught[0].message).endswith(tuple(places))


def test_hooks_run_and_compiling_comes_back(twins, replays):
    pair, handles = twins(nn.Sequential(nn.Linear(3, 3), nn.ReLU()), (4, 3)).check(), []
    pair.change(lambda m: handles.append(m[0].register_forward_hook(lambda m, x, y: y * 3)))
    with pytest.warns(UserWarning, match="hook"):
        pair.check()
    assert len(replays) == 2
    for handle in handles:
        handle.remove()
    pair.check()
    pair.change(lambda m: m[0].register_forward_hook(lambda m, x, y: y * 4))
    pair.check()
    assert len(replays) == 4


def test_naive_and_watchers_see_each_op(replays):
    compiled, x = minigrad.compile(nn.Linear(3, 3)), minigrad.ones(2, 3)
    assert [repr(compiled(x).grad_fn) for _ in range(2)] == ["<Linear>", "<Compiled>"]
    with minigrad.naive():
        assert repr(compiled(x).grad_fn) == "<Add>"
    with autograd.detect_anomaly():
        assert repr(compiled(x).grad_fn) == "<Linear>"


def test_the_cache_is_bounded():
    double = minigrad.compile(lambda x: x * 2)
    for n in range(100):
        assert [len(double(minigrad.ones(n))) for _ in range(2)] == [n, n]
    assert len(double._recordings) == MOST_RECORDINGS
    with pytest.warns(UserWarning, match="nearly every call") as caught:
        assert all(len(double(minigrad.ones(n))) == n for n in range(100, 200))
    assert len(caught) == 1


def test_a_compiled_module_is_the_model(replays):
    model = nn.Sequential(nn.LazyLinear(3), nn.BatchNorm1d(3))
    compiled, x = minigrad.compile(model), minigrad.randn(4, 2)
    for _ in range(3):
        compiled(x)
    assert len(replays) == 1 and isinstance(compiled, nn.Sequential) and compiled[1] is model[1]
    assert list(compiled.state_dict()) == list(model.state_dict())
    assert all(a is b for a, b in zip(compiled.parameters(), model.parameters(), strict=True))
    assert compiled.eval() is compiled and not model.training and not model[1].training
    outer = minigrad.compile(nn.Sequential(compiled, nn.Tanh()))
    for other in copy.deepcopy(compiled), pickle.loads(pickle.dumps(compiled)):
        assert other[0] is not model[0] and other(x).equal(model(x)) and "fused" in repr(other)
    assert outer(x).equal(outer(x)) and "Tanh" in repr(outer)


def test_it_decorates_functions_and_methods(replays):
    class Scaled(nn.Module):
        factor = 2

        @minigrad.compile(mode="reduce-overhead")
        def forward(self, x):
            """Scale."""
            return x * self.factor

    first, second, x = Scaled(), Scaled(), minigrad.ones(())
    second.factor = 3
    assert [m(x).item() for m in (first, second) * 2] == [2, 3, 2, 3] and len(replays) == 2
    assert Scaled.forward.__doc__ == "Scale." and minigrad.compile(first, disable=True) is first
    with pytest.raises(TypeError, match="module or a function"):
        minigrad.compile(3)


def test_state_that_is_replaced_in_an_argument():
    @minigrad.compile
    def step(x, state):
        state["h"] = state["h"] + x
        return state["h"] * 2

    state = {"h": minigrad.zeros(())}
    with pytest.warns(UserWarning, match="changes a list or dict"):
        assert [step(minigrad.ones(()), state).item() for _ in range(4)] == [2, 4, 6, 8]


@dataclass(frozen=True)
class Config:
    scale: int = 1


@minigrad.compile
def scaled(x):
    return x * scaled.config.scale * helper(x)


def helper(x):
    return helper.scale


def test_attributes_of_functions(replays):
    for scaled.config, helper.scale in (Config(2), 1), (Config(3), 1), (Config(3), 5):
        expected = scaled.config.scale * helper.scale
        assert [scaled(minigrad.ones(())).item() for _ in range(2)] == [expected] * 2
    assert copy.deepcopy(scaled) is scaled is pickle.loads(pickle.dumps(scaled))


def test_copies_and_new_models_are_their_own(replays):
    model, x = nn.Linear(2, 2), minigrad.ones(1, 2)
    other = type(minigrad.compile(model))(2, 2)
    model.forward = minigrad.compile(model.forward)
    model(x)
    for layer in other, copy.deepcopy(model):
        layer(x).sum().backward()
        assert layer.weight.grad is not None and model.weight.grad is None


def test_a_closure_without_a_value(residual=False):
    if residual:
        projection = nn.Linear(1, 1)
    double = minigrad.compile(lambda x: projection(x) if residual else x * 2)
    with pytest.warns(UserWarning, match="projection"):
        assert [double(minigrad.ones(1)).item() for _ in range(2)] == [2, 2]


def test_it_compiles_again_once_the_settings_rest():
    weighted, x = minigrad.compile(lambda x, weight: x * weight), minigrad.ones(1).requires_grad_()
    with pytest.warns(UserWarning, match="nearly every call"):
        nodes = [repr(weighted(x, min(1.0, i / 50)).grad_fn) for i in range(100)]
    assert (nodes[45], nodes[-1]) == ("<Mul>", "<Compiled>")


def test_probes_do_not_warn(replays):
    compiled, x = minigrad.compile(nn.Sequential(nn.Linear(2, 2))), minigrad.ones(3, 2)
    assert "Linear" in str(probe.summary(compiled, x))
    assert compiled(x).equal(compiled(x)) and len(replays) == 1


def test_a_refusal_keeps_no_activation_alive():
    def stores(m, x):
        m.last = m.layer(x)
        return m.last * 2

    compiled, memories = minigrad.compile(model := Any(stores)), []
    with pytest.warns(UserWarning, match="assigns to last"):
        for _ in range(4):
            compiled(minigrad.ones(1, 3))
            memories.append(weakref.ref(model.last))
    assert [memory() is None for memory in memories] == [True, True, True, False]
