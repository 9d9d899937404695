"""How much less does the initial scale matter?

Three hidden layers of ReLUs, with and without BN. Their initial weights are multiplied by a gain,
where 1 is the usual sqrt(2 / inputs). The output layer, which no BN follows, is left alone. The
rate is tuned anew for each gain and network. BN is ahead at a gain of 1 already, so what is judged
is how much accuracy each network loses against its own at that gain.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from minigrad import lab, nn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = "BN lets us be less careful about initialisation (Ioffe & Szegedy 2015, abstract)."
STEPS = 1000
GAINS = (0.01, 0.1, 1.0, 10.0, 100.0)


def run(bench: lab.Bench) -> lab.Findings:
    norms = lab.plain_and_bn()
    arms = {
        f"{arm} at {gain:g}": partial(lab.mlp, norm, nn.ReLU(), gain=gain)
        for arm, norm in norms.items()
        for gain in GAINS
    }
    found = lab.compare(arms, bench, steps=STEPS, rates=lab.WIDE_RATES)
    sweep = lab.Sweep(GAINS, {arm: [found.runs[f"{arm} at {g:g}"] for g in GAINS] for arm in norms})

    def loses_less(gain: float, part: str) -> lab.Check:
        pairs = [[found.runs[f"{arm} at {g:g}"] for g in (1, gain)] for arm in ("BN", "plain")]
        statement = f"At a gain of {gain:g}, BN loses fewer points than the plain network"
        bn, plain = (lab.difference(usual, scaled) for usual, scaled in pairs)
        used = [*pairs[0], *pairs[1]]
        return lab.beats(
            statement, bn, plain, lower=True, margin=bench.margin, arms=used, part=part
        )

    small = [loses_less(gain, "for small weights") for gain in GAINS if gain < 1]
    large = [loses_less(gain, "for large weights") for gain in GAINS if gain > 1]
    words = "matter less with BN", "do not always matter less with BN", "may matter less with BN"
    too_small, too_large = (lab.together(checks).says(*words) for checks in (small, large))
    answer = f"Initial weights that are too small {too_small}; too large ones {too_large}."
    if too_small == too_large:
        answer = f"Poor initial weights {too_small}, whether they are too small or too large."
    return lab.Findings(
        answer=answer,
        summary=f"The gains that end within 3 points of the best are {sweep.span('BN')} with BN "
        f"and {sweep.span('plain')} without.",
        checks=small + large,
        table=found.table,
        settings=found.settings,
        numbers=vars(sweep),
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    lab.plot_sweep(figure, numbers, xlabel="gain on the initial weights", ylabel="test accuracy, %")
