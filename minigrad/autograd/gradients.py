"""Differentiating several outputs at once."""

from collections.abc import Iterable
from typing import Any

from minigrad import engine
from minigrad._tensor import Tensor

Tensors = Tensor | Iterable[Tensor]


def listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _seeds(outputs: list[Tensor], seeds: Any) -> list[Tensor | None]:
    return [None] * len(outputs) if seeds is None else listed(seeds)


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
    outputs, inputs = listed(outputs), listed(inputs)
    seeds = _seeds(outputs, grad_outputs)
    grads = engine.gradients(outputs, seeds, inputs, retain_graph, create_graph)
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


def backward(
    tensors: Tensors,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """`Tensor.backward` for several tensors."""
    tensors, targets = listed(tensors), None if inputs is None else listed(inputs)
    engine.backward(tensors, _seeds(tensors, grad_tensors), targets, retain_graph, create_graph)
