"""Switches that change how ops run. Each thread has its own."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar

if TYPE_CHECKING:
    from minigrad._tensor import Tensor
    from minigrad.engine.op import Op

P = ParamSpec("P")
R = TypeVar("R")


class Watcher(Protocol):
    """Something that is told of every op, as tracing and anomaly detection are."""

    def forward(self, op: Op, inputs: Sequence[Any], output: Tensor) -> None: ...
    def backward(self, op: Op, grad: Tensor, input_grads: Sequence[Tensor | None]) -> None: ...


class Mode(threading.local):
    def __init__(self) -> None:
        self.grad = True  # record the graph?
        self.naive = False  # run the twins of fused ops?
        self.watcher: Watcher | None = None


mode = Mode()


class Switch:
    """Sets one field of the mode inside a `with` block, or in each call of a decorated function."""

    def __init__(self, field: str, value: object) -> None:
        self.field, self.value = field, value
        self.before: list[object] = []

    def __enter__(self) -> None:
        self.before.append(getattr(mode, self.field))
        setattr(mode, self.field, self.value)

    def __exit__(self, *exception: object) -> None:
        setattr(mode, self.field, self.before.pop())

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        import inspect

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            with Switch(self.field, self.value):
                return function(*args, **kwargs)

        @functools.wraps(function)
        def generate(*args: P.args, **kwargs: P.kwargs) -> Any:
            steps: Any = function(*args, **kwargs)
            send, reply = self(steps.send), None  # switched only while the generator runs
            try:
                while True:
                    reply = yield send(reply)
            except StopIteration as stop:
                return stop.value

        return generate if inspect.isgeneratorfunction(function) else call


def no_grad(function: Callable[..., Any] | None = None) -> Any:
    """Record no graph, in a `with` block or a decorated function."""
    return Switch("grad", False) if function is None else Switch("grad", False)(function)


def enable_grad(function: Callable[..., Any] | None = None) -> Any:
    """Record the graph again, inside `no_grad`."""
    return Switch("grad", True) if function is None else Switch("grad", True)(function)


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """The same as `no_grad`."""
    return no_grad(mode) if callable(mode) else Switch("grad", not mode)


class set_grad_enabled(Switch):
    """Turn recording on or off from now on, or just for a `with` block."""

    def __init__(self, mode: bool) -> None:
        super().__init__("grad", bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        if not self.before:
            super().__enter__()

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        if self.before:
            self.__exit__()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Whether this thread is recording the graph."""
    return mode.grad


def naive(enabled: bool = True) -> Switch:
    """Run every fused op as its naive twin: the textbook formula, in primitives, on NumPy."""
    return Switch("naive", enabled)
