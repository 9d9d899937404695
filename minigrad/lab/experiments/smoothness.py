"""Does BN smooth the loss and make the gradient more predictive?

Eight hidden layers of ReLUs train with and without BN, both at the plain network's tuned rate. Now
and then a copy of the network moves its weights along the batch's gradient, by a half to four times
that rate. Three things are measured there: the range of the loss, the largest change in the
gradient, and its largest change per unit of distance. A run's figure is the median over training.
"""

from __future__ import annotations

import copy
import itertools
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
STEPS, DEPTH, MEASUREMENTS = 2000, 8, 100
REACHES = (0.5, 1, 2, 3, 4)
MEASURES = ["range of the loss", "change in the gradient", "change per unit of distance"]


def along_the_gradient(model: nn.Module, x: Tensor, y: Tensor, rate: float) -> list[float]:
    """The three measures, on a copy of the model."""
    model = copy.deepcopy(model)
    weights = [layer.weight for layer in model.modules() if isinstance(layer, nn.Linear)]
    start = lab.weight_gradients(model, x, y)
    gradient = np.concatenate(start)
    losses, changes = [], []
    for last, reach in itertools.pairwise((0, *REACHES)):
        with minigrad.no_grad():
            for weight, direction in zip(weights, start):
                step = minigrad.tensor((reach - last) * rate * direction)
                weight.sub_(step.float().view_as(weight))
            losses.append(F.cross_entropy(model(x), y).item())
        changes.append(np.linalg.norm(np.concatenate(lab.weight_gradients(model, x, y)) - gradient))
    distances = rate * np.array(REACHES) * np.linalg.norm(gradient)
    return [float(value) for value in (np.ptp(losses), max(changes), max(changes / distances))]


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
    ratios = [(seeds["BN"] / seeds["plain"]).mean() for seeds in median.values()]
    return lab.Findings(
        summary=f"With BN the {MEASURES[0]} is {ratios[0]:.2g} times the plain network's, the "
        f"{MEASURES[1]} {ratios[1]:.2g} times, and the {MEASURES[2]} {ratios[2]:.2g} times.",
        checks=[
            lab.beats(f"BN lowers the {name}", seeds["BN"], seeds["plain"], lower=True, style=".3g")
            for name, seeds in median.items()
        ],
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
