"""Do gamma and beta matter?

Three hidden layers of ReLUs or of sigmoids, with BN taken apart: none of it, only the centring,
only the scaling, both but no gamma and beta, and all of it.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from minigrad import Tensor, lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "Normalising alone restricts what a layer can represent, so BN needs gamma and beta "
    "(Ioffe & Szegedy 2015, section 3)."
)
STEPS = 2000
ACTIVATIONS = {"ReLU": nn.ReLU(), "sigmoid": nn.Sigmoid()}


class Half(nn.BatchNorm1d):
    """Only BN's centring, or only its scaling."""

    def __init__(self, centre: bool) -> None:
        super().__init__(lab.WIDTH, affine=False)
        self.centre = centre

    def forward(self, x: Tensor) -> Tensor:
        super().forward(x)  # keeps the moving averages
        assert self.running_mean is not None and self.running_var is not None
        if self.centre:
            return x - (x.mean(0) if self.training else self.running_mean)
        return (
            x / ((x.var(0, correction=0) if self.training else self.running_var) + self.eps).sqrt()
        )


def run(bench: lab.Bench) -> lab.Findings:
    norms = {
        "no BN": nn.Identity(),
        "full BN": nn.BatchNorm1d(lab.WIDTH),
        "no gamma, beta": nn.BatchNorm1d(lab.WIDTH, affine=False),
        "centring only": Half(centre=True),
        "scaling only": nn.Sequential(Half(centre=False)),  # wrapped, so that the bias stays
    }
    arms = {
        f"{name}, {arm}": partial(lab.mlp, norm, activation)
        for name, activation in ACTIVATIONS.items()
        for arm, norm in norms.items()
    }
    found = lab.compare(arms, bench, steps=STEPS, rates=lab.RATES)

    found.checks = relu, sigmoid = [
        lab.beats(
            f"With {name}s, full BN beats BN without gamma and beta",
            found.runs[f"{name}, full BN"],
            found.runs[f"{name}, no gamma, beta"],
            part=f"with {name}s",
        )
        for name in ACTIVATIONS
    ]
    words = {
        "beats": "help",
        "loses to": "hurt",
        "draws level with": "make no difference that counts",
    }
    said = [words.get(c.relation) or c.says("", "do not help", "may help") for c in found.checks]
    found.answer = f"With ReLUs, gamma and beta {said[0]}; with sigmoids, they {said[1]}."
    found.summary = (
        f"Gamma and beta change accuracy by {relu.gain:+.1f} points with ReLUs and by "
        f"{sigmoid.gain:+.1f} with sigmoids."
    )
    return found


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    plotting.dots_by_group(figure, numbers["arms"], xlabel="test accuracy, %")
