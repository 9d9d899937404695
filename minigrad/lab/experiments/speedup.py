"""How many fewer steps does BN need on an Inception-style network?

The paper's Figures 2 and 3, in small. The baseline has dropout, local response normalisation, L2
and random brightness and contrast, and its rate and decay are tuned. BN-Baseline only adds BN.
BN-x5 also takes five times the rate, decays it six times faster, drops the dropout and the LRN, and
has a fifth of the L2 and less distortion. The two plain controls have all those changes too, so
they differ only in BN. The paper's more thorough shuffling is left out, since all arms share one
order. The goal is the baseline's final accuracy on the same seed, and a run that never reaches it
counts with its whole length. Curves use 2,000 test images, and final accuracies all of them. The
ensemble averages the seeds' BN-x30 networks; being only one, it is not judged.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import minigrad
from minigrad import Tensor, lab, nn
from minigrad.lab import plotting
from minigrad.lab.inception import inception

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "BN alone reaches the baseline's best accuracy in under half the steps, and BN-x5 in 14 times "
    "fewer; BN ends more accurate, and can train sigmoids (Ioffe & Szegedy 2015, section 4.2)."
)
STEPS, BATCH, MOMENTUM, POINTS = 1500, 32, 0.9, 25
RATES, DECAYS = (0.03, 0.1), (1.0, 0.3, 0.03)  # the rate's factor over the whole run


@dataclass(frozen=True)
class Recipe:
    paper: str  # its times fewer steps and best accuracy on ImageNet
    bn: bool = False
    activation: type[nn.Module] = nn.ReLU
    rate: float = 1  # times the baseline's
    decay: float = 1  # times as fast as the baseline's
    dropout: float = 0.4
    lrn: bool = True
    l2: float = 1e-4
    distortion: float = 0.3


X5 = Recipe("14.8, 73.0%", True, rate=5, decay=6, dropout=0, lrn=False, l2=2e-5, distortion=0.1)
RECIPES = {
    "baseline": Recipe("1.0, 72.2%"),
    "BN-Baseline": Recipe("2.3, 72.7%", bn=True),
    "BN-x5": X5,
    "BN-x30": replace(X5, paper="11.5, 74.8%", rate=30),
    "BN-x5-Sigmoid": replace(X5, paper="never, 69.8%", activation=nn.Sigmoid),
    "plain x5": replace(X5, paper="diverged", bn=False),
    "plain x5 sigmoid": replace(X5, paper="chance", bn=False, activation=nn.Sigmoid),
}


class Distort(nn.Module):
    """Rows of pixels become images; in training, each with a random contrast and brightness."""

    def __init__(self, strength: float) -> None:
        super().__init__()
        self.strength = strength

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            contrast, brightness = self.strength * (2 * minigrad.rand(2, len(x), 1) - 1)
            x = (x * (1 + contrast) + brightness).clamp(0, 1)
        return x.reshape(-1, 1, 28, 28)


def trial(bench: lab.Bench, recipe: Recipe, rate: float, decay: float, points: int = 1) -> lab.Run:
    network = inception(recipe.bn, recipe.activation, recipe.lrn, recipe.dropout)
    model = nn.Sequential(Distort(recipe.distortion), network)
    lab.initialize(model, bench.seed)
    steps = bench.steps(STEPS)
    run = lab.train(
        replace(bench, test=bench.test.thinned(2000)),
        model,
        steps,
        rate * recipe.rate,
        batch=BATCH,
        momentum=MOMENTUM,
        weight_decay=recipe.l2,
        schedule=lambda done: decay ** (recipe.decay * done),
        points=lab.ever_wider(steps, points, first=0.04) if points > 1 else 1,
    )
    run.measured["final"] = lab.accuracy(lab.predict(model, bench.test), bench.test)
    return run


def run(bench: lab.Bench) -> lab.Findings:
    baseline = partial(trial, recipe=RECIPES["baseline"])
    tuned = lab.tune(bench, "baseline", baseline, RATES, decay=DECAYS)
    one_run = partial(trial, rate=tuned["rate"], decay=tuned["decay"], points=bench.points(POINTS))
    arms = {arm: lab.runs(bench, arm, partial(one_run, recipe=RECIPES[arm])) for arm in RECIPES}

    length, goals = bench.steps(STEPS), np.array([run.accuracy[-1] for run in arms["baseline"]])
    scores = [lab.predict(run.model, bench.test) for run in arms["BN-x30"]]
    votes = minigrad.tensor(np.array(scores)).softmax(-1).mean(0)
    ensemble = lab.accuracy(votes.numpy(), bench.test)

    def steps(runs: lab.Runs) -> lab.Array:
        return np.asarray(np.minimum(runs.until(goals, "steps"), length))

    def times(arm: str) -> str:
        ours = steps(arms[arm])
        ratio = np.exp(np.mean(np.log(steps(arms["baseline"])[: len(ours)] / ours)))
        return f"{ratio:.1f}" if np.isfinite(arms[arm].until(goals, "steps")).any() else "never"

    def fewer(arm: str) -> str:
        return "is not enough" if times(arm) == "never" else f"takes {times(arm)} times fewer steps"

    def speedup(arm: str, factor: int) -> lab.Check:
        statement, part = f"{arm} needs {factor} times fewer steps", f"for {arm}'s {factor} times"
        return lab.beats(
            statement,
            arms[arm],
            arms["baseline"],
            by=steps,
            lower=True,
            factor=factor,
            style=",.0f",
            part=part,
        )

    def above(ours: str, theirs: str, part: str) -> lab.Check:
        return lab.beats(f"{ours} ends above {theirs}", arms[ours], arms[theirs], part=part)

    _, fourteen, *_ = checks = [
        speedup("BN-Baseline", 2),
        speedup("BN-x5", 14),
        above("BN-x5", "baseline", "for accuracy"),
        above("BN-x5", "plain x5", "for accuracy"),
        above("BN-x5-Sigmoid", "plain x5 sigmoid", "for sigmoids"),
        above("BN-x30", "BN-x5", "for BN-x30's lead"),
    ]
    table = [
        {
            "network": arm,
            "steps": lab.spread(runs.until(goals, "steps"), ".0f", "never"),
            "seconds": lab.spread(runs.until(goals, "seconds"), ".1f", "never"),
            "times fewer": times(arm),
            "final accuracy, %": lab.spread(runs.final),
            "in the paper": RECIPES[arm].paper,
        }
        for arm, runs in arms.items()
    ]
    last_row = {"network": "ensemble", "final accuracy, %": f"{ensemble:.2f}"}
    table.append(dict.fromkeys(table[0], "") | last_row | {"in the paper": "4.9% top-5 error"})
    return lab.Findings(
        answer=f"To reach the baseline's accuracy, BN alone {fewer('BN-Baseline')}; with the "
        f"paper's other changes it {fewer('BN-x5')}, which "
        f"{fourteen.says('bears out', 'falls short of', 'may match')} the paper's 14.",
        summary=f"After {length:,} steps, BN-x5 is at {arms['BN-x5'].final.mean():.1f}%, the "
        f"baseline at {arms['baseline'].final.mean():.1f}%, and the x5 recipe without BN at "
        f"{arms['plain x5'].final.mean():.1f}%.",
        checks=checks,
        table=table,
        settings={"steps": bench.steps(STEPS), "batch": BATCH, "momentum": MOMENTUM}
        | {arm: str(recipe) for arm, recipe in RECIPES.items()},
        numbers={"arms": arms, "best": goals.mean(), "ensemble": ensemble},
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    whole, top = plotting.panels(figure, 2)
    top.axhline(numbers["best"], color="grey", linewidth=1)
    for axes, title in (whole, "All of training"), (top, "Near the baseline's end (grey line)"):
        plotting.curves(axes, numbers["arms"], "accuracy", title=title, ylabel="test accuracy, %")
    top.set_ylim(numbers["best"] - 4, numbers["best"] + 2)
    plotting.legend_beside(figure, [whole, top])
