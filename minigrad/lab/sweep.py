"""One setting varied along a ladder, for each arm: which of its values train?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.lab import plotting
from minigrad.lab.findings import Check, spread
from minigrad.lab.judging import beats
from minigrad.lab.training import Runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOLERANCE = 3.0  # points of accuracy


class Sweep:
    """A value trains if its mean accuracy is within TOLERANCE of the best of any arm."""

    def __init__(self, values: Sequence[float], arms: Mapping[str, Sequence[Runs]]) -> None:
        self.values = values
        seeds = min(len(runs) for ladder in arms.values() for runs in ladder)
        # (seeds, values) for each arm
        self.final = {arm: np.transpose([runs.final[:seeds] for runs in arms[arm]]) for arm in arms}
        self.bar = max(final.mean(0).max() for final in self.final.values()) - TOLERANCE

    def trains(self, arm: str) -> list[float]:
        return [x for x, mean in zip(self.values, self.final[arm].mean(0)) if mean >= self.bar]

    def span(self, arm: str) -> str:
        values = self.trains(arm)
        if len(values) < 2:
            return f"only {values[0]:g}" if values else "none"
        return f"{values[0]:g} to {values[-1]:g}"

    def wider(self, statement: str, ours: str, theirs: str) -> Check:
        """Do more of the values train, counted seed by seed?"""
        counts = ((self.final[arm] >= self.bar).sum(axis=1) for arm in (ours, theirs))
        return beats(statement, *counts, style=".1f")

    def table(self, setting: str, measure: str) -> list[dict[str, str]]:
        return [
            {setting: f"{value:g}"}
            | {f"{arm}, {measure}": spread(final[:, i]) for arm, final in self.final.items()}
            for i, value in enumerate(self.values)
        ]


def plot_sweep(figure: Figure, numbers: dict[str, Any], **labels: Any) -> None:
    """Draw a sweep from its `vars`."""
    whole, top = plotting.panels(figure, 2)
    for axes, title in (whole, "The whole sweep"), (top, "The top of it"):
        axes.axhline(numbers["bar"], color="grey", linewidth=1, label="trains, above this line")
        plotting.lines(axes, numbers["values"], numbers["final"], title=title, **labels)
        plotting.log_ticks(axes, numbers["values"])
    top.set_ylim(numbers["bar"] - TOLERANCE, numbers["bar"] + TOLERANCE + 1)
