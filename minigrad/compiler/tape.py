"""The tape: every computation of one call, in order, as a watcher sees them."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minigrad._kernels import fresh, is_channels_last
from minigrad.engine import Array, DType, Op, Shape, Tensor, mode
from minigrad.engine.unrecorded import Compute
from minigrad.nn.members import tensors_in
from minigrad.ops.arithmetic import Add
from minigrad.ops.index import Collect, Index, Indexing
from minigrad.ops.inplace import combine_into
from minigrad.ops.layout import contiguous


class Refusal(Exception):
    """Why a call must run plainly, and at which of the user's lines."""


@dataclass(eq=False)
class Slot:
    """Stands for an array that is new in each replay."""

    name: str
    shape: Shape
    strides: Shape
    dtype: DType


@dataclass(eq=False)
class Step:
    """output = op.forward(*inputs). An input is a Slot, a constant, or a Step, for that one's op.

    An input's gradient goes to its parent: a Step, the Slot of a tensor from outside, or None.
    """

    op: Any
    inputs: list[Any]
    output: Slot | None  # a write has none
    parents: list[Any] = field(default_factory=list)
    parts: list[Step] = field(default_factory=list)  # the steps that were fused into this one


class Tape:
    def __init__(self, given: tuple[Tensor, ...]) -> None:
        """`given` are the tensors from outside: arguments, parameters and buffers."""
        self.steps: list[Step] = []
        self.slots: dict[Tensor, tuple[Slot, Array]] = {}  # where each tensor stands now
        self.count, self.with_graph = 0, mode.grad
        self.refusal: Refusal | None = None
        self.given = {x: self.new_slot(x) for x in given}
        self.nodes: dict[Any, Any] = {x.grad_fn or x: self.given[x] for x in given if x.tracked}

    def new_slot(self, x: Tensor) -> Slot:
        array = x.array
        self.slots[x] = Slot(f"v{self.count}", array.shape, array.strides, array.dtype), array
        self.count += 1
        return self.slots[x][0]

    def source(self, x: Any) -> Any:
        """What stands for an op's input on the tape."""
        if isinstance(x, Op):
            return self.nodes[x]
        if not isinstance(x, Tensor):
            if type(x) in (list, tuple) and tensors_in(x):
                self.refuse("makes a tensor of a list of tensors")
            return x.copy() if type(x) is list else x
        if x not in self.slots:  # made of Python's numbers
            return x.array
        slot, array = self.slots[x]
        if x.array is not array:  # it has settled into plain order
            self.steps.append(Step(Compute(contiguous), [slot], slot := self.new_slot(x)))
        return slot

    # What a watcher is told

    def forward(self, op: Op, inputs: tuple[Any, ...], output: Tensor) -> None:
        self.with_graph |= mode.grad
        sources, writes = [*map(self.source, inputs)], getattr(op, "writes", 0)
        if isinstance(op, Index) and any(key.dtype in (bool, np.uint8) for key in inputs[1:]):
            self.refuse("picks by a mask, so a shape depends on the data")
        if any(type(x) is np.ndarray for x in sources[:writes]):
            self.refuse("writes to a constant")
        if op.forward is np.asarray and type(sources[0]) is Slot:  # another tensor on that array
            self.slots[output] = sources[0], output.array
        elif not (writes and self.without_writing(op.forward, inputs, sources)):
            self.nodes[op] = step = Step(op, sources, None if writes else self.new_slot(output))
            self.steps.append(step)

    def without_writing(self, function: Any, inputs: tuple[Any, ...], sources: list[Any]) -> bool:
        """`x += y` and `x.relu_()` give x a new slot if nothing else sees it, and so can fuse."""
        x, other = inputs[:2] if len(inputs) > 1 else (None, None)
        if not isinstance(other, Tensor) or x in self.given or x.shared or x is other:
            return False
        alike = x.array.strides == other.array.strides  # the result must lie as x does
        if function is np.copyto and alike and type(sources[1]) is Slot and not other.shared:
            self.slots[x] = sources[1], x.array
        elif (
            function is combine_into
            and inputs[2] is np.add
            and (alike or is_channels_last(x.array))
        ):
            self.steps.append(Step(Add(), sources[:2], self.new_slot(x)))
        return self.slots[x][0] is not sources[0]

    def reveal(self, x: Tensor) -> None:
        self.refuse("lets a tensor's values steer Python, as .item() or `if x > 0` does")

    def refuse(self, reason: str) -> None:
        """The call goes on, since it is the plain one too."""
        frame: Any = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("minigrad."):
            frame = frame.f_back
        place = f"{frame.f_code.co_filename}, line {frame.f_lineno}"
        self.refusal = self.refusal or Refusal(reason, place)

    # After the call

    def finish(self) -> list[Step]:
        """The steps, with their parents, and with ops that hold nothing of the recorded call."""
        steps = []
        for step in self.steps:
            for node in step.op.parents:
                if isinstance(node, Collect) and node not in self.nodes:
                    self.nodes[node] = Step(node, [], None)
                    steps.append(self.detached(self.nodes[node]))
            steps.append(self.detached(step))
        return steps

    def detached(self, step: Step) -> Step:
        step.parents = [self.parent(node) for node in step.op.parents]
        step.op = op = fresh(step.op)
        # An op asks only whether it has a parent, and of what kind.
        op.parents = [x and getattr(x, "op", True) for x in step.parents]
        vars(op).pop("kept", None)
        if isinstance(op, Indexing) and type(op.index) is list:  # the user's lists may change
            op.index = [part.copy() if type(part) is list else part for part in op.index]
        return step

    def parent(self, node: Any) -> Any:
        if node is not None and node not in self.nodes:
            raise Refusal("makes a new tensor that requires grad", "")
        return self.nodes.get(node)
