"""Ops without a gradient: comparisons, random draws, writes. The graph skips them, but a watcher
sees them, so it sees all that is done to tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad._kernels import on_arrays, write_arrays
from minigrad.engine.mode import mode
from minigrad.engine.op import Op
from minigrad.engine.value import Array, Tensor, Value


class Compute(Op):
    """What a watcher is shown. forward writes to the first `writes` of its inputs."""

    differentiable = False

    def __init__(self, function: Callable[..., Any], writes: int = 0) -> None:
        self.forward, self.writes = function, writes


def compute(function: Callable[..., Any], *inputs: Any) -> Tensor:
    """The tensor of function(*inputs), where the function gets each tensor as its array."""
    output = on_arrays(function, inputs, Value.tensor_class)
    if mode.watcher is not None:
        mode.watcher.forward(Compute(function), inputs, output)
    return output


def write(function: Callable[..., Any], targets: tuple[Any, ...], *others: Any) -> None:
    """Call function(*targets, *others), which changes the targets' arrays. Some may be None."""
    write_arrays(function, targets, others, Value.tensor_class)
    if mode.watcher is not None:
        mode.watcher.forward(Compute(function, len(targets)), targets + others, targets[0])


def rebind(x: Tensor, source: Tensor) -> None:
    """Make x hold the source's array."""
    x.array = source.array
    if mode.watcher is not None:
        mode.watcher.forward(Compute(np.asarray), (source,), x)


def reveal(x: Value) -> Array:
    """x's array, for when its values are to steer Python. A watcher may want to know."""
    if mode.watcher is not None and hasattr(mode.watcher, "reveal"):
        mode.watcher.reveal(x)
    return x.array
