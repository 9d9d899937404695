"""The two ways into the backward walk: `backward` fills in `.grad`, and `grad` returns values."""

import os
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad._kernels import adopt, nodes_of, owner
from minigrad.engine.backward import walk
from minigrad.engine.mode import Switch, any_node, mode
from minigrad.engine.pruning import leading_to
from minigrad.engine.value import Tensor, Value, wrap

Tensors = Tensor | Iterable[Tensor]

adding = threading.RLock()  # threads may add to one .grad; a forked child must not find it held
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=adding.acquire, after_in_parent=adding.release, after_in_child=adding.release
    )


def backward(
    tensors: Tensors,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradient of the tensors with respect to each leaf to that leaf's `.grad`."""
    seeds = seeded(tensors, grad_tensors)
    targets = None if inputs is None else listed(inputs)
    grads = gradients(seeds, targets, retain_graph, create_graph)
    if targets:
        grads = {x: grads[node] for x in targets if (node := x.node()) in grads and not _retains(x)}
    # Add hands the same gradient to both inputs, but each .grad must have memory of its own.
    held = {id(owner(seed.array)) for _, seed in seeds}
    with Switch(grad=create_graph), adding:
        for x, grad in adopt(grads, held):  # the usual case, of a first gradient, is compiled
            accumulate(x, grad)


def accumulate(x: Tensor, grad: Tensor) -> None:
    """x.grad += grad"""
    if x.gradient is None:
        x.gradient = grad.clone().contiguous()
    elif mode.grad or x.grad_fn is not None:  # a graph may hold the old .grad, so do not change it
        x.gradient = (x.gradient + grad).contiguous()
    else:
        x.gradient.add_(grad)


def _retains(x: Tensor) -> bool:
    """Then a hook has filled in its .grad already."""
    return bool(x.grad_fn and x.grad_fn.hooks and x.grad_fn.hooks.retained)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    *,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the outputs with respect to each input. No `.grad` changes.

    With `create_graph=True` the result can be differentiated again.
    """
    inputs = listed(inputs)
    grads = gradients(seeded(outputs, grad_outputs), inputs, retain_graph, create_graph)
    results = [grads.get(x.grad_fn or x) for x in inputs]
    if materialize_grads:
        return tuple(x.new_zeros(x.shape) if g is None else g for x, g in zip(inputs, results))
    for position, result in enumerate(results):
        if result is None and not allow_unused:
            raise RuntimeError(
                f"input {position} appears to not have been used in the graph. "
                "Set allow_unused=True if that is expected"
            )
    return tuple(results)


def gradients(
    seeds: list[tuple[Any, Tensor]],
    targets: list[Tensor] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Any, Tensor]:
    """The gradient at each target's node, or else at every leaf."""
    goals = set(map(_node, targets or ()))
    wanted: Any = any_node
    if targets is not None:
        if not targets:
            raise RuntimeError("`inputs` must not be empty")
        wanted = leading_to(goals, [node for node, _ in seeds]).__contains__
    with Switch(grad=create_graph, wanted=wanted):
        grads = walk(seeds, create_graph if retain_graph is None else retain_graph, goals)
        for node, grad in grads.items():
            if node.hooks and isinstance(node, Value):
                grads[node] = node.hooks.run(grad)
    return grads


def listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, Value) else [*tensors]


def seeded(outputs: Tensors, seeds: Any) -> list[tuple[Any, Tensor]]:
    """Each output's node, and the gradient that starts there: for a loss, d loss / d loss = 1."""
    outputs = listed(outputs)
    pairs: list[tuple[Any, Any]] = []
    seeds = [None] * len(outputs) if seeds is None else listed(seeds)
    if len(seeds) != len(outputs):
        raise RuntimeError(f"got {len(seeds)} gradients for {len(outputs)} outputs")
    for output, seed in zip(outputs, seeds):
        node, shape = _node(output), output.array.shape
        if seed is None and output.array.size != 1:
            raise RuntimeError(
                f"grad can be implicitly created only for scalar outputs, not for shape {shape}. "
                "Reduce it with .sum() or .mean(), or pass a gradient of that shape"
            )
        seed = wrap(np.array(1, output.array.dtype, ndmin=len(shape))) if seed is None else seed
        if not isinstance(seed, Value):
            raise TypeError(f"a gradient must be a Tensor, got {type(seed).__name__}")
        if (given := seed.array.shape) != shape:
            raise RuntimeError(f"a gradient of shape {given} for an output of shape {shape}")
        pairs.append((node, seed))
    return pairs


def _node(x: Tensor) -> Any:
    if not isinstance(x, Value):
        raise TypeError(f"can only differentiate tensors, got {type(x).__name__}")
    if not (nodes := nodes_of((x,), Value.tensor_class)):
        raise RuntimeError(
            "this tensor does not require grad and does not have a grad_fn. Was it computed "
            "under no_grad(), or through .detach(), .data, .item(), argmax or NumPy?"
        )
    return nodes[0]
