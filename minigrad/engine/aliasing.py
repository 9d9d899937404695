"""Tensors that share memory: views, and what a write to one means for the others."""

from typing import Any

import numpy as np

from minigrad._kernels import kernels, owner, same_place
from minigrad.engine.hooks import hooks_of
from minigrad.engine.mode import mode
from minigrad.engine.op import Op
from minigrad.engine.unrecorded import compute
from minigrad.engine.value import Array, Tensor, Value


class Family:
    """A tensor and its views. Unlike detached aliases, they share a history too."""

    rewrites = 0  # writes inside the graph; each leaves the other members' history out of date
    last_rewritten: Array

    def __init__(self, base: Value) -> None:
        self.of_leaf = base.tracked and base.grad_fn is None


class Aliased(Value):
    shared = False  # has there ever been another tensor or array on its memory?
    family: Family | None = None
    rewrites_seen = 0

    def node(self) -> Op | Value | None:
        if self.family is not None and self.family.rewrites != self.rewrites_seen:
            raise RuntimeError(
                "this tensor shares memory with another that an in-place operation changed, and "
                "gradients do not follow writes through views. Take a .clone() before the write, "
                "or assign to the base with one index, as in x[i, j] = value"
            )
        return super().node()

    def settle(self) -> None:
        """Store an image in plain order. Ops keep it channels-last only while nobody can tell."""
        array = self.array
        if array.ndim >= 4 and not self.shared and not array.flags.c_contiguous:
            is_float = array.dtype.kind == "f"
            self.array = kernels[array.dtype].contiguous(array) if is_float else array.copy()

    def share(self) -> Array:
        """A view of the array, for an alias to be made of it."""
        if not self.shared:
            self.settle()
            self.shared = True
        return self.array.view()

    def join(self, base: "Aliased") -> None:
        """Become one of the base's views."""
        base.family = self.family = base.family or Family(base)
        self.shared, self.rewrites_seen = True, base.rewrites_seen

    def take_history(self, result: Value) -> None:
        """After a write inside the graph: stand where the result of that write stands."""
        if self.family is not None:
            self.rewrites_seen = self.family.rewrites = self.family.rewrites + 1
            self.family.last_rewritten = self.array
        if (old := self.grad_fn) and old.hooks and result.grad_fn:
            hooks_of(result.grad_fn).retained, old.hooks.retained = old.hooks.retained, None
        self.tracked, self.grad_fn = result.tracked, result.grad_fn

    def catch_up(self, part: Array) -> None:
        """x[i] += y writes through the view x[i], which leaves x out of date, and then assigns
        that very view. That makes x's history whole again."""
        if self.family is not None and self.family.rewrites == self.rewrites_seen + 1:
            self.rewrites_seen += mode.grad and same_place(self.family.last_rewritten, part)


class View(Op):
    """A primitive whose output may share its first input's memory."""

    def apply(self, *inputs: Any) -> Tensor:
        x = inputs[0]
        if not x.shared:
            x.share()
        view = Op.apply(self, *inputs)
        if owner(view.array) is owner(x.array):
            view.join(x)
        return view


def detach(x: Tensor) -> Tensor:
    """The same memory, outside the graph."""
    if not x.shared:
        x.share()
    alias = compute(np.asarray, x)
    alias.shared = True
    return alias
