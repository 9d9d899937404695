"""Can BN replace dropout and L2, and is the cause the noise from batch-mates?

Three hidden layers of ReLUs learn only 1,000 examples, which they overfit. The batch is always 128,
but BN takes its statistics within groups of it: a smaller group means more noise from an example's
batch-mates, with all else the same. That pair, at one rate, is the test of the cause: BN's lead
over the plain network could come from its larger rate. Dropout and L2 are tuned along with the
rate.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from minigrad import Tensor, lab, nn
from minigrad.lab import plotting
from minigrad.nn import functional as F

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "BN regularises, because an example's output depends on its random batch-mates, so dropout "
    "and L2 can be removed or reduced (Ioffe & Szegedy 2015, sections 3.4 and 4.2.1)."
)
STEPS, EXAMPLES, BATCH = 800, 1000, 128
GROUPS, JUDGED = (32, 8, 4), 8
RATES, DROPOUTS, DECAYS = (0.3, 1.0), (0.1, 0.3), (1e-4, 1e-3, 1e-2)


class GroupedBatchNorm(nn.BatchNorm1d):
    """BN that trains on the statistics of `group` examples at a time."""

    def __init__(self, group: int) -> None:
        super().__init__(lab.WIDTH)
        self.group = group

    def forward(self, x: Tensor) -> Tensor:
        whole = super().forward(x)  # keeps the moving averages
        if not self.training:
            return whole
        side_by_side = x.reshape(self.group, -1)  # each group gets columns of its own
        normalised = F.batch_norm(side_by_side, None, None, training=True).reshape(x.shape)
        assert self.weight is not None and self.bias is not None
        return normalised * self.weight + self.bias


def trial(
    bench: lab.Bench, rate: float, norm: nn.Module, dropout: float = 0, decay: float = 0
) -> lab.Run:
    bench = replace(bench, train=bench.train.thinned(EXAMPLES))
    model = lab.mlp(norm, nn.ReLU(), nn.Dropout(dropout), seed=bench.seed)
    run = lab.train(bench, model, bench.steps(STEPS), rate, batch=BATCH, weight_decay=decay)
    run.measured["training"] = lab.accuracy(lab.predict(model, bench.train), bench.train)
    return run


def run(bench: lab.Bench) -> lab.Findings:
    arms = {}
    for name, norm in lab.plain_and_bn().items():
        one_run = partial(trial, norm=norm)
        arms[name] = lab.tuned_runs(bench, name, one_run, RATES)
        name += ", dropout, L2"
        arms[name] = lab.tuned_runs(bench, name, one_run, RATES, dropout=DROPOUTS, decay=DECAYS)
    for group in GROUPS:
        name, one_run = f"BN, groups of {group}", partial(trial, norm=GroupedBatchNorm(group))
        arms[name] = lab.runs(bench, name, partial(one_run, rate=bench.tuned["BN"]["rate"]))

    plain, regularised, bn, both, *_ = arms.values()
    noisy = arms[f"BN, groups of {JUDGED}"]
    gap = plain.last("training") - plain.final
    _, helps, replaces, noise = checks = [
        lab.beats("The plain network overfits by over 5 points", gap, 5, arms=[plain], setup=True),
        lab.beats("BN beats the plain network", bn, plain, part="for a gain"),
        lab.keeps_up(
            "BN keeps up with dropout and L2", bn, regularised, part="for replacing dropout and L2"
        ),
        lab.beats(
            f"More noise helps: groups of {JUDGED} beat the whole batch",
            noisy,
            bn,
            part="for noise as the cause",
        ),
    ]
    return lab.Findings(
        answer=f"On little data BN {helps.relation} the plain network and {replaces.relation} "
        f"dropout with L2; BN with more noise from batch-mates {noise.relation} ordinary BN.",
        summary=f"Accuracy is {plain.final.mean():.1f}% plain, {regularised.final.mean():.1f}% "
        f"with dropout and L2, {bn.final.mean():.1f}% with BN, {both.final.mean():.1f}% with all "
        f"three, and {noisy.final.mean():.1f}% with BN alone in groups of {JUDGED}.",
        checks=checks,
        table=[
            {
                "network": name,
                "training accuracy, %": lab.spread(runs.measured("training")),
                "test accuracy, %": lab.spread(runs.final),
            }
            for name, runs in arms.items()
        ],
        settings={"steps": bench.steps(STEPS), "examples": EXAMPLES, "batch": BATCH},
        numbers=arms,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    (axes,) = plotting.panels(figure, 1)
    label = f"test accuracy after training on {EXAMPLES:,} examples, %"
    plotting.dots(axes, plotting.column(numbers, "final"), xlabel=label)
