"""Modules that hold other modules in order."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from minigrad.nn.module import Module


class _Ordered(Module):
    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter([child for child in vars(self).values() if isinstance(child, Module)])

    def add_module(self, name: str, module: Module | None) -> None:
        if module is None:
            raise TypeError(f"{type(self).__name__} cannot hold None: use nn.Identity()")
        super().add_module(name, module)

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} modules")
        return list(self._modules)[index]

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return getattr(self, self._name_at(index))
        if isinstance(self, Sequential):
            return Sequential(dict(list(self._modules.items())[index]))
        return ModuleList(list(self)[index])

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._name_at(index), module)

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def _renumber(self, modules: list[Module]) -> None:
        for name in self._modules:
            delattr(self, name)
        self.extend(modules)

    def insert(self, index: int, module: Module) -> Self:
        *modules, module = self.append(module)
        modules.insert(index, module)
        self._renumber(modules)
        return self

    def append(self, module: Module) -> Self:
        number = len(self)
        while hasattr(self, str(number)):  # a slice keeps its old numbers
            number += 1
        self.add_module(str(number), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        for module in modules:
            self.append(module)
        return self

    __iadd__ = extend


class Sequential(_Ordered):
    """Calls its modules one after another. Give them as arguments, or by name in one dict."""

    def __init__(self, *modules: Any) -> None:
        named = len(modules) == 1 and isinstance(modules[0], Mapping)
        for name, module in modules[0].items() if named else enumerate(modules):
            if isinstance(module, list | tuple):
                raise TypeError("Sequential takes modules, not a list: write Sequential(*layers)")
            self.add_module(str(name), module)

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleList(_Ordered):
    """A list whose modules belong to the model. Those in a plain list are never trained."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(modules or ())
