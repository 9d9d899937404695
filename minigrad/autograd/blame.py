"""Which op is at fault, once a gradient is known to be wrong.

Nudge the variable up and down, and watch each op. If its backward is right, then

    sum(grad * change of its output) = sum(input_grads * changes of its inputs).

The two sides' gaps add up to the whole error, so the op with the widest gap is the one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad._tensor import Tensor
from minigrad.autograd.function import Call, Output
from minigrad.autograd.origin import Origin, origin
from minigrad.engine import Op

LEFT_THE_GRAPH = "Did it pass through .detach(), .data, .item(), no_grad() or NumPy?"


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
        self.grads: dict[Op, tuple[Any, list[Any]]] = {}  # the output's, and the inputs'
        self.constants: list[tuple[Op, Any]] = []  # gradients that have no graph of their own

    def forward(self, op: Op, inputs: Sequence[Any], output: Tensor) -> None:
        self.steps.append(Step(op, origin(), [_numbers(x) for x in inputs], _numbers(output)))

    def backward(self, op: Op, grad: Tensor, input_grads: Sequence[Tensor | None]) -> None:
        used = [g if needed else None for needed, g in zip(op.needs, input_grads)]
        self.grads[op] = _numbers(grad), [_numbers(g) for g in used]
        self.constants += [(op, _numbers(g)) for g in used if g is not None and not g.tracked]


def blame(middle: Tape, up: Tape, down: Tape, error: float) -> str:
    """`middle` ran forward and backward; `error` is the gap that all the ops must account for."""
    outlines = [[(s.op.name(), np.shape(s.output)) for s in tape.steps] for tape in (up, down)]
    if outlines[0] != outlines[1]:
        return "The function takes another path when that element is nudged."
    steps = {step.op: step for step in up.steps}
    for (op, high), (_, low) in zip(up.constants, down.constants):  # only at second order
        if op in steps and np.any(high != low):
            return _cite(steps[op], "its backward is not made of tensor ops on saved tensors")

    gaps: dict[Op, float] = {}
    verdicts: dict[Op, str] = {}
    for step, high, low in zip(middle.steps, up.steps, down.steps):
        if step.op not in middle.grads:
            continue
        grad, input_grads = middle.grads[step.op]
        changes = [a - b for a, b in zip(high.inputs, low.inputs)][: len(input_grads)]
        claimed = sum(_dot(g, change) for g, change in zip(input_grads, changes))
        op = step.op.call if isinstance(step.op, Output) else step.op  # one Function, one op
        gaps[op] = gaps.get(op, 0) + _dot(grad, high.output - low.output) - claimed
        cut = [i for i, change in enumerate(changes) if np.any(change) and not step.op.needs[i]]
        reason = "its backward does not match its forward, or it has a kink at this point"
        if cut:
            reason = f"its input {cut[0]} changes, but is not in the graph. {LEFT_THE_GRAPH}"
        elif np.asarray(step.output).dtype == np.float32 and not isinstance(op, Call):
            reason = "it computes in float32, which is too coarse for finite differences"
        verdicts.setdefault(op, _cite(step, reason))

    # A NaN spreads to the ops before it, so of those the latest counts.
    sizes = {op: np.inf if np.isnan(gap) else abs(gap) for op, gap in reversed(gaps.items())}
    if not sizes or max(sizes.values()) < abs(error) / (2 * len(sizes)):
        return f"No op is at fault: a hook is, or the result is cut off. {LEFT_THE_GRAPH}"
    return verdicts[max(sizes, key=sizes.__getitem__)]


def _dot(grad: Any, change: Any) -> float:
    """A mask's -inf changes by NaN, and has no gradient."""
    return float(np.sum(grad * np.nan_to_num(change)))


def _cite(step: Step, reason: str) -> str:
    return f"The op at fault is {step.origin.name(step.op)}: {reason}{step.origin.line}"
