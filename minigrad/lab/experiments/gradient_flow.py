"""Does BN keep gradients from vanishing or exploding?

Three networks of ten hidden layers, each with and without BN and at its tuned rate: sigmoids with
the usual initial weights (vanishing), ReLUs with three times those (exploding), and sigmoids with
ten times those (saturating). The output layer's weights are not scaled. By layer: the size of the
gradient at the activation's output in the first step; the share of saturated sigmoids or dead ReLUs
over training; and steadiness, the cosine between a fixed batch's weight gradients before and after
a step. A cosine of 1 means that the step did not turn the gradient, which is also true of a network
that learns nothing.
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
STEPS, DEPTH, MEASUREMENTS = 1000, 10, 10
NETWORKS = {  # the activation, the gain on the initial weights, and how a unit gets stuck
    "sigmoid": (nn.Sigmoid, 1.0, "saturated"),
    "ReLU x3": (nn.ReLU, 3.0, "dead"),
    "sigmoid x10": (nn.Sigmoid, 10.0, "saturated"),
}
FAULTS = {  # what should go wrong without BN, its measure in two forms, and how much counts as that
    "sigmoid": ("vanishing gradients", "imbalance", "the gradients' ratio across layers", 100),
    "ReLU x3": ("exploding gradients", "imbalance", "the gradients' ratio across layers", 100),
    "sigmoid x10": ("saturation", "stuck", "the percentage of saturated units", 30),
}


def trial(bench: lab.Bench, rate: float, norm: nn.Module, network: str) -> lab.Run:
    activation, gain, stuck = NETWORKS[network]
    model = lab.mlp(norm, activation(), depth=DEPTH, gain=gain, seed=bench.seed)
    # Copies are measured, which leaves the model its moving averages and its compiled speed.
    twin, recorded = copy.deepcopy(model), copy.deepcopy(model)
    fixed = bench.train.thinned(200).tensors()
    steps = bench.steps(STEPS)
    every = max(steps // bench.points(MEASUREMENTS), 2)
    before: list[lab.Array] = []
    cosines = []

    def watch(step: int, x: Tensor, y: Tensor) -> None:
        if step % every == 0:
            recorded.load_state_dict(model.state_dict())
            recorded.zero_grad()
            nn.functional.cross_entropy(recorded(x), y).backward()
        if step % every < 2:
            twin.load_state_dict(model.state_dict())
            gradients = lab.weight_gradients(twin, *fixed)[:DEPTH]
            if step % every == 1:
                cosines.append(list(map(lab.cosine, before, gradients)))
            before[:] = gradients

    with probe.Recorder(recorded, every=1) as recorder:
        run = lab.train(bench, model, steps, rate, watch=watch)
    layers = recorder.layers(stuck)
    gradient = [recorder[layer, "gradient"][1][0] for layer in layers]
    run.measured = {
        "gradient": gradient,
        "imbalance": max(gradient) / min(gradient),
        "stuck": [100 * recorder[layer, stuck][1].mean() for layer in layers],
        "steadiness": np.mean(cosines, axis=0) if cosines else np.full(DEPTH, np.nan),
    }
    return run


def run(bench: lab.Bench) -> lab.Findings:
    networks: dict[str, dict[str, lab.Runs]] = {network: {} for network in NETWORKS}
    checks, table, cured, said = [], [], {}, []
    for network, arms in networks.items():
        for arm, norm in lab.plain_and_bn().items():
            one_run = partial(trial, norm=norm, network=network)
            runs = arms[arm] = lab.tuned_runs(bench, f"{network}, {arm}", one_run, lab.WIDE_RATES)
            table.append(
                {
                    "network": f"{network}, {arm}",
                    "largest/smallest gradient": f"{runs.last('imbalance').mean():,.1f}",
                    "saturated or dead, %": lab.spread(runs.last("stuck").mean(1), ".1f"),
                    "steadiness": lab.spread(runs.last("steadiness").mean(1)),
                    "test accuracy, %": lab.spread(runs.final, ".1f"),
                }
            )
        plain, bn = arms.values()
        fault, by, symptom, bad = FAULTS[network]
        part = f"for {fault}"
        cure = [
            lab.beats(
                f"{network}: BN lowers {symptom}",
                bn,
                plain,
                by=by,
                lower=True,
                style=",.1f",
                part=part,
            ),
            lab.beats(f"{network}: BN ends more accurate", bn, plain, part=part),
        ]
        exists = f"{network}: without BN, {symptom} is over {bad}"
        checks += [lab.beats(exists, plain, bad, by=by, style=",.1f", setup=True), *cure]
        cured[fault] = lab.together(cure).says("cures", "does not cure", "may cure")
        said.append(f"from {plain.last(by).mean():,.0f} to {bn.last(by).mean():.1f}")

    same = len(set(cured.values())) == 1
    cures = [
        f"{verb} {fault}" if i == 0 or not same else fault
        for i, (fault, verb) in enumerate(cured.items())
    ]
    return lab.Findings(
        answer=f"In networks of ten layers, BN {cures[0]}, {cures[1]} and {cures[2]}.",
        summary=f"BN takes the ratio of the layers' largest gradient to their smallest {said[0]} "
        f"with sigmoids and {said[1]} with large-weight ReLUs, and the percentage of large-weight "
        f"sigmoids that saturate {said[2]}.",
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
