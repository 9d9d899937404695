"""Gradients that travel as a list of parts, to an op that wants them all at once."""

from typing import Any

import numpy as np

from minigrad.engine.value import Tensor, Value


class Parts(Value):
    """To the walk it is the gradient of a float32 scalar. Adding two joins their lists."""

    array = np.zeros((), np.float32)

    def __init__(self, key: Any, grad: Tensor) -> None:
        # It is read later, and by then a hook or a Function may have used its memory again.
        self.keys, self.grads = [key], [grad.clone() if grad.shared else grad]

    def __add__(self, other: "Parts") -> "Parts":
        self.keys += other.keys
        self.grads += other.grads
        return self
