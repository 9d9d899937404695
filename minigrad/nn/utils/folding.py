"""At inference BN is a linear map, so the layer in front of it can do its work."""

import copy
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from minigrad._tensor import Tensor
from minigrad.engine import Op
from minigrad.engine.mode import Switch, naive, no_grad
from minigrad.nn.layers import Conv2d, Linear
from minigrad.nn.module import Module, Parameter
from minigrad.nn.normalization import BatchNorm
from minigrad.nn.stateless import Identity

M = TypeVar("M", bound=Module)


def fold_batch_norm(model: M, x: Any) -> M:
    """A copy of the model for inference, with the outputs that the model gives in eval mode.

    One pass over the example input `x` finds each BN that alone consumes the output of a Linear
    or Conv2d. Those are folded into that layer and replaced by `Identity`; the others stay.
    """
    model = copy.deepcopy(model).eval()
    trace = _Trace(model, x)
    pairs = trace.foldable_pairs()
    # A use that is no op, such as a comparison, escapes the trace. So try the result.
    if not trace.agrees(_folded(model, pairs)):
        pairs = [pair for pair in pairs if trace.agrees(_folded(model, [pair]))]
    return _folded(model, pairs)


def _folded(model: M, pairs: list[tuple[Any, BatchNorm]]) -> M:
    model, pairs = copy.deepcopy((model, pairs))
    for layer, bn in pairs:
        _fold(layer, bn)
        for parent in list(model.modules()):
            for name, child in parent._modules.items():
                if child is bn:
                    setattr(parent, name, Identity().eval())
    return model


def _fold(layer: Linear | Conv2d, bn: Any) -> None:
    """BN(Wx + b) = sWx + s(b - mean) + beta, with s = gamma / sqrt(variance + eps)."""
    with no_grad():
        gamma, beta = 1 if bn.weight is None else bn.weight, 0 if bn.bias is None else bn.bias
        scale = gamma / (bn.running_var.double() + bn.eps).sqrt()
        bias = scale * ((0 if layer.bias is None else layer.bias) - bn.running_mean.double()) + beta
        weight = layer.weight * scale.reshape(-1, *[1] * (layer.weight.ndim - 1))
    dtype, trained = layer.weight.dtype, layer.weight.requires_grad
    layer.weight, layer.bias = (Parameter(x.to(dtype), trained) for x in (weight, bias))


def _tensors_in(value: Any) -> list[Tensor]:
    if is_dataclass(value):
        return _tensors_in([getattr(value, field.name) for field in fields(value)])
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [x for item in items for x in _tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


class _Trace:
    """One forward pass: each layer's calls, and how many ops used each tensor."""

    def __init__(self, model: Module, x: Any) -> None:
        self.x = x
        self.uses: Counter[Tensor] = Counter()
        self.calls: defaultdict[Any, list[Any]] = defaultdict(list)
        plain = Linear.forward, Conv2d.forward, BatchNorm.forward  # a subclass may do anything
        with ExitStack() as hooks, no_grad(), naive(False), Switch("watcher", self):
            for layer in model.modules():
                if type(layer).forward in plain and not (layer._hooks_before or layer._hooks_after):
                    hooks.enter_context(layer.register_forward_hook(self.called))
            self.outputs = _tensors_in(model(x))
        self.uses.update(self.outputs)

    def called(self, layer: Module, inputs: Sequence[Tensor], output: Tensor) -> None:
        self.calls[layer].append((inputs[0] if inputs else None, output))

    def forward(self, op: Op, inputs: Sequence[Any], output: Tensor) -> None:
        self.uses.update(x for x in inputs if isinstance(x, Tensor))

    def foldable_pairs(self) -> list[tuple[Any, BatchNorm]]:
        once = {layer: calls[0] for layer, calls in self.calls.items() if len(calls) == 1}
        makers = {y: layer for layer, (_, y) in once.items() if not isinstance(layer, BatchNorm)}
        return [
            (makers[y], bn)
            for bn, (y, _) in once.items()
            if isinstance(bn, BatchNorm)
            and bn.running_mean is not None
            and not bn.training  # a model may override eval()
            and y in makers
            and y.ndim == makers[y].weight.ndim  # so that BN's channels are the layer's outputs
            and not (y.memory.shared or y.memory.written)
            and all(self.uses[x] == 1 for x in (y, *makers[y].parameters(), *bn.parameters()))
        ]

    def agrees(self, model: Module) -> bool:
        with no_grad():
            outputs = _tensors_in(model(self.x))
        for old, new in zip(self.outputs, outputs):
            scale = np.abs(old.array[np.isfinite(old.array)].astype(float)).max(initial=0)
            if old.shape != new.shape or not np.allclose(
                old.array, new.array, 0, 1e-3 * scale, True
            ):
                return False
        return True
