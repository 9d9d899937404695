"""Reverse-mode differentiation: walk the graph from the outputs back to the leaves."""

from collections.abc import Container, Iterable
from heapq import heappop, heappush
from typing import Any

from minigrad.engine.mode import mode
from minigrad.engine.op import Op
from minigrad.engine.value import Tensor


def walk(
    seeds: Iterable[tuple[Any, Tensor]], retain_graph: bool, goals: Container[Any] = ()
) -> dict[Any, Tensor]:
    """From (node, its gradient) pairs, the gradient at every leaf, and at the ops in `goals`.

    An op needs its whole gradient before it passes any on. All that used its output ran later
    than it did, so taking the latest op first is enough.
    """
    grads: dict[Any, Tensor] = {}  # by node: the sum of what has arrived so far
    waiting: list[tuple[int, Op]] = []  # a heap, with the latest op on top
    wanted, watcher = mode.wanted, mode.watcher

    def send(node: Any, grad: Tensor) -> None:
        is_op, array = isinstance(node, Op), grad.array
        like = node if is_op else node.array
        if array.shape != like.shape:
            grad = grad.sum_to_size(like.shape)  # an input that was broadcast was used many times
        if array.dtype is not like.dtype:
            grad = grad.to(like.dtype)
        if node in grads:
            grad = grads[node] + grad
        elif is_op:
            heappush(waiting, (-node.time, node))
        grads[node] = grad

    for node, seed in seeds:
        if wanted(node):
            send(node, seed)
    while waiting:
        op = heappop(waiting)[1]
        grad = grads.pop(op)
        if op.hooks is not None:
            grad = op.hooks.run(grad)
        if op in goals:
            grads[op] = grad
            if not any(op.needs):
                continue
        parents, input_grads = op.parents, op.backward(grad)
        if type(input_grads) not in (tuple, list) or len(input_grads) != len(parents):
            raise TypeError(f"{op.name()} must return a tuple of {len(parents)} gradient(s)")
        if watcher is not None:
            watcher.backward(op, grad, input_grads)
        if op.kept and not retain_graph:
            op.kept = None
        for i, parent in enumerate(parents):
            if parent is not None and (input_grad := input_grads[i]) is not None and wanted(parent):
                send(parent, input_grad)
    return grads
