"""Which op is at fault, once a gradient is known to be wrong.

Nudge the variable up and down, and watch each op. If its backward is right, then

    sum(grad * change of its output) = sum(input_grads * changes of its inputs).

The two sides' gaps add up to the whole error, so the op with the widest gap is the one.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from minigrad.autograd.checks.jacobian import Jacobian
from minigrad.autograd.function import Call, Output
from minigrad.autograd.origin import Origin, origin
from minigrad.engine import Array, Op, Switch
from minigrad.engine.hooks import hooks_of
from minigrad.tensors.tensor import Tensor

MISMATCH = "its backward does not match its forward"
KINK = "it has a kink or a jump at this point, so no derivative. Move the input a little"
LEFT_THE_GRAPH = "Did it pass through .detach(), .data, .item(), no_grad() or NumPy?"
NO_OP = (
    "No op is at fault by itself: a hook is, or a backward wrote to a gradient that another op "
    f"shares, or the result is cut off. {LEFT_THE_GRAPH}"
)


def _numbers(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.array.copy() if value.is_floating_point() else 0.0
    return value if isinstance(value, float) else 0.0


class Step(NamedTuple):
    op: Op
    origin: Origin
    inputs: list[Any]
    output: Any


class Tape:
    """The numbers that went through each op, in each direction."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.received: dict[Op, Any] = {}
        self.handed_on: dict[Op, list[Any]] = {}
        self.constants: list[tuple[Op, Any]] = []  # gradients that have no graph of their own

    def forward(self, op: Op, inputs: Sequence[Any], output: Tensor) -> None:
        if op.differentiable:
            self.steps.append(Step(op, origin(), [_numbers(x) for x in inputs], _numbers(output)))

    def backward(self, op: Op, grad: Tensor, input_grads: Sequence[Tensor | None]) -> None:
        used = [g if needed else None for needed, g in zip(op.needs, input_grads)]
        self.handed_on[op] = [_numbers(g) for g in used]
        self.constants += [(op, _numbers(g)) for g in used if g is not None and not g.tracked]

    def listen(self) -> None:
        """Note each op's gradient in a last hook, before its backward can write to it."""

        def note(op: Op, grad: Tensor) -> None:
            self.received[op] = _numbers(grad)

        self.handed_on.clear()  # at second order, the function had a backward pass of its own
        for step in self.steps:
            if isinstance(step.op, Call):  # its Outputs receive its gradients
                self.received[step.op] = 0.0
            else:
                hooks_of(step.op).functions[-1] = partial(note, step.op)

    def outline(self) -> list[Any]:
        return [(step.op.name(), np.shape(step.output)) for step in self.steps]

    def gaps(self, low: "Tape", high: "Tape") -> dict[Op, float]:
        """For each op, the part of the change from `low` to `high` that its backward misses."""
        gaps: dict[Op, float] = defaultdict(float)
        for step, a, b in zip(self.steps, low.steps, high.steps):
            if step.op in self.handed_on:
                inputs = zip(self.handed_on[step.op], a.inputs, b.inputs)
                claimed = sum(_dot(grad, after - before) for grad, before, after in inputs)
                gaps[_owner(step)] += _dot(self.received[step.op], b.output - a.output) - claimed
        return gaps


def blame(
    jacobian: Jacobian, name: str, column: int, weights: Array, eps: float, error: float
) -> str:
    """Why the derivative of `weights @ outputs` by one element is off by `error`."""

    @cache
    def nudged(step: float) -> Tape:
        tape = Tape()
        with Switch(watcher=tape):
            jacobian.nudged(name, column, step)
        return tape

    middle, up, down = Tape(), nudged(eps), nudged(-eps)
    with Switch(watcher=middle):
        outputs = jacobian.function()
        if not up.outline() == middle.outline() == down.outline():
            return "The function takes another path when that element is nudged: it is at a kink."
        middle.listen()
        jacobian.backward(weights, outputs)

    # Backward hands a NaN on to earlier ops, so the latest op with a NaN is the one at fault.
    gaps = middle.gaps(down, up)
    sizes = {op: np.inf if np.isnan(gap) else abs(gap) for op, gap in reversed(gaps.items())}
    op = max(sizes, key=sizes.__getitem__, default=None)
    if op is None or sizes[op] < eps * abs(error) / len(sizes):
        return _constant_gradient(up, down) or NO_OP

    step, high, low = next(s for s in zip(middle.steps, up.steps, down.steps) if s[0].op is op)
    if np.asarray(step.output).dtype == np.float32 and not isinstance(op, Call):
        return _cite(step, "it computes in float32, which is too coarse for finite differences")
    if _has_kink(op, middle, nudged, eps, sizes[op] / (2 * eps)):
        return _cite(step, KINK)
    reason = MISMATCH
    for i, (needed, a, b) in enumerate(zip(op.needs, low.inputs, high.inputs)):
        if not needed and np.any(np.nan_to_num(b - a)) and i < _arity(op):
            reason = f"its input {i} changes, but is not in the graph. {LEFT_THE_GRAPH}"
    return _constant_gradient(up, down) or _cite(step, reason)


def _has_kink(
    op: Op, middle: Tape, nudged: Callable[[float], Tape], eps: float, error: float
) -> bool:
    """Do the op's one-sided slopes disagree by enough to explain the error, however short the step?

    As the step shrinks, their spread shrinks on a curve, stays at a kink, and grows at a jump.
    """

    def spread(h: float) -> float:
        total = 0.0
        for step, *moved in zip(middle.steps, *(nudged(t).steps for t in (-h, h / 2, h))):
            if _owner(step) is op and step.op in middle.received:
                slopes = [(s.output - step.output) / t for s, t in zip(moved, (-h, h / 2, h))]
                total += _dot(abs(middle.received[step.op]), np.ptp(slopes, axis=0))
        return total

    far = spread(eps)
    stays = all(math.isclose(spread(eps / k), far, rel_tol=0.1) for k in (8, 64))
    grows = all(math.isclose(spread(eps / k), far * k, rel_tol=0.1) for k in (8, 64))
    return far > error / 4 and (stays or grows)


def _constant_gradient(up: Tape, down: Tape) -> str | None:
    """At second order: a gradient that changes, though it has no graph."""
    steps = {step.op: step for step in up.steps}
    for (op, high), (_, low) in zip(up.constants, down.constants):
        if op in steps and np.any(high != low):
            return _cite(steps[op], "its backward is not made of tensor ops on saved tensors")
    return None


def _arity(op: Op) -> int:
    """The tensors that a Function saves come after its real inputs."""
    return len(op.input_shapes if isinstance(op, Call) else op.needs)


def _owner(step: Step) -> Op:
    """A Function is several nodes, but one op to its author."""
    return step.op.call if isinstance(step.op, Output) else step.op


def _dot(grad: Any, change: Any) -> float:
    """A mask's -inf changes by NaN, and has no gradient."""
    return float(np.sum(grad * np.nan_to_num(change)))


def _cite(step: Step, reason: str) -> str:
    return f"The op at fault is {step.origin.name(step.op)}: {reason}{step.origin.line}"
