"""Writing a tape out as one Python function, with a line for each step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigrad._kernels import fresh, mark_written, nodes_of
from minigrad.compiler.backward import Backward, Stretch, stretches
from minigrad.compiler.tape import Slot, Step
from minigrad.engine import Array, Tensor, Value, wrap
from minigrad.engine.unrecorded import Compute
from minigrad.ops.index import Collect, collector


class Result(NamedTuple):
    """A tensor that the call returns."""

    slot: Slot
    parent: Step | None
    shared: bool


def result(array: Array, node: Any, shared: bool) -> Tensor:
    x = wrap(array)
    if node is not None:
        x.tracked, x.grad_fn = True, node
    if shared:
        x.shared = True
    return x


class Writer:
    """Source code, and the values that its names stand for."""

    def __init__(self, steps: list[Step], given: list[Slot], results: list[Result]) -> None:
        self.scope: dict[str, Any] = {"Tensor": Value.tensor_class}
        self.scope |= {f.__name__: f for f in (fresh, result, mark_written, nodes_of, np.asarray)}
        self.scope |= {"Backward": Backward, "collector": collector}
        self.numbers = {step: n for n, step in enumerate(steps)}
        self.lines = [f"def forward(tensors, {', '.join(slot.name for slot in given)}):"]

        ends = stretches(steps, [each.parent for each in results])
        parents = {parent for stretch in ends.values() for parent in stretch.parents}
        if leaves := [(i, slot) for i, slot in enumerate(given) if slot in parents]:
            nodes = "".join(f"{self.node(slot)}, " for _, slot in leaves)
            self.add(
                f"{nodes}= nodes_of(({''.join(f'tensors[{i}], ' for i, _ in leaves)}), Tensor)"
            )
        self.uses = Counter(x for step in steps for x in step.inputs if type(x) in (Slot, Step))
        self.uses.update([*given, *(each.slot for each in results)])
        for step in steps:
            if not isinstance(step.op, Collect):
                self.run(step)
            if step in ends:
                self.record(ends[step])
        made = [f"result({x.slot.name}, {self.node(x.parent)}, {x.shared})" for x in results]
        self.add(f"return [{', '.join(made)}]")

    def add(self, line: str) -> None:
        self.lines.append(f"    {line}")

    def name(self, x: Any) -> str:
        if type(x) is Slot:
            return x.name
        if type(x) is Step:
            return f"op{self.numbers[x]}"
        self.scope[name := f"c{len(self.scope)}"] = x
        return name

    def node(self, parent: Any) -> str:
        return "None" if parent is None else f"node_{self.name(parent)}"

    def run(self, step: Step) -> None:
        arguments = [*map(self.name, step.inputs)]
        if isinstance(step.op, Compute):
            call = f"{self.name(step.op.forward)}({', '.join(arguments)})"
        else:
            self.add(f"{self.name(step)} = fresh({self.name(step.op)})")
            call = f"{self.name(step)}.forward({', '.join(arguments)})"
        if step.output is None:
            self.add(call)
            for target in step.inputs[: step.op.writes]:
                if target is not None:
                    self.add(f"mark_written({target.name})")
        else:  # NumPy gives a scalar for a 0-d array
            self.add(f"{step.output.name} = {call if step.output.shape else f'asarray({call})'}")
        # Memory that is let go now is still in the cache for the next step.
        used = [x for x in (*step.inputs, step) if type(x) in (Slot, Step)]
        self.uses.subtract(used[:-1])
        for x in dict.fromkeys(used):
            if not self.uses[x] and (type(x) is Slot or not (x.parents or type(x.op) is Compute)):
                self.add(f"del {self.name(x)}")

    def record(self, stretch: Stretch) -> None:
        """Put one node into the graph, for all of the stretch's ops."""
        last, parents = stretch.steps[-1], ", ".join(map(self.node, stretch.parents))
        if isinstance(last.op, Collect):
            node = f"collector({parents}, {last.op.input_shape})"
        else:
            ops = ", ".join(map(self.name, stretch.steps))
            node = f"Backward({self.name(stretch)}, [{ops}], [{parents}])"
        self.add(f"{self.node(last)} = {node}")

    def function(self) -> Callable[..., list[Tensor]]:
        exec(compile("\n".join(self.lines), "<compiled forward>", "exec"), self.scope)
        return self.scope.pop("forward")  # type: ignore[no-any-return]


def listing(steps: list[Step]) -> list[str]:
    """The steps, for people."""

    def shown(x: Any) -> str:
        return x.name if type(x) is Slot else repr(x) if type(x) in (int, float) else "..."

    lines = []
    for step in steps:
        inputs = ", ".join(
            shown(x) for x in step.inputs if type(x) is Slot or not (step.parts or x is None)
        )
        line = f"{' + '.join(map(_title, step.parts or [step]))}({inputs})"
        if step.output is not None:
            line = f"{step.output.name} = {line}  # {step.output.shape}"
        lines += [line] * bool(step.inputs or step.output)
    return lines


def _title(step: Step) -> str:
    if isinstance(step.op, Compute):
        return str(getattr(step.op.forward, "__name__", "compute").strip("_<>"))
    return str(step.op.name())
