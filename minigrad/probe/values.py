"""The values in a graph. An op keeps only what its backward needs, so small ones run again."""

import copy
import math
from typing import Any

import numpy as np

from minigrad._kernels import last_written, quietly
from minigrad.autograd.function import Output
from minigrad.engine import Op
from minigrad.ops.arithmetic import Add, Sub
from minigrad.probe.walk import parents_of
from minigrad.tensors.tensor import Tensor

LARGEST_RERUN = 4096  # elements
UNKNOWN = object()


class Values:
    """What can still be known of the numbers that went through some ops, given in their order."""

    def __init__(self, ops: list[Op], tensors: list[Tensor]) -> None:
        self.known: dict[Any, Any] = {x.grad_fn or x: x.array for x in tensors}
        self.kept_again: dict[Op, Any] = {}  # what the ops that ran again have saved
        overwritten = set()  # as by an optimizer's step: a leaf's value now is not what ops saw
        for op in ops:
            for parent, value in zip(parents_of(op), self.saved_inputs(op)):
                if isinstance(parent, Tensor):
                    self.known.setdefault(parent, parent.array)
                if parent in self.known and last_written(self.known[parent]) > op.time:
                    overwritten.add(parent)
                if parent is not None and value is not UNKNOWN:
                    self.known[parent] = np.asarray(value)
            if (output := _saved(op, "output")) is not UNKNOWN:
                self.known[op] = np.asarray(output)
        certain = dict(self.known)
        if overwritten or not all(map(self.run_again, ops)):
            self.known, self.kept_again = certain, {}
        for node in overwritten:
            del self.known[node]

    def saved_inputs(self, op: Op) -> list[Any]:
        names = [*op.input_names, *[""] * len(op.parents)]
        return [_saved(op, name) for name, _ in zip(names, parents_of(op))]

    def inputs(self, op: Op) -> list[Any]:
        pairs = zip(parents_of(op), self.saved_inputs(op))
        return [self.known.get(parent, saved) for parent, saved in pairs]

    def run_again(self, op: Op) -> bool:
        """False if the result is not the one that it had: then an input has changed unseen."""
        inputs = self.inputs(op)
        is_whole = isinstance(op, Output) or not hasattr(op, "forward")  # a Function, or compiled
        if is_whole or any(x is UNKNOWN for x in inputs):
            return True
        if max(math.prod(op.shape), *map(np.size, inputs)) > LARGEST_RERUN:
            return True
        again = copy.copy(op)
        try:
            output = np.asarray(quietly(again.forward, *inputs))
        except (RuntimeError, ValueError, IndexError, TypeError):
            return False
        self.kept_again[op] = again.kept
        return np.array_equal(self.known.setdefault(op, output), output, equal_nan=True)

    def constants(self, op: Op) -> list[float | None]:
        """For each input, its value if that is one number."""
        inputs = self.inputs(op)
        if type(op) in (Add, Sub) and op in self.known and sum(x is UNKNOWN for x in inputs) == 1:
            # These save nothing, but a constant is the difference that it has made.
            a, b = inputs
            output, sign = self.known[op], 1 if type(op) is Add else -1
            gap = quietly(lambda: output - sign * b if a is UNKNOWN else sign * (output - a))
            if np.size(gap) == 1 and 1e-3 * abs(output) < abs(gap) < math.inf:  # or it is rounding
                inputs = [gap if x is UNKNOWN else x for x in inputs]
        kinds = int, float, np.ndarray, np.number
        return [
            np.asarray(x).item() if isinstance(x, kinds) and np.size(x) == 1 else None
            for x in inputs
        ]


def _saved(op: Op, name: str) -> Any:
    try:
        return op.checked(name)
    except RuntimeError:  # never saved, freed, or overwritten
        return UNKNOWN
