"""The computation graph, as text and as a picture."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from minigrad.autograd.borrowing import same_random_state
from minigrad.engine import Fused, Op, Shape, Switch
from minigrad.engine.gradients import gradients, seeded
from minigrad.nn import Module
from minigrad.nn.members import members
from minigrad.ops.operands import check_tensors
from minigrad.probe.statistics import rms
from minigrad.probe.walk import parents_of, visible_ops
from minigrad.tensors.tensor import Tensor
from minigrad.utils import files
from minigrad.utils.table import Table, printable

LARGEST_PICTURE = 300  # nodes; Jupyter shows a larger graph as a table
COLORS = {"leaf": "#d6e9f8", "primitive": "#f2f2f2", "fused": "#fde3c4"}


class Node(NamedTuple):
    name: str  # the user's, or else "%" and its number
    kind: str  # a key of COLORS
    call: str  # such as "Mul(w, 2)"; empty for a leaf
    parents: list[int]  # by their place in `Graph.nodes`
    shape: Shape
    gradient: float | None  # itself if it is one number, or else its root mean square


class Graph(Table):
    """What `graph` returns. `nodes` lists it in the order in which it ran."""

    def __init__(self, nodes: list[Node], note: str) -> None:
        self.nodes = nodes
        rows = [[n.name, n.call or "leaf", str(n.shape), _gradient(n)] for n in nodes]
        super().__init__(["value", "from", "shape", "gradient"], rows, 3, note)

    def picture(self) -> Any:
        """A `graphviz.Digraph`. Leaves are blue, fused ops orange and primitives grey."""
        try:
            import graphviz
        except ImportError as error:
            error.add_note("A picture needs `pip install graphviz`; print() needs nothing.")
            raise
        style = {"shape": "box", "style": "rounded,filled", "fontname": "Helvetica"}
        dot = graphviz.Digraph(
            graph_attr={"ranksep": "0.25"}, node_attr={**style, "fontsize": "11"}
        )
        for number, node in enumerate(self.nodes):
            size = "" if node.gradient is None else f"  grad {_gradient(node)}"
            lines = f"{node.name} = {node.call}" if node.call else node.name, f"{node.shape}{size}"
            # dot reads backslashes and HTML entities in a label as codes.
            texts = (graphviz.escape(printable(line).replace("&", "&amp;")) for line in lines)
            dot.node(str(number), graphviz.nohtml(r"\n".join(texts)), fillcolor=COLORS[node.kind])
            dot.edges((str(parent), str(number)) for parent in node.parents)
        return dot

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture, in the format that the name ends with: .svg, .png or .pdf."""
        file = Path(path)
        if not file.suffix:
            raise ValueError(f"{str(file)!r} names no format: end it with .svg, .png or .pdf")
        files.write(file, self.picture().pipe(format=file.suffix[1:]))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        try:
            if len(self.nodes) <= LARGEST_PICTURE:
                return {"image/svg+xml": self.picture().pipe(format="svg", encoding="utf-8")}
        except (ImportError, RuntimeError):  # no graphviz library, or no dot program
            pass
        return {"text/html": super()._repr_html_()}

    _repr_html_ = None  # type: ignore[assignment]  # Jupyter would prefer it to the picture


def _gradient(node: Node) -> str:
    if node.gradient is None:
        return ""
    return f"{node.gradient:g}" if math.prod(node.shape) == 1 else f"rms {node.gradient:.3g}"


def _one_number(grad: Tensor) -> float:
    return float(grad.item()) + 0.0 if grad.numel() == 1 else rms(grad.array)  # -0.0 + 0.0 is 0


class GradientSizes(dict[Any, float]):
    """Watches a backward pass."""

    def forward(self, op: Op, inputs: Sequence[Any], output: Tensor) -> None:
        pass

    def backward(self, op: Op, grad: Tensor, input_grads: Sequence[Tensor | None]) -> None:
        if isinstance(grad, Tensor):  # a Call or a Collect gets Parts instead
            self[op] = _one_number(grad)


def _measure(loss: Tensor, nodes: list[Any]) -> dict[Any, float] | None:
    """A backward pass that frees nothing, calls no hook and writes no `.grad`."""
    sizes = GradientSizes()
    with ExitStack() as undo, same_random_state(), Switch(watcher=sizes):
        for node in nodes:
            undo.callback(setattr, node, "hooks", node.hooks)
            node.hooks = None
        try:
            leaves = gradients(seeded(loss, None), None, True, False)
        except RuntimeError:  # it is no scalar, or its saved values are freed or overwritten
            return None
    return sizes | {leaf: _one_number(grad) for leaf, grad in leaves.items()}


def _names(model: Module | Mapping[str, Tensor] | None, named: dict[str, Any]) -> dict[Any, str]:
    if isinstance(model, Module):
        named = {path: x for x, path in members(model).items() if isinstance(x, Tensor)} | named
    elif isinstance(model, Mapping):
        named = {**model, **named}
    elif model is not None:
        raise TypeError(f"graph() takes names from a model or a dict, got {type(model).__name__}")
    check_tensors("graph", *named.values())
    return {x.grad_fn or x: str(name) for name, x in named.items()}


def _arguments(op: Op, labels: dict[Any, str]) -> list[str]:
    """An input that needs no gradient is "_", or its value if it is a number that was saved."""
    parents = parents_of(op)
    names, kept = [*op.input_names, *[""] * len(parents)], op.kept or {}
    saved = [kept.get(name) for name in names[: len(parents)]]
    constants = [f"{x:.8g}" if isinstance(x, int | float) else "_" for x in saved]
    return [c if parent is None else labels[parent] for parent, c in zip(parents, constants)]


def graph(
    tensor: Tensor, model: Module | Mapping[str, Tensor] | None = None, /, **names: Tensor
) -> Graph:
    """The ops that computed a tensor, with their shapes and their gradients.

    Names come from a model, a dict or keywords: `graph(loss, model)`, `graph(y, x=x, w=w)`.
    """
    check_tensors("graph", tensor)
    if not tensor.requires_grad:
        raise ValueError(
            "this tensor has no graph: nothing that it was computed from requires grad, or it was "
            "computed under no_grad()"
        )
    given, root = _names(model, names), tensor.grad_fn or tensor
    order = [node for op in visible_ops([root]) for node in (*parents_of(op), op)] + [root]
    numbers = {node: n for n, node in enumerate(dict.fromkeys(x for x in order if x is not None))}
    labels = {node: given.get(node, f"%{number}") for node, number in numbers.items()}

    sizes, note = _measure(tensor, list(numbers)), ""
    if sizes is None:
        leaves = [x for x in numbers if isinstance(x, Tensor)]
        sizes = {x: _one_number(x.grad) for x in leaves if x.grad is not None}
        note = "Gradients are those in .grad. For all of them, give a loss before its backward()."

    nodes = []
    for node, label in labels.items():
        kind, call, parents = "leaf", "", []
        if isinstance(node, Op):
            kind = "fused" if isinstance(node, Fused) else "primitive"
            call = f"{node.name()}({', '.join(_arguments(node, labels))})"
            parents = [numbers[parent] for parent in parents_of(node) if parent is not None]
        nodes.append(Node(label, kind, call, parents, tuple(node.shape), sizes.get(node)))
    if any(_gradient(node).startswith("rms") for node in nodes):
        note = f"rms is the root mean square. {note}".rstrip()
    return Graph(nodes, note)
