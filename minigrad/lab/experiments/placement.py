"""Should BN go before or after the activation?

Three hidden layers of sigmoids or of ReLUs, with BN before each activation, after it, or nowhere.
Each arm trains at its own tuned rate.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from minigrad import lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = "BN works better before the activation than after it (Ioffe & Szegedy 2015, section 3.2)."
STEPS = 3000
ACTIVATIONS = {"sigmoid": nn.Sigmoid, "ReLU": nn.ReLU}


def trial(bench: lab.Bench, rate: float, hidden: list[nn.Module]) -> lab.Run:
    return lab.train(bench, lab.mlp(*hidden, seed=bench.seed), bench.steps(STEPS), rate)


def run(bench: lab.Bench) -> lab.Findings:
    final: dict[str, dict[str, lab.Array]] = {}
    for name, activation in ACTIVATIONS.items():
        arms: dict[str, list[nn.Module]] = {
            "no BN": [activation()],
            "BN before": [nn.BatchNorm1d(lab.WIDTH), activation()],
            "BN after": [activation(), nn.BatchNorm1d(lab.WIDTH)],
        }
        final[name] = {
            arm: lab.tuned_runs(bench, f"{name}, {arm}", partial(trial, hidden=hidden)).final
            for arm, hidden in arms.items()
        }

    before_after = [
        f"{arms['BN before'].mean():.1f}% before and {arms['BN after'].mean():.1f}% after a {name}"
        for name, arms in final.items()
    ]
    return lab.Findings(
        summary=f"BN gives {'; '.join(before_after)}.",
        checks=[
            lab.beats(f"Before a {name} beats after it", arms["BN before"], arms["BN after"])
            for name, arms in final.items()
        ],
        table=[
            {"test accuracy, %": name} | {arm: lab.spread(seeds) for arm, seeds in arms.items()}
            for name, arms in final.items()
        ],
        settings={"steps": bench.steps(STEPS)},
        numbers=final,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    panels = plotting.panels(figure, len(numbers), sharex=True)
    for axes, (name, arms) in zip(panels, numbers.items()):
        plotting.dots(axes, arms, title=f"{name} network", xlabel="test accuracy, %")
