"""Settings that change how ops run. Each thread has its own."""

import functools
import operator
import threading
from collections.abc import Callable
from typing import Any

any_node = functools.partial(operator.is_not, None)


class Mode(threading.local):
    def __init__(self) -> None:
        self.grad = True  # record the graph?
        self.naive = False  # run the twins of fused ops?
        self.wanted: Callable[[Any], bool] = any_node  # in backward: does this node get a gradient?
        # Told of every op, by watcher.forward(op, inputs, output) and
        # watcher.backward(op, grad, input_grads). That is how NaNs and wrong gradients are traced.
        self.watcher: Any = None


mode = Mode()


class Switch:
    """`with Switch(grad=False):` changes the mode for the block."""

    def __init__(self, **settings: object) -> None:
        self.settings = settings
        self.before: list[dict[str, object]] = []

    def __enter__(self) -> None:
        state = mode.__dict__
        self.before.append(state.copy())
        state.update(self.settings)

    def __exit__(self, *exception: object) -> None:
        before = self.before.pop()
        for name in self.settings:
            setattr(mode, name, before[name])
