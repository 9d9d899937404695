"""How much wider is the range of rates that train, and is BN's gain only the larger rate?

Eight hidden layers of ReLUs, with and without BN, at each rate of a ladder. A rate trains if every
seed ends within 3 points of the best mean accuracy of either network. Rates are chosen from these
results, so all of them are measured on the validation split.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "BN allows much larger learning rates (Ioffe & Szegedy 2015, section 3.3), and its gain comes "
    "from them: at the plain network's rate it does no better (Bjorck et al. 2018)."
)
STEPS, DEPTH, TOLERANCE = 1200, 8, 3.0
RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


def trial(bench: lab.Bench, rate: float, norm: nn.Module) -> lab.Run:
    model = lab.mlp(norm, nn.ReLU(), depth=DEPTH, seed=bench.seed)
    return lab.train(bench, model, bench.steps(STEPS), rate)


def run(bench: lab.Bench) -> lab.Findings:
    bench = bench.validation()
    final = {}  # arm -> (seeds, rates)
    for arm, norm in lab.plain_and_bn().items():
        sweep = [lab.runs(bench, f"{arm} at {r}", partial(trial, rate=r, norm=norm)) for r in RATES]
        final[arm] = np.stack([runs.final for runs in sweep], axis=1)

    bar = max(sweep.mean(0).max() for sweep in final.values()) - TOLERANCE
    trains = {arm: np.array(RATES)[sweep.min(0) >= bar] for arm, sweep in final.items()}
    span = {arm: f"{r[0]:g} to {r[-1]:g}" if len(r) else "none" for arm, r in trains.items()}
    plain, bn = final["plain"], final["BN"]
    plain_best, bn_best = plain.mean(0).argmax(), bn.mean(0).argmax()
    spans = f"{span['BN']} against {span['plain']}"
    return lab.Findings(
        summary=f"The rates that train are {span['BN']} with BN and {span['plain']} without. The "
        f"plain network's best is {plain[:, plain_best].mean():.1f}%; BN gives "
        f"{bn[:, plain_best].mean():.1f}% at that rate, {bn[:, bn_best].mean():.1f}% at its own.",
        checks=[
            lab.Check("More rates train with BN", len(trains["BN"]) > len(trains["plain"]), spans),
            lab.Check(
                "A larger rate trains with BN",
                bool(trains["BN"].max(initial=0) > trains["plain"].max(initial=0)),
                spans,
            ),
            lab.beats("At its best rate, BN beats plain", bn[:, bn_best], plain[:, plain_best]),
            lab.keeps_up(
                f"At its own best rate of {RATES[plain_best]:g}, plain keeps up with BN",
                plain[:, plain_best],
                bn[:, plain_best],
            ),
        ],
        table=[
            {"rate": f"{rate:g}"}
            | {f"{arm}, validation accuracy, %": lab.spread(final[arm][:, i]) for arm in final}
            for i, rate in enumerate(RATES)
        ],
        settings={"steps": bench.steps(STEPS), "hidden layers": DEPTH},
        numbers={"rates": RATES, "final": final, "bar": bar},
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    whole, top = plotting.panels(figure, 2)
    for axes, title in (whole, "The whole sweep"), (top, "The top of it"):
        axes.axhline(numbers["bar"], color="grey", linewidth=1, label="trains, above this line")
        labels = {"title": title, "xlabel": "learning rate", "ylabel": "validation accuracy, %"}
        plotting.lines(axes, numbers["rates"], numbers["final"], **labels)
        plotting.log_ticks(axes, numbers["rates"])
    top.set_ylim(numbers["bar"] - TOLERANCE, numbers["bar"] + TOLERANCE + 1)
