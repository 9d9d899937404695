"""Checking a layer that is written as courses ask for it: two functions on NumPy arrays."""

import copy
import inspect
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minigrad.autograd.checks import norm_mistakes
from minigrad.autograd.checks.jacobian import gradients, random_weights
from minigrad.autograd.checks.slopes import TOLERANCE, Slopes, agree, by_a_factor, relative_error
from minigrad.engine import Array, Shape, Switch
from minigrad.tensors.tensor import Tensor, from_array
from minigrad.utils.table import Table

OUTPUT = "output"


class Row(NamedTuple):
    name: str  # "output", or the argument that the gradient is for
    shape: Shape | None  # of what was returned
    error: float | None  # relative; None if there was nothing to compare
    verdict: str  # "ok", "not checked", or what is wrong
    hints: Sequence[str] = ()

    @property
    def ok(self) -> bool:
        return self.verdict in ("ok", "not checked")


class LayerReport(Table):
    """What `layercheck` returns. It is true if all is right. `report["gamma"]` is one row."""

    def __init__(self, results: list[Row], remarks: Sequence[str] = ()) -> None:
        self.results = results
        self.hints = [f"{row.name}: {hint}" for row in results for hint in row.hints]
        cells = [
            [name, "" if shape is None else str(shape), "" if e is None else f"{e:.0e}", verdict]
            for name, shape, e, verdict, _ in results
        ]
        notes = (
            textwrap.fill(text, 88, subsequent_indent="    ") for text in self.hints + [*remarks]
        )
        super().__init__(["of", "shape", "relative error", "verdict"], cells, 4, "\n".join(notes))

    def __bool__(self) -> bool:
        return all(row.ok for row in self.results)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.results)

    def __getitem__(self, name: str) -> Row:
        return {row.name: row for row in self.results}[name]


class Layer:
    """The user's functions, as functions of the float arrays alone."""

    def __init__(self, forward: Any, backward: Any, inputs: Any, like: Any) -> None:
        self.forward, self.backward, self.like = forward, backward, like
        inputs = inputs if isinstance(inputs, tuple | list) else [inputs]
        self.inputs = [x.detach().numpy() if isinstance(x, Tensor) else x for x in inputs]
        self.places = [i for i, x in enumerate(self.inputs) if _is_float_array(x)]
        if not self.places:
            raise ValueError("there is nothing to check: no input is a NumPy array of floats")
        self.arrays = [np.array(self.inputs[i], float, order="C") for i in self.places]
        parameters = inspect.signature(forward).parameters.values()
        names = dict(enumerate(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD))
        self.names = [names.get(i, f"input {i}") for i in self.places]

    def arguments(self, values: Sequence[Any]) -> list[Any]:
        """Each call gets its own copy of the settings, in which running statistics may move."""
        given = dict(zip(self.places, values))
        return [given[i] if i in given else copy.deepcopy(x) for i, x in enumerate(self.inputs)]

    def run(self, arrays: Sequence[Array]) -> tuple[Array, Any]:
        result = self.forward(*self.arguments(arrays))
        if not isinstance(result, tuple) or len(result) != 2 or not _is_numeric(result[0]):
            raise TypeError(f"forward must return (y, cache), but returned {_described(result)}")
        return np.array(result[0]), result[1]

    def output(self, arrays: Sequence[Array]) -> Array:
        return self.run([x.copy() for x in arrays])[0]

    def with_one(self, arrays: Sequence[Array], position: int, x: Array) -> Array:
        return self.output([x if i == position else other for i, other in enumerate(arrays)])

    def gradients(self, dy: Array, cache: Any) -> list[Any]:
        """One for each float array. backward may also give a None for each other argument."""
        result = self.backward(dy.copy(), cache)
        given = list(result) if isinstance(result, tuple | list) else [result]
        if len(given) == len(self.inputs):
            given = [given[i] for i in self.places]
        if len(given) != len(self.places) or not all(g is None or _is_numeric(g) for g in given):
            raise TypeError(
                f"backward must return a gradient for each of {', '.join(self.names)}, "
                f"but returned {_described(result)}"
            )
        return given

    def reference(self, arrays: Sequence[Array]) -> tuple[Tensor, list[Tensor]]:
        leaves = [from_array(x.copy(), True) for x in arrays]
        with Switch(grad=True):
            arguments = self.arguments(leaves)
            y = self.like(*[from_array(x) if isinstance(x, np.ndarray) else x for x in arguments])
        if not isinstance(y, Tensor):
            raise TypeError(f"like must return a Tensor, but returned {_described(y)}")
        return y, leaves


class Trial:
    """One forward and one backward pass, and the verdict on each of their results."""

    def __init__(self, layer: Layer, arrays: list[Array]) -> None:
        self.layer, self.arrays, self.lent = layer, arrays, [x.copy() for x in arrays]
        self.y, cache = layer.run(self.lent)
        self.dy = random_weights(self.y.size, "layer").reshape(self.y.shape)
        self.grads = layer.gradients(self.dy, cache)
        self.true_y, self.true_grads = None, None
        if layer.like:
            y, leaves = layer.reference(arrays)
            self.true_y = y.array
            if agree(self.y, y.array):  # otherwise backward is judged by its own forward alone
                grads = gradients([y], [from_array(self.dy)], leaves, create_graph=False)
                self.true_grads = [g.array for g in grads]
        self.rows = [self.judge_output()]
        measurable = self.rows[0].verdict in ("ok", "wrong", "not checked")
        for i, name in enumerate(layer.names):
            self.rows.append(self.judge(i) if measurable else Row(name, None, None, "not checked"))

    def judge_output(self) -> Row:
        y, row = self.y, partial(Row, OUTPUT, self.y.shape)
        if not np.isfinite(y).all():
            return row(None, "not finite", ["It holds NaN or infinity. Is something divided by 0?"])
        if y.dtype.kind == "f" and y.dtype != float:
            return row(None, "too coarse", [f"It is {y.dtype}. Keep the inputs' float64."])
        if not np.array_equal(y, self.layer.output(self.arrays)):
            return row(
                None,
                "not repeatable",
                ["It changes from call to call. Is it random, or partly unwritten?"],
            )
        if self.true_y is None:
            return row(None, "not checked")
        if y.shape != self.true_y.shape:
            return row(None, "wrong shape", [f"It should have shape {self.true_y.shape}."])
        error = relative_error(y, self.true_y)
        return row(error, "ok" if error <= TOLERANCE else "wrong")

    def judge(self, i: int) -> Row:
        name, x, given = self.layer.names[i], self.arrays[i], self.grads[i]
        grad = np.zeros_like(x) if given is None else np.asarray(given, float)
        row = partial(Row, name, None if given is None else grad.shape)
        if grad.shape != x.shape:
            return row(None, "wrong shape", [_shape_hint(name, grad.shape, x.shape)])
        if given is not None and not np.array_equal(self.lent[i], x):
            hint = f"The layer writes to its caller's {name}, as `{name} -= ...` would."
            return row(None, "overwritten", [hint])
        if not np.isfinite(grad).all():
            return row(None, "not finite", ["Its gradient holds NaN or infinity."])
        slopes = Slopes(partial(self.layer.with_one, self.arrays, i), x, self.dy)
        error = slopes.error(grad)
        if self.true_grads:
            error = max(error, relative_error(grad, self.true_grads[i], slopes.floor))
        if error <= TOLERANCE:
            return row(error, "ok")
        if given is None:
            return row(None, "missing", ["backward gave None, but the output depends on it."])
        return row(error, "wrong", self.general_hints(i, grad, slopes))

    def general_hints(self, i: int, grad: Array, slopes: Slopes) -> list[str]:
        for name, other in zip(self.layer.names, self.grads):
            if other is not None and np.shape(other) == grad.shape:
                if agree(slopes.along(np.asarray(other)), slopes.values):
                    return [f"Its gradient is in the place of {name}'s. Keep forward's order."]
        if grad.ndim == 2 and agree(slopes.along(grad.T), slopes.values):
            return ["Its gradient is transposed."]
        counts = *self.y.shape, self.y.size / grad.size
        return by_a_factor("Its gradient", slopes.along(grad), slopes.values, counts)


def layercheck(
    forward: Callable[..., Any],
    backward: Callable[..., Any],
    inputs: Any,
    like: Callable[..., Tensor] | None = None,
) -> LayerReport:
    """Check `forward(*inputs) -> (y, cache)` and `backward(dy, cache) -> gradients`, in float64.

    Each float array's gradient is compared with finite differences; other inputs pass through.
    `like` is the same layer as a function of tensors: with it, the output is checked too.
    """
    layer = Layer(forward, backward, inputs, like)
    remarks: list[str] = []
    with np.errstate(all="ignore"):
        rows = Trial(layer, layer.arrays).rows
        if norm_mistakes.has_shapes_of_norm(layer.arrays):
            rows, remarks = _as_batch_norm(layer, rows)
    if like is None:
        remarks.insert(0, "backward was checked against forward. To check forward too, give like=.")
    return LayerReport(rows, remarks)


def _as_batch_norm(layer: Layer, rows: list[Row]) -> tuple[list[Row], list[str]]:
    """If the layer is BN, try it again on inputs that hide nothing, and name what goes wrong."""
    arrays = norm_mistakes.revealing(*(array.shape for array in layer.arrays))
    x, gamma = arrays[:2]
    y = layer.reference(arrays)[0].array if layer.like else layer.output(arrays)
    twin = norm_mistakes.recognise(y, arrays)
    slips = twin.hints(x.ndim) if twin else []
    if twin and twin.slips == ("no eps",) and layer.like:  # which is what was asked for
        twin, slips = norm_mistakes.Twin(0.0), []
    if twin is None or (slips and layer.like):
        return rows, []

    trial = Trial(layer, arrays)
    named: list[list[str]] = [[] for _ in rows]
    output, dx, dgamma, dbeta = trial.rows
    if output.verdict == "wrong":
        named[0] = norm_mistakes.in_output(trial.y, arrays, twin.eps)
    elif output.ok and not slips:
        dy_is_misread = dbeta.verdict == "wrong" and not dbeta.hints  # dbeta depends on no more
        if dx.verdict == "wrong" and not dx.hints and not dy_is_misread:
            named[1] = norm_mistakes.in_dx(trial.grads[0], x, gamma, trial.dy, twin.eps)
        if dgamma.verdict == "wrong":
            named[2] = norm_mistakes.in_dgamma(trial.grads[1], x, trial.y, trial.dy)
    remarks = [f"If this is meant to be BatchNorm, look at forward. {slip}" for slip in slips]
    if any(row.ok and not again.ok for row, again in zip(rows, trial.rows)):
        remarks.append(
            "Your inputs hide a mistake. It shows with small variances and another gamma."
        )
    merged = [
        row if again.ok else again._replace(hints=hints or again.hints)
        for row, again, hints in zip(rows, trial.rows, named)
    ]
    return merged, remarks


def _shape_hint(name: str, got: Shape, wanted: Shape) -> str:
    hint = f"A gradient has the shape of its input, here {wanted}."
    if got == wanted[::-1]:
        return f"{hint} This one is transposed."
    if math.prod(got) == math.prod(wanted):
        return f"{hint} This one has the right size: did a sum keep or drop an axis of length 1?"
    if len(got) > len(wanted) or math.prod(got) % max(math.prod(wanted), 1) == 0:
        return f"{hint} Each element of {name} is used many times, so its gradients are summed."
    return f"{hint} Is a sum over the wrong axis, or are the gradients in another order?"


def _is_float_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.number | float | int)


def _described(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_described, value))})"
    return "None" if value is None else type(value).__name__
