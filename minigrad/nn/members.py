"""Finding the tensors and modules that a value or a model holds, however they are kept."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

from minigrad._tensor import Tensor
from minigrad.nn.module import Module

CONTAINERS = dict, list, tuple, set


def contents(value: Any, path: str = "", inside: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The tensors and modules in nested containers, each with its path."""
    if isinstance(value, Tensor | Module):
        yield path, value
    elif isinstance(value, CONTAINERS) and id(value) not in inside:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from contents(item, f"{path}[{key!r}]", (*inside, id(value)))
    elif is_dataclass(value) and not isinstance(value, type) and id(value) not in inside:
        for name in value.__dataclass_fields__:
            yield from contents(getattr(value, name, None), f"{path}.{name}", (*inside, id(value)))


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
