"""Watching each layer while a model trains."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from minigrad import nn
from minigrad.engine import Array, mode
from minigrad.probe.sample import Sample, Values
from minigrad.probe.walk import check_model
from minigrad.utils.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = {  # of the printed table, and their formats
    "percentiles": ".2f",
    "saturated": ".1%",
    "dead": ".1%",
    "gradient": ".1e",
    "weight_gradient": ".1e",
    "update_ratio": ".1e",
    "mean_gap": ".2f",
    "std_gap": ".2f",
}


class Series(NamedTuple):
    steps: Array
    values: Array


class Uncopied:
    """A hook that does nothing in a copy of the model, and takes no history along."""

    def __init__(self, hook: Callable[..., None] | None = None) -> None:
        self.hook = hook

    def __call__(self, *args: Any) -> None:
        if self.hook:
            self.hook(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        return Uncopied, ()


class Recorder:
    """Records each layer's activations, gradients and updates, at one training step in `every`.

    A step is a call of `model` in training mode with gradients on; the first is step 0.
    `recorder[layer, quantity]` gives the steps and the values as arrays, and `plot()` draws them.
    `unit` is the unit or channel that is followed alone. Beyond `capacity` samples, every other
    one is dropped and `every` doubles. Recording ends with `close()`, or with the `with` block.
    """

    def __init__(
        self, model: nn.Module, every: int = 10, unit: int = 0, capacity: int = 1000
    ) -> None:
        check_model("Recorder", model)
        limits = ("every", every, 1), ("unit", unit, 0), ("capacity", capacity, 2)
        for name, value, least in limits:
            if operator.index(value) < least:
                raise ValueError(f"{name} must be at least {least}, got {value}")
        self.every, self.unit, self.capacity = every, unit, capacity
        self.steps = 0  # how many have been seen
        self.kinds: dict[str, str] = {}  # each layer's class
        self._samples: dict[int, dict[str, Values]] = {}  # by step, then by layer
        self._open: Sample | None = None  # one that waits for its gradients and its update
        self._start = model.register_forward_pre_hook(Uncopied(self._before))
        self._end = model.register_forward_hook(Uncopied(self._after))

    def _before(self, model: nn.Module, inputs: Any) -> None:
        if model._hooks_before is not self._start.hooks:  # lint or summary is running the model
            return
        if self._open:
            self._open.layer_hooks.close()  # still on, if the last forward pass raised
        if not (model.training and mode.grad):
            return
        step, self.steps = self.steps, self.steps + 1
        if step % self.every == 0 and len(self._samples) >= self.capacity:
            self.every *= 2
            self._samples = {k: v for k, v in self._samples.items() if k % self.every == 0}
        due = step % self.every == 0
        if self._open and (self._open.measure_update() or due):
            self._finish()
        if due:
            self._open = Sample(model, inputs, self.unit, self.kinds)
            self._samples[step] = self._open.layers

    def _after(self, model: nn.Module, inputs: Any, output: Any) -> None:
        if self._open and self._open.model is model:
            self._open.end_forward(output)

    def _finish(self) -> None:
        if self._open:
            self._open.layer_hooks.close()
            self._open.weight_hooks.close()
        self._open = None

    def close(self) -> None:
        """Stop recording, and take the hooks off the model. What was recorded stays."""
        self._history()
        self._finish()
        self._start.remove()
        self._end.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Reading

    def _history(self) -> dict[int, dict[str, Values]]:
        if self._open and self._open.measure_update():
            self._finish()
        return self._samples

    def layers(self, quantity: str | None = None) -> list[str]:
        """The names of the layers, or of those that have a quantity, in the order they ran."""
        pairs = (pair for layers in self._history().values() for pair in layers.items())
        names = (name for name, values in pairs if quantity is None or quantity in values)
        return list(dict.fromkeys(names))

    def __getitem__(self, key: tuple[str | int, str]) -> Series:
        if not isinstance(key, tuple) or len(key) != 2:
            raise KeyError(f"expected recorder[layer, quantity], got {key!r}")
        layer, quantity = str(key[0]), key[1]
        rows = {step: layers[layer] for step, layers in self._history().items() if layer in layers}
        if not rows:
            raise KeyError(f"no layer {layer!r} was recorded, only {self.layers()}")
        series = {step: row[quantity] for step, row in rows.items() if quantity in row}
        if not series:
            known = list(dict.fromkeys(name for row in rows.values() for name in row))
            raise KeyError(f"layer {layer!r} has no {quantity!r}, only {known}")
        return Series(np.array(list(series)), np.array(list(series.values()), float))

    def plot(self, path: Any = None, quantities: Sequence[str] | None = None) -> Figure:
        """Draw all quantities, or some, on one matplotlib figure. Save it if a path is given."""
        return side_by_side({"": self}, path, quantities)

    def _table(self) -> Table:
        if not self._history():
            note = "Nothing has been recorded: a step is a call of model(x) in training mode."
            return Table([], [], 0, note)
        step, layers = max(self._samples.items())
        shown = [name for name in COLUMNS if any(name in values for values in layers.values())]
        rows = [
            [layer, self.kinds[layer], *(_cell(values.get(k, ()), COLUMNS[k]) for k in shown)]
            for layer, values in layers.items()
        ]
        note = f"Step {step}, the last of {len(self._samples)} recorded."
        return Table(["layer", "kind", *shown], rows, 2, note)

    def __repr__(self) -> str:
        return repr(self._table()).lstrip()

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()


def side_by_side(
    runs: Mapping[str, Recorder], path: Any = None, quantities: Sequence[str] | None = None
) -> Figure:
    """Draw several runs, a column each, on the same scales: `{"plain": a, "with BN": b}`."""
    from minigrad.probe.plot import draw, save

    recorders = list(runs.values()) if isinstance(runs, Mapping) else []
    if not recorders or not all(isinstance(recorder, Recorder) for recorder in recorders):
        raise TypeError("side_by_side() expects a dict of Recorders, by the names of their runs")
    for recorder in recorders:
        if not recorder.layers():
            raise ValueError(recorder._table().note)
    figure = draw(runs, quantities)
    if path is not None:
        save(figure, path)
    return figure


def _cell(numbers: Any, spec: str) -> str:
    texts = [format(number, spec) for number in np.atleast_1d(numbers)]
    return " ".join(text.rjust(5) for text in texts).lstrip()
