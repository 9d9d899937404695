"""Does BN fail as the batch shrinks, where GroupNorm and LayerNorm do not?

Three hidden layers of ReLUs. Every run sees the same examples in the same order, so a smaller batch
takes more steps. The largest has so few that it would flatter the others, so batch 2 is judged
against batch 8. BN's moving averages span the same number of examples at every size. Without
convolutions BN has only the batch to average over, so it suffers more here than in a CNN. The
gradient's noise is measured at the initial weights: the mean squared distance of a batch's gradient
from the gradient of 2,000 examples, over the squared length of the latter.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import minigrad
from minigrad import lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "BN's error rises quickly as the batch shrinks, while GroupNorm, which does not look at the "
    "batch, is unaffected (Wu & He 2018)."
)
SIZES = (2, 4, 8, 32)
STEPS = 300  # at the largest size
GROUPS = 4


def networks(size: int) -> dict[str, Callable[[], nn.Module]]:
    norms = {
        "BN": nn.BatchNorm1d(lab.WIDTH, momentum=0.05 * size / SIZES[-1]),
        "GroupNorm": nn.GroupNorm(GROUPS, lab.WIDTH),
        "LayerNorm": nn.LayerNorm(lab.WIDTH),
    }
    return {arm: partial(lab.mlp, norm, nn.ReLU()) for arm, norm in norms.items()}


def gradient_noise(bench: lab.Bench, network: Callable[[], nn.Module]) -> list[float]:
    """For each batch size."""
    minigrad.manual_seed(bench.seed)
    model = network()

    def gradients(size: int, count: int) -> lab.Array:
        batches = itertools.islice(bench.train.shuffled(size, bench.seed + size), count)
        return np.array([np.concatenate(lab.weight_gradients(model, *batch)) for batch in batches])

    true = gradients(2000, 1)
    return [((gradients(size, 20) - true) ** 2).mean() / (true**2).mean() for size in SIZES]


def run(bench: lab.Bench) -> lab.Findings:
    examples = bench.steps(STEPS) * SIZES[-1]
    runs: dict[str, lab.Runs] = {}
    for size in SIZES:
        arms = {f"{arm} at {size}": network for arm, network in networks(size).items()}
        sized = replace(bench, fixed_steps=examples // size)
        runs |= lab.compare(arms, sized, batch_size=size, rates=(0.03, 0.3)).runs

    final, cost, noise = {}, {}, {}  # arm -> (seeds, sizes)
    for arm, network in networks(SIZES[-1]).items():
        ladder = [runs[f"{arm} at {size}"] for size in SIZES]
        final[arm] = lab.Sweep(SIZES, {arm: ladder}).final[arm]
        cost[arm] = np.array([[each.last("seconds").min() / examples * 1e6 for each in ladder]])
        noise[arm] = np.array([gradient_noise(each, network) for each in bench.repeats()])

    fails, steady, _ = checks = [
        lab.beats(
            "BN at batch 8 beats BN at batch 2", runs["BN at 8"], runs["BN at 2"], part="for BN"
        ),
        lab.keeps_up(
            "GroupNorm at batch 2 keeps up with batch 8",
            runs["GroupNorm at 2"],
            runs["GroupNorm at 8"],
            part="for GroupNorm being unaffected",
        ),
        lab.beats(
            "At batch 2, GroupNorm beats BN", runs["GroupNorm at 2"], runs["BN at 2"], part="for BN"
        ),
    ]
    return lab.Findings(
        answer=f"BN {fails.says('loses accuracy', 'holds up', 'may suffer')} at a batch of 2, "
        f"where GroupNorm {steady.says('holds up', 'suffers too', 'may suffer too')}.",
        summary="From batch 8 to batch 2, "
        + ", ".join(
            f"{arm} goes from {runs[f'{arm} at 8'].final.mean():.1f}% to "
            f"{runs[f'{arm} at 2'].final.mean():.1f}%"
            for arm in final
        )
        + ".",
        checks=checks,
        table=[
            {
                "norm": arm,
                "batch": str(size),
                "test accuracy, %": lab.spread(runs[f"{arm} at {size}"].final),
                "gradient's noise": f"{noise[arm][:, i].mean():.3g}",
                "microseconds an example": f"{cost[arm][0, i]:.0f}",
            }
            for arm in final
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
