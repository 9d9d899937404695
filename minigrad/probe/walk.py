"""Finding things in a graph."""

from collections.abc import Iterable
from typing import Any

from minigrad.engine import Op


def ops_behind(nodes: Iterable[Any], since: int = 0) -> list[Op]:
    """The ops that these nodes were computed by, in the order in which they ran."""
    found: set[Op] = set()
    stack = list(nodes)
    while stack:
        node = stack.pop()
        if isinstance(node, Op) and node.time > since and node not in found:
            found.add(node)
            stack += node.parents
    return sorted(found, key=lambda op: op.time)
