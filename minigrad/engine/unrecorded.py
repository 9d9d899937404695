"""Ops without a gradient: comparisons, random draws, writes. The graph skips them, but a watcher
sees them, so it sees all that is done to tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from minigrad._kernels import quietly
from minigrad.engine.clock import mark_written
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


def write(function: Callable[..., Any], targets: Sequence[Any], *others: Any) -> None:
    """Call function(*targets, *others), which changes the targets' arrays. Some may be None."""
    arrays = []
    for x in (*targets, *others):
        arrays.append(x.array if isinstance(x, Value) else x)
    quietly(function, *arrays)
    for x in targets:
        if x is not None:
            mark_written(x.array)
    if mode.watcher is not None:
        mode.watcher.forward(Write(function), (*targets, *others), targets[0])
