"""Making a tape shorter: a chain of neighbouring steps becomes one pass over memory.

Without a gradient, the chain is a linear layer or a convolution, eval BN, an addition and an
activation, or some of those. With one, it ends in an activation, and starts at the last step that
backward needs the input of.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from typing import Any

from minigrad._kernels import kernels
from minigrad.compiler.fused import ConvolveThen, LinearThen, NormThen
from minigrad.compiler.tape import Slot, Step
from minigrad.engine.unrecorded import Compute
from minigrad.ops.activations import Activation
from minigrad.ops.arithmetic import Add
from minigrad.ops.batch_norm import BatchNorm, track
from minigrad.ops.conv import Conv2d, FewOutputsConv2d, WinogradConv2d
from minigrad.ops.matmul import Linear


def fuse(steps: list[Step], outputs: list[Any]) -> list[Step]:
    """`outputs` are the results' slots and parents. A chain's last Step becomes the whole."""
    uses: Counter[Any] = Counter(x for step in steps for x in step.inputs if type(x) is Slot)
    senders = Counter(parent for step in steps for parent in step.parents)
    uses.update(outputs)
    done, rest = [], steps[::-1]
    while rest:
        chain, tracking = [rest.pop()], []
        if rest and rest[-1].op.__dict__.get("forward") is track:
            tracking.append(rest.pop())
        for kind in (BatchNorm, Add, Activation) if _is_start(chain[0]) else ():
            last = chain[-1]
            is_private = uses[last.output] == 1 and senders[last] <= 1 and not uses[last]
            if rest and isinstance(rest[-1].op, kind) and is_private and _follows(rest[-1], chain):
                chain.append(rest.pop())
        first, whole = chain[0], _merged(chain)
        if whole is None:
            rest += chain[:0:-1]
        for step in tracking:
            step.inputs = [whole or x if x is first else x for x in step.inputs]
        done += [whole or first, *tracking]
    return done


def _follows(step: Step, chain: list[Step]) -> bool:
    first, last, y = chain[0], chain[-1], chain[-1].output
    if (
        y is None
        or step.output is None
        or (y.shape, y.strides) != (step.output.shape, step.output.strides)
    ):
        return False
    if bool(step.parents) != bool(last.parents) or (step.parents and last not in step.parents):
        return False
    if isinstance(step.op, BatchNorm):  # on the layer's outputs as channels, with given moments
        is_eval = len(step.inputs) == 5 and not step.parents and type(first.op) is not BatchNorm
        return is_eval and step.inputs[0] is y and len(y.shape) == len(first.inputs[1].shape)
    if isinstance(step.op, Add):
        alike = all(type(x) is Slot and x.shape == y.shape for x in step.inputs)
        return (
            alike
            and any(x is y for x in step.inputs)
            and not (step.parents and type(first.op) is Linear)
        )
    return step.inputs[0] is y and not (step.parents and step.op.gradient_from != "output")


def _merged(chain: list[Step]) -> Step | None:
    first, last = chain[0], chain[-1]
    kind = type(first.op)
    op: Any = None
    if last.output is None or 0 in last.output.shape or not _is_start(first):
        return None
    norm = next((step for step in chain if isinstance(step.op, BatchNorm)), None)
    tensors, eps = ([*norm.inputs[1:], None, None][:4], norm.op.eps) if norm else ([None] * 4, 0)
    other = other_parent = None
    for before, step in zip(chain, chain[1:]):
        if isinstance(step.op, Add):
            side = int(step.inputs[0] is before.output)
            other, other_parent = step.inputs[side], step.parents[side] if step.parents else None
    activation = (last.op.kernel, last.op.slope) if isinstance(last.op, Activation) else (None, 0)
    inputs, parents = first.inputs, first.parents
    if kind is BatchNorm and activation[0]:
        op, inputs = NormThen(eps, *activation), [inputs[0], *tensors, other]
        parents = parents and [*[*parents, None, None][:5], other_parent]
    elif kind is Linear and parents and activation[0]:
        op = LinearThen(*activation)
    elif kind is not BatchNorm and not parents:
        run = kernels[last.output.dtype].linear_then if kind is Linear else ConvolveThen(first.op)
        op, inputs = Compute(run), [*inputs, *tensors, other, eps, *activation]
    if op is None:
        return None
    op.shape, op.dtype, op.parents = (
        last.output.shape,
        last.output.dtype,
        [x and True for x in parents],
    )
    last.parts = [*chain[:-1], dataclasses.replace(last)]
    last.op, last.inputs, last.parents = op, inputs, parents
    return last


def _is_start(step: Step) -> bool:
    if type(step.op) in (Conv2d, FewOutputsConv2d, WinogradConv2d):
        return bool(step.op.groups == 1)
    return type(step.op) in (Linear, BatchNorm) and 0 not in step.inputs[0].shape
