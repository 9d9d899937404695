"""Running a user's model without leaving a trace on it."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from minigrad.nn.members import CONTAINERS, members
from minigrad.nn.module import Module
from minigrad.tensors.generator import Generator, default_generator, stream
from minigrad.tensors.tensor import Tensor


@contextmanager
def same_random_state() -> Iterator[None]:
    bits = stream().bit_generator
    state = bits.state
    try:
        yield
    finally:
        bits.state = state


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Inside the block, the default stream is a new one."""
    state = dict(vars(default_generator))
    vars(default_generator).update(vars(Generator().manual_seed(seed)))
    try:
        yield
    finally:
        _restore(default_generator, Generator, state)


@contextmanager
def borrowed(model: Module, *tensors: Tensor) -> Iterator[dict[Any, str]]:
    """Inside the block, the model and the tensors hold copies. Gives `members(model)`.

    A deep copy of the model would not do: it fails on a stored activation, and a lambda in the
    copy still calls the original's layers.
    """
    paths = members(model)
    with ExitStack() as undo, same_random_state():
        for member in {*paths, *tensors}:
            state = dict(vars(member))
            undo.callback(_restore, member, type(member), state)
            if isinstance(member, Tensor):
                member.array, member.shared = member.array.copy(), False
                member.gradient = member.hooks = member.family = None
            else:
                vars(member).update({name: _own(value) for name, value in state.items()})
        yield paths


def _own(value: Any) -> Any:
    if isinstance(value, Generator):
        return copy.deepcopy(value)
    return copy.copy(value) if isinstance(value, CONTAINERS) else value


def _restore(member: Any, kind: type, state: dict[str, Any]) -> None:
    member.__class__ = kind  # a lazy layer changes it
    vars(member).clear()
    vars(member).update(state)
