"""How much wider is the range of rates that train, and is BN's gain only the larger rate?

Eight hidden layers of ReLUs, with and without BN, at each rate of a ladder. A rate trains if every
seed ends within 3 points of the best mean accuracy of either network. Rates are chosen from these
results, so all of them are measured on the validation split.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from minigrad import lab, nn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "BN allows much larger learning rates (Ioffe & Szegedy 2015, section 3.3), and its gain comes "
    "from them: at the plain network's rate it does no better (Bjorck et al. 2018)."
)
STEPS, DEPTH = 1200, 8
RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


def trial(bench: lab.Bench, rate: float, norm: nn.Module) -> lab.Run:
    model = lab.mlp(norm, nn.ReLU(), depth=DEPTH, seed=bench.seed)
    return lab.train(bench, model, bench.steps(STEPS), rate)


def run(bench: lab.Bench) -> lab.Findings:
    bench = bench.validation()
    arms = {
        arm: [lab.runs(bench, f"{arm} at {r}", partial(trial, rate=r, norm=norm)) for r in RATES]
        for arm, norm in lab.plain_and_bn().items()
    }
    sweep = lab.Sweep(RATES, arms)
    plain, bn = sweep.final["plain"], sweep.final["BN"]
    plain_best, bn_best = plain.mean(0).argmax(), bn.mean(0).argmax()
    largest = {arm: max(sweep.trains(arm), default=0) for arm in arms}
    return lab.Findings(
        summary=f"The rates that train are {sweep.span('BN')} with BN and {sweep.span('plain')} "
        f"without. The plain network's best is {plain[:, plain_best].mean():.1f}%; BN gives "
        f"{bn[:, plain_best].mean():.1f}% at that rate, {bn[:, bn_best].mean():.1f}% at its own.",
        checks=[
            sweep.wider("More rates train with BN", "BN", "plain"),
            lab.beats("A larger rate trains with BN", largest["BN"], largest["plain"], style="g"),
            lab.beats("At its best rate, BN beats plain", bn[:, bn_best], plain[:, plain_best]),
            lab.keeps_up(
                f"At its own best rate of {RATES[plain_best]:g}, plain keeps up with BN",
                plain[:, plain_best],
                bn[:, plain_best],
            ),
        ],
        table=sweep.table("rate", "validation accuracy, %"),
        settings={"steps": bench.steps(STEPS), "hidden layers": DEPTH},
        numbers=vars(sweep),
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    lab.plot_sweep(figure, numbers, xlabel="learning rate", ylabel="validation accuracy, %")
