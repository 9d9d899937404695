"""The tools cost nothing when unused, and leave everything as it was."""

import contextlib
import subprocess
import sys

import pytest

import minigrad
from minigrad import nn, probe
from minigrad.autograd import gradcheck, gradgradcheck


class Awkward(nn.Module):
    """Changes itself in every way that a forward pass can."""

    def __init__(self):
        self.fc, self.bn, self.lazy = nn.Linear(3, 3), nn.BatchNorm1d(3), nn.LazyLinear(2)
        self.hidden, self.seen = [nn.BatchNorm1d(3, momentum=None)], []
        self.normalise = lambda x: self.hidden[0](self.bn(x))
        self.fail = False

    def forward(self, x):
        self.fc.weight.data.clamp_(-9, 9)
        self.last = self.normalise(self.fc(nn.functional.dropout(x, inplace=True)))
        self.seen.append(len(x))
        if self.fail:
            raise KeyError
        return self.lazy(self.last) if self.seen[0] else self.last.pow(3)


def state(model, x):
    modules = [*model.modules(), *model.hidden]
    tensors = [t for m in modules for t in m.state_dict(keep_vars=True).values()]
    tensors += [x, minigrad.get_rng_state(), model.fc.weight.grad]
    return (
        [(t.dtype, t.requires_grad, t.tolist()) for t in tensors],
        [(type(m), {name: id(value) for name, value in vars(m).items()}) for m in modules],
        list(model.seen),
    )


@pytest.mark.parametrize("fail", [False, True])
@pytest.mark.parametrize("tool", [probe.summary, probe.lint, gradcheck, gradgradcheck])
def test_the_model_the_input_and_the_random_state_stay_as_they_were(tool, fail):
    minigrad.manual_seed(0)
    model, x = Awkward(), minigrad.randn(8, 3)
    model.seen.append(0)  # so that the lazy layer stays lazy
    with probe.Recorder(model) as recorder:
        model(x).sum().backward()
        pending = model(x).sum()
        model.seen, model.fail = [], fail
        before = state(model, x)
        with pytest.raises(KeyError) if fail else contextlib.nullcontext():
            tool(model, x)
        assert state(model, x) == before
        assert recorder.steps == 2
    pending.backward()  # would raise if a saved tensor had been written to


def test_nothing_is_loaded_until_it_is_used():
    program = """
import sys, minigrad
assert "minigrad.probe" not in sys.modules
model, x = minigrad.nn.Linear(2, 2), minigrad.ones(1, 2)
print(minigrad.probe.graph(model(x)), minigrad.probe.summary(model, x))
assert not {"matplotlib", "graphviz"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
