"""Taking a large batch through the layers a slice at a time, so that it stays in the cache."""

from __future__ import annotations

import itertools
import math
from typing import Any

from minigrad._kernels import empty, is_channels_last
from minigrad.compiler.fused import ConvolveThen
from minigrad.compiler.program import Result, Writer
from minigrad.compiler.tape import Slot, Step
from minigrad.engine import Array
from minigrad.engine.unrecorded import Compute
from minigrad.ops.pooling import AvgPool2d, MaxPool2d

SLICE_BYTES = 3 << 20  # of the largest array in a slice


def sliced(steps: list[Step], outputs: list[Slot]) -> list[Step]:
    result = []
    for batch, group in itertools.groupby(steps, _separate_examples):
        run = list(group)
        result += _in_slices(run, batch, steps, outputs) if batch else run
    return result


def _separate_examples(step: Step) -> int:
    """The batch's size, if the step needs no gradient and takes each example alone; else 0."""
    suits = isinstance(vars(step.op).get("forward", step.op), ConvolveThen | MaxPool2d | AvgPool2d)
    return step.output.shape[0] if suits and step.output and not step.parents else 0


def _in_slices(run: list[Step], batch: int, steps: list[Step], outputs: list[Slot]) -> list[Step]:
    made: list[Any] = [step.output for step in run]
    size = SLICE_BYTES // max(math.prod(y.shape[1:]) * y.dtype.itemsize for y in made) or 1
    later = {x for step in steps if step not in run for x in step.inputs if type(x) is Slot}
    # A convolution's inputs are x, six weights and statistics, and the images that it adds.
    images = {x for step in run for x in step.inputs[::7] if type(x) is Slot}
    weights = {x for step in run for x in step.inputs[1:7] if type(x) is Slot}
    constant = any(type(x) is not Slot and x is not None for step in run for x in step.inputs[::7])
    if (
        batch < 3 * size
        or constant
        or {*made[:-1]} & {*later, *outputs}
        or weights & {*images, *made}
    ):
        return run
    given = [*images.difference(made)]
    count, given = len(given), given + [*weights]
    forward = Writer(run, given, [Result(made[-1], None, False)]).function()

    def in_slices(*arrays: Array) -> Any:
        whole = None
        for start in range(0, batch, size):
            part = [x[start : start + size] for x in arrays[:count]]
            y = forward((), *part, *arrays[count:])[0].array
            if whole is None:
                whole = empty(made[-1].shape, y.dtype, is_channels_last(y))
            whole[start : start + size] = y
        return whole

    return [Step(Compute(in_slices), given, made[-1])]
