"""Does BN fail as the batch shrinks, where GroupNorm and LayerNorm do not?

Three hidden layers of ReLUs. Every run sees the same examples in the same order, so a smaller batch
takes more steps, and each normalisation and batch size has its own tuned rate. BN's moving averages
span the same number of examples at every size, so that their noise does not count against it. The
gradient's noise is measured at the initial weights: the mean squared distance of a batch's gradient
from the gradient of 2,000 examples, over the squared length of the latter.
"""

from __future__ import annotations

import itertools
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "BN's error rises quickly as the batch shrinks, while GroupNorm, which does not look at the "
    "batch, is unaffected (Wu & He 2018)."
)
SIZES = (2, 4, 8, 16, 64)
STEPS = 150  # at the largest size
GROUPS = 4


def trial(bench: lab.Bench, rate: float, norm: nn.Module, size: int) -> lab.Run:
    model = lab.mlp(norm, nn.ReLU(), seed=bench.seed)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d):
            layer.momentum = 0.1 * size / SIZES[-1]
    return lab.train(bench, model, bench.steps(STEPS) * SIZES[-1] // size, rate, batch=size)


def gradient_noise(bench: lab.Bench, norm: nn.Module) -> list[float]:
    """For each batch size."""
    model = lab.mlp(norm, nn.ReLU(), seed=bench.seed)

    def gradients(size: int, count: int) -> lab.Array:
        batches = itertools.islice(bench.train.shuffled(size, bench.seed + size), count)
        return np.array([np.concatenate(lab.weight_gradients(model, *batch)) for batch in batches])

    true = gradients(2000, 1)
    return [((gradients(size, 20) - true) ** 2).mean() / (true**2).mean() for size in SIZES]


def run(bench: lab.Bench) -> lab.Findings:
    norms = {
        "BN": nn.BatchNorm1d(lab.WIDTH),
        "GroupNorm": nn.GroupNorm(GROUPS, lab.WIDTH),
        "LayerNorm": nn.LayerNorm(lab.WIDTH),
    }
    examples = bench.steps(STEPS) * SIZES[-1]
    final, cost, noise = {}, {}, {}  # arm -> (seeds, sizes)
    for arm, norm in norms.items():
        sweep = [
            lab.tuned_runs(bench, f"{arm} at {size}", partial(trial, norm=norm, size=size))
            for size in SIZES
        ]
        final[arm] = np.stack([runs.final for runs in sweep], axis=1)
        cost[arm] = np.stack([runs.last("seconds") for runs in sweep], axis=1) / examples * 1e6
        noise[arm] = np.array([gradient_noise(each, norm) for each in bench.repeats()])

    bn, group = final["BN"], final["GroupNorm"]
    small, large = f"batch {SIZES[0]}", f"batch {SIZES[-1]}"
    return lab.Findings(
        summary=f"From {large} to {small}, "
        + ", ".join(
            f"{arm} goes from {sweep[:, -1].mean():.1f}% to {sweep[:, 0].mean():.1f}%"
            for arm, sweep in final.items()
        )
        + ".",
        checks=[
            lab.beats(f"BN at {large} beats BN at {small}", bn[:, -1], bn[:, 0]),
            lab.keeps_up(f"GroupNorm at {small} keeps up with {large}", group[:, 0], group[:, -1]),
            lab.beats(f"At {small}, GroupNorm beats BN", group[:, 0], bn[:, 0]),
        ],
        table=[
            {
                "norm": arm,
                "batch": str(size),
                "test accuracy, %": lab.spread(final[arm][:, i]),
                "gradient's noise": f"{noise[arm][:, i].mean():.3g}",
                "microseconds an example": f"{cost[arm][:, i].min():.0f}",
            }
            for arm in norms
            for i, size in enumerate(SIZES)
        ],
        settings={"examples seen": examples, "groups": GROUPS},
        numbers={"sizes": SIZES, "final": final, "noise": noise, "cost": cost},
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    labels = {
        "final": {"title": "Accuracy", "ylabel": "test accuracy, %"},
        "noise": {"title": "Gradient's noise", "ylabel": "noise over signal", "yscale": "log"},
        "cost": {"title": "Cost", "ylabel": "microseconds an example", "yscale": "log"},
    }
    for axes, name in zip(plotting.panels(figure, 3), labels):
        plotting.lines(
            axes, numbers["sizes"], numbers[name], 1, xlabel="batch size", **labels[name]
        )
        plotting.log_ticks(axes, numbers["sizes"])
