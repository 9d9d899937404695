"""Modules by name, and parameters by name or number, that belong to a model."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from minigrad.nn.module import Module, Parameter
from minigrad.tensors.tensor import Tensor


class _Dict(Module):
    def __init__(self, members: Any = None) -> None:
        self.update(members or {})

    def _members(self) -> dict[str, Any]:
        return {**self._own_modules(), **self._own_parameters()}

    def __setitem__(self, key: str, value: Any) -> None:
        self.add_module(key, value)

    def __getitem__(self, key: str) -> Any:
        return self._members()[key]

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __len__(self) -> int:
        return len(self._members())

    def __iter__(self) -> Iterator[str]:
        return iter(self._members())

    def keys(self) -> Iterable[str]:
        return self._members().keys()

    def values(self) -> Iterable[Any]:
        return self._members().values()

    def items(self) -> Iterable[tuple[str, Any]]:
        return self._members().items()

    def pop(self, key: str) -> Any:
        value = self[key]
        delattr(self, key)
        return value

    def update(self, members: Any) -> None:
        for key, value in dict(members).items():
            self[key] = value


class ModuleDict(_Dict):
    """A dict whose modules belong to the model."""

    def __init__(self, modules: Any = None) -> None:
        super().__init__(modules)


class ParameterDict(_Dict):
    """A dict whose tensors are the model's parameters."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__(parameters)

    def __setitem__(self, key: str, value: Tensor) -> None:
        self.register_parameter(key, _parameter(value))

    def update(self, members: Any) -> None:
        """PyTorch sorts the keys of a plain dict, which decides the parameters' order."""
        super().update(sorted(members.items()) if type(members) is dict else members)

    def extra_repr(self) -> str:
        return _described(self)


class ParameterList(Module):
    """A list whose tensors are the model's parameters."""

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        self.extend(values or ())

    def __len__(self) -> int:
        return len(self._own_parameters())

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._own_parameters().values())

    def __getitem__(self, index: Any) -> Any:
        return ParameterList([*self][index]) if isinstance(index, slice) else [*self][index]

    def __setitem__(self, index: int, value: Tensor) -> None:
        self.register_parameter(str(range(len(self))[index]), _parameter(value))

    def append(self, value: Tensor) -> Self:
        return self.extend([value])

    def extend(self, values: Iterable[Tensor]) -> Self:
        for number, value in enumerate(values, len(self)):
            self.register_parameter(str(number), _parameter(value))
        return self

    __iadd__ = extend

    def extra_repr(self) -> str:
        return _described(self)


def _parameter(value: Tensor) -> Parameter:
    return value if isinstance(value, Parameter) else Parameter(value)


def _described(holder: Module) -> str:
    return "\n".join(
        f"({name}): Parameter containing: [{p.dtype} of size {'x'.join(map(str, p.shape))}]"
        for name, p in holder._own_parameters().items()
    )
