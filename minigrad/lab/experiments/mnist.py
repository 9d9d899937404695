"""Does BN train the paper's MNIST network faster, and steady its sigmoids' inputs?

The paper's Figure 1: black-and-white pixels, three hidden layers of 100 sigmoids, small Gaussian
weights, and plain SGD on batches of 60. The paper gives no rate or deviation; 0.5 and 0.01 give a
figure like its own. A third network has no BN, but a tuned rate and deviation. The percentiles are
those of the input to the first sigmoid of the last hidden layer; the check on them follows three
sigmoids. This runs on one seed, so a difference of a few tenths of a point means nothing.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import lab, nn, probe
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "With BN the network learns faster and ends more accurate, and the inputs of its sigmoids are "
    "more stable (Ioffe & Szegedy 2015, Figure 1)."
)
STEPS, RATE, STD, POINTS = 50_000, 0.5, 0.01, 100
RATES, STDS = (1.0, 3.0), (0.03, 0.1, 0.3)
GOALS, UNITS = (90, 95, 97), 3


def trial(bench: lab.Bench, rate: float, std: float, norm: nn.Module, points: int = 1) -> lab.Run:
    model = lab.mlp(norm, nn.Sigmoid(), std=std, seed=bench.seed)
    steps = bench.steps(STEPS)
    recorders = [probe.Recorder(model, max(steps // points, 1), unit) for unit in range(UNITS)]
    run = lab.train(bench, model, steps, rate, schedule=lab.constant, points=points)
    last_sigmoid = recorders[0].layers("unit_input")[-1]
    inputs = [recorder[last_sigmoid, "unit_input"] for recorder in recorders]
    run.measured = {
        "at": inputs[0].steps,
        "percentiles": inputs[0].values.T,
        "drift": [np.ptp(unit.values[:, 1]) for unit in inputs],  # the median's range
    }
    return run


def steps_to(runs: lab.Runs, accuracy: float) -> str:
    return lab.spread(runs.until(accuracy, "steps"), ",.0f", "never")


def run(bench: lab.Bench) -> lab.Findings:
    train, test = (replace(examples, binary=True) for examples in (bench.train, bench.test))
    bench = replace(bench, train=train, test=test, seeds=1)
    plain, bn = lab.plain_and_bn().values()
    tuned = lab.tune(bench, "without BN, tuned", partial(trial, norm=plain), RATES, std=STDS)
    setups = {
        "without BN": (RATE, STD, plain),
        "with BN": (RATE, STD, bn),
        "without BN, tuned": (tuned["rate"], tuned["std"], plain),
    }
    arms = {
        arm: lab.runs(
            bench, arm, partial(trial, rate=r, std=s, norm=n, points=bench.points(POINTS))
        )
        for arm, (r, s, n) in setups.items()
    }

    without, with_bn, well_tuned = arms.values()
    goal = without.final[0]
    return lab.Findings(
        summary=f"Test accuracy is {with_bn.final[0]:.1f}% with BN and {goal:.1f}% without, or "
        f"{well_tuned.final[0]:.1f}% with a tuned rate and initial weights. Steps to {goal:.1f}%: "
        f"{steps_to(with_bn, goal)}, {steps_to(without, goal)} and {steps_to(well_tuned, goal)}.",
        checks=[
            lab.beats(
                f"BN reaches the plain network's final {goal:.1f}% in fewer steps",
                with_bn.until(goal, "steps"),
                without.until(goal, "steps"),
                lower=True,
                style=",.0f",
                missing="never",
            ),
            lab.Check(
                f"BN ends more than {lab.MARGIN} points more accurate",
                bool(with_bn.final[0] > goal + lab.MARGIN),
                f"{with_bn.final[0]:.2f} against {goal:.2f}",
            ),
            lab.beats(
                "The median of each sigmoid's input covers a smaller range with BN",
                with_bn.measured("drift"),
                without.measured("drift"),
                lower=True,
            ),
        ],
        table=[
            {"network": arm, "rate": f"{setups[arm][0]:g}", "initial std": f"{setups[arm][1]:g}"}
            | {"test accuracy": f"{runs.final[0]:.2f}%"}
            | {f"steps to {g}%": steps_to(runs, g) for g in GOALS}
            | {"seconds": f"{runs[0].seconds[-1]:.1f}"}
            for arm, runs in arms.items()
        ],
        settings={"seeds": 1, "steps": bench.steps(STEPS), "batch": 60, "rate": RATE, "std": STD},
        numbers=arms,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    accuracy, *inputs = plotting.panels(figure, 3)
    plotting.curves(accuracy, numbers, "accuracy", title="Accuracy", ylabel="test accuracy, %")
    highest = max(np.max(arm["accuracy"]) for arm in numbers.values())
    accuracy.set_ylim(highest - 12, highest + 1)
    inputs[1].sharey(inputs[0])
    for axes, color, arm in zip(inputs, plotting.COLORS, numbers):
        at = numbers[arm]["at"][0]
        low, median, high = np.array(numbers[arm]["percentiles"][0], float)
        axes.fill_between(at, low, high, color=color, alpha=0.25, label="15th to 85th percentile")
        axes.plot(at, median, color=color, label="median")
        axes.set(title=f"One sigmoid's input, {arm}", xlabel="training step", ylabel="input")
        axes.legend()
