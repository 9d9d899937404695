"""A value: an array, its gradient, and the op that it came from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
DType = np.dtype[Any]
Shape = tuple[int, ...]


class Value:
    array: Array
    tracked = False  # does it want a gradient? Users know this as `requires_grad`
    grad_fn: Op | None = None  # the op that made it; None for a *leaf*, such as a parameter
    gradient: Tensor | None = None  # `.grad`
    hooks: Any = None

    tensor_class: ClassVar[type[Tensor]]

    def node(self) -> Op | Value | None:
        """Where its gradient goes: to the op that made it, to itself if a leaf, or nowhere."""
        return (self.grad_fn or self) if self.tracked else None


def wrap(array: Array) -> Tensor:
    """A new tensor around an array, with no copy."""
    tensor = object.__new__(Value.tensor_class)
    tensor.array = array
    return tensor


# A Tensor is a Value with a method for each op, so it is defined after the ops, in
# tensors/tensor.py. Until then, the name stands for its base class.
if TYPE_CHECKING:
    from minigrad.engine.op import Op
    from minigrad.tensors.tensor import Tensor
else:
    Tensor = Value
