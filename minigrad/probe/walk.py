"""Finding things in a graph, and in one pass through a model."""

from collections.abc import Iterable
from typing import Any

from minigrad._tensor import Tensor
from minigrad.autograd.function import Output
from minigrad.engine import Op
from minigrad.nn import Module


def parents_of(op: Op) -> list[Any]:
    """Where each input came from: an op, a leaf or None. A Function counts as one op."""
    if isinstance(op, Output):
        return list(op.call.parents[: len(op.call.input_shapes)])
    return list(op.parents)


def ops_behind(nodes: Iterable[Any], since: int = 0) -> list[Op]:
    """The ops that these nodes were computed by, in the order in which they ran."""
    found: set[Op] = set()
    stack = list(nodes)
    while stack:
        node = stack.pop()
        if isinstance(node, Op) and node.time > since and node not in found:
            found.add(node)
            stack += parents_of(node)
    return sorted(found, key=lambda op: op.time)


def is_layer(module: Module) -> bool:
    """Whether it is more than a container."""
    return not module._modules or bool(module._own_parameters() or module._own_buffers())


def check_model(name: str, model: Any, inputs: tuple[Any, ...] | None = None) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"{name}() expects an nn.Module, got {type(model).__name__}")
    if inputs is not None and all(_is_shape(x) for x in inputs):
        shape = tuple(inputs[0]) if inputs else "(...)"
        raise TypeError(
            f"{name}() needs an input to run the model on, such as minigrad.randn{shape}"
        )


def _is_shape(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(type(n) is int for n in value)


def copied(value: Any) -> Any:
    """An input that a model may write to, outside the user's graph."""
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if type(value) is dict:
        return {key: copied(item) for key, item in value.items()}
    return value.wrap(value.array.copy()) if isinstance(value, Tensor) else value
