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

    from minigrad.lab.findings import Check

# Okabe and Ito's colours, which stay apart under colour blindness. Plain arms come first.
COLORS = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
DASHES = ["--", "-", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3))]
WIDTH_INCHES, ROW_INCHES = 11.0, 3.3


def draw(
    plot: Callable[[Figure], None], question: str, answer: str, caption: Sequence[str]
) -> Figure:
    """Let `plot` fill a figure in the lab's style."""
    import matplotlib
    from matplotlib.figure import Figure

    style: dict[Any, Any] = {
        "font.size": 9.5,
        "axes.titlesize": 10,
        "figure.constrained_layout.h_pad": 0.08,
        "figure.constrained_layout.w_pad": 0.08,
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
        title = textwrap.fill(answer, 115, break_on_hyphens=False)
        figure.suptitle(
            title, x=0.01, ha="left", fontsize=11.5, fontweight="bold", parse_math=False
        )
        caption = [f"{question} {caption[0]}", *caption[1:]]
        text = "\n".join(textwrap.fill(paragraph, 165) for paragraph in caption)
        figure.supxlabel(text, x=0.01, ha="left", fontsize=8.5, color="#444", parse_math=False)
    return figure


def panels(figure: Figure, columns: int, rows: int = 1, **options: Any) -> list[Axes]:
    """A grid of axes, row by row."""
    figure.set_size_inches(WIDTH_INCHES, 1.3 + ROW_INCHES * rows)
    return list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def lines(
    axes: Axes, x: ArrayLike, arms: Mapping[str, ArrayLike], first_color: int = 0, /, **labels: Any
) -> None:
    """A line for each arm, from its (seeds, x) values: the mean, in the band of all seeds."""
    x, shade = np.asarray(x, float), 0.18 if len(arms) < 5 else 0.07
    for index, (name, values) in enumerate(arms.items(), first_color):
        seeds = np.atleast_2d(np.asarray(values, float))
        index %= len(COLORS)
        color, marker = COLORS[index], "osD^vPX"[index] if len(x) <= 12 else ""
        axes.plot(x, seeds.mean(0), color=color, ls=DASHES[index], marker=marker, ms=4, label=name)
        axes.fill_between(x, seeds.min(0), seeds.max(0), color=color, alpha=shade, linewidth=0)
    axes.set(**labels)
    # Named outright, because matplotlib would leave out a name that starts with "_".
    drawn = [line for line in axes.get_lines() if not str(line.get_label()).startswith("_child")]
    axes.legend(drawn, [literal(str(line.get_label())) for line in drawn])


def curves(axes: Axes, arms: Mapping[str, Any], name: str, **labels: Any) -> None:
    """One of the curves in each arm's `Runs.numbers()`, against the training step."""
    steps = next(iter(arms.values()))["steps"]
    lines(axes, steps, column(arms, name), xlabel="training step", **labels)


def dots(axes: Axes, arms: Mapping[str, ArrayLike], **labels: Any) -> None:
    """A row for each arm: a dot for each seed, and a stroke at their mean."""
    for row, values in enumerate(arms.values()):
        seeds, color = np.asarray(values, float), COLORS[row % len(COLORS)]
        axes.plot(seeds, [row] * len(seeds), "o", color=color, alpha=0.6)
        axes.plot(seeds.mean(), row, "|", color=color, ms=18, mew=2)
    axes.set_yticks(range(len(arms)), list(map(literal, arms)))
    axes.set(ylim=(len(arms) - 0.5, -0.5), **labels)


def dots_by_group(figure: Figure, arms: Mapping[str, Any], **labels: Any) -> None:
    """Final accuracies of arms that are named "group, arm", with a panel for each group."""
    groups: dict[str, dict[str, Any]] = {}
    for name, numbers in arms.items():
        group, _, arm = name.partition(", ")
        groups.setdefault(group, {})[arm] = numbers["final"]
    for axes, (group, final) in zip(panels(figure, len(groups), sharex=True), groups.items()):
        dots(axes, final, title=group, **labels)


def leads(axes: Axes, checks: Sequence[Check], **labels: Any) -> None:
    """A row for each check: the interval of its lead, over its margin in grey."""
    for row, check in enumerate(checks):
        low, middle, high = np.array(check.lead, float)
        axes.barh(row, 2 * check.margin, 0.8, -check.margin, color="#ddd")
        axes.plot([low, high], [row, row], "k|-", middle, row, "ko")
    axes.axvline(0, color="grey", linewidth=1)
    axes.use_sticky_edges = False
    names = [literal(textwrap.fill(f"{check.statement}?", 22)) for check in checks]
    axes.set_yticks(range(len(checks)), names)
    axes.set(ylim=(max(len(checks), 1) - 0.5, -0.5), **labels)


def comparison(figure: Figure, numbers: dict[str, Any], checks: Sequence[Check]) -> None:
    """The figure of `compare`, and of an experiment that has no `plot`."""
    checks = [check for check in checks if check.lead and not check.setup]
    title = "95% interval, and the margin in grey"
    if "compared by" not in numbers:
        leads(panels(figure, 1)[0], checks, title=title, xlabel="lead")
        return
    training, end, lead = panels(figure, 3)
    by, arms = numbers["compared by"], numbers["arms"]
    label = "test accuracy, %" if by == "accuracy" else "test loss"
    curves(training, arms, by, title="During training", ylabel=label)
    final = {arm: np.array(arms[arm][by], float)[:, -1] for arm in arms}
    dots(end, final, title="At the end, seed by seed", xlabel=label)
    unit = "points of accuracy" if by == "accuracy" else "logarithm of the losses' ratio"
    leads(lead, checks, title=title, xlabel=f"lead, {unit}")
    if by != "accuracy" and all((seeds > 0).all() for seeds in final.values()):
        training.set_yscale("log")


def literal(name: str) -> str:
    """matplotlib would read what stands between two dollar signs as a formula."""
    return name.replace("$", r"\$")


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


def log_steps(axes: Axes, steps: Sequence[int]) -> None:
    """A logarithmic x axis over a run's tests, marked in plain numbers."""
    marks = [n * 10**power for power in range(7) for n in (1, 3)]
    axes.set_xscale("log")
    axes.set_xticks(marks, [f"{mark:,}" for mark in marks])
    axes.set_xlim(steps[0], max(steps[-1], 2 * steps[0]))


def column(arms: Mapping[str, Any], name: str) -> dict[str, Any]:
    """One entry of every arm's numbers."""
    return {arm: numbers[name] for arm, numbers in arms.items()}
