"""Does BN train the paper's network faster and better, and is that still so after tuning?

The paper's Figure 1: black-and-white pixels, three hidden layers of 100 sigmoids, small Gaussian
weights, and 50,000 steps of plain SGD at a constant rate. The paper gives no rate or deviation; 0.5
and 0.01 give a figure like its own, and are called its settings here. In a second pair, each
network has both tuned for its mean accuracy over up to 20,000 steps, which rewards a quick start as
well as a good end. Final accuracy is the mean of five tests in the last tenth of the run. Speed is
the steps to within a point of the final accuracy of the pair's plain network. Drift is the range
that a sigmoid's median input covers in training, averaged over the last hidden layer.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import Tensor, lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "With BN the network learns faster and ends more accurate, and the inputs of its sigmoids are "
    "more stable (Ioffe & Szegedy 2015, Figure 1)."
)
STEPS, SAMPLE_STEPS, SAMPLE_SIZE = 50_000, 6_000, 10_000
PAPER = {"rate": 0.5, "std": 0.01}
RATES, STDS, TUNING_STEPS = (1.0,), (0.01, 0.03, 0.1, 0.3), 20_000
POINTS, LAST_TESTS = 40, (0.92, 0.94, 0.96, 0.98, 1.0)
PAIRS = {"paper": "at the paper's settings", "tuned": "with both tuned"}


def trial(bench: lab.Bench, rate: float, std: float, norm: nn.Module, steps: int) -> lab.Run:
    model = lab.mlp(norm, nn.Sigmoid(), std=std, seed=bench.seed)
    last = [math.ceil(steps * share) for share in LAST_TESTS]
    points = lab.ever_wider(steps, bench.points(POINTS), first=0.005)
    fixed, _ = bench.train.thinned(500).tensors()
    at, percentiles = sorted({0, *points} - {steps}), []

    def watch(step: int, x: Tensor, y: Tensor) -> None:
        if step in at:  # on a copy, which leaves the moving averages alone
            inputs = copy.deepcopy(model[:-2])(fixed).detach().numpy()
            percentiles.append(np.percentile(inputs, [15, 50, 85], axis=0))

    run = lab.train(
        bench, model, steps, rate, schedule=lab.constant, points=points + last, watch=watch
    )
    history = np.full((len(at), 3, lab.WIDTH), np.nan)  # stays NaN after a divergence
    history[: len(percentiles)] = percentiles
    run.measured = {
        "final": np.mean([run.accuracy[run.steps.index(step)] for step in last]),
        "mean error": 100 - np.average(run.accuracy, weights=np.diff([0, *run.steps])),
        "at": at,
        "percentiles": history[:, :, 0].T,
        "drift": np.ptp(history[:, 1], axis=0).mean(),
    }
    return run


def judge(plain: lab.Runs, bn: lab.Runs, when: str) -> list[lab.Check]:
    def steps(runs: lab.Runs) -> lab.Array:
        return runs.until(plain.final - 1, "steps")

    speed = {"by": steps, "lower": True, "style": ",.0f", "missing": "never"}
    checks = {
        "accuracy": lab.beats(f"BN ends more accurate, {when}", bn, plain),
        "speed": lab.beats(f"BN needs fewer steps, {when}", bn, plain, **speed),
        "drift": lab.beats(f"BN's sigmoids drift less, {when}", bn, plain, by="drift", lower=True),
    }
    for check in checks.values():
        alike = [quality for quality, other in checks.items() if other.holds == check.holds]
        check.part = when if len(alike) == len(checks) else f"for {' and '.join(alike)} {when}"
    return list(checks.values())


def run(bench: lab.Bench) -> lab.Findings:
    train, test = (replace(examples, binary=True) for examples in (bench.train, bench.test))
    bench = replace(bench, train=train, test=test)
    steps = bench.steps(STEPS if len(train) > SAMPLE_SIZE else SAMPLE_STEPS)
    arms, table = {}, []
    for pair in PAIRS:
        for network, norm in lab.plain_and_bn().items():
            arm, one_run = f"{pair}, {network}", partial(trial, norm=norm, steps=steps)
            settings, brief = PAPER, partial(one_run, steps=min(steps, TUNING_STEPS))
            if pair == "tuned":
                settings = lab.tune(bench, arm, brief, RATES, by="mean error", std=STDS)
            runs = arms[arm] = lab.runs(bench, arm, partial(one_run, **settings))
            needed = runs.until(arms[f"{pair}, plain"].final - 1, "steps")
            table.append(
                {"network": arm, "rate": f"{settings['rate']:g}", "std": f"{settings['std']:g}"}
                | {"seeds": str(len(runs)), "test accuracy, %": lab.spread(runs.final)}
                | {"steps to the pair's goal": lab.spread(needed, ",.0f", "never")}
            )

    paper, tuned = (
        judge(arms[f"{pair}, plain"], arms[f"{pair}, BN"], PAIRS[pair]) for pair in PAIRS
    )
    final = [f"{runs.final.mean():.1f}%" for runs in arms.values()]
    return lab.Findings(
        answer=f"At the paper's settings BN {in_words(paper, arms['paper, plain'])}; with "
        f"both networks tuned, it {in_words(tuned, arms['tuned, plain'])}.",
        summary=f"After {steps:,} steps{' (the paper has 50,000)' * (steps != STEPS)}, accuracy is "
        f"{final[1]} with BN and {final[0]} without at the paper's settings, and {final[3]} and "
        f"{final[2]} with both tuned.",
        checks=paper + tuned,
        table=table,
        settings={"steps": steps, "batch": 60},
        numbers=arms,
        runs=arms,
    )


def in_words(checks: list[lab.Check], plain: lab.Runs) -> str:
    accuracy, speed, _ = checks
    points, times = abs(accuracy.gain), math.exp(abs(speed.gain))
    higher, lower = (f"ends {points:.1f} points {way}" for way in ("higher", "lower"))
    fewer, more = (f"needs {times:.1f} times {way} steps" for way in ("fewer", "more"))
    ends = accuracy.leans(higher, lower, "ends with no clear lead")
    goal = plain.final.mean() - 1
    return f"{ends} and {speed.leans(fewer, more, 'is not clearly quicker')} to reach {goal:.1f}%"


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    figure.set_size_inches(plotting.WIDTH_INCHES, 7)
    grid = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=[5, 3])
    for (accuracy, inputs), (pair, when) in zip(grid.T, PAIRS.items()):
        arms = {"without BN": numbers[f"{pair}, plain"], "with BN": numbers[f"{pair}, BN"]}
        named = {f"{name}: ends at {np.mean(a['final']):.1f}%": a for name, a in arms.items()}
        plotting.curves(accuracy, named, "accuracy", ylabel="test accuracy, %", ylim=(0, 100))
        accuracy.set_title(when.capitalize(), fontsize=12)
        accuracy.legend(fontsize=10.5)
        for color, dash, arm in zip(plotting.COLORS, plotting.DASHES, arms.values()):
            at, (low, median, high) = arm["at"][0], np.array(arm["percentiles"][0], float)
            inputs.fill_between(at, low, high, color=color, alpha=0.2, linewidth=0)
            inputs.plot(at, median, color=color, ls=dash)
        inputs.set_title("One sigmoid's input: median, and 15th to 85th percentile")
        inputs.set(xlabel="training step, on a logarithmic scale", ylabel="input")
        plotting.log_steps(inputs, arm["steps"])
    for axes in grid.flat:
        axes.label_outer()
