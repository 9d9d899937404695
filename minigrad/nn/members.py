"""Finding the tensors and modules that a value or a model holds, however they are kept."""

import copy
from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

from minigrad.engine import wrap
from minigrad.nn.module import Module
from minigrad.tensors.tensor import Tensor

CONTAINERS = dict, list, tuple, set


def contents(value: Any, path: str = "", inside: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The tensors and modules in nested containers, each with its path."""
    if isinstance(value, Tensor | Module):
        yield path, value
    elif id(value) not in inside:
        for step, item in _items(value):
            yield from contents(item, path + step, (*inside, id(value)))


def _items(value: Any) -> list[tuple[str, Any]]:
    """What a container or a dataclass holds, each with the text that reaches it."""
    if isinstance(value, CONTAINERS):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return [(f"[{key!r}]", item) for key, item in pairs]
    if is_dataclass(value) and not isinstance(value, type):
        return [(f".{name}", getattr(value, name, None)) for name in value.__dataclass_fields__]
    return []


def tensors_in(value: Any) -> list[Tensor]:
    return [x for _, x in contents(value) if isinstance(x, Tensor)]


def members(model: Module) -> dict[Any, str]:
    """The path of each module and tensor that a model holds, in plain lists and dicts too."""
    paths: dict[Any, str] = {module: path for path, module in model.named_modules()}
    paths |= {parameter: path for path, parameter in model.named_parameters()}
    holders = list(model.modules())
    for holder in holders:  # the loop adds to this list
        for name, value in vars(holder).items():
            for path, member in contents(value, f"{paths[holder]}.{name}".lstrip(".")):
                if member not in paths:
                    paths[member] = path
                    holders += [member] if isinstance(member, Module) else []
    return paths


def copied(value: Any) -> Any:
    """An example input that a model may write to: its tensors are copies, outside any graph."""
    if isinstance(value, Tensor):
        return wrap(value.array.copy())
    if not tensors_in(value):
        return value
    return copy.deepcopy(value, {id(item): copied(item) for _, item in _items(value)})
