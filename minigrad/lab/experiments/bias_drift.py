"""Normalise outside the gradient step: does the bias run away while the loss stands still?

One hidden layer of sigmoids, whose input has the batch's mean subtracted and no beta added. In one
arm the gradient flows through that mean, as in BN; in the other the mean counts as a constant. All
parameters learn for the first fifth of the run. After that only the hidden bias does, as in the
paper's argument. The loss is measured on one fixed batch.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import minigrad
from minigrad import Tensor, lab, nn
from minigrad.lab import plotting
from minigrad.nn import functional as F

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "If the gradient ignores the normalisation, a bias in front of it grows without bound while "
    "the loss stays fixed (Ioffe & Szegedy 2015, section 2)."
)
STEPS, RATE, POINTS = 2000, 0.5, 50


class Centre(nn.Module):
    def __init__(self, outside: bool) -> None:
        super().__init__()
        self.outside = outside

    def forward(self, x: Tensor) -> Tensor:
        return x - (x.detach() if self.outside else x).mean(0)


def trial(bench: lab.Bench, outside: bool) -> lab.Run:
    model = lab.mlp(Centre(outside), nn.Sigmoid(), depth=1, seed=bench.seed)
    bias = dict(model.named_parameters())["0.bias"]
    fixed_x, fixed_y = bench.train.thinned(500).tensors()
    steps = bench.steps(STEPS)
    history = []

    def watch(step: int, x: Tensor, y: Tensor) -> None:
        if step >= steps // 5:
            for parameter in model.parameters():
                if parameter is not bias:
                    parameter.grad = None  # the optimizer then leaves it alone
        if step % max(steps // POINTS, 1) == 0:
            with minigrad.no_grad():
                loss = F.cross_entropy(model(fixed_x), fixed_y)
                history.append((step, bias.norm().item(), loss.item()))

    run = lab.train(bench, model, steps, RATE, schedule=lab.constant, watch=watch)
    run.measured.update(zip(["at", "bias", "fixed loss"], zip(*history)))
    return run


def run(bench: lab.Bench) -> lab.Findings:
    arms = {
        "mean outside the gradient": lab.runs(bench, "outside", partial(trial, outside=True)),
        "mean inside, as in BN": lab.runs(bench, "inside", partial(trial, outside=False)),
    }
    outside, inside = arms.values()
    at = outside[0].measured["at"]
    alone = np.array(at) >= min(bench.steps(STEPS) // 5, at[-1])  # only the bias learns
    bias, loss = outside.measured("bias")[:, alone], outside.measured("fixed loss")[:, alone]
    start, middle, end = bias[:, 0], bias[:, bias.shape[1] // 2], bias[:, -1]
    moved, still = np.ptp(loss, axis=1), inside.measured("bias")[:, -1]
    checks = [
        lab.keeps_up(
            "The bias grows as much in the second half as in the first, within a factor of 2",
            end - middle,
            middle - start,
            factor=2,
            arms=[outside],
            part="for the bias",
        ),
        lab.beats(
            "The bias at least doubles",
            end,
            2 * start,
            factor=1,
            arms=[outside],
            part="for the bias",
        ),
        # These two are bounds on rounding, not on chance.
        lab.Check(
            "Meanwhile the loss moves by less than 1e-4",
            bool(moved.max() < 1e-4),
            lab.spread(moved, ".0e"),
            part="for the loss",
        ),
        lab.Check(
            "With the gradient through the mean, the bias stays below 1e-4",
            bool(still.max() < 1e-4),
            lab.spread(still, ".0e"),
            setup=True,
        ),
    ]
    grows = lab.together(checks[:2]).says("keeps growing", "does not run away", "may run away")
    return lab.Findings(
        answer=f"When the gradient ignores the normalisation, the bias {grows} while the loss "
        f"{'stands still' if checks[2].holds else 'moves'}.",
        summary=f"The bias grows from {start.mean():.2f} to {end.mean():.2f} while the loss moves "
        f"by {moved.max():.0e}; with the gradient through the mean, it stays at {still.max():.0e}.",
        checks=checks,
        table=[
            {
                "arm": arm,
                "final length of the bias": lab.spread(runs.measured("bias")[:, -1], ".3g"),
                "final loss": lab.spread(runs.measured("fixed loss")[:, -1], ".4f"),
            }
            for arm, runs in arms.items()
        ],
        settings={"steps": bench.steps(STEPS), "rate": f"{RATE}, constant"},
        numbers={"at": at, "alone from": bench.steps(STEPS) // 5, "arms": arms},
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    labels = {"bias": "length of the hidden bias vector", "fixed loss": "loss on a fixed batch"}
    for axes, (name, label) in zip(plotting.panels(figure, 2), labels.items()):
        axes.axvline(numbers["alone from"], c="grey", lw=1, label="from here only the bias learns")
        arms = plotting.column(numbers["arms"], name)
        plotting.lines(axes, numbers["at"], arms, xlabel="training step", ylabel=label)
