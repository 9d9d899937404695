"""Finding things in a graph, and in one pass through a model."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from minigrad.autograd.function import Call, Output
from minigrad.engine import Op
from minigrad.engine.pruning import ops_behind
from minigrad.nn import Module
from minigrad.ops.index import Collect


def parents_of(op: Op) -> list[Any]:
    """Where each input came from: an op, a leaf or None. A Function counts as one op."""
    if isinstance(op, Output):
        return list(op.call.parents[: len(op.call.input_shapes)])
    return [node.parents[0] if isinstance(node, Collect) else node for node in op.parents]


def visible_ops(nodes: Iterable[Any], since: int = 0) -> list[Op]:
    """The ops that these nodes were computed by, without those that only gather gradients."""
    return [op for op in ops_behind(nodes, since) if not isinstance(op, Call | Collect)]


def users_of(ops: Iterable[Op]) -> defaultdict[Any, list[Any]]:
    """For each node, those of the ops that it is an input of."""
    users = defaultdict(list)
    for op in ops:
        for parent in parents_of(op):
            users[parent].append(op)
    return users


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
