"""The hooks that measure one training step for the Recorder."""

import math
from collections import Counter
from contextlib import ExitStack
from typing import Any

import numpy as np

from minigrad import nn
from minigrad._kernels import now, quietly
from minigrad.engine import Array, Op
from minigrad.engine.hooks import Handle, hooks_of
from minigrad.nn.members import tensors_in
from minigrad.nn.normalization import BatchNorm
from minigrad.ops.activations import Activation
from minigrad.probe import statistics
from minigrad.probe.walk import is_layer, visible_ops
from minigrad.tensors.tensor import Tensor

ACTIVATIONS = nn.Sigmoid, nn.Tanh, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.SELU, nn.GELU, nn.SiLU
Values = dict[str, Any]  # by quantity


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
        self.paths = {m: path for path, m in model.named_modules() if is_layer(m)}
        for layer in self.paths:
            if layer is model:  # too late for a pre-hook: the model's call has begun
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
        if weight is not None and weight.ndim > 1 and "Norm" not in kind:
            values["fan_in"] = math.prod(weight.shape[1:])
        if weight is not None and weight.tracked:
            self.weights.append((weight, weight.array.copy(), values))
            self.weight_hooks.enter_context(_watch_gradient(weight, "weight_gradient", values))

    def measure_output(
        self, y: Array, op: Op | None, activation: str | None, values: Values
    ) -> None:
        values |= quietly(statistics.of_output, y)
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
        for op in visible_ops([y.grad_fn for y in tensors_in(output)], self.started):
            if isinstance(op, Activation) and op.kept and math.prod(op.shape):
                if not any(start < op.time < end for start, end, *_ in modules):
                    values, kind, x = {}, op.name(), op.kept.get("x")
                    if x is not None:
                        values = quietly(statistics.of_activation_input, x, self.unit)
                    y = op.kept["output"] if "output" in op.kept else op.forward(op.kept["x"])
                    self.measure_output(y, op, kind, values)
                    self.spans.append((op.time, op.time, f"{op.kernel}()", kind, values))
        if self.model in self.paths:
            self.leave(self.model, (), output)
        calls: Counter[str] = Counter()
        for _, _, path, kind, values in sorted(self.spans, key=lambda span: span[1]):
            calls[path] += 1
            name = path if calls[path] == 1 else f"{path} #{calls[path]}"
            self.layers[name], self.kinds[name] = values, kind

    def measure_update(self) -> bool:
        """Whether the optimizer has stepped since. It may wait for several passes' gradients."""
        moved = not self.weights
        for weight, before, values in self.weights:
            if weight.array.shape == before.shape:
                change = statistics.rms(quietly(np.subtract, weight.array, before))
                values["update_ratio"] = quietly(np.divide, change, statistics.rms(before))
                moved = moved or change != 0
        return moved


def _floats(value: Any) -> Tensor | None:
    return next((x for x in tensors_in(value) if x.is_floating_point() and x.numel()), None)


def _watch_gradient(node: Op | Tensor, quantity: str, values: Values) -> Handle:
    def measure(grad: Tensor) -> None:
        if isinstance(node, Op) or quantity not in values:  # a weight sees later batches too
            values[quantity] = statistics.rms(grad.array)

    return Handle(hooks_of(node).functions, measure)
