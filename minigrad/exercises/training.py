"""The paper's network, trained on a student's BN beside ours."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from minigrad import Tensor, lab, nn
from minigrad.autograd import Function
from minigrad.engine import Array
from minigrad.exercises import batch_norm
from minigrad.exercises.parts import earlier
from minigrad.probe.plot import save
from minigrad.utils.table import Table
from minigrad.vision import sources

STEPS, POINTS, RATE, STD = 2000, 20, 0.5, 0.01
STYLES: dict[str, dict[str, Any]] = {
    "minigrad's BN": {"color": "#9ecae9", "linewidth": 5},
    "your BN": {"color": "#c2410c", "linewidth": 1.5},
    "no BN": {"color": "#777777", "linewidth": 1.5},
}


def their_layer(work: Any) -> nn.Module:
    """Their functions give y and the gradients. Their class of exercise 4 keeps the running
    statistics, and does eval mode."""
    exercise_4 = importlib.import_module("ex4_bn_forward")
    earlier(4, *batch_norm.LAYER)(exercise_4)
    prefix, pixels = (
        ("batchnorm2d", (1, 1)) if hasattr(work, "batchnorm2d_forward") else ("batchnorm", ())
    )
    forward, backward = getattr(work, f"{prefix}_forward"), getattr(work, f"{prefix}_backward")

    def array(x: Tensor) -> Array:
        return np.array(x.detach().numpy(), float, order="C")

    class Theirs(Function):
        @staticmethod
        def forward(ctx: Any, x: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> Tensor:
            y, ctx.cache = forward(
                array(x.reshape(*x.shape, *pixels)), array(gamma), array(beta), eps
            )
            return x.new_tensor(y).reshape(x.shape)

        @staticmethod
        def backward(ctx: Any, dy: Tensor) -> tuple[Any, ...]:
            grads = backward(array(dy.reshape(*dy.shape, *pixels)), ctx.cache)
            dx, dgamma, dbeta = map(dy.new_tensor, grads[:3])
            return dx.reshape(dy.shape), dgamma, dbeta, None

    class Layer(nn.BatchNorm1d):
        def __init__(self) -> None:
            super().__init__(lab.WIDTH)
            self.theirs = exercise_4.BatchNorm(lab.WIDTH, self.momentum, self.eps)

        def forward(self, input: Tensor) -> Any:
            self.theirs.gamma, self.theirs.beta = map(array, self.parameters())
            self.theirs.training = self.training
            y = self.theirs.forward(array(input))
            if not self.training:
                return input.new_tensor(y)
            return Theirs.apply(input, self.weight, self.bias, self.eps)

    return Layer()


def compare(work: Any, path: Path) -> Table:
    """All three start from the same weights, and see the same batches."""
    layers = dict(zip(STYLES, (nn.BatchNorm1d(lab.WIDTH), their_layer(work), nn.Identity())))
    digits = sources.load()
    train = lab.Examples(digits.train_images, digits.train_labels, binary=True)
    bench = lab.Bench(train, lab.Examples(digits.test_images, digits.test_labels, binary=True))
    figure, rows = Figure((7, 4), layout="constrained"), []
    axes = figure.add_subplot()
    for name, layer in layers.items():
        model = lab.mlp(layer, nn.Sigmoid(), seed=0, std=STD)
        run = lab.train(bench, model, STEPS, RATE, schedule=lab.constant, points=POINTS)
        axes.plot(run.steps, run.accuracy, label=name, **STYLES[name])
        rows.append([name, f"{run.accuracy[-1]:.1f}%", f"{run.seconds[-1]:.1f}"])
    title = "The paper's network: three hidden layers of 100 sigmoids"
    axes.set(title=title, xlabel="training step", ylabel="test accuracy, %", ylim=(0, 100))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    save(figure, path)
    note = (
        f"{digits.description}\nThe weights start small, which is hard on the network without BN; "
        f"`minigrad lab mnist` tunes it.\nDrew {path}"
    )
    return Table(["", f"test accuracy after {STEPS:,} steps", "seconds"], rows, 1, note)
