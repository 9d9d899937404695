"""The figure of one Recorder, or of several side by side.

A deep network has too many modules for a line each. So they are drawn in *stages*: a weight matrix
and what follows it, such as Linear, BN and sigmoid. A stage has one colour, by its depth.
"""

from __future__ import annotations

import io
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine import Array
from minigrad.utils import files
from minigrad.utils.table import printable

try:
    from matplotlib import colormaps
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter
except ImportError as error:
    error.add_note("A plot needs `pip install matplotlib`; print(recorder) needs nothing.")
    raise

if TYPE_CHECKING:
    from minigrad.probe.recorder import Recorder

PANELS = {  # each quantity's title and scale
    "histogram": ("Histograms of the output:\nfirst sample grey, last in colour", "linear"),
    "percentiles": ("Output: median, and a band from\nthe 15th to the 85th percentile", "linear"),
    "unit_input": (
        "One unit's input: median, and a band from\nthe 15th to the 85th percentile",
        "linear",
    ),
    "saturated": ("Saturated activations", "share"),
    "dead": ("Dead units", "share"),
    "gradient": ("Gradient at the output (rms)", "log"),
    "weight_gradient": ("Gradient of the weight (rms)", "log"),
    "update_ratio": ("Update / weight (rms)", "log"),
    "mean_gap": ("BN: batch mean against running mean,\nin running deviations", "log"),
    "std_gap": ("BN: batch deviation against running one,\nas a share of it", "log"),
}
OF_WEIGHTS = "weight_gradient", "update_ratio"
MOST_BANDS = 4  # with more stages, only the first and the last get one
LEGEND_ROWS, LEGEND_LETTERS = 24, 32


class Plot(Figure):
    """Jupyter shows a plain Figure only once pyplot has been loaded."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


class Run:
    """A Recorder's layers, in stages."""

    def __init__(self, recorder: Recorder, name: str) -> None:
        self.recorder, self.name = recorder, name
        self.stages: list[list[str]] = []
        matrices = set(recorder.layers("fan_in"))
        for layer in recorder.layers():
            is_next = self.stages and layer in matrices and matrices.intersection(self.stages[-1])
            if is_next or not self.stages or not matrices:
                self.stages.append([])
            self.stages[-1].append(layer)
        self.colors = colormaps["viridis"](np.linspace(0, 0.9, len(self.stages)))

    def shown(self, quantity: str) -> dict[int, str]:
        """The layer that speaks for each stage: its matrix, or its activation, or else its last."""
        having = set(self.recorder.layers(quantity))
        activations = {*self.recorder.layers("unit_input"), *self.recorder.layers("dead")}
        chosen = {}
        for depth, stage in enumerate(self.stages):
            if layers := [layer for layer in stage if layer in having]:
                active = [layer for layer in layers if layer in activations]
                chosen[depth] = layers[0] if quantity in OF_WEIGHTS else (active or layers)[-1]
        if quantity in ("histogram", "percentiles"):  # the scores would dwarf the activations
            chosen = {d: layer for d, layer in chosen.items() if layer in activations} or chosen
        return chosen

    def draw(self, axes: Axes, quantity: str) -> list[Array]:
        """Returns the values that it has drawn."""
        shown, drawn = self.shown(quantity), []
        for depth, layer in shown.items():
            steps, values = self.recorder[layer, quantity]
            values, color = np.where(np.isfinite(values), values, np.nan), self.colors[depth]
            if quantity == "histogram":
                _histograms(axes, depth + 1, values, self.recorder[layer, "range"].values, color)
                continue
            if values.ndim == 2:
                if len(shown) <= MOST_BANDS or depth in (min(shown), max(shown)):
                    axes.fill_between(steps, *values.T[::2], color=color, alpha=0.15, linewidth=0)
                values = values[:, 1]
            axes.plot(steps, values, color=color, linewidth=1.3, marker="." * (len(steps) < 20))
            drawn.append(values)
        _label(axes, quantity)
        return drawn

    def legend(self, holder: Any, **options: Any) -> None:
        lines = [Line2D([], [], color=color, linewidth=4) for color in self.colors]
        legend = holder.legend(lines, ["?"] * len(lines), frameon=False, **options)
        for depth, (text, stage) in enumerate(zip(legend.get_texts(), self.stages), 1):
            kinds = ", ".join(self.recorder.kinds[layer] for layer in stage)
            kinds = kinds if len(kinds) <= LEGEND_LETTERS else kinds[: LEGEND_LETTERS - 1] + "…"
            label = printable(f"{depth}: {kinds} (from layer {stage[0]})")
            text.set(text=label, parse_math=False, size=8)  # as it is, with any "$" or "_"


def draw(recorders: Mapping[str, Recorder], wanted: Sequence[str] | None) -> Figure:
    runs = [Run(recorder, name) for name, recorder in recorders.items()]
    shared = [q for q in PANELS if all(run.recorder.layers(q) for run in runs)]
    quantities = [wanted] if isinstance(wanted, str) else list(wanted or shared)
    if not quantities or not set(quantities) <= set(shared):
        raise ValueError(f"quantities must be among {shared}, got {wanted}")
    return _alone(runs[0], quantities) if len(runs) == 1 else _in_columns(runs, quantities)


def _alone(run: Run, quantities: list[str]) -> Figure:
    columns, legend_columns = min(len(quantities), 3), math.ceil(len(run.stages) / LEGEND_ROWS)
    rows = math.ceil(len(quantities) / columns)
    height = max(2.7 * rows, 0.22 * min(len(run.stages), LEGEND_ROWS) + 0.5)
    figure = Plot((3.5 * columns + 3.2 * legend_columns, height), layout="constrained")
    for number, quantity in enumerate(quantities, 1):
        axes = figure.add_subplot(rows, columns, number)
        _scale(axes, quantity, run.draw(axes, quantity))
    run.legend(figure, loc="outside right upper", ncols=legend_columns)
    return figure


def _in_columns(runs: list[Run], quantities: list[str]) -> Figure:
    """A row for each quantity, under a row of legends."""
    heights = [0.16 * max(len(run.stages) for run in runs) + 0.2, *[1.7] * len(quantities)]
    figure = Plot((4.8 * len(runs), sum(heights) + 0.8 * len(heights)), layout="constrained")
    top, *rows = figure.subplots(
        len(heights), len(runs), sharey="row", height_ratios=heights, squeeze=False
    )
    for run, axes in zip(runs, top):
        axes.set_axis_off()
        axes.set_title(printable(str(run.name)), parse_math=False, weight="bold")
        run.legend(axes, loc="upper center", labelspacing=0.2)
    for quantity, row in zip(quantities, rows):
        drawn = [values for run, axes in zip(runs, row) for values in run.draw(axes, quantity)]
        for axes in row:
            _scale(axes, quantity, drawn)
    return figure


def save(figure: Figure, path: Any) -> None:
    """As `savefig`, but a failure leaves the file that was there whole."""
    if not isinstance(path, str | os.PathLike):  # an open file
        return figure.savefig(path)
    file = Path(path if Path(path).suffix else f"{path}.{figure.canvas.get_default_filetype()}")
    files.write(file, lambda draft: figure.savefig(draft, format=file.suffix[1:]))


def _histograms(axes: Axes, place: int, shares: Array, ranges: Array, color: Any) -> None:
    """Upright and back to back: the first sample's to the left, and the last one's to the right."""
    for sample, side, fill in (0, -1, "#b8b8b8"), (-1, 1, color):
        if np.isfinite(ranges[sample]).all():
            edges = np.linspace(ranges[sample, 0], ranges[sample, 1], shares.shape[1] + 1)
            # One tall bar, such as ReLU's zeros, is cut short, or it would flatten the others.
            second, tallest = np.sort(shares[sample])[-2:]
            widths = side * 0.45 * np.minimum(1, shares[sample] / min(tallest, 2 * second or 1))
            style: Any = {"baseline": place, "orientation": "horizontal", "fill": True}
            # The outline keeps a histogram in sight whose values are all the same.
            axes.stairs(
                place + widths, edges, facecolor=fill, edgecolor=fill, linewidth=0.8, **style
            )
    axes.use_sticky_edges = False


def _label(axes: Axes, quantity: str) -> None:
    axes.set_title(PANELS[quantity][0], fontsize=10)
    axes.set_xlabel("stage" if quantity == "histogram" else "step", fontsize=9)
    axes.tick_params(which="both", labelsize=8, labelleft=True)
    ticks = 12 if quantity == "histogram" else 5
    axes.xaxis.set_major_locator(
        MaxNLocator(ticks, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(color="#e8e8e8")


def _scale(axes: Axes, quantity: str, drawn: list[Array]) -> None:
    scale, values = PANELS[quantity][1], np.concatenate([[], *drawn])
    if scale == "share":
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif scale == "log" and (values == 0).any():
        _log_with_zero(axes, values[values > 0])
    elif scale == "log" and (values > 0).any():
        axes.set_yscale("log")


def _log_with_zero(axes: Axes, positive: Array) -> None:
    """A logarithmic axis has no 0. This one has it at the bottom, below a shaded gap."""
    powers = np.log10(positive).clip(-150, 150) if positive.size else np.zeros(1)
    low, high = math.floor(powers.min()), math.floor(powers.max()) + 1
    stride = math.ceil((high - low) / 5)
    axes.set_yscale("symlog", linthresh=10.0**low, linscale=(high - low) / 6)
    ticks = range(high, low - 1, -stride)[::-1]
    axes.set_yticks([0, *(10.0**n for n in ticks)], ["0", *(f"$10^{{{n}}}$" for n in ticks)])
    axes.yaxis.set_minor_locator(NullLocator())
    axes.set_ylim(-0.3 * 10.0**low, 10.0**high)
    axes.axhspan(0.25 * 10.0**low, 0.6 * 10.0**low, color="#f0f0f0", zorder=0)
