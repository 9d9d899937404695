"""Does BN smooth the loss and make the gradient more predictive?

Eight hidden layers of ReLUs train with and without BN, both at the plain network's tuned rate. Now
and then a copy of the network moves its weights along the batch's gradient. As in Santurkar et al.,
it moves by a half to four times that rate, for the range of the loss and the largest change in the
gradient. But a smaller gradient alone would shrink both, by making those moves shorter. So each
network also moves by one fixed distance, for the change in its gradient as a share of that
gradient's length. A run's figure is the median over training.
"""

from __future__ import annotations

import copy
import math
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
    "BN makes the loss smoother, so that a gradient still holds some way from where it was taken "
    "(Santurkar et al. 2018)."
)
STEPS, DEPTH, MEASUREMENTS = 1500, 8, 50
REACHES = (0.5, 1, 2, 3, 4)
DISTANCE = 0.25  # about one step of the plain network
MEASURES = ["range of the loss", "change in the gradient", "relative change at a fixed distance"]


def along_the_gradient(model: nn.Module, x: Tensor, y: Tensor, rate: float) -> list[float]:
    """The three measures, on a copy of the model."""
    model = copy.deepcopy(model)
    weights = [layer.weight for layer in model.modules() if isinstance(layer, nn.Linear)]
    origins, start = [w.detach().clone() for w in weights], lab.weight_gradients(model, x, y)
    gradient = np.concatenate(start)

    def moved(times: float) -> tuple[float, float]:
        """The loss and the change in the gradient, this many gradients downhill."""
        with minigrad.no_grad():
            for weight, origin, direction in zip(weights, origins, start):
                weight.copy_(origin - minigrad.tensor(times * direction).float().view_as(weight))
            loss = F.cross_entropy(model(x), y).item()
        change = np.concatenate(lab.weight_gradients(model, x, y)) - gradient
        return loss, float(np.linalg.norm(change))

    losses, changes = zip(*(moved(reach * rate) for reach in REACHES))
    length = float(np.linalg.norm(gradient)) or math.nan
    return [float(np.ptp(losses)), max(changes), moved(DISTANCE / length)[1] / length]


def trial(bench: lab.Bench, rate: float, norm: nn.Module, measure: bool = True) -> lab.Run:
    model = lab.mlp(norm, nn.ReLU(), depth=DEPTH, seed=bench.seed)
    steps = bench.steps(STEPS)
    at = range(0, steps, max(steps // bench.points(MEASUREMENTS), 1))
    history = np.full((len(at), len(MEASURES)), np.nan)  # stays NaN after a divergence

    def watch(step: int, x: Tensor, y: Tensor) -> None:
        if step in at:
            history[at.index(step)] = along_the_gradient(model, x, y, rate)

    run = lab.train(bench, model, steps, rate, watch=watch if measure else None)
    run.measured = {"at": at} | dict(zip(MEASURES, history.T))
    return run


def run(bench: lab.Bench) -> lab.Findings:
    norms = lab.plain_and_bn()
    unmeasured = partial(trial, norm=norms["plain"], measure=False)
    rate = lab.tune(bench, "plain", unmeasured)["rate"]
    arms = {arm: lab.runs(bench, arm, partial(trial, rate=rate, norm=norms[arm])) for arm in norms}

    median = {
        name: {arm: np.median(runs.measured(name), axis=1) for arm, runs in arms.items()}
        for name in MEASURES
    }
    ratios = [seeds["BN"].mean() / seeds["plain"].mean() for seeds in median.values()]
    parts = ["along each network's own step"] * 2 + ["at a fixed distance"]
    *own, fixed = checks = [
        lab.beats(
            f"BN lowers the {name}",
            seeds["BN"],
            seeds["plain"],
            lower=True,
            factor=lab.FACTOR,
            style=".3g",
            part=part,
        )
        for (name, seeds), part in zip(median.items(), parts)
    ]
    smoother = lab.together(own).says("is smoother", "is not smoother", "may be smoother")
    return lab.Findings(
        answer=f"Along each network's own step, the loss {smoother} with BN; over one fixed "
        f"distance, BN {fixed.relation} the plain network in how well its gradient holds.",
        summary=f"With BN the {MEASURES[0]} is {ratios[0]:.2g} times the plain network's, the "
        f"{MEASURES[1]} {ratios[1]:.2g} times, and its {MEASURES[2]} {ratios[2]:.2g} times.",
        checks=checks,
        table=[
            {"median": name} | {arm: lab.spread(seeds[arm], ".3g") for arm in arms}
            for name, seeds in median.items()
        ],
        settings={"steps": bench.steps(STEPS), "hidden layers": DEPTH},
        numbers=arms,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    for axes, name in zip(plotting.panels(figure, 3), MEASURES):
        at, arms = numbers["plain"]["at"][0], plotting.column(numbers, name)
        plotting.lines(axes, at, arms, xlabel="training step", ylabel=name, yscale="log")
