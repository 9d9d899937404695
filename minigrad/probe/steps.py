"""Finding the paper's four steps among the primitives that BatchNorm's twin has recorded."""

import operator
from collections.abc import Container
from typing import Any, NamedTuple

from minigrad.engine import Op
from minigrad.probe.walk import users_of


class Step(NamedTuple):
    symbol: str
    formula: str  # with a place for each parent's name
    parents: list[Any]


def batch_norm_steps(ops: list[Op], named: Container[Any]) -> tuple[dict[Op, Step], set[Op]]:
    """The ops that stand for μ, σ², x̂ and y, and the others, which their formulas take in.

    Nothing is taken in that the user has named, or that another op uses.
    """
    steps: dict[Op, Step] = {}
    hidden: set[Op] = set()
    users = users_of(ops)
    for end in reversed(ops):
        if end in steps or end in hidden:
            continue
        found, inside, cast = _ending_at(end)
        if cast and cast not in named and set(users[cast]) <= inside:  # the twin's x.double()
            inside.add(cast)
            for step in found.values():
                step.parents[:] = [cast.parents[0] if x is cast else x for x in step.parents]
        others = inside - found.keys()
        if found and all(op not in named and set(users[op]) <= inside for op in others):
            steps |= found
            hidden |= others
    return steps, hidden


def _back(node: Any, *names: str) -> list[Op]:
    """The ops along each first input, if they have these names; or else none."""
    chain = []
    for name in names:
        if not isinstance(node, Op) or node.name() != name:
            return []
        chain.append(node)
        node = node.parents[0]
    return chain


def _ending_at(end: Op) -> tuple[dict[Op, Step], set[Op], Any]:
    """The steps of a twin that ends here, all its ops, and the Cast that its input came through."""
    inside = _back(end, "Cast")
    node: Any = end.parents[0] if inside else end
    gamma: list[Any] = []  # empty if the layer has none; [None] if it is frozen
    beta: list[Any] = []
    for name, side, source in ("Add", 1, beta), ("Mul", 0, gamma):
        if _back(node, name):
            vector = node.parents[side]
            lined_up = _back(vector, "Cast", "Reshape") or _back(vector, "Reshape")
            if lined_up or vector is None:
                inside += [node, *lined_up]
                source.append(lined_up[-1].parents[0] if lined_up else None)
                node = node.parents[1 - side]
    formula = "{}·" * len(gamma) + "{}" + " + {}" * len(beta)

    steps, x = {}, None
    if normalised := _back(node, "Div", "Sub"):
        x, centre = normalised[1].parents
        spread = _back(node.parents[1], "Reshape", "Sqrt", "Add", "Mean", "Pow", "Sub")
        centres = _back(centre, "Reshape", "Reshape", "Mean")
        sources = [*spread[-1].parents, *centres[-1].parents] if spread and centres else []
        if sources and all(map(operator.is_, sources, (x, centres[-1], x))):
            mean, variance = centres[-1], spread[3]
            steps[mean] = Step("μ", "mean({})", [x])
            steps[variance] = Step("σ²", "mean(({} − {})²)", [x, mean])
            steps[node] = Step("x̂", "({} − {}) / √({} + ε)", [x, mean, variance])
            inside += [*normalised, *spread, *centres]
    if not steps:
        # Running statistics and data need no gradient, so only the twin's Casts give it away.
        if [op.name() for op in inside].count("Cast") < 3:
            return {}, set(), None
        if node is None:
            formula = formula.replace("·{}", "·x̂")
            return {end: Step("y", formula, [*gamma, *beta])}, set(inside), None
        if not normalised or centre is not None or node.parents[1] is not None:
            return {}, set(), None
        steps[node] = Step("x̂", "({} − μ) / √(σ² + ε)", [x])
        inside += normalised
    if end is not node:
        steps[end] = Step("y", formula, [*gamma, node, *beta])
    return steps, set(inside), x if _back(x, "Cast") else None
