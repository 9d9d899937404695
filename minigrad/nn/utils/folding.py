"""At inference BN is a linear map, so the layer in front of it can do its work."""

import copy
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np

from minigrad.engine import Op, Switch
from minigrad.nn.convolutions import Conv2d
from minigrad.nn.layers import Linear
from minigrad.nn.members import copied, members, tensors_in
from minigrad.nn.module import Module, Parameter
from minigrad.nn.normalization import BatchNorm
from minigrad.nn.stateless import Identity
from minigrad.tensors.switches import no_grad
from minigrad.tensors.tensor import Tensor

M = TypeVar("M", bound=Module)
Pairs = list[tuple[Any, BatchNorm]]  # a layer, and the BN after it


def fold_batch_norm(model: M, x: Any) -> M:
    """A copy of the model for inference, with the outputs that the model gives in eval mode.

    A trace of the example input `x` finds each BN that alone consumes the output of a Linear or
    Conv2d, and a few more passes confirm it. Those are folded into that layer and replaced by
    `Identity`; the others stay.
    """
    # deepcopy refuses a tensor with a graph, such as a stored activation, unless its memo has one.
    stored = [y for y in members(model) if isinstance(y, Tensor) and not y.is_leaf]
    model = copy.deepcopy(model, {id(y): y.detach().clone() for y in stored}).eval()
    trace = _Trace(model, x)
    pairs = trace.foldable_pairs()
    if not trace.survives(pairs):
        pairs = [pair for pair in pairs if trace.survives([pair])]
    return _folded(model, pairs)


def _folded(model: M, pairs: Pairs) -> M:
    # deepcopy takes what its memo holds, so every reference to a BN becomes the Identity.
    memo: dict[int, Any] = {id(bn): Identity().eval() for _, bn in pairs}
    model = copy.deepcopy(model, memo)
    for layer, bn in pairs:
        _fold(memo[id(layer)], bn)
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


class _Trace:
    """One forward pass: each layer's calls, and how many ops used each tensor."""

    def __init__(self, model: Module, x: Any) -> None:
        self.model, self.x = model, x
        self.run(model)  # lazy layers take their sizes
        self.uses: Counter[Tensor] = Counter()
        self.calls: defaultdict[Any, list[Any]] = defaultdict(list)
        plain = Linear.forward, Conv2d.forward, BatchNorm.forward  # a subclass may do anything
        with ExitStack() as hooks, Switch(naive=False, watcher=self):
            for layer in model.modules():
                if type(layer).forward in plain and not (layer._hooks_before or layer._hooks_after):
                    hooks.enter_context(layer.register_forward_hook(self.called))
            self.outputs = self.run(model)
        if not self.outputs:
            raise TypeError("fold_batch_norm() needs a model that returns tensors")
        self.uses.update(self.outputs)

    def run(self, model: Module) -> list[Tensor]:
        with no_grad():  # on a copy of the input, which forward may write to
            return tensors_in(model(copied(self.x)))

    def called(self, layer: Module, inputs: Sequence[Tensor], output: Tensor) -> None:
        self.calls[layer].append((inputs[0] if inputs else None, output))

    def forward(self, op: Op, inputs: Sequence[Any], output: Tensor) -> None:
        self.uses.update(x for x in inputs if isinstance(x, Tensor))

    def foldable_pairs(self) -> Pairs:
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
            and not y.shared  # as with NumPy, where the trace cannot see its uses
            and all(self.uses[x] == 1 for x in (y, *makers[y].parameters(), *bn.parameters()))
        ]

    def survives(self, pairs: Pairs) -> bool:
        """Whether folding keeps the outputs. The trace misses a use that is no op, such as
        `.item()`. So each layer returns a decoy, very high and then very low, while its BN still
        gets the true values: any other reader of the layer's output then changes the result."""
        for height in 1e6, -1e6:
            with ExitStack() as hooks:
                for layer, bn in pairs:
                    y = self.calls[layer][0][1]
                    decoy = y.new_tensor(height * np.arange(1, y.numel() + 1)).reshape(y.shape)
                    hooks.enter_context(layer.register_forward_hook(lambda *_, d=decoy: d))
                    hooks.enter_context(bn.register_forward_pre_hook(lambda *_, y=y: y))
                if not self.agrees(self.model):
                    return False
        return self.agrees(_folded(self.model, pairs))

    def agrees(self, model: Module) -> bool:
        try:
            outputs = self.run(model)
        except Exception:  # the model ran as it was, so it needs what was changed
            return False
        return len(outputs) == len(self.outputs) and all(map(_close, self.outputs, outputs))


def _close(old: Tensor, new: Tensor) -> bool:
    sizes = np.abs(old.array[np.isfinite(old.array) & (old.array != 0)].astype(float))
    typical = np.median(sizes) if sizes.size else 0  # the largest may be a mask's -1e9
    return old.shape == new.shape and np.allclose(new.array, old.array, 1e-3, 1e-3 * typical, True)
