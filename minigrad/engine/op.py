"""An op: one step of a computation and, once applied, one node of its graph."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from minigrad.engine.mode import mode
from minigrad.engine.value import Array, DType, Family, Hooks, Memory, Shape, Value, now

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

# Tensors overflow and divide by zero in silence. np.errstate costs as much as a small op, so
# ops run in a copy of a context where it is already set.
_silent = contextvars.Context()
_silent.run(np.seterr, all="ignore")


def quietly(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return _silent.copy().run(function, *args, **kwargs)


class Op:
    """A primitive: `forward` on arrays, `backward` in tensor ops, so any order of derivative works.

    Make one for each use: `Mul().apply(a, b)`. Inputs that are not tensors pass through as is.
    """

    keeps_inputs = False  # what backward will ask for
    keeps_output = False
    warns = True  # could NumPy warn in forward?

    parents: Sequence[Op | Tensor | None] = ()  # where each input's gradient goes: an op or a leaf
    needs: list[bool]  # during backward: which inputs' gradients are wanted
    time: int
    shape: Shape  # of the output
    dtype: DType
    arrays: list[Any] | None = None  # the inputs, then the output; None once freed
    memories: list[Memory | None]
    kept: Any = None  # anything else that forward leaves for backward
    hooks: Hooks | None = None
    retained: Callable[[], Tensor | None] | None = None  # a weak reference, from retain_grad

    forward: Callable[..., Any]  # (*arrays) -> array

    def backward(self, grad: Tensor) -> Sequence[Tensor | None]:
        """Each input's gradient. The engine undoes broadcasting and restores the dtype."""
        raise NotImplementedError

    def apply(self, *inputs: Any) -> Tensor:
        return self.run(inputs)

    def run(self, inputs: Sequence[Any]) -> Tensor:
        if self.parents:
            raise RuntimeError(f"this {self.name()} is already in a graph: make one for each use")
        recording, tracked = mode.grad, False
        arrays: list[Any] = []
        for x in inputs:
            if isinstance(x, Value):
                if recording:
                    tracked = tracked or x.tracked
                    if x.family is not None:
                        x.check_history()
                some_tensor, x = x, x.array
            arrays.append(x)
        if tracked:
            self.join_graph(inputs)

        array = _silent.copy().run(self.forward, *arrays) if self.warns else self.forward(*arrays)
        if type(array) is not ndarray:
            array = np.asarray(array)  # NumPy turns 0-d results into scalars
        output = some_tensor.wrap(array)

        if tracked:
            output.tracked, output.grad_fn = True, self
            self.time, self.shape, self.dtype = now(), array.shape, array.dtype
            # Arrays are kept, never tensors: an op that held its own output would be a cycle.
            if self.keeps_inputs:
                self.arrays = arrays
            elif self.keeps_output:
                self.arrays, self.memories = [], []
            if self.keeps_output:
                self.arrays.append(array)  # type: ignore[union-attr]
                self.memories.append(output.memory)
        if mode.watcher is not None:
            mode.watcher.forward(self, inputs, output)
        return output

    def join_graph(self, inputs: Sequence[Any]) -> None:
        """Note where each input's gradient goes, and whose memory it is."""
        parents: list[Any] = []
        memories: list[Memory | None] = []
        for x in inputs:
            if isinstance(x, Value):
                parents.append((x.grad_fn or x) if x.tracked else None)
                memories.append(x.memory)
            else:
                parents.append(None)
                memories.append(None)
        self.parents = parents
        if self.keeps_inputs:
            self.memories = memories

    def saved(self, position: int) -> Any:
        """An input's array, or for -1 the output's, as it was in the forward pass."""
        if not (self.keeps_output if position == -1 else self.keeps_inputs):
            flag = "keeps_output" if position == -1 else "keeps_inputs"
            raise RuntimeError(f"{self.name()} did not save that value: set {flag} = True")
        if self.arrays is None:
            raise RuntimeError(
                "Trying to backward through the graph a second time, but its saved values have "
                "been freed. Run the forward pass again, or pass retain_graph=True the first time"
            )
        memory = self.memories[position]
        if memory is not None and memory.written > self.time:
            raise RuntimeError(
                f"a tensor of shape {self.arrays[position].shape}, which {self} needs for its "
                "gradient, has been modified by an inplace operation (an optimizer's step is one). "
                "Call backward before the write, or write to a .clone()"
            )
        return self.arrays[position]

    def input(self, position: int, grad: Tensor) -> Any:
        """An input as a tensor again, in its old place in the graph; `grad` lends its class."""
        array, memory = self.saved(position), self.memories[position]
        if memory is None:
            return array
        origin = self if position == -1 else self.parents[position]
        if isinstance(origin, Value):
            return origin
        x = grad.wrap(array, memory)
        x.tracked, x.grad_fn = origin is not None, origin
        return x

    def output(self, grad: Tensor) -> Tensor:
        output: Tensor = self.input(-1, grad)
        return output

    def name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        return f"<{self.name()}>"


class Identity(Op):
    def forward(self, x: Array) -> Array:
        return x

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad,)


class View(Op):
    """A primitive whose output may share its one input's memory."""

    def apply(self, *inputs: Any) -> Tensor:
        (x,) = inputs
        array = x.share()
        view = self.run(inputs)
        if np.may_share_memory(view.array, array):
            if x.family is None:
                x.family = Family(x)
            view.memory, view.family, view.rewrites_seen = x.memory, x.family, x.rewrites_seen
        return view
