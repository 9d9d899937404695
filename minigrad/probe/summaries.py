"""A table of a model's layers."""

from collections.abc import Iterable
from typing import Any

from minigrad.autograd.borrowing import borrowed
from minigrad.nn import Module
from minigrad.nn.members import copied, tensors_in
from minigrad.probe.walk import check_model, is_layer
from minigrad.tensors.switches import no_grad
from minigrad.tensors.tensor import Tensor
from minigrad.utils.table import Table


class Summary(Table):
    """What `summary` returns. `trainable`, `frozen` and `buffers` count the model's numbers."""

    def __init__(self, model: Module, rows: list[list[str]]) -> None:
        self.trainable = sum(p.numel() for p in model.parameters() if p.requires_grad)
        self.frozen = sum(p.numel() for p in model.parameters() if not p.requires_grad)
        self.buffers = sum(buffer.numel() for buffer in model.buffers())
        note = (
            f"{self.trainable:,} trainable parameters, {self.frozen:,} frozen, "
            f"and {self.buffers:,} numbers in buffers."
        )
        super().__init__(["layer", "kind", "output", "parameters", "buffers"], rows, 3, note)


def summary(model: Module, *inputs: Any) -> Summary:
    """Each layer's output shape, parameters and buffers, from one pass in eval mode."""
    check_model("summary", model, inputs)
    calls: list[tuple[Module, str]] = []
    counted: set[Tensor] = set()

    def called(layer: Module, inputs: Any, output: Any) -> None:
        calls.append((layer, ", ".join(str(y.array.shape) for y in tensors_in(output))))

    def count(tensors: Iterable[Tensor]) -> str:
        own = set(tensors)
        new = sum(x.numel() for x in own - counted)
        counted.update(own)
        return f"{new:,}" if new else "shared" if any(x.numel() for x in own) else ""

    with borrowed(model) as paths, no_grad():
        modules = [member for member in paths if isinstance(member, Module)]
        layers = [module for module in modules if is_layer(module)]
        for module in modules:
            module.training = False
        for layer in layers:
            layer.register_forward_hook(called)
        model(*copied(inputs))
        ran = {layer for layer, _ in calls}
        calls += [(m, "not called") for m in layers if m not in ran and m.state_dict()]
        rows = [
            [paths[layer] or "(model)", type(layer).__name__, output]
            + [count(layer.parameters(recurse=False)), count(layer.buffers(recurse=False))]
            for layer, output in calls
        ]
        return Summary(model, rows)
