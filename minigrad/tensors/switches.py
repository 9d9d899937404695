"""`no_grad` and its kin: the mode's switches, as `with` blocks and as decorators."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from minigrad.engine import Switch, mode

P = ParamSpec("P")
R = TypeVar("R")


class Decorator(Switch):
    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            with Switch(**self.settings):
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
    return Decorator(grad=False) if function is None else Decorator(grad=False)(function)


def enable_grad(function: Callable[..., Any] | None = None) -> Any:
    """Record the graph again, inside `no_grad`."""
    return Decorator(grad=True) if function is None else Decorator(grad=True)(function)


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """The same as `no_grad`."""
    return no_grad(mode) if callable(mode) else Decorator(grad=not mode)


class set_grad_enabled(Decorator):
    """Turn recording on or off from now on, or just for a `with` block."""

    def __init__(self, mode: bool) -> None:
        super().__init__(grad=bool(mode))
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


def naive(enabled: bool = True) -> Decorator:
    """Run every fused op as its naive twin: the textbook formula, in primitives."""
    return Decorator(naive=enabled)
