"""Finding where the first NaN or infinity appears."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from minigrad.autograd.function import Call, Output
from minigrad.autograd.origin import Origin, origin
from minigrad.engine import Op
from minigrad.engine.parts import Parts
from minigrad.tensors.switches import Decorator
from minigrad.tensors.tensor import Tensor

_origins: WeakKeyDictionary[Op, Origin] = WeakKeyDictionary()


class AnomalyError(RuntimeError):
    """An op gave a NaN or an infinity under `detect_anomaly`."""


def _flaw(value: Any) -> str:
    """What is wrong with a tensor, array or number: "NaN", "infinity" or nothing."""
    if isinstance(value, Parts):
        return max(map(_flaw, value.grads))
    array = value.array if isinstance(value, Tensor) else value
    if not isinstance(array, np.ndarray | float) or np.asarray(array).dtype.kind != "f":
        return ""
    return "" if np.isfinite(array).all() else "NaN" if np.isnan(array).any() else "infinity"


class Detector:
    def __init__(self) -> None:
        self.let_in = ""  # where an infinite constant first entered
        self.call_inputs: Sequence[Any] = ()  # of the latest Function

    def forward(self, op: Op, inputs: Sequence[Any], output: Tensor) -> None:
        if not op.differentiable:  # a constant or a write may be infinite on purpose
            return
        here = _origins[op] = origin()
        if isinstance(op, Call):
            self.call_inputs = inputs[: len(op.input_shapes)]
        flaw = _flaw(output)
        if not flaw or here.backward_of:  # inside a backward, only its result is checked
            return
        if isinstance(op, Output):  # a Function's result is passed in; its inputs are the Call's
            inputs = self.call_inputs
        cause = ", from finite inputs"
        for position, x in enumerate(inputs):
            if held := _flaw(x):
                cause = f": its input {position} already held {held}"
                if isinstance(x, Tensor) and x.tracked and x.is_leaf:
                    cause += ", and is a parameter. Is the learning rate too high?"
                    break
                if flaw == "infinity":  # a mask of -inf, say
                    self.let_in = self.let_in or f"{here.name(op)}:{here.line}"
                    return
        self.fail(f"{op.name()} gave {flaw} in the forward pass{cause}{here.line}")

    def backward(self, op: Op, grad: Tensor, input_grads: Sequence[Tensor | None]) -> None:
        if isinstance(op, Output) or origin().backward_of:  # a step within one op's backward
            return
        for position, (needed, input_grad) in enumerate(zip(op.needs, input_grads)):
            if needed and (flaw := _flaw(input_grad)):
                unknown = Origin(" outside detect_anomaly(), so its line is not known", "", "")
                there = _origins.get(op, unknown)
                cause = " (its own gradient was not finite either)" if _flaw(grad) else ""
                self.fail(
                    f"the backward of {there.name(op)} gave {flaw} for input {position}{cause}. "
                    f"Its forward ran{there.line}"
                )

    def fail(self, message: str) -> None:
        earlier = f"\nEarlier, an infinite constant entered {self.let_in}" if self.let_in else ""
        raise AnomalyError(message + earlier)


def detect_anomaly() -> Decorator:
    """In a `with` block, raise at the op that gives the first NaN or infinity, and name its line.

    An infinity that was put into a constant, as in a mask, passes until it causes a NaN.
    """
    return Decorator(watcher=Detector())


class set_detect_anomaly(Decorator):
    """Turn `detect_anomaly` on or off from now on, or just for a `with` block."""

    def __init__(self, mode: bool) -> None:
        super().__init__(watcher=Detector() if mode else None)
        super().__enter__()

    def __enter__(self) -> None:
        pass
