"""Running a user's model without leaving a trace on it."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from minigrad._generator import Generator, stream
from minigrad._tensor import Tensor
from minigrad.engine import Memory
from minigrad.nn.module import Module

CONTAINERS = dict, list, tuple, set


def contents(value: Any, path: str = "", inside: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The tensors and modules in nested containers, each with its path."""
    if isinstance(value, Tensor | Module):
        yield path, value
    elif isinstance(value, CONTAINERS) and id(value) not in inside:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from contents(item, f"{path}[{key!r}]", (*inside, id(value)))


def tensors_in(value: Any) -> list[Tensor]:
    return [x for _, x in contents(value) if isinstance(x, Tensor)]


def members(model: Module) -> dict[Any, str]:
    """The path of each module and tensor that a model holds, in plain lists and dicts too."""
    paths: dict[Any, str] = {module: path for path, module in model.named_modules()}
    paths |= {parameter: path for path, parameter in model.named_parameters()}
    holders = list(model.modules())
    for holder in holders:  # which grows
        for name, value in vars(holder).items():
            for path, member in contents(value, f"{paths[holder]}.{name}".lstrip(".")):
                if member not in paths:
                    paths[member] = path
                    holders += [member] if isinstance(member, Module) else []
    return paths


@contextmanager
def same_random_state() -> Iterator[None]:
    bits = stream().bit_generator
    state = bits.state
    try:
        yield
    finally:
        bits.state = state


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
                member.array, member.memory = member.array.copy(), Memory()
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
