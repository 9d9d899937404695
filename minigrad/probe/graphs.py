"""The computation graph, as text and as a picture."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from minigrad.autograd.borrowing import same_random_state
from minigrad.engine import Array, Fused, Op, Shape, Switch
from minigrad.engine.gradients import gradients, seeded
from minigrad.nn import Module
from minigrad.nn.members import members
from minigrad.ops.operands import check_tensors
from minigrad.probe.statistics import rms
from minigrad.probe.steps import Step, batch_norm_steps
from minigrad.probe.values import Values
from minigrad.probe.walk import parents_of, visible_ops
from minigrad.tensors.tensor import Tensor
from minigrad.utils import files
from minigrad.utils.table import Table, printable

LARGEST_PICTURE = 300  # nodes; Jupyter shows a larger graph as a table
MOST_SHOWN = 6  # elements of a value or a gradient
COLORS = {"leaf": "#d6e9f8", "primitive": "#f2f2f2", "fused": "#fde3c4"}


class Node(NamedTuple):
    name: str  # the user's, or else "%" and its number
    kind: str  # a key of COLORS
    call: str  # such as "Mul(w, 2)"; empty for a leaf
    parents: list[int]  # by their place in `Graph.nodes`
    shape: Shape
    gradient: Any  # a number or nested lists if it is small, or else its root mean square
    value: Any  # if it is small, and can be known


class Graph(Table):
    """What `graph` returns. `nodes` lists it in the order in which it ran."""

    def __init__(self, nodes: list[Node], note: str) -> None:
        self.nodes = nodes
        rows = [[n.name, n.call or "leaf", str(n.shape), _value(n), _gradient(n)] for n in nodes]
        super().__init__(["name", "from", "shape", "value", "gradient"], rows, 3, note)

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
            lines = [f"{node.name} = {node.call}" if node.call else node.name]
            lines += [f"value {_value(node)}" if _is_tiny(node.shape) else f"shape {node.shape}"]
            lines += [] if node.gradient is None else [f"grad {_gradient(node)}"]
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


def _is_tiny(shape: Shape) -> bool:
    return math.prod(shape) <= MOST_SHOWN


def _text(numbers: Any, digits: int = 5) -> str:
    if isinstance(numbers, list):
        return f"[{', '.join(_text(x, 3) for x in numbers)}]"
    return f"{numbers + 0.0:.{digits}g}"  # -0.0 + 0.0 is 0


def _value(node: Node) -> str:
    return _text(node.value) if node.value is not None else "?" if _is_tiny(node.shape) else ""


def _gradient(node: Node) -> str:
    if node.gradient is None:
        return ""
    return _text(node.gradient) if _is_tiny(node.shape) else f"rms {node.gradient:.3g}"


def _size(x: Array) -> Any:
    """Its numbers if they are few, and otherwise their root mean square."""
    return x.item() if x.size == 1 else x.tolist() if _is_tiny(x.shape) else rms(x)


class GradientSizes(dict[Any, Any]):
    """Watches a backward pass."""

    def forward(self, op: Op, inputs: Sequence[Any], output: Tensor) -> None:
        pass

    def backward(self, op: Op, grad: Tensor, input_grads: Sequence[Tensor | None]) -> None:
        if isinstance(grad, Tensor):  # a Call or a Collect gets Parts instead
            self[op] = _size(grad.array)


def _measure(loss: Tensor, nodes: set[Any], kept: dict[Op, Any]) -> dict[Any, Any] | None:
    """A backward pass that frees nothing, calls no hook and writes no `.grad`."""
    sizes = GradientSizes()
    with ExitStack() as undo, same_random_state(), Switch(watcher=sizes):
        for node in nodes:
            undo.callback(setattr, node, "hooks", node.hooks)
            node.hooks = None
            if node in kept and node.kept is None:  # backward() has freed it
                undo.callback(setattr, node, "kept", None)
                node.kept = kept[node]
        try:
            leaves = gradients(seeded(loss, None), None, True, False)
        except RuntimeError:  # it is no scalar, or its saved values are freed or overwritten
            return None
    return sizes | {leaf: _size(grad.array) for leaf, grad in leaves.items()}


def _named(model: Module | Mapping[str, Tensor] | None, named: dict[str, Any]) -> dict[str, Tensor]:
    if isinstance(model, Module):
        named = {path: x for x, path in members(model).items() if isinstance(x, Tensor)} | named
    elif isinstance(model, Mapping):
        named = {**model, **named}
    elif model is not None:
        raise TypeError(f"graph() takes names from a model or a dict, got {type(model).__name__}")
    check_tensors("graph", *named.values())
    return {str(name): x for name, x in named.items()}


def _call(op: Op, labels: dict[Any, str], values: Values) -> str:
    """An input that needs no gradient is "_", or its value if that is one number."""
    constants = ["_" if x is None else _text(x) for x in values.constants(op)]
    arguments = [labels.get(parent, text) for parent, text in zip(parents_of(op), constants)]
    return f"{op.name()}({', '.join(arguments)})"


def _labels(nodes: Iterable[Any], given: dict[Any, str], steps: dict[Op, Step]) -> dict[Any, str]:
    labels, taken = {}, set(given.values())
    for number, node in enumerate(nodes):
        label = given.get(node, f"%{number}")
        if node in steps and node not in given:
            symbol = steps[node].symbol
            numbered = (f"{symbol}_{n}" if n > 1 else symbol for n in itertools.count(1))
            label = next(name for name in numbered if name not in taken)
            taken.add(label)
        labels[node] = label
    return labels


def graph(
    tensor: Tensor, model: Module | Mapping[str, Tensor] | None = None, /, **names: Tensor
) -> Graph:
    """The ops that computed a tensor, with their shapes, their gradients and their small values.

    Names come from a model, a dict or keywords: `graph(loss, model)`, `graph(y, x=x, w=w)`.
    """
    check_tensors("graph", tensor)
    if not tensor.requires_grad:
        raise ValueError(
            "this tensor has no graph: nothing that it was computed from requires grad, or it was "
            "computed under no_grad()"
        )
    named, root = _named(model, names), tensor.grad_fn or tensor
    given = {x.grad_fn or x: name for name, x in named.items()}
    ops = visible_ops([root])
    values = Values(ops, [tensor, *named.values()])
    steps, hidden = batch_norm_steps(ops, given)

    parents = {op: steps[op].parents if op in steps else parents_of(op) for op in ops}
    order = [node for op in ops if op not in hidden for node in (*parents[op], op)] + [root]
    numbers = {node: n for n, node in enumerate(dict.fromkeys(x for x in order if x is not None))}
    labels, notes = _labels(numbers, given, steps), []

    sizes = _measure(tensor, {*numbers, *ops}, values.kept_again)
    if sizes is None:
        holders = [*named.values(), *(x for x in numbers if isinstance(x, Tensor))]
        sizes = {x.grad_fn or x: _size(x.gradient.array) for x in holders if x.gradient is not None}
        notes.append(
            "Gradients are those in .grad. For all of them, give a loss before its backward()."
        )

    nodes = []
    for node, label in labels.items():
        kind, call = "leaf", ""
        if node in steps:
            kind, step = "primitive", steps[node]
            call = step.formula.format(*(labels.get(parent, "_") for parent in step.parents))
        elif isinstance(node, Op):
            kind, call = (
                "fused" if isinstance(node, Fused) else "primitive",
                _call(node, labels, values),
            )
        inputs = [numbers[parent] for parent in parents.get(node, ()) if parent is not None]
        value = _size(values.known[node]) if _is_tiny(node.shape) and node in values.known else None
        nodes.append(Node(label, kind, call, inputs, tuple(node.shape), sizes.get(node), value))
    if any(node.gradient is not None and not _is_tiny(node.shape) for node in nodes):
        notes.insert(0, "rms is the root mean square.")
    if any("x̂" in step.formula for step in steps.values()):
        notes.append("BN's input needs no gradient, so μ, σ² and x̂ are not in the graph.")
    if any(_value(node) == "?" for node in nodes):
        notes.append(
            "? was not kept. To see it, name its tensor, and call graph before backward()."
        )
    return Graph(nodes, "\n".join(notes))
