"""An op: one step of a computation and, once applied, one node of its graph."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad._kernels import last_written, nodes_of, now, on_arrays
from minigrad.engine.mode import mode
from minigrad.engine.value import DType, Shape, Tensor, Value, wrap

# Equal shapes share one tuple, or a long graph would keep Python's garbage collector busy.
_shared = functools.lru_cache(1024)(tuple)


class Op:
    """A primitive: `forward` on arrays, `backward` in tensor ops, so any order of derivative works.

    Make one for each use: `Mul().apply(a, b)`. Inputs that are not tensors pass through as is.
    """

    differentiable = True
    parents: Sequence[Op | Value | None] = ()  # each input's `node()`
    time = sys.maxsize  # when it was recorded, by `now()`, which counts ops and writes
    kept: dict[str, Any] | None = {}  # what `save` was given; None once backward has freed it
    shape: Shape  # of its output
    dtype: DType
    hooks: Any = None
    input_names: Sequence[str] = ()  # forward's parameters

    forward: Callable[..., Any]  # (*arrays) -> array

    def __init_subclass__(cls) -> None:
        if code := getattr(getattr(cls, "forward", None), "__code__", None):
            cls.input_names = code.co_varnames[1 : code.co_argcount]

    def backward(self, grad: Tensor) -> Sequence[Tensor | None]:
        """Each input's gradient, given the output's. The engine undoes any broadcasting."""
        raise NotImplementedError

    def apply(self, *inputs: Any) -> Tensor:
        """Run forward. If an input wants a gradient, become a node of the graph.

        Two chores are compiled. `on_arrays` calls forward with each tensor's array, and wraps the
        result. `nodes_of` gives each input's `node()`, or () if they are all None.
        """
        if self.parents:
            raise RuntimeError(f"this {self.name()} is already in a graph: make one for each use")
        tensor_class = Value.tensor_class
        output = on_arrays(self.forward, inputs, tensor_class)
        if mode.grad and self.differentiable and (parents := nodes_of(inputs, tensor_class)):
            self.parents, self.time = parents, now()
            self.shape, self.dtype = _shared(output.array.shape), output.array.dtype
            output.tracked, output.grad_fn = True, self
        if mode.watcher is not None:
            mode.watcher.forward(self, inputs, output)
        return output

    @property
    def needs(self) -> list[bool]:
        """In backward: which inputs' gradients are wanted. Normally, those that have a parent."""
        return [*map(mode.wanted, self.parents)]

    def save(self, **values: Any) -> None:
        """In forward, once: keep what backward needs. An input goes under its parameter's name, and
        the result under `output`. They are arrays: holding its output tensor would be a cycle."""
        self.kept = values

    def saved(self, name: str) -> Any:
        """A saved array, as a tensor. An input or the output is back in its place in the graph,
        so that under `create_graph`, backward can itself be differentiated."""
        value = self.checked(name)
        if type(value) is not np.ndarray and not isinstance(value, np.generic):
            return value
        node: Op | Value | None = self if name == "output" else None
        if name in self.input_names:
            node = self.parents[self.input_names.index(name)]
        if isinstance(node, Value):
            return node
        x = wrap(np.asarray(value))
        if node is not None:
            x.tracked, x.grad_fn = True, node
        return x

    def checked(self, name: str) -> Any:
        """A saved value, if it still is what forward saw."""
        if self.kept is None:
            raise RuntimeError(
                "Trying to backward through the graph a second time, but its saved values have "
                "been freed. Run the forward pass again, or pass retain_graph=True the first time"
            )
        if name not in self.kept:
            raise RuntimeError(f"{self} saved no {name!r}: call self.save(name=value) in forward")
        value = self.kept[name]
        if type(value) is np.ndarray and last_written(value) > self.time:
            raise RuntimeError(
                f"a tensor of shape {value.shape}, which {self} needs for its gradient, has been "
                "modified by an inplace operation (an optimizer's step is one). Call backward "
                "before the write, or write to a .clone()"
            )
        return value

    def name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        return f"<{self.name()}>"
