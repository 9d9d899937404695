"""Does BN keep gradients from vanishing or exploding?

Two networks of ten hidden layers, each with and without BN and at its tuned rate: sigmoids with the
usual initial weights, and ReLUs with weights three times as large. By layer: the size of the
gradient at the activation's output in the first step; the share of saturated sigmoids or dead ReLUs
over training; and steadiness, the cosine between a fixed batch's weight gradients before and after
a step, where 1 means that the step did not turn the gradient.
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
STEPS, DEPTH, MEASUREMENTS = 1500, 10, 20
RATES = (1e-7, 1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, *lab.RATES)  # large weights need tiny ones
NETWORKS = {"sigmoid": (nn.Sigmoid, 1.0, "saturated"), "ReLU": (nn.ReLU, 3.0, "dead")}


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
            runs = arms[arm] = lab.tuned_runs(bench, f"{network}, {arm}", one_run, RATES)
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
        said.append(f"{ratio['plain'].mean():.2g} to {ratio['BN'].mean():.2g} with {network}s")

    plain, bn = (runs.measured("stuck").mean(1) for runs in networks["sigmoid"].values())
    checks.append(lab.beats("Fewer sigmoids saturate with BN, in %", bn, plain, lower=True))
    return lab.Findings(
        summary="BN takes the ratio of the first layer's gradient to the last's from "
        f"{said[0]}, and from {said[1]}.",
        checks=checks,
        table=table,
        settings={"steps": bench.steps(STEPS), "hidden layers": DEPTH},
        numbers=networks,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    panels = iter(plotting.panels(figure, 3, rows=2))
    for network, arms in numbers.items():
        _, gain, stuck = NETWORKS[network]
        labels = {
            "gradient": {"ylabel": "gradient in the first step, RMS", "yscale": "log"},
            "stuck": {"ylabel": f"{stuck} in training, %"},
            "steadiness": {"ylabel": "steadiness of direction, cosine"},
        }
        for name, axes in zip(labels, panels):
            axes.set(title=f"{network}, initial gain {gain:g}", xlabel="hidden layer")
            plotting.lines(axes, range(1, DEPTH + 1), plotting.column(arms, name), **labels[name])
