"""Private names of PyTorch's Module that programs set or override all the same.

Each works as it does there, or raises. Nothing here is needed to understand a Module.
"""

from collections import OrderedDict
from collections.abc import Iterator, MutableMapping
from types import MappingProxyType
from typing import Any


class _Children(MutableMapping[str, Any]):
    """Lessons write `self._modules[name] = layer`, so changes go through to the module."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def __getitem__(self, name: str) -> Any:
        if not isinstance(child := vars(self.owner)[name], TorchInternals):
            raise KeyError(name)
        return child

    def __setitem__(self, name: str, child: Any) -> None:
        self.owner.add_module(name, child)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        delattr(self.owner, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def __repr__(self) -> str:
        return repr(self.copy())

    def copy(self) -> dict[str, Any]:
        return dict(self.owner._own_modules())


def _hooks(own_name: str) -> Any:
    """Another name for one of the module's dicts of hooks."""

    def read(module: Any) -> Any:
        module._hooked = True  # the caller may add one
        return vars(module).setdefault(own_name, OrderedDict())

    def write(module: Any, hooks: Any) -> None:
        vars(module).update({own_name: hooks, "_hooked": True})

    return property(read, write)


def _no_hooks(kind: str) -> Any:
    """Hooks that minigrad lacks. Code that removes every hook may still empty them."""

    def write(module: Any, hooks: Any) -> None:
        if hooks:
            raise NotImplementedError(f"a module's {kind} hooks are not implemented")

    return property(lambda module: MappingProxyType({}), write)


def _absent(instead: str) -> Any:
    def refuse(module: Any, value: Any = None) -> None:
        raise AttributeError(f"minigrad keeps a module's members as attributes: use {instead}")

    return property(refuse, refuse)


class TorchInternals:
    _never_called: tuple[str, ...] = "_call_impl", "_wrapped_call_impl", "_named_members"

    _modules = property(_Children)
    _parameters = _absent("named_parameters() and register_parameter()")
    _buffers = _non_persistent_buffers_set = _absent("named_buffers() and register_buffer()")
    _forward_hooks, _forward_pre_hooks = _hooks("_hooks_after"), _hooks("_hooks_before")
    _forward_hooks_with_kwargs = _forward_pre_hooks_with_kwargs = _no_hooks("with_kwargs")
    _forward_hooks_always_called = _no_hooks("always_call")
    _backward_hooks = _backward_pre_hooks = _no_hooks("backward")
    _state_dict_hooks = _state_dict_pre_hooks = _no_hooks("state_dict")
    _load_state_dict_pre_hooks = _load_state_dict_post_hooks = _no_hooks("load_state_dict")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in cls._never_called:
            if hasattr(cls, name):
                raise NotImplementedError(f"minigrad would ignore {cls.__name__}.{name}")

    def _get_name(self) -> str:
        return type(self).__name__
