"""Can BN replace dropout and L2, and is the cause the noise from batch-mates?

Three hidden layers of ReLUs learn only 1,000 examples, which they overfit. The batch is always 128,
but BN takes its statistics within groups of it: a smaller group means more noise from an example's
batch-mates, with all else the same. Dropout and L2 are tuned along with the rate.
"""

from __future__ import annotations

from collections.abc import Sequence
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
STEPS, EXAMPLES, BATCH = 1000, 1000, 128
GROUPS = (128, 32, 8, 4)
RATES, DROPOUTS, DECAYS = (0.3, 1.0), (0.03, 0.1, 0.3), (1e-4, 1e-3, 1e-2)


class GroupedBatchNorm(nn.BatchNorm1d):
    """BN that trains on the statistics of `group` examples at a time."""

    def __init__(self, group: int) -> None:
        super().__init__(lab.WIDTH)
        self.group = group

    def forward(self, x: Tensor) -> Tensor:
        whole = super().forward(x)  # keeps the moving averages
        if not self.training or self.group == len(x):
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
    def arm(name: str, norm: nn.Module, **grid: Sequence[float]) -> tuple[str, lab.Runs]:
        return name, lab.tuned_runs(bench, name, partial(trial, norm=norm), RATES, **grid)

    arms = dict(
        [
            arm("plain", nn.Identity()),
            *(arm(f"BN, groups of {group}", GroupedBatchNorm(group)) for group in GROUPS),
            arm("plain, dropout, L2", nn.Identity(), dropout=DROPOUTS, decay=DECAYS),
            arm("BN, dropout, L2", GroupedBatchNorm(BATCH), dropout=DROPOUTS, decay=DECAYS),
        ]
    )
    plain, bn, *grouped, regularised, both = (runs.final for runs in arms.values())
    noisy = grouped[GROUPS.index(8) - 1]
    return lab.Findings(
        summary=f"Accuracy is {plain.mean():.1f}% plain, {regularised.mean():.1f}% with dropout "
        f"and L2, {bn.mean():.1f}% with BN, {both.mean():.1f}% with all three, and "
        f"{noisy.mean():.1f}% with BN alone in groups of 8.",
        checks=[
            lab.beats("BN beats the plain network", bn, plain),
            lab.keeps_up("BN keeps up with dropout and L2", bn, regularised),
            lab.beats(f"More noise helps: groups of 8 beat groups of {BATCH}", noisy, bn),
        ],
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
