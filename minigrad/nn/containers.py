"""Modules that hold other modules in order."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self

from minigrad.nn.module import Module


class _Ordered(Module):
    @cached_property
    def _child_names(self) -> list[str]:
        """The children's names in order, so that `len` and indexing need no search."""
        return list(self._own_modules())

    def __setattr__(self, name: str, value: Any) -> None:
        names = self._child_names
        is_new, had_module = name not in vars(self), name in self._modules
        super().__setattr__(name, value)
        if is_new and name in self._modules:
            names.append(name)
        elif had_module != (name in self._modules):
            del vars(self)["_child_names"]

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        vars(self).pop("_child_names", None)

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its own list of names."""
        return {name: value for name, value in vars(self).items() if name != "_child_names"}

    def __len__(self) -> int:
        return len(self._child_names)

    def __iter__(self) -> Iterator[Module]:
        members = vars(self)
        return iter([members[name] for name in self._child_names])

    def add_module(self, name: str, module: Module | None) -> None:
        if module is None:
            raise TypeError(f"{type(self).__name__} cannot hold None: use nn.Identity()")
        super().add_module(name, module)

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} modules")
        return self._child_names[index]

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return getattr(self, self._name_at(index))
        chosen = {name: getattr(self, name) for name in self._child_names[index]}
        return Sequential(chosen) if isinstance(self, Sequential) else ModuleList(chosen.values())

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._name_at(index), module)

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def _renumber(self, modules: list[Module]) -> None:
        for name in self._child_names:
            delattr(self, name)
        self.extend(modules)

    def insert(self, index: int, module: Module) -> Self:
        *modules, module = self.append(module)
        modules.insert(index, module)
        self._renumber(modules)
        return self

    def append(self, module: Module) -> Self:
        number = len(self)
        if hasattr(self, str(number)) and number and self._child_names[-1].isdecimal():
            number = max(number, int(self._child_names[-1]))  # a slice keeps its old numbers
        while hasattr(self, str(number)):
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
