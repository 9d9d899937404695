"""Running a user's model without leaving a trace on it."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from minigrad.nn.members import CONTAINERS, members
from minigrad.nn.module import Module
from minigrad.nn.state import restore_attributes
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
    with ExitStack() as undo:
        restore_attributes(default_generator, undo)
        default_generator.manual_seed(seed)
        yield


@contextmanager
def borrowed(model: Module, *tensors: Tensor) -> Iterator[dict[Any, str]]:
    """Inside the block, the model and the tensors hold copies. Gives `members(model)`.

    A deep copy of the model would not do: it fails on a stored activation, and a lambda in the
    copy still calls the original's layers.
    """
    paths = members(model)
    with ExitStack() as undo, same_random_state():
        for member in {*paths, *tensors}:
            restore_attributes(member, undo)
            if isinstance(member, Tensor):
                member.array, member.shared = member.array.copy(), False
                member.gradient = member.hooks = member.family = None
            else:
                vars(member).update({name: _copy(value) for name, value in vars(member).items()})
        yield paths


def _copy(value: Any) -> Any:
    if isinstance(value, Generator):
        return copy.deepcopy(value)
    return copy.copy(value) if isinstance(value, CONTAINERS) else value
