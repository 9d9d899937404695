"""How many fewer steps does BN need on an Inception-style network?

The paper's Figures 2 and 3, in small. The baseline has dropout, local response normalisation, L2
and random brightness and contrast, and its rate and decay are tuned. BN-Baseline only adds BN.
BN-x5 also takes five times the rate, decays it six times faster, drops the dropout and the LRN, and
has a fifth of the L2 and less distortion. The paper's more thorough shuffling is left out, since
all arms share one order. Curves use 2,000 test images, and final accuracies all of them. The
ensemble averages the predictions of the seeds' BN-x30 networks.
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
STEPS, BATCH, MOMENTUM, POINTS = 3000, 32, 0.9, 50
RATES, DECAYS = (0.03, 0.1), (0.3, 0.03, 0.003)  # the rate's factor over the whole run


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
    "plain x5": Recipe("diverged", rate=5),
    "plain sigmoid": Recipe("chance", activation=nn.Sigmoid),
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
    return lab.train(
        bench,
        model,
        bench.steps(STEPS),
        rate * recipe.rate,
        batch=BATCH,
        momentum=MOMENTUM,
        weight_decay=recipe.l2,
        schedule=lambda done: decay ** (recipe.decay * done),
        points=points,
    )


def run(bench: lab.Bench) -> lab.Findings:
    baseline = partial(trial, recipe=RECIPES["baseline"])
    tuned = lab.tune(bench, "baseline", baseline, RATES, decay=DECAYS)
    brief = replace(bench, test=bench.test.thinned(2000))
    one_run = partial(trial, rate=tuned["rate"], decay=tuned["decay"], points=bench.points(POINTS))
    arms = {arm: lab.runs(brief, arm, partial(one_run, recipe=RECIPES[arm])) for arm in RECIPES}

    best = np.array([max(run.accuracy) for run in arms["baseline"]])  # each seed has its own goal
    steps = {arm: runs.until(best, "steps") for arm, runs in arms.items()}
    scores = {arm: [lab.predict(run.model, bench.test) for run in arms[arm]] for arm in arms}
    final = {arm: np.array([lab.accuracy(s, bench.test) for s in scores[arm]]) for arm in arms}
    votes = minigrad.tensor(np.array(scores["BN-x30"])).softmax(-1).mean(0)
    ensemble = lab.accuracy(votes.numpy(), bench.test)
    fewer = {
        arm: np.where(steps[arm] < np.inf, steps["baseline"] / steps[arm], np.nan) for arm in arms
    }

    def times(arm: str) -> str:
        return lab.spread(fewer[arm], ".1f", "never")

    def speedup(arm: str, factor: int) -> lab.Check:
        statement = f"{arm} needs {factor} times fewer steps, on average"
        return lab.Check(statement, bool(np.nan_to_num(fewer[arm]).mean() >= factor), times(arm))

    table = [
        {
            "network": arm,
            "steps": lab.spread(steps[arm], ".0f", "never"),
            "seconds": lab.spread(runs.until(best, "seconds"), ".1f", "never"),
            "times fewer": times(arm),
            "final accuracy, %": lab.spread(final[arm]),
            "in the paper": RECIPES[arm].paper,
        }
        for arm, runs in arms.items()
    ]
    last_row = {"network": "ensemble", "final accuracy, %": f"{ensemble:.2f}"}
    table.append(dict.fromkeys(table[0], "") | last_row | {"in the paper": "4.9% top-5 error"})
    return lab.Findings(
        summary=f"To the baseline's best accuracy, BN alone takes {times('BN-Baseline')} times "
        f"fewer steps (2.3 in the paper) and BN-x5 {times('BN-x5')} (14.8).",
        checks=[
            speedup("BN-Baseline", 2),
            speedup("BN-x5", 14),
            lab.beats("BN-x5 ends above the baseline", final["BN-x5"], final["baseline"]),
            lab.beats("BN-x30 ends above BN-x5", final["BN-x30"], final["BN-x5"]),
            lab.beats("The x5 rate needs BN", final["BN-x5"], final["plain x5"]),
            lab.beats("Sigmoids need BN", final["BN-x5-Sigmoid"], final["plain sigmoid"]),
            lab.beats("The ensemble beats each of its members", ensemble, final["BN-x30"]),
        ],
        table=table,
        settings={"steps": bench.steps(STEPS), "batch": BATCH, "momentum": MOMENTUM}
        | {arm: str(recipe) for arm, recipe in RECIPES.items()},
        numbers={"arms": arms, "best": best.mean(), "final": final, "ensemble": ensemble},
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    whole, top = plotting.panels(figure, 2)
    top.axhline(numbers["best"], color="grey", linewidth=1)
    for axes, title in (whole, "All of training"), (top, "Near the baseline's best (grey line)"):
        plotting.curves(axes, numbers["arms"], "accuracy", title=title, ylabel="test accuracy, %")
    top.set_ylim(numbers["best"] - 4, numbers["best"] + 2)
    plotting.legend_beside(figure, [whole, top])
