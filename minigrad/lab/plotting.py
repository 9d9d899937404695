"""The one plotting style. Only `draw` imports matplotlib."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness. Plain arms come first.
COLORS = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
DASHES = ["--", "-", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3))]
WIDTH_INCHES, ROW_INCHES = 11.0, 3.3


def draw(plot: Callable[[Figure], None], title: str, caption: Sequence[str]) -> Figure:
    """Let `plot` fill a figure in the lab's style."""
    import matplotlib
    from matplotlib.figure import Figure

    style: dict[Any, Any] = {
        "font.size": 9.5,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e8e8e8",
        "legend.fontsize": 8.5,
        "legend.edgecolor": "none",
    }
    with matplotlib.rc_context(style):
        figure = Figure(layout="constrained")
        plot(figure)
        figure.suptitle(title, fontsize=12, fontweight="bold", parse_math=False)
        text = "\n".join(textwrap.fill(paragraph, 165) for paragraph in caption)
        figure.supxlabel(text, x=0.01, ha="left", fontsize=8.5, color="#444", parse_math=False)
    return figure


def panels(figure: Figure, columns: int, rows: int = 1, **options: Any) -> list[Axes]:
    """A grid of axes, row by row."""
    figure.set_size_inches(WIDTH_INCHES, 1.1 + ROW_INCHES * rows)
    return list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def lines(
    axes: Axes, x: ArrayLike, arms: Mapping[str, ArrayLike], first_color: int = 0, /, **labels: Any
) -> None:
    """A line for each arm, from its (seeds, x) values: the mean, in the band of all seeds."""
    x = np.asarray(x, float)
    for index, (name, values) in enumerate(arms.items(), first_color):
        seeds = np.atleast_2d(np.asarray(values, float))
        color, marker = COLORS[index], "osD^vPX"[index] if len(x) <= 12 else ""
        axes.plot(x, seeds.mean(0), color=color, ls=DASHES[index], marker=marker, ms=4, label=name)
        axes.fill_between(x, seeds.min(0), seeds.max(0), color=color, alpha=0.18, linewidth=0)
    axes.set(**labels)
    axes.legend()


def curves(axes: Axes, arms: Mapping[str, Any], name: str, **labels: Any) -> None:
    """One of the curves in each arm's `Runs.numbers()`, against the training step."""
    steps = next(iter(arms.values()))["steps"]
    lines(axes, steps, column(arms, name), xlabel="training step", **labels)


def dots(axes: Axes, arms: Mapping[str, ArrayLike], **labels: Any) -> None:
    """A row for each arm: a dot for each seed, and a stroke at their mean."""
    for row, values in enumerate(arms.values()):
        seeds = np.asarray(values, float)
        axes.plot(seeds, [row] * len(seeds), "o", color=COLORS[row], alpha=0.7)
        axes.plot(seeds.mean(), row, "|", color=COLORS[row], ms=18, mew=2)
    axes.set_yticks(range(len(arms)), list(arms))
    axes.set(ylim=(len(arms) - 0.5, -0.5), **labels)


def legend_beside(figure: Figure, every: Sequence[Axes]) -> None:
    """One legend at the side, in place of the same one in each panel."""
    for axes in every:
        axes.legend().remove()
    figure.legend(*every[0].get_legend_handles_labels(), loc="outside right center")


def log_ticks(axes: Axes, values: Sequence[float]) -> None:
    """A logarithmic x axis, marked at the values that were tried."""
    axes.set_xscale("log")
    axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.set_xticks([], minor=True)


def column(arms: Mapping[str, Any], name: str) -> dict[str, Any]:
    """One entry of every arm's numbers."""
    return {arm: numbers[name] for arm, numbers in arms.items()}
