"""The Jacobian has a row for each element of the outputs, and a column for each of a variable.

A backward pass gives a weighted sum of its rows; finite differences give one of its columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.engine import Array, Switch
from minigrad.engine.gradients import grad
from minigrad.tensors.tensor import Tensor, from_array

ROUNDING = 4 * np.finfo(float).eps  # relative, in a value that took a few ops to compute


@dataclass
class Tolerance:
    eps: float  # the step
    atol: float
    rtol: float

    def __post_init__(self) -> None:
        if not self.eps > 0:
            raise ValueError(f"eps must be above 0, got {self.eps}")

    def allows(self, error: Any, value: Any) -> Any:
        return np.isfinite(error) & (abs(error) <= self.atol + self.rtol * abs(value))


def random_weights(size: int, purpose: str) -> Array:
    """The same on every run, of either sign, and 1 to 2 in size: one near 0 would hide an error.

    The seed is a phrase. Were it a number, a user's input could equal the weights, and hide an
    error too: BatchNorm's gradient is 0 when the one that flows in is its own input.
    """
    rng = np.random.default_rng(list(f"minigrad checks gradients: {purpose}".encode()))
    weights = rng.uniform(-1, 1, size)
    return weights + np.copysign(1, weights)


def shaped_like(tensors: Sequence[Tensor], flat: Array) -> list[Array]:
    parts = np.split(flat, np.cumsum([y.numel() for y in tensors]))
    return [part.reshape(y.shape) for y, part in zip(tensors, parts)]


def gradients(
    outputs: Sequence[Tensor], weights: Sequence[Tensor], xs: list[Tensor], create_graph: bool
) -> list[Tensor]:
    """The gradients of sum(weights * outputs). The weights are copied: a backward may write."""
    with Switch(grad=True):
        seeds = [w.clone() for y, w in zip(outputs, weights) if y.tracked]
    if not seeds:
        return [x.new_zeros(x.shape) for x in xs]
    ys = [y for y in outputs if y.tracked]
    return list(grad(ys, xs, seeds, create_graph=create_graph, materialize_grads=True))


class Jacobian:
    def __init__(
        self,
        function: Callable[[], list[Tensor]],
        variables: dict[str, Tensor],
        output_names: Sequence[str] = (),
    ) -> None:
        self.function, self.variables = function, variables
        self.shapes = [y.array.shape for y in function()]
        self.output_names = output_names or [f"output {i}" for i in range(len(self.shapes))]
        values = self.values()
        self.height = len(values)
        # The most that rounding may move an output: a small one can be a difference of large ones.
        self.blur = 16 * ROUNDING * np.max(abs(values), initial=0, where=np.isfinite(values))

    def values(self) -> Array:
        return np.concatenate([y.array.ravel() for y in self.function()], dtype=float)

    def backward(self, weights: Array, outputs: list[Tensor] | None = None) -> dict[str, Array]:
        """weights @ Jacobian, for each variable. A backward may spoil its graph, so each is new."""
        outputs = outputs or self.function()
        seeds = [from_array(w) for w in shaped_like(outputs, weights)]
        grads = gradients(outputs, seeds, list(self.variables.values()), create_graph=False)
        return {name: g.array.flatten() for name, g in zip(self.variables, grads)}

    def nudged(self, name: str, columns: Any, step: Any) -> Array:
        """The outputs, with some elements of a variable moved by `step`."""
        x = self.variables[name]
        middle = x.array.flat[columns]
        x.array.flat[columns] = middle + step
        values = self.values()
        x.array.flat[columns] = middle
        return values

    def slopes(self, name: str, columns: Any, eps: float, weights: Any = 1) -> Array:
        """Jacobian[:, columns] @ weights, by central differences."""
        up, down = (self.nudged(name, columns, step * weights) for step in (eps, -eps))
        return np.asarray((up - down) / (2 * eps))
