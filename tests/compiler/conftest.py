import copy
import warnings

import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.compiler.compiled import Recording
from minigrad.nn.members import tensors_in


def same_bits(ours, expected):
    """Of nested tensors, with their layout and whether they require grad."""
    if isinstance(expected, minigrad.Tensor):
        np.testing.assert_array_equal(ours.array, expected.array, strict=True)
        assert ours.requires_grad == expected.requires_grad
    elif isinstance(expected, dict):
        same_bits(list(ours.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        assert type(ours) is type(expected)
        for pair in zip(ours, expected, strict=True):
            same_bits(*pair)
    else:
        assert ours == expected


def loss_of(output):
    """With uneven weights, so that no gradient through BN vanishes."""
    outputs = [y for y in tensors_in(output) if y.requires_grad]
    return sum((y * minigrad.arange(y.numel()).sin().view(y.shape)).sum() for y in outputs)


def step(call, model, x):
    output = call(x)
    if isinstance(loss := loss_of(output), minigrad.Tensor):
        loss.backward()
    return output


class Twins:
    """A model, and a compiled copy of it. Whatever is done to both must give the same bits."""

    def __init__(self, model, shape):
        self.plain, self.inner, self.shape, self.seed = model, copy.deepcopy(model), shape, 0
        self.compiled = minigrad.compile(self.inner)

    def change(self, function):
        for model in self.plain, self.inner:
            minigrad.manual_seed(self.seed)
            function(model)

    def check(self, use=step, times=3):
        for _ in range(times):
            self.seed += 1
            sides = []
            for call, model in (self.compiled, self.inner), (self.plain, self.plain):
                minigrad.manual_seed(self.seed)
                x = minigrad.randn(self.shape).requires_grad_()
                result = use(call, model, x)
                grads = [p.grad for p in (x, *model.parameters())]
                sides.append([result, grads, model.state_dict(), minigrad.rand(3)])
                model.zero_grad()
            same_bits(*sides)
        return self


@pytest.fixture
def twins():
    minigrad.manual_seed(0)
    return Twins


@pytest.fixture
def helpers():
    return type("Helpers", (), {f.__name__: staticmethod(f) for f in (same_bits, loss_of, step)})


@pytest.fixture
def replays(monkeypatch):
    """A list that grows at each replay. A warning of running plainly is an error."""
    calls, written = [], Recording.forward.func

    def forward(self):
        calls.append(self)
        return vars(self).get("function") or vars(self).setdefault("function", written(self))

    monkeypatch.setattr(Recording, "forward", property(forward))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*runs plainly")
        yield calls


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1), nn.BatchNorm2d(outputs)
        self.relu, self.downsample = nn.ReLU(inplace=True), None
        if stride > 1 or inputs != outputs:
            shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
            self.downsample = nn.Sequential(*shortcut)

    def forward(self, x):
        identity = x
        out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        if self.downsample is not None:
            identity = self.downsample(x)
        out += identity
        return self.relu(out)


@pytest.fixture
def block():
    return Block
