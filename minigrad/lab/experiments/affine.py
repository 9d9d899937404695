"""Do gamma and beta matter?

Three hidden layers of ReLUs or of sigmoids, with BN taken apart: none of it, only the centring,
only the scaling, both but no gamma and beta, and all of it. Each arm trains at its own tuned rate.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import minigrad
from minigrad import Tensor, lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "Normalising alone restricts what a layer can represent, so BN needs gamma and beta "
    "(Ioffe & Szegedy 2015, section 3)."
)
STEPS = 2500
ACTIVATIONS = {"ReLU": nn.ReLU, "sigmoid": nn.Sigmoid}


class Centre(nn.Module):
    """The first half of BN: subtract the batch's mean, or its moving average in eval mode."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = minigrad.zeros(lab.WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x - self.mean
        mean = x.mean(0)
        self.mean = 0.9 * self.mean + 0.1 * mean.detach()
        return x - mean


class Scale(nn.Module):
    """The second half: divide by the batch's deviation, or its moving average in eval mode."""

    def __init__(self) -> None:
        super().__init__()
        self.deviation = minigrad.ones(lab.WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x / self.deviation
        deviation = (x.var(0, correction=0) + 1e-5).sqrt()
        self.deviation = 0.9 * self.deviation + 0.1 * deviation.detach()
        return x / deviation


def trial(bench: lab.Bench, rate: float, hidden: list[nn.Module]) -> lab.Run:
    return lab.train(bench, lab.mlp(*hidden, seed=bench.seed), bench.steps(STEPS), rate)


def run(bench: lab.Bench) -> lab.Findings:
    norms = {
        "no BN": nn.Identity(),
        "full BN": nn.BatchNorm1d(lab.WIDTH),
        "no gamma, beta": nn.BatchNorm1d(lab.WIDTH, affine=False),
        "centring only": Centre(),
        "scaling only": Scale(),
    }
    final: dict[str, dict[str, lab.Array]] = {name: {} for name in ACTIVATIONS}
    for name, activation in ACTIVATIONS.items():
        for arm, norm in norms.items():
            one_run = partial(trial, hidden=[norm, activation()])
            final[name][arm] = lab.tuned_runs(bench, f"{name}, {arm}", one_run).final

    gain = {name: arms["full BN"] - arms["no gamma, beta"] for name, arms in final.items()}
    return lab.Findings(
        summary=f"Gamma and beta change accuracy by {gain['ReLU'].mean():+.1f} points with ReLUs "
        f"and by {gain['sigmoid'].mean():+.1f} with sigmoids.",
        checks=[
            lab.beats(
                f"With {name}s, full BN beats BN without gamma and beta",
                arms["full BN"],
                arms["no gamma, beta"],
            )
            for name, arms in final.items()
        ],
        table=[
            {"test accuracy, %": arm} | {name: lab.spread(final[name][arm]) for name in final}
            for arm in norms
        ],
        settings={"steps": bench.steps(STEPS)},
        numbers=final,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    for axes, (name, arms) in zip(plotting.panels(figure, len(numbers)), numbers.items()):
        plotting.dots(axes, arms, title=f"{name} network", xlabel="test accuracy, %")
