"""The backward pass of a replay. A *stretch* of steps is one node of the graph.

A gradient enters a stretch only at its last step, so each tensor that the user gets is the output
of a node, as hooks and `grad` need. Gradients are added in the walk's order, and give its bits.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, cast

from minigrad._kernels import fresh, now
from minigrad.compiler.tape import Slot, Step
from minigrad.engine import Op, Switch, Tensor, mode
from minigrad.engine.mode import any_node
from minigrad.ops.index import Collect


def edges(step: Step) -> list[tuple[int, Any]]:
    """(input's position, parent), in the order in which the unfused steps send gradients."""
    order = step.op.order if step.parts else range(len(step.parents))
    return [(i, step.parents[i]) for i in order if step.parents[i] is not None]


def stretches(steps: list[Step], outputs: list[Any]) -> dict[Step, Stretch]:
    """By their last steps. Steps that lead to no output are left out."""
    senders: defaultdict[Any, set[Any]] = defaultdict(set)  # which stretches send to a step
    for output in outputs:
        senders[output].add(None)
    found: list[list[Step]] = []
    for step in reversed(steps):
        if senders[step]:
            is_inner = senders[step] == {len(found)} and not isinstance(step.op, Collect)
            if not is_inner or isinstance(found[-1][0].op, Collect):
                found.append([])
            found[-1].append(step)
            for parent in step.parents:
                senders[parent].add(len(found))
    return {backwards[0]: Stretch(backwards[::-1]) for backwards in found}


def arrive(total: Tensor | None, grad: Tensor, op: Op) -> Tensor:
    """Add a gradient to those of an op's output, as the walk does."""
    if grad.array.shape != op.shape:
        grad = grad.sum_to_size(op.shape)
    if grad.array.dtype is not op.dtype:
        grad = grad.to(op.dtype)
    return grad if total is None else total + grad


class Stretch:
    def __init__(self, steps: list[Step]) -> None:
        self.steps, self.numbers = steps, {step: n for n, step in enumerate(steps)}
        # A parent stands here once for each gradient that it is sent.
        sent = [parent for step in reversed(steps) for _, parent in edges(step)]
        self.parents = [parent for parent in sent if parent not in self.numbers]

    def source(self) -> list[str]:
        ops = "".join(f"op{n}, " for n in self.numbers.values())
        lines, leaving, arrived = [f"def backward({ops}g{len(self.steps) - 1}):"], [], set()
        for step, n in reversed(self.numbers.items()):
            names, sums = ["_"] * len(step.parents), []
            for i, parent in edges(step):
                names[i] = name = f"d{n}_{i}"
                if (to := self.numbers.get(parent)) is None:
                    leaving.append(name)
                else:
                    total = f"g{to}" if to in arrived else None
                    sums.append(f"    g{to} = arrive({total}, {name}, op{to}); del {name}")
                    arrived.add(to)
            lines += [f"    {', '.join(names)}, = op{n}.backward(g{n}); del g{n}", *sums]
        return [*lines, f"    return [{', '.join(leaving)}]"]

    @functools.cached_property
    def backward(self) -> Callable[..., list[Tensor]]:
        scope: dict[str, Any] = {"arrive": arrive}
        exec(compile("\n".join(self.source()), "<compiled backward>", "exec"), scope)
        return scope.pop("backward")  # type: ignore[no-any-return]


class Backward(Op):
    def __init__(self, stretch: Stretch, ops: list[Op], parents: list[Any]) -> None:
        self.stretch, self.parents, self.time = stretch, parents, now()
        self.shape, self.dtype = ops[-1].shape, ops[-1].dtype
        self.kept, self.ops = {"ops": ops}, None
        if not any(op.kept for op in ops):  # then backward may run twice, as it would have
            self.kept, self.ops = {}, ops

    def backward(self, grad: Tensor) -> Sequence[Tensor | None]:
        ops = self.ops or self.checked("ops")
        if mode.grad or (mode.wanted is not any_node and not all(self.needs)):
            return self.unfolded(ops, grad)
        if mode.wanted is any_node:
            return self.stretch.backward(*ops, grad)
        with Switch(wanted=any_node):
            return self.stretch.backward(*ops, grad)

    def name(self) -> str:
        return "Compiled"

    # The rest is for `create_graph`, and for when only some gradients are asked for.

    def unfolded(self, ops: list[Op], grad: Tensor) -> list[Tensor | None]:
        """Link the ops up as a graph, and go back through those that lead to a wanted gradient.

        Later gradients will flow into a graph that is created now. So then the ops are unfused, and
        this node turns into the last of them: all is as a plain call would have left it.
        """
        steps, wanted = self.stretch.steps, mode.wanted
        nodes: dict[Any, Any] = dict(zip(self.stretch.parents, self.parents))
        pairs = [*zip(steps, ops)]
        if mode.grad:
            *pairs, (step, op) = [part for pair in pairs for part in _parts(*pair)]
            vars(op)["hooks"], me = self.hooks, cast(Any, self)
            me.__class__, me.__dict__ = type(op), vars(op)
            pairs.append((step, self))
        wholes, useful = {step.parts[-1]: step for step in steps if step.parts}, set()
        for step, op in pairs:
            nodes[step] = nodes[wholes.get(step, step)] = op
            op.parents = [parent and nodes[parent] for parent in step.parents]
            if any(node in useful or wanted(node) for node in op.parents):
                useful.add(op)
        inner, grads = {op for _, op in pairs}, {pairs[-1][1]: grad}
        leaving: list[Tensor | None] = []
        with Switch(wanted=lambda node: node in useful or (node not in inner and wanted(node))):
            for step, op in reversed(pairs):
                sent: Any = op.backward(grads.pop(op)) if op in useful else [None] * len(op.parents)
                for i, parent in edges(step):
                    if (node := nodes[parent]) in useful:
                        grads[node] = arrive(grads.get(node), sent[i], node)
                    elif node not in inner:
                        leaving.append(sent[i])
        return leaving


def _parts(step: Step, op: Op) -> list[tuple[Step, Op]]:
    """A fused op's parts, run one by one on what it saved."""
    if not step.parts:
        return [(step, op)]
    saved = zip(step.inputs, op.input_names)
    arrays: dict[Any, Any] = {slot: op.checked(name) for slot, name in saved if type(slot) is Slot}
    parts = [(part, fresh(part.op)) for part in step.parts]
    for n, (part, copy) in enumerate(parts, 1):
        copy.time = op.time - 1 + n / len(parts)
        arrays[part.output] = copy.forward(
            *[arrays[x] if type(x) is Slot else x for x in part.inputs]
        )
    return parts
