"""A value: an array, its gradient, and the op that it came from."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad._kernels import kernels

if TYPE_CHECKING:
    from minigrad._tensor import Tensor
    from minigrad.engine.op import Op

Array = np.ndarray[Any, np.dtype[Any]]
DType = np.dtype[Any]
Shape = tuple[int, ...]
Hooks = dict[object, Callable[["Tensor"], "Tensor | None"]]

now = itertools.count(1).__next__  # one clock orders all ops and all writes


class Memory:
    """What the aliases of one array share."""

    written = 0  # when; an op that saved the array before then would get a wrong gradient
    shared = False  # has there ever been an alias?


class Family:
    """A tensor and its views. Unlike detached aliases, they share a history too."""

    rewrites = 0  # recorded in-place ops; each one leaves the other members' history stale
    last_rewritten: object = None  # the place in memory

    def __init__(self, base: Value) -> None:
        self.of_leaf = base.tracked and base.grad_fn is None


class Value:
    # Defaults on the class make a new value cheap.
    tracked = False  # requires_grad
    grad_fn: Op | None = None  # None for a leaf
    gradient: Tensor | None = None  # .grad
    hooks: Hooks | None = None  # a leaf's; those of other values are on their op
    family: Family | None = None
    rewrites_seen = 0

    array: Array
    memory: Memory

    def wrap(self, array: Array, memory: Memory | None = None) -> Tensor:
        """A new tensor around `array`, with no copy. This is how ops make tensors."""
        raise NotImplementedError

    def mark_written(self) -> None:
        self.memory.written = now()

    def settle(self) -> None:
        """Store images in plain order. Ops keep them channels-last only while nobody can tell."""
        array = self.array
        if array.ndim >= 4 and not self.memory.shared and not array.flags.c_contiguous:
            is_float = array.dtype.kind == "f"
            self.array = kernels[array.dtype].contiguous(array) if is_float else array.copy()
            self.memory = Memory()

    def share(self) -> Array:
        """The array, for an alias to be made of it."""
        self.settle()
        self.memory.shared = True
        return self.array

    def check_history(self) -> None:
        if self.family is not None and self.family.rewrites != self.rewrites_seen:
            raise RuntimeError(
                "this tensor shares memory with another that an in-place operation changed, and "
                "gradients do not follow writes through views. Take a .clone() before the write, "
                "or assign to the base with one index, as in x[i, j] = value"
            )
