"""A Recorder's figure."""

from __future__ import annotations

import io
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.utils import files
from minigrad.utils.table import printable

try:
    from matplotlib import colormaps
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator, PercentFormatter
except ImportError as error:
    error.add_note("A plot needs `pip install matplotlib`; print(recorder) needs nothing.")
    raise

if TYPE_CHECKING:
    from minigrad.probe.recorder import Recorder

PANELS = {  # each quantity's title and scale
    "percentiles": ("Output: 15th, 50th and 85th percentile", "linear"),
    "unit_input": ("One unit's input: the same percentiles", "linear"),
    "saturated": ("Saturated activations", "share"),
    "dead": ("Dead units", "share"),
    "gradient": ("Gradient at the output (rms)", "log"),
    "weight_gradient": ("Gradient of the weight (rms)", "log"),
    "update_ratio": ("Update / weight (rms)", "log"),
    "mean_gap": ("BN: batch mean against running mean,\nin running deviations", "log"),
    "std_gap": ("BN: batch deviation against running one,\nas a share of it", "log"),
}
LEGEND_ROWS = 24


class Plot(Figure):
    """Jupyter shows a plain Figure only once pyplot has been loaded."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def draw(recorder: Recorder) -> Figure:
    layers = recorder.layers()
    many = colormaps["turbo"](np.linspace(0.05, 0.95, len(layers)))
    colors = dict(zip(layers, many if len(layers) > 10 else colormaps["tab10"](range(10))))
    panels = [quantity for quantity in PANELS if recorder.layers(quantity)]
    rows, legend_columns = math.ceil(len(panels) / 3), math.ceil(len(layers) / LEGEND_ROWS)
    height = max(2.7 * rows, 0.22 * min(len(layers), LEGEND_ROWS) + 0.5)
    figure = Plot((10.5 + 2 * legend_columns, height), layout="constrained")
    for number, quantity in enumerate(panels, 1):
        axes = figure.add_subplot(rows, 3, number)
        shown = recorder.layers(quantity)
        if quantity == "percentiles":  # bands for every layer would hide each other
            activations = {*recorder.layers("unit_input"), *recorder.layers("dead")}
            shown = [layer for layer in shown if layer in activations] or shown
        for layer in shown:
            _curve(axes, *recorder[layer, quantity], colors[layer], PANELS[quantity][1])
        _label(axes, *PANELS[quantity])
    lines = [Line2D([], [], color=color, linewidth=3) for color in colors.values()]
    legend = figure.legend(
        lines, ["?"] * len(lines), loc="outside right upper", ncols=legend_columns, frameon=False
    )
    for text, layer in zip(legend.get_texts(), layers):  # as they are, with any "$" or "_"
        text.set(text=printable(f"{layer}: {recorder.kinds[layer]}"), parse_math=False, size=9)
    return figure


def save(figure: Figure, path: Any) -> None:
    """As `savefig`, but a failure leaves the file that was there whole."""
    if not isinstance(path, str | os.PathLike):  # an open file
        return figure.savefig(path)
    file = Path(path if Path(path).suffix else f"{path}.{figure.canvas.get_default_filetype()}")
    files.write(file, lambda draft: figure.savefig(draft, format=file.suffix[1:]))


def _curve(axes: Axes, steps: np.ndarray, values: np.ndarray, color: str, scale: str) -> None:
    drawable = np.isfinite(values) & ((values > 0) | (scale != "log"))
    values = np.where(drawable, values, np.nan)
    if values.ndim == 2:
        axes.fill_between(steps, values[:, 0], values[:, 2], color=color, alpha=0.15, linewidth=0)
        values = values[:, 1]
    axes.plot(steps, values, color=color, linewidth=1.2, marker="." if len(steps) < 20 else "")
    if scale == "log" and drawable.any():
        axes.set_yscale("log")


def _label(axes: Axes, title: str, scale: str) -> None:
    axes.set_title(title, fontsize=10)
    axes.set_xlabel("step", fontsize=9)
    axes.tick_params(which="both", labelsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    if scale == "share":
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
