"""Leaving out the ops that lead to no gradient that was asked for."""

from collections.abc import Iterable
from typing import Any

from minigrad.engine.op import Op


def ops_behind(nodes: Iterable[Any], since: int = 0) -> list[Op]:
    """The ops that these nodes were computed by, in the order in which they ran."""
    found: dict[int, Op] = {}
    stack = list(nodes)
    while stack:
        node = stack.pop()
        if isinstance(node, Op) and node.time > since and node.time not in found:
            found[node.time] = node
            stack += node.parents
    return [found[time] for time in sorted(found)]


def leading_to(goals: set[Any], outputs: Iterable[Any]) -> set[Any]:
    """The goals, and the ops between them and the outputs' nodes."""
    useful = set(goals)
    earliest = min([goal.time if isinstance(goal, Op) else 0 for goal in goals])
    for op in ops_behind(outputs, earliest):
        if not useful.isdisjoint(op.parents):
            useful.add(op)
    return useful
