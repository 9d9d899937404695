"""Do standardised inputs train faster than raw ones, and whitened ones faster still?

Three hidden layers of sigmoids or of ReLUs without BN, on raw pixels, on pixels standardised one by
one, and on pixels that are also decorrelated (ZCA). Each also changes the inputs' overall size,
which acts as a change of the initial weights, so that size is set apart and tuned for all three.
Some pixels hardly vary, so an epsilon is added to each variance. Size, epsilon and rate are tuned
for what is judged: the training loss over the last fifth of the run. The condition number is the
largest mean square of the inputs in any direction, over the 100th largest.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import minigrad
from minigrad import Tensor, lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "Training converges faster on standardised inputs, and faster still on whitened ones, but "
    "whitening is costly (Ioffe & Szegedy 2015, sections 2 and 3)."
)
STEPS, PIXELS = 1000, 28 * 28
EPSILONS = (0.01, 0.1)  # larger ones would hardly normalise: no pixel's variance is over 0.2
ACTIVATIONS = {"sigmoid": nn.Sigmoid(), "ReLU": nn.ReLU()}
RATES = {"sigmoid": (1.0, 3.0), "ReLU": (0.1, 0.3)}
SIZES = (0.3, 1.0, 3.0)  # the root of the inputs' mean square


class Preprocess(nn.Module):
    """(x - mean) times a fixed matrix, or times a fixed factor for each pixel."""

    def __init__(self, mean: lab.Array, scale: lab.Array) -> None:
        super().__init__()
        self.mean, self.scale = minigrad.tensor(mean).float(), minigrad.tensor(scale).float()

    def forward(self, x: Tensor) -> Tensor:
        return (
            (x - self.mean) @ self.scale if self.scale.ndim == 2 else (x - self.mean) * self.scale
        )


def raw(x: lab.Array, epsilon: float) -> Preprocess:
    return Preprocess(np.zeros(PIXELS), np.ones(PIXELS))


def standardised(x: lab.Array, epsilon: float) -> Preprocess:
    return Preprocess(x.mean(0), 1 / np.sqrt(x.var(0) + epsilon))


def whitened(x: lab.Array, epsilon: float) -> Preprocess:
    variances, directions = np.linalg.eigh(np.cov(x, rowvar=False))
    return Preprocess(x.mean(0), directions / np.sqrt(variances.clip(0) + epsilon) @ directions.T)


def trial(
    bench: lab.Bench, rate: float, fit: Any, activation: nn.Module, size: float, epsilon: float = 0
) -> lab.Run:
    x, _ = bench.train.thinned(5000).tensors()
    preprocess = fit(x.numpy(), epsilon)
    inputs = preprocess(x).numpy()
    preprocess.scale *= size / float(np.sqrt(np.mean(inputs**2)))
    model = nn.Sequential(preprocess, lab.mlp(activation, seed=bench.seed))
    run = lab.train(bench, model, bench.steps(STEPS), rate, points=bench.points(5))
    moments = np.linalg.eigvalsh(inputs.T @ inputs)[::-1]
    run.measured = {"spectrum": moments[:400] / moments[0], "condition": moments[0] / moments[99]}
    return run


def run(bench: lab.Bench) -> lab.Findings:
    arms: dict[str, lab.Runs] = {}
    for name, activation in ACTIVATIONS.items():
        for fit in raw, standardised, whitened:
            arm, one_run = f"{name}, {fit.__name__}", partial(trial, fit=fit, activation=activation)
            grid = {} if fit is raw else {"epsilon": EPSILONS}
            arms[arm] = lab.tuned_runs(
                bench, arm, one_run, RATES[name], by="loss", size=SIZES, **grid
            )

    def faster(name: str, ours: str, theirs: str, part: str) -> lab.Check:
        statement = f"With {name}s, the training loss is lower on {ours} than on {theirs} inputs"
        pair = arms[f"{name}, {ours}"], arms[f"{name}, {theirs}"]
        return lab.beats(
            statement,
            *pair,
            by="loss",
            lower=True,
            style=".3f",
            part=part,
        )

    def whiter(name: str) -> lab.Check:
        pair = (arms[f"{name}, {arm}"][0].last("condition") for arm in ("whitened", "standardised"))
        statement = f"With {name}s, the tuned whitening cuts the condition number by over 3 times"
        return lab.beats(statement, *pair, lower=True, factor=3, setup=True)

    scaled = [
        faster(name, "standardised", "raw", f"for standardising with {name}s")
        for name in ACTIVATIONS
    ]
    white = [faster(name, "whitened", "standardised", "for whitening") for name in ACTIVATIONS]
    sigmoid, relu = (
        f"standardising {a.leans('speeds training up', 'slows training', 'does nothing clear')}, "
        f"and whitening {b.leans('speeds it further', 'is slower than that', 'adds nothing clear')}"
        for a, b in zip(scaled, white)
    )
    answer = f"With sigmoids, {sigmoid}; with ReLUs, {relu}."
    losses = [f"{runs.last('loss').mean():.3f}" for runs in arms.values()]
    network = sum(p.numel() for p in arms["ReLU, raw"][0].model.parameters())
    return lab.Findings(
        answer=f"With sigmoids and ReLUs alike, {relu}." if sigmoid == relu else answer,
        summary=f"Raw, standardised and whitened inputs reach a training loss of "
        f"{', '.join(losses[:3])} with sigmoids and {', '.join(losses[3:])} with ReLUs; whitening "
        f"multiplies the forward pass's work by {1 + PIXELS**2 / network:.0f}.",
        checks=[*map(whiter, ACTIVATIONS), *scaled, *white],
        table=[
            {
                "network, inputs": arm,
                "condition": f"{runs[0].last('condition'):.3g}",
                "training loss": lab.spread(runs.last("loss"), ".3f"),
                "test accuracy, %": lab.spread(runs.final),
                "s to train": f"{runs.last('seconds').min():.2f}",
            }
            for arm, runs in arms.items()
        ],
        settings={"steps": bench.steps(STEPS)},
        numbers=arms,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    spectrum, *training = plotting.panels(figure, 3)
    for axes, name in zip(training, ACTIVATIONS):
        arms = {arm: numbers[f"{name}, {arm}"] for arm in ("raw", "standardised", "whitened")}
        plotting.curves(axes, arms, "loss", title=f"{name}s", ylabel="training loss", yscale="log")
    spectra = plotting.column(arms, "spectrum")
    labels = {"xlabel": "direction, largest first", "ylabel": "mean square, against the largest"}
    plotting.lines(
        spectrum, range(1, 401), spectra, title="The ReLUs' inputs", yscale="log", **labels
    )
