"""Watching each layer while a model trains."""

from __future__ import annotations

import operator
from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from minigrad import nn
from minigrad._tensor import Tensor
from minigrad.engine import Array, Op, mode, quietly
from minigrad.engine.hooks import Handle
from minigrad.engine.value import now
from minigrad.nn.normalization import BatchNorm
from minigrad.nn.utils.folding import _tensors_in as tensors_in
from minigrad.ops.activations import Activation
from minigrad.probe import statistics
from minigrad.probe.table import Table
from minigrad.probe.walk import ops_behind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ACTIVATIONS = nn.Sigmoid, nn.Tanh, nn.ReLU, nn.LeakyReLU
COLUMNS = {  # of the printed table, and their formats
    "percentiles": ".2f",
    "saturated": ".0%",
    "dead": ".0%",
    "gradient": ".1e",
    "weight_gradient": ".1e",
    "update_ratio": ".1e",
    "mean_gap": ".2f",
    "std_gap": ".2f",
}
Values = dict[str, Any]  # by quantity


class Series(NamedTuple):
    steps: Array
    values: Array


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
        if not isinstance(model, nn.Module):
            raise TypeError(f"Recorder() expects an nn.Module, got {type(model).__name__}")
        limits = ("every", every, 1), ("unit", unit, 0), ("capacity", capacity, 2)
        for name, value, least in limits:
            if operator.index(value) < least:
                raise ValueError(f"{name} must be at least {least}, got {value}")
        self.every, self.unit, self.capacity = every, unit, capacity
        self.steps = 0  # how many have been seen
        self.kinds: dict[str, str] = {}  # each layer's class
        self._samples: dict[int, dict[str, Values]] = {}  # by step, then by layer
        self._open: Sample | None = None  # one that waits for its gradients and its update
        self._start = model.register_forward_pre_hook(self._before)
        self._end = model.register_forward_hook(self._after)

    def _before(self, model: nn.Module, inputs: Any) -> None:
        if model._hooks_before is not self._start.hooks:  # a copy of the model
            return
        if self._open:
            self._open.layer_hooks.close()  # they are still on if that pass raised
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

    def __deepcopy__(self, memo: object) -> Self:
        return self  # copying the model must not copy its history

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

    def plot(self, path: Any = None) -> Figure:
        """Draw everything on one matplotlib figure, and save it if a file name is given."""
        from minigrad.probe.plot import draw

        if not self._samples:
            raise ValueError(self._table().note)
        figure = draw(self)
        if path is not None:
            figure.savefig(path)
        return figure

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
        return self._table().text().lstrip()

    def _repr_html_(self) -> str:
        return self._table().html()


def _cell(numbers: Any, spec: str) -> str:
    texts = [format(number, spec) for number in np.atleast_1d(numbers)]
    return " ".join(text.rjust(5) for text in texts).lstrip()


class Sample:
    """One recorded step. Its hooks are on the layers only meanwhile, so other steps run freely."""

    def __init__(self, model: nn.Module, inputs: Any, unit: int, kinds: dict[str, str]) -> None:
        self.model, self.unit, self.kinds = model, unit, kinds
        self.layers: dict[str, Values] = {}
        self.started, self.in_forward = now(), True
        self.spans: list[tuple[int, int, str, str, Values]] = []  # start, end, path, kind
        self.entered: list[tuple[int, Values]] = []
        self.weights: list[tuple[Tensor, Array, Values]] = []  # with their values at this step
        self.layer_hooks, self.weight_hooks = ExitStack(), ExitStack()
        self.layer_hooks.callback(setattr, self, "in_forward", False)
        self.paths = {m: path for path, m in model.named_modules() if _is_layer(m)}
        for layer in self.paths:
            if layer is model:  # its call has begun
                self.enter(model, inputs)
            else:
                self.layer_hooks.enter_context(layer.register_forward_pre_hook(self.enter))
                self.layer_hooks.enter_context(layer.register_forward_hook(self.leave))

    def enter(self, layer: Any, inputs: Any) -> None:
        """Inputs are measured first, since an in-place layer overwrites them."""
        values: Values = {}
        self.entered.append((now(), values))
        x = _floats(inputs)
        if x is not None and isinstance(layer, ACTIVATIONS):
            values |= quietly(statistics.of_activation_input, x.array, self.unit)
        if x is not None and isinstance(layer, BatchNorm):
            mean, variance = layer.running_mean, layer.running_var
            if mean is not None and variance is not None and x.shape[1:2] == mean.shape:
                arrays = x.array, mean.array, variance.array
                values |= quietly(statistics.of_batch_norm, *arrays, layer.eps, self.unit)

    def leave(self, layer: nn.Module, inputs: Any, output: Any) -> None:
        start, values = self.entered.pop()
        kind = type(layer).__name__
        self.spans.append((start, now(), self.paths[layer] or kind, kind, values))
        if (y := _floats(output)) is not None:
            activation = next((c.__name__ for c in ACTIVATIONS if isinstance(layer, c)), None)
            self.measure_output(y.array, y.grad_fn, activation, values)
        own = layer._own_parameters()
        weight = own.get("weight", next(iter(own.values()), None))
        if weight is not None and weight.tracked:
            self.weights.append((weight, weight.array.copy(), values))
            self.weight_hooks.enter_context(_watch_gradient(weight, "weight_gradient", values))

    def measure_output(
        self, y: Array, op: Op | None, activation: str | None, values: Values
    ) -> None:
        values["percentiles"] = quietly(statistics.percentiles, y)
        if activation:
            values |= quietly(statistics.of_activation_output, activation, y)
        if op is not None:
            _watch_gradient(op, "gradient", values)

    def end_forward(self, output: Any) -> None:
        if not self.in_forward:
            return
        self.layer_hooks.close()
        modules = [span for span in self.spans if span[3] in {c.__name__ for c in ACTIVATIONS}]
        # An activation called as a function has no module to hook, but it is in the graph.
        for op in ops_behind([y.grad_fn for y in tensors_in(output)], self.started):
            if isinstance(op, Activation) and op.arrays and op.arrays[0].size:
                if not any(start < op.time < end for start, end, *_ in modules):
                    x, kind = op.arrays[0], op.name()
                    values = quietly(statistics.of_activation_input, x, self.unit)
                    self.measure_output(op.forward(x), op, kind, values)
                    self.spans.append((op.time, op.time, f"{op.kernel}()", kind, values))
        if self.model in self.paths:
            self.leave(self.model, (), output)
        calls: Counter[str] = Counter()
        for _, _, path, kind, values in sorted(self.spans, key=lambda span: span[1]):
            calls[path] += 1
            name = path if calls[path] == 1 else f"{path} #{calls[path]}"
            self.layers[name], self.kinds[name] = values, kind

    def measure_update(self) -> bool:
        """Whether the optimizer has stepped since. It may first gather several passes' gradients."""
        moved = not self.weights
        for weight, before, values in self.weights:
            if weight.array.shape == before.shape:
                change = statistics.rms(quietly(np.subtract, weight.array, before))
                values["update_ratio"] = quietly(np.divide, change, statistics.rms(before))
                moved = moved or change != 0
        return moved


def _is_layer(module: nn.Module) -> bool:
    return not module._modules or bool(module._own_parameters())


def _floats(value: Any) -> Tensor | None:
    return next((x for x in tensors_in(value) if x.is_floating_point() and x.numel()), None)


def _watch_gradient(node: Op | Tensor, quantity: str, values: Values) -> Handle:
    node.hooks = node.hooks or {}
    return Handle(node.hooks, lambda grad: values.update({quantity: statistics.rms(grad.array)}))
