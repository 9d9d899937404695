"""Running a user's model without leaving a trace on it."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from minigrad.nn.members import CONTAINERS, members
from minigrad.nn.module import Module
from minigrad.nn.state import restore_attributes
from minigrad.tensors.generator import Generator, default, drawing_from
from minigrad.tensors.tensor import Tensor


def same_random_state() -> AbstractContextManager[None]:
    return drawing_from(copy.deepcopy(default.generator))


def seeded(seed: int) -> AbstractContextManager[None]:
    """Inside the block, the default stream is a new one."""
    return drawing_from(Generator().manual_seed(seed))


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
