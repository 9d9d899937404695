"""Should BN go before or after the activation?

Three hidden layers of sigmoids or of ReLUs, with BN before each activation, after it, or nowhere.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from minigrad import lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = "BN works better before the activation than after it (Ioffe & Szegedy 2015, section 3.2)."
STEPS = 2500
ACTIVATIONS = {"ReLU": nn.ReLU(), "sigmoid": nn.Sigmoid()}


def run(bench: lab.Bench) -> lab.Findings:
    bn, arms = nn.BatchNorm1d(lab.WIDTH), {}
    for name, activation in ACTIVATIONS.items():
        arms[f"{name}, no BN"] = partial(lab.mlp, activation)
        arms[f"{name}, BN before"] = partial(lab.mlp, bn, activation)
        arms[f"{name}, BN after"] = partial(lab.mlp, activation, bn)
    found = lab.compare(arms, bench, steps=STEPS, rates=lab.RATES)

    found.checks = relu, sigmoid = [
        lab.beats(
            f"BN before a {name} beats BN after it",
            found.runs[f"{name}, BN before"],
            found.runs[f"{name}, BN after"],
            part=f"with {name}s",
        )
        for name in ACTIVATIONS
    ]

    def better(check: lab.Check) -> str:
        side = check.leans("before is better", "after is better", "it makes no clear difference")
        return side.replace(" is ", " is a little ") if abs(check.gain) < check.margin else side

    found.answer = f"With ReLUs, {better(relu)}; with sigmoids, {better(sigmoid)}."
    found.summary = (
        f"Putting BN first changes accuracy by {relu.gain:+.1f} points with ReLUs and by "
        f"{sigmoid.gain:+.1f} with sigmoids."
    )
    return found


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    plotting.dots_by_group(figure, numbers["arms"], xlabel="test accuracy, %")
