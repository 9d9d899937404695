"""Ops without a gradient: comparisons, random draws, writes. The graph skips them, but a watcher
sees them, so it sees all that is done to tensors."""

from collections.abc import Callable
from typing import Any

from minigrad._kernels import write_arrays
from minigrad.engine.mode import mode
from minigrad.engine.op import Op
from minigrad.engine.value import Tensor, Value


class Compute(Op):
    differentiable = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self.forward = function


class Write(Compute):
    """Its forward changes its first input, which is then also its output."""


def compute(function: Callable[..., Any], *inputs: Any) -> Tensor:
    """The tensor of function(*inputs), where the function gets each tensor as its array."""
    return Compute(function).apply(*inputs)


def write(function: Callable[..., Any], targets: tuple[Any, ...], *others: Any) -> None:
    """Call functiontargets + others, which changes the targets' arrays. Some may be None."""
    write_arrays(function, targets, others, Value.tensor_class)
    if mode.watcher is not None:
        mode.watcher.forward(Write(function), targets + others, targets[0])
