"""Raw, standardised and whitened inputs: what does each gain and cost?

Three hidden layers of sigmoids without BN, on pixels from 0 to 1, on pixels standardised one by
one, and on pixels that are also decorrelated (ZCA). Some pixels hardly vary, so an epsilon is added
to each variance; it is tuned along with the rate. The condition number is the largest mean square
of the inputs in any direction, over the 100th largest.
"""

from __future__ import annotations

import time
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
EPSILONS = (0.001, 0.01, 0.1)  # larger ones would hardly normalise: no pixel's variance is over 0.2
RATES = (1.0, 3.0)


class Preprocess(nn.Module):
    """(x - mean) times a fixed matrix, or times a fixed factor for each pixel."""

    def __init__(self, mean: lab.Array, scale: lab.Array) -> None:
        super().__init__()
        self.mean, self.scale = minigrad.tensor(mean).float(), minigrad.tensor(scale).float()

    def forward(self, x: Tensor) -> Tensor:
        return (
            (x - self.mean) @ self.scale if self.scale.ndim == 2 else (x - self.mean) * self.scale
        )


def raw(x: lab.Array, epsilon: float) -> nn.Module:
    return nn.Identity()


def standardised(x: lab.Array, epsilon: float) -> nn.Module:
    return Preprocess(x.mean(0), 1 / np.sqrt(x.var(0) + epsilon))


def whitened(x: lab.Array, epsilon: float) -> nn.Module:
    variances, directions = np.linalg.eigh(np.cov(x, rowvar=False))
    return Preprocess(x.mean(0), directions / np.sqrt(variances + epsilon) @ directions.T)


def trial(bench: lab.Bench, rate: float, fit: Any, epsilon: float = 0) -> lab.Run:
    x, _ = bench.train.thinned(5000).tensors()
    start = time.perf_counter()
    preprocess = fit(x.numpy(), epsilon)
    fitting = time.perf_counter() - start
    model = nn.Sequential(preprocess, lab.mlp(nn.Sigmoid(), seed=bench.seed))
    run = lab.train(bench, model, bench.steps(STEPS), rate, points=bench.points(5))
    inputs = preprocess(x).numpy()
    moments = np.linalg.eigvalsh(inputs.T @ inputs / len(inputs))[::-1]
    run.measured = {"fitting": fitting, "spectrum": moments[:400] / moments[0]}
    return run


def run(bench: lab.Bench) -> lab.Findings:
    arms = {"raw": lab.tuned_runs(bench, "raw", partial(trial, fit=raw), RATES)}
    for fit in standardised, whitened:
        one_run = partial(trial, fit=fit)
        arms[fit.__name__] = lab.tuned_runs(bench, fit.__name__, one_run, RATES, epsilon=EPSILONS)

    loss = {arm: runs.last("loss") for arm, runs in arms.items()}
    network = sum(p.numel() for p in arms["raw"][0].model.parameters())
    work = dict.fromkeys(arms, network)  # multiplications in one example's forward pass
    work["standardised"] += PIXELS
    work["whitened"] += PIXELS**2
    return lab.Findings(
        summary="Raw, standardised and whitened inputs reach a training loss of "
        + ", ".join(f"{seeds.mean():.3f}" for seeds in loss.values())
        + " and a test accuracy of "
        + ", ".join(f"{runs.final.mean():.1f}%" for runs in arms.values())
        + f"; whitening multiplies the forward pass's work by {work['whitened'] / network:.0f}.",
        checks=[
            lab.beats(
                f"Training loss is lower on {better} than on {worse} inputs",
                loss[better],
                loss[worse],
                lower=True,
                style=".3f",
            )
            for better, worse in [("standardised", "raw"), ("whitened", "standardised")]
        ],
        table=[
            {
                "inputs": arm,
                "condition": f"{1 / runs[0].measured['spectrum'][99]:.3g}",
                "training loss": lab.spread(loss[arm], ".3f"),
                "test accuracy, %": lab.spread(runs.final),
                "work": f"{work[arm] / network:.2f}x",
                "s to fit": f"{runs.measured('fitting').min():.2f}",
                "s to train": f"{runs.last('seconds').min():.2f}",
            }
            for arm, runs in arms.items()
        ],
        settings={"steps": bench.steps(STEPS)},
        numbers=arms,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    spectrum, loss, accuracy = plotting.panels(figure, 3)
    spectra = plotting.column(numbers, "spectrum")
    labels = {"xlabel": "direction, largest first", "ylabel": "mean square, against the largest"}
    plotting.lines(spectrum, range(1, 401), spectra, title="The inputs", yscale="log", **labels)
    plotting.curves(loss, numbers, "loss", title="Training", ylabel="training loss", yscale="log")
    plotting.curves(accuracy, numbers, "accuracy", title="Testing", ylabel="test accuracy, %")
