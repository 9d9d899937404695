"""The table behind `minigrad check` drives these tests, and the checker itself is checked."""

import importlib
import pkgutil
import subprocess
import sys

import numpy as np
import pytest

import minigrad
from minigrad import nn, ops
from minigrad.autograd import GradcheckError, grad, gradcheck, gradgradcheck
from minigrad.commands import check
from minigrad.engine import Fused
from minigrad.engine.mode import Switch
from minigrad.nn import functional as F
from minigrad.ops.batch_norm import BatchNorm

every_row = pytest.mark.parametrize("row", check.ROWS, ids=lambda row: row.name)
both_dtypes = pytest.mark.parametrize("dtype", check.TWIN_TOLERANCE)


def transposed(x):
    return minigrad.from_numpy(x.detach().numpy().copy("F")).requires_grad_()


def spaced(x):
    return minigrad.from_numpy(x.detach().numpy().repeat(2, -1)[..., ::2]).requires_grad_()


@every_row
@both_dtypes
def test_kernels_match_twins(build, row, dtype):
    for n, c, store in [(5, 1, None), (2, 33, None), (7, 17, transposed), (9, 5, spaced)]:
        inputs = row.inputs(n, c, dtype)
        inputs = list(map(store, inputs)) if store else inputs
        assert check.twin_error(row.function, inputs) <= check.TWIN_TOLERANCE[dtype], (n, c)


def slope(function, inputs, directions, step=1e-6):
    """The derivative along one direction, by central differences in float64."""

    def moved(step):
        points = [(x.detach().double() + step * d) for x, d in zip(inputs, directions)]
        return function(*(x.requires_grad_() for x in points)).item()

    return (moved(step) - moved(-step)) / (2 * step)


@every_row
@both_dtypes
@pytest.mark.parametrize("order", [1, 2])
def test_gradients_match_finite_differences(build, row, dtype, order):
    """Along a random direction for each input in turn, which involves all of its elements."""
    rng = np.random.default_rng(1)
    inputs = [transposed(x) for x in row.inputs(3, 3, dtype)]
    weights = rng.standard_normal(row.function(*inputs).shape)
    vectors = [rng.standard_normal(x.shape) for x in inputs]

    def loss(*inputs):  # squared, so that linear ops have a second derivative to check too
        y = row.function(*inputs)
        return (y * y * y.new_tensor(weights)).sum()

    def of_gradient(*inputs):
        grads = grad(loss(*inputs), inputs, create_graph=True)
        return sum((g * g.new_tensor(vector)).sum() for g, vector in zip(grads, vectors))

    function = loss if order == 1 else of_gradient
    for i, gradient in enumerate(grad(function(*inputs), inputs)):
        direction = minigrad.tensor(rng.standard_normal(gradient.shape))
        expected = slope(function, inputs, [direction if x is inputs[i] else 0 for x in inputs])
        tolerance = {"float32": 1e-4, "float64": 1e-6}[dtype] * gradient.norm().item()
        assert (gradient * direction).sum().item() == pytest.approx(expected, abs=tolerance), i


def fused_ops(base=Fused):
    for op in base.__subclasses__():
        if op.__module__.startswith("minigrad.ops.") and hasattr(op, "twin"):
            yield op
        yield from fused_ops(op)


def ops_without_a_row(rows):
    for module in pkgutil.iter_modules(ops.__path__):
        importlib.import_module(f"{ops.__name__}.{module.name}")
    missing = set(fused_ops())

    class Watcher:
        def forward(self, op, inputs, output):
            missing.discard(type(op))

    with Switch(watcher=Watcher()):
        for row in rows:
            row.function(*row.inputs(3, 3, "float64"))
    return {op.__name__ for op in missing}


def test_every_fused_op_has_a_row():
    assert ops_without_a_row(check.ROWS) == set()
    assert ops_without_a_row([row for row in check.ROWS if row.name != "tanh"]) == {"Tanh"}


def backward_without(term):
    def gradients(self, grad):
        x, gamma = self.saved("x"), self.saved("gamma")
        deviation = np.sqrt(x.var(0) + self.eps)
        x_hat = (x - x.mean(0)) / deviation
        terms = {"mean": grad.mean(0), "variance": x_hat * (grad * x_hat).mean(0)}
        dx = gamma / deviation * (grad - sum(t for name, t in terms.items() if name != term))
        return dx, (grad * x_hat).sum(0), grad.sum(0)

    return gradients


@pytest.mark.parametrize("term", ["mean", "variance"])
def test_the_checker_catches_a_backward_with_a_term_left_out(monkeypatch, capsys, term):
    row = next(row for row in check.ROWS if row.name == "batch_norm, training")
    monkeypatch.setattr(check, "ROWS", [row])
    monkeypatch.setattr(BatchNorm, "gradients", backward_without(None))
    assert check.main() == 0

    monkeypatch.setattr(BatchNorm, "gradients", backward_without(term))
    assert [passed for _, passed in check.check_row(row)[:3]] == [False, False, False]
    assert check.main() == 1
    assert "FAILED" in capsys.readouterr().out
    with pytest.raises(GradcheckError, match=r"input 0, element \[0, 0\]"):
        gradcheck(row.function, row.inputs(5, 3, "float32"))


def test_the_checker_catches_a_twin_that_holds_only_at_first_order(monkeypatch):
    def twin(self, x, gamma, beta):
        centred = x - x.mean(0)
        return gamma * centred / (((x - x.mean(0).detach()) ** 2).mean(0) + self.eps).sqrt() + beta

    monkeypatch.setattr(BatchNorm, "twin", twin)
    minigrad.manual_seed(0)
    layer, x = nn.BatchNorm1d(3, track_running_stats=False), minigrad.randn(5, 3).requires_grad_()
    with minigrad.naive():
        assert gradcheck(layer, x)
    with pytest.raises(GradcheckError):
        gradgradcheck(layer, x)


@pytest.mark.parametrize("fault, status", [("", 0), ("Tanh.kernel = 'sigmoid'", 1)])
def test_the_exit_status_of_the_command(fault, status):
    script = f"""
import runpy
from minigrad.commands import check
from minigrad.ops.activations import Tanh
check.ROWS[:] = [row for row in check.ROWS if row.name in ("tanh", "relu")]
{fault}
runpy.run_module("minigrad", run_name="__main__")
"""
    run = subprocess.run([sys.executable, "-c", script, "check"], capture_output=True, text=True)
    assert run.returncode == status, run.stderr
    assert f"{2 - status} passed, {status} failed" in run.stdout
    assert f"Kernel build {check.kernels.build}" in run.stdout


def test_a_whole_model_runs_on_twins_without_a_fused_op():
    minigrad.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(36, 8), nn.BatchNorm1d(8), nn.Sigmoid(), nn.Linear(8, 3)),
    )
    x, labels = minigrad.randn(6, 1, 8, 8), minigrad.arange(6) % 3
    with minigrad.naive():
        loss = F.cross_entropy(model(x), labels)
    nodes = [loss.grad_fn]
    for node in nodes:
        assert not isinstance(node, Fused)
        nodes += [parent for parent in getattr(node, "parents", ()) if parent not in set(nodes)]
    assert loss.item() == pytest.approx(F.cross_entropy(model(x), labels).item(), abs=1e-5)
