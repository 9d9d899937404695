"""How much less does the initial scale matter?

Three hidden layers of ReLUs, with and without BN. Every layer's initial weights are multiplied by
a gain, where 1 is the usual sqrt(2 / inputs). The rate is tuned anew for each gain and network. A
gain trains if every seed ends within 3 points of the best mean accuracy of either network.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = "BN lets us be less careful about initialisation (Ioffe & Szegedy 2015, abstract)."
STEPS, TOLERANCE = 1000, 3.0
GAINS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
RATES = (1e-7, 1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, *lab.RATES, 30.0)  # large weights need tiny ones


def trial(bench: lab.Bench, rate: float, norm: nn.Module, gain: float) -> lab.Run:
    model = lab.mlp(norm, nn.ReLU(), gain=gain, seed=bench.seed)
    return lab.train(bench, model, bench.steps(STEPS), rate)


def run(bench: lab.Bench) -> lab.Findings:
    final = {}  # arm -> (seeds, gains)
    for arm, norm in lab.plain_and_bn().items():
        sweep = [
            lab.tuned_runs(bench, f"{arm} at {g:g}", partial(trial, norm=norm, gain=g), RATES)
            for g in GAINS
        ]
        final[arm] = np.stack([runs.final for runs in sweep], axis=1)

    bar = max(sweep.mean(0).max() for sweep in final.values()) - TOLERANCE
    trains = {arm: np.array(GAINS)[sweep.min(0) >= bar] for arm, sweep in final.items()}
    span = {arm: f"{g[0]:g} to {g[-1]:g}" if len(g) else "none" for arm, g in trains.items()}
    worst = {arm: sweep.min(1) for arm, sweep in final.items()}
    return lab.Findings(
        summary=f"The gains that train are {span['BN']} with BN and {span['plain']} without.",
        checks=[
            lab.Check(
                "More gains train with BN",
                len(trains["BN"]) > len(trains["plain"]),
                f"{span['BN']} against {span['plain']}",
            ),
            lab.beats("BN at its worst gain beats plain at its worst", worst["BN"], worst["plain"]),
        ],
        table=[
            {"gain": f"{gain:g}"}
            | {f"{arm}, test accuracy, %": lab.spread(final[arm][:, i]) for arm in final}
            for i, gain in enumerate(GAINS)
        ],
        settings={"steps": bench.steps(STEPS)},
        numbers={"gains": GAINS, "final": final, "bar": bar},
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    whole, top = plotting.panels(figure, 2)
    for axes, title in (whole, "The whole sweep"), (top, "The top of it"):
        axes.axhline(numbers["bar"], color="grey", linewidth=1, label="trains, above this line")
        labels = {"xlabel": "gain on the initial weights", "ylabel": "test accuracy, %"}
        plotting.lines(axes, numbers["gains"], numbers["final"], title=title, **labels)
        plotting.log_ticks(axes, numbers["gains"])
    top.set_ylim(numbers["bar"] - TOLERANCE, numbers["bar"] + TOLERANCE + 1)
