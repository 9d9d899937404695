"""Does BN keep gradients from vanishing or exploding?

Three networks of ten hidden layers, each with and without BN and at its tuned rate: sigmoids with
the usual initial weights (vanishing), ReLUs with three times those (exploding), and sigmoids with
ten times those (saturating). By layer: the size of the gradient at the activation's output in the
first step; the share of saturated sigmoids or dead ReLUs over training; and steadiness, the cosine
between a fixed batch's weight gradients before and after a step. A cosine of 1 means that the step
did not turn the gradient, which is also true of a network that learns nothing.
"""

from __future__ import annotations

import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import Tensor, lab, nn, probe
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "BN keeps gradients from vanishing or exploding, and sigmoids from saturating, so that deep "
    "networks train (Ioffe & Szegedy 2015, sections 1 and 3.3)."
)
STEPS, DEPTH, MEASUREMENTS = 1000, 10, 20
NETWORKS = {  # the activation, the gain on the initial weights, and how a unit gets stuck
    "sigmoid": (nn.Sigmoid, 1.0, "saturated"),
    "ReLU x3": (nn.ReLU, 3.0, "dead"),
    "sigmoid x10": (nn.Sigmoid, 10.0, "saturated"),
}


def trial(bench: lab.Bench, rate: float, norm: nn.Module, network: str) -> lab.Run:
    activation, gain, stuck = NETWORKS[network]
    model = lab.mlp(norm, activation(), depth=DEPTH, gain=gain, seed=bench.seed)
    twin = copy.deepcopy(model)  # for measuring, unseen by the recorder and the moving averages
    fixed = bench.train.thinned(200).tensors()
    steps = bench.steps(STEPS)
    every = max(steps // bench.points(MEASUREMENTS), 2)
    before: list[lab.Array] = []
    cosines = []

    def watch(step: int, x: Tensor, y: Tensor) -> None:
        if step % every < 2:
            twin.load_state_dict(model.state_dict())
            gradients = lab.weight_gradients(twin, *fixed)[:DEPTH]
            if step % every == 1:
                cosines.append(list(map(lab.cosine, before, gradients)))
            before[:] = gradients

    with probe.Recorder(model, every=every) as recorder:
        run = lab.train(bench, model, steps, rate, watch=watch)
    layers = recorder.layers(stuck)
    run.measured = {
        "gradient": [recorder[layer, "gradient"][1][0] for layer in layers],
        "stuck": [100 * recorder[layer, stuck][1].mean() for layer in layers],
        "steadiness": np.mean(cosines, axis=0) if cosines else np.full(DEPTH, np.nan),
    }
    return run


def run(bench: lab.Bench) -> lab.Findings:
    networks: dict[str, dict[str, lab.Runs]] = {network: {} for network in NETWORKS}
    checks, table, said = [], [], []
    for network, arms in networks.items():
        ratio = {}  # the first layer's gradient over the last's
        for arm, norm in lab.plain_and_bn().items():
            one_run = partial(trial, norm=norm, network=network)
            runs = arms[arm] = lab.tuned_runs(bench, f"{network}, {arm}", one_run, lab.WIDE_RATES)
            ratio[arm] = runs.measured("gradient")[:, 0] / runs.measured("gradient")[:, -1]
            table.append(
                {
                    "network": f"{network}, {arm}",
                    "first/last gradient": f"{ratio[arm].mean():.2g}",
                    "saturated or dead, %": lab.spread(runs.measured("stuck").mean(1), ".1f"),
                    "steadiness": lab.spread(runs.measured("steadiness").mean(1)),
                    "test accuracy, %": lab.spread(runs.final, ".1f"),
                }
            )
        plain, bn = (abs(np.log10(seeds)) for seeds in ratio.values())
        level = f"{network}: with BN, the first and last gradients are fewer powers of ten apart"
        checks += [
            lab.beats(level, bn, plain, lower=True, style=".1f"),
            lab.beats(f"{network}: BN beats plain", arms["BN"].final, arms["plain"].final),
        ]
        said.append(f"{ratio['plain'].mean():.2g} to {ratio['BN'].mean():.2g}")

    plain, bn = (runs.measured("stuck").mean(1) for runs in networks["sigmoid x10"].values())
    checks.append(lab.beats("sigmoid x10: fewer saturate with BN, in %", bn, plain, lower=True))
    return lab.Findings(
        summary="BN takes the ratio of the first layer's gradient to the last's from "
        f"{said[0]} with sigmoids and from {said[1]} with large-weight ReLUs; of large-weight "
        f"sigmoids, {plain.mean():.0f}% saturate without BN and {bn.mean():.0f}% with it.",
        checks=checks,
        table=table,
        settings={"steps": bench.steps(STEPS), "hidden layers": DEPTH},
        numbers=networks,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    panels = iter(plotting.panels(figure, 3, rows=len(NETWORKS)))
    for network, arms in numbers.items():
        activation, gain, stuck = NETWORKS[network]
        labels = {
            "gradient": {"ylabel": "gradient in the first step, RMS", "yscale": "log"},
            "stuck": {"ylabel": f"{stuck} in training, %"},
            "steadiness": {"ylabel": "steadiness of direction, cosine"},
        }
        for name, axes in zip(labels, panels):
            axes.set(title=f"{activation.__name__}, initial gain {gain:g}", xlabel="hidden layer")
            plotting.lines(axes, range(1, DEPTH + 1), plotting.column(arms, name), **labels[name])
            if name == "stuck":
                axes.set_ylim(-3, 100)
