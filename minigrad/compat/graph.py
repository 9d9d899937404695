"""`grad_fn.next_functions`, by which lessons step back through a graph."""

from typing import Any, NamedTuple

from minigrad.engine import Op, Value


class AccumulateGrad(NamedTuple):
    """Stands for a leaf."""

    variable: Value
    next_functions: tuple[()] = ()

    def name(self) -> str:
        return "AccumulateGrad"

    def __repr__(self) -> str:
        return "<AccumulateGrad>"


def next_functions(op: Op) -> tuple[tuple[Any, int], ...]:
    """(node, 0) for each input."""
    return tuple((AccumulateGrad(x) if isinstance(x, Value) else x, 0) for x in op.parents)


Op.next_functions = property(next_functions)  # type: ignore[attr-defined]
