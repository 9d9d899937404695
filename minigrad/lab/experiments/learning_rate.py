"""Does BN allow larger rates, and is that all of its gain?

Eight hidden layers of ReLUs, with and without BN, at each rate of a ladder. The rates that the
checks use are tuned beforehand on other seeds, so that none is picked for its luck. A rate trains
if it ends within 3 points of the best mean accuracy of either network.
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
STEPS, DEPTH = 1000, 8
RATES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


def trial(bench: lab.Bench, rate: float, norm: nn.Module) -> lab.Run:
    model = lab.mlp(norm, nn.ReLU(), depth=DEPTH, seed=bench.seed)
    return lab.train(bench, model, bench.steps(STEPS), rate)


def run(bench: lab.Bench) -> lab.Findings:
    trials = {arm: partial(trial, norm=norm) for arm, norm in lab.plain_and_bn().items()}
    usual, own = (lab.tune(bench, arm, trials[arm])["rate"] for arm in trials)
    tenfold = float(f"{10 * usual:g}")
    rates = sorted({*RATES, usual, own, tenfold})
    plain, bn = (
        {r: lab.runs(bench, f"{arm} at {r:g}", partial(trials[arm], rate=r)) for r in rates}
        for arm in trials
    )
    sweep = lab.Sweep(rates, {"plain": list(plain.values()), "BN": list(bn.values())})

    checks = [
        lab.beats(
            f"At ten times the plain network's rate, {tenfold:g}, BN beats it",
            bn[tenfold],
            plain[tenfold],
            part="for larger rates",
        ),
        lab.keeps_up(
            "There, BN keeps up with the plain network at its best",
            bn[tenfold],
            plain[usual],
            part="for larger rates",
        ),
        lab.beats(
            "With each at its tuned rate, BN beats plain",
            bn[own],
            plain[usual],
            part="for the gain",
        ),
        lab.keeps_up(
            f"At its own rate of {usual:g}, plain keeps up with BN",
            plain[usual],
            bn[usual],
            part="for the rate as its only cause",
        ),
    ]
    bears = lab.together(checks[:2]).says("trains well", "does not train well", "may train well")
    cause = (
        checks[3].says("explains all", "does not explain all", "may explain all") + " of its gain"
    )
    return lab.Findings(
        answer=f"BN {bears} at ten times the plain network's best rate; the larger rate {cause}.",
        summary=f"The rates that train are {sweep.span('BN')} with BN and {sweep.span('plain')} "
        f"without. The tuned plain network reaches {plain[usual].final.mean():.1f}%; BN gives "
        f"{bn[usual].final.mean():.1f}% at that rate, and {bn[own].final.mean():.1f}% at its own.",
        checks=checks,
        table=sweep.table("rate", "test accuracy, %"),
        settings={"steps": bench.steps(STEPS), "hidden layers": DEPTH},
        numbers=vars(sweep),
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    lab.plot_sweep(figure, numbers, xlabel="learning rate", ylabel="test accuracy, %")
