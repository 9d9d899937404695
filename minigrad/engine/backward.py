"""Reverse-mode differentiation: walk the graph from the outputs back to the leaves."""

from __future__ import annotations

from collections.abc import Sequence
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.mode import Switch, mode
from minigrad.engine.op import Op, quietly
from minigrad.engine.value import Hooks, Value

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def walk(
    outputs: Sequence[Tensor],
    seeds: Sequence[Tensor],
    targets: Sequence[Tensor] | None = None,
    retain_graph: bool = False,
    create_graph: bool = False,
) -> dict[Any, Tensor]:
    """The gradient at each target's node (its op, or the leaf itself), or else at every leaf.

    An op needs its whole gradient before it passes any on. All that used its output ran later
    than it did, so taking the latest op first is enough.
    """
    grads: dict[Any, Tensor] = {}
    waiting: list[tuple[int, Op]] = []
    goals = {x.grad_fn or x for x in targets} if targets else set()
    useful = _leading_to(goals, outputs) if goals else None

    def send(node: Op | Tensor, grad: Tensor) -> None:
        is_op, array = isinstance(node, Op), grad.array
        like: Any = node if is_op else node.array  # type: ignore[union-attr]
        if array.shape != like.shape:
            grad = grad.sum_to_size(like.shape)  # the adjoint of broadcasting
        if array.dtype is not like.dtype:
            grad = grad.to(like.dtype)
        if node in grads:
            grad = grads[node] + grad
        elif is_op:
            heappush(waiting, (-like.time, like))
        grads[node] = grad

    with Switch("grad", create_graph):
        watcher = mode.watcher
        for output, seed in zip(outputs, seeds):
            if useful is None or (output.grad_fn or output) in useful:
                send(output.grad_fn or output, seed)
        while waiting:
            op = heappop(waiting)[1]
            grad = grads.pop(op)
            if op.hooks:
                grad = _run_hooks(op.hooks, grad)
            if op.retained and (tensor := op.retained()) is not None:
                grad.share()
                _accumulate(tensor, grad)
            op.needs = needs = []
            for parent in op.parents:
                needs.append(parent is not None if useful is None else parent in useful)
            if useful is not None:
                if op in goals:
                    grads[op] = grad
                    grad.share()
                if not any(needs):
                    continue
            input_grads = op.backward(grad)
            if type(input_grads) not in (tuple, list) or len(input_grads) != len(needs):
                raise TypeError(f"{op.name()} must return a tuple of {len(needs)} gradient(s)")
            if watcher is not None:
                watcher.backward(op, grad, input_grads)
            if not retain_graph:
                op.arrays = op.kept = None
            for parent, needed, input_grad in zip(op.parents, needs, input_grads):
                if needed and input_grad is not None:
                    send(parent, input_grad)  # type: ignore[arg-type]
        for node, grad in grads.items():
            if node.hooks and not isinstance(node, Op):
                grads[node] = _run_hooks(node.hooks, grad)
    return grads


def gradients(
    outputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    targets: Sequence[Tensor] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Any, Tensor]:
    """`walk`, with a user's arguments checked and PyTorch's defaults filled in."""
    if len(seeds) != len(outputs):
        raise RuntimeError(f"got {len(seeds)} gradients for {len(outputs)} outputs")
    if targets is not None and not targets:
        raise RuntimeError("`inputs` must not be empty")
    for x in (*outputs, *(targets or ())):
        if not isinstance(x, Value):
            raise TypeError(f"can only differentiate tensors, got {type(x).__name__}")
        x.check_history()
        if not x.tracked:
            raise RuntimeError(
                "this tensor does not require grad and does not have a grad_fn. Was it computed "
                "under no_grad(), or through .detach(), .data, .item(), argmax or NumPy?"
            )
    retain_graph = create_graph if retain_graph is None else retain_graph
    return walk(outputs, list(map(_seed, outputs, seeds)), targets, retain_graph, create_graph)


def _seed(output: Tensor, seed: Tensor | None) -> Tensor:
    shape = output.array.shape
    if seed is None:
        if output.array.size != 1:
            raise RuntimeError(
                f"grad can be implicitly created only for scalar outputs, not for shape {shape}. "
                "Reduce it with .sum() or .mean(), or pass a gradient of that shape"
            )
        return output.wrap(np.array(1, output.array.dtype, ndmin=len(shape)))
    if not isinstance(seed, Value):
        raise TypeError(f"a gradient must be a Tensor, got {type(seed).__name__}")
    if seed.array.shape != shape:
        raise RuntimeError(f"a gradient of shape {seed.array.shape} for an output of shape {shape}")
    seed.share()
    return seed


def backward(
    outputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    targets: Sequence[Tensor] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> None:
    """Add the gradients to `.grad`."""
    grads = gradients(outputs, seeds, targets, retain_graph, create_graph)
    owners = {x.grad_fn or x: x for x in targets or ()}
    with Switch("grad", create_graph):
        for node, grad in grads.items():
            x = owners[node] if owners else node
            if x.tracked and not (x.grad_fn and x.grad_fn.retained):  # else frozen since, or done
                _accumulate(x, grad)


def _accumulate(x: Tensor, grad: Tensor) -> None:
    if x.gradient is None:
        # A gradient that nobody else holds is taken as it is, which saves a copy.
        if grad.memory.shared or not grad.array.flags.c_contiguous:
            grad = grad.clone().contiguous()
        grad.memory.shared = True
        x.gradient = grad
    elif mode.grad or x.grad_fn is not None:
        x.gradient = (x.gradient + grad).contiguous()
    elif not x.gradient.array.flags.writeable:
        raise RuntimeError("cannot add to a .grad that is expanded or read-only: assign a .clone()")
    else:
        quietly(x.gradient.array.__iadd__, grad.array)
        x.gradient.mark_written()


def _run_hooks(hooks: Hooks, grad: Tensor) -> Tensor:
    for hook in list(hooks.values()):
        grad.share()  # the hook may keep it
        changed = hook(grad)
        if changed is not None:
            if not isinstance(changed, Value):
                raise TypeError(
                    f"a hook must return a Tensor or None, not {type(changed).__name__}"
                )
            if (changed.shape, changed.dtype) != (grad.shape, grad.dtype):
                raise RuntimeError(
                    f"a hook got a {grad.dtype} gradient of shape {grad.array.shape}, "
                    f"and returned {changed.dtype} of shape {changed.array.shape}"
                )
            changed.share()
            grad = changed
    return grad


def _leading_to(goals: set[Any], outputs: Sequence[Tensor]) -> set[Any]:
    """The goals, and the ops between them and the outputs."""
    earliest = min([goal.time if isinstance(goal, Op) else 0 for goal in goals])
    ops: dict[int, Op] = {}
    stack: list[Any] = [output.grad_fn for output in outputs]
    while stack:
        node = stack.pop()
        if isinstance(node, Op) and node.time > earliest and node.time not in ops:
            ops[node.time] = node
            stack += node.parents
    useful = set(goals)
    for time in sorted(ops):
        if not useful.isdisjoint(ops[time].parents):
            useful.add(ops[time])
    return useful
