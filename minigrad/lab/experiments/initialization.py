"""How much less does the initial scale matter?

Three hidden layers of ReLUs, with and without BN. The initial weights are multiplied by a gain,
where 1 is the usual sqrt(2 / inputs). That includes the output layer's, which no BN follows. The
rate is tuned anew for each gain and network. A gain trains if every seed ends within 3 points of
the best mean accuracy of either network.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from minigrad import lab, nn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = "BN lets us be less careful about initialisation (Ioffe & Szegedy 2015, abstract)."
STEPS = 1000
GAINS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)


def trial(bench: lab.Bench, rate: float, norm: nn.Module, gain: float) -> lab.Run:
    model = lab.mlp(norm, nn.ReLU(), gain=gain, seed=bench.seed)
    return lab.train(bench, model, bench.steps(STEPS), rate)


def run(bench: lab.Bench) -> lab.Findings:
    def runs(arm: str, norm: nn.Module, gain: float) -> lab.Runs:
        one_run = partial(trial, norm=norm, gain=gain)
        return lab.tuned_runs(bench, f"{arm} at {gain:g}", one_run, lab.WIDE_RATES)

    norms = lab.plain_and_bn()
    sweep = lab.Sweep(GAINS, {arm: [runs(arm, norms[arm], g) for g in GAINS] for arm in norms})
    plain, bn = sweep.final.values()
    least = (bn - plain).mean(0).argmin()
    return lab.Findings(
        summary=f"The gains that train are {sweep.span('BN')} with BN and {sweep.span('plain')} "
        f"without. BN compares worst at a gain of {GAINS[least]:g}, with "
        f"{bn[:, least].mean():.1f}% against {plain[:, least].mean():.1f}%.",
        checks=[
            sweep.wider("More gains train with BN", "BN", "plain"),
            lab.keeps_up(
                f"BN keeps up with plain at every gain, even {GAINS[least]:g}",
                bn[:, least],
                plain[:, least],
            ),
        ],
        table=sweep.table("gain", "test accuracy, %"),
        settings={"steps": bench.steps(STEPS)},
        numbers=vars(sweep),
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    lab.plot_sweep(figure, numbers, xlabel="gain on the initial weights", ylabel="test accuracy, %")
