"""Saving a model's tensors by name, and loading them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minigrad._kernels import last_written, mark_written
from minigrad.compat.module_internals import TorchInternals
from minigrad.tensors.switches import no_grad
from minigrad.tensors.tensor import Tensor

if TYPE_CHECKING:
    from minigrad.nn.module import Module

State = dict[str, Any]
EXTRA = "_extra_state"  # the key of what `get_extra_state` returns


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys({self._asdict()})"


def _saved_tensors(module: Module) -> dict[str, Tensor]:
    buffers = {k: v for k, v in module._own_buffers().items() if module._buffer_names[k]}
    return {**module._own_parameters(), **buffers}


class Stateful(TorchInternals):
    """What a module does with its own tensors. Subclasses override these by PyTorch's names."""

    def _apply(self: Any, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Replace each parameter, gradient and buffer by `fn` of it."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for parameter in self._own_parameters().values():  # in place, for an optimizer's sake
            with no_grad():
                for x in (parameter, parameter.grad):
                    if x is not None and (new := fn(x)) is not x:
                        x.data = new
        for name, buffer in self._own_buffers().items():  # replaced: the old one may be the user's
            setattr(self, name, fn(buffer))
        return self

    def _save_to_state_dict(self: Any, destination: State, prefix: str, keep_vars: bool) -> None:
        for name, tensor in _saved_tensors(self).items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if hasattr(type(self), "get_extra_state"):
            destination[prefix + EXTRA] = self.get_extra_state()

    def _load_from_state_dict(
        self: Any,
        state_dict: State,
        prefix: str,
        local_metadata: State,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Copy in what fits the module itself, and note what does not in the three lists."""
        own: State = {prefix + name: tensor for name, tensor in _saved_tensors(self).items()}
        if hasattr(type(self), "set_extra_state"):
            own[prefix + EXTRA] = None
        for key, tensor in own.items():
            value = state_dict.get(key)
            if key not in state_dict:
                if strict and not key.endswith("num_batches_tracked"):  # older models lack it
                    missing_keys.append(key)
            elif tensor is None:
                self.set_extra_state(value)
            elif not isinstance(value, Tensor):
                error_msgs.append(f"{key} is a {type(value).__name__}, not a minigrad Tensor")
            elif value.shape != tensor.shape:
                shapes = f"{value.array.shape} in the state dict, {tensor.array.shape} in the model"
                error_msgs.append(f"size mismatch for {key}: {shapes}")
            else:
                with no_grad():
                    tensor.copy_(value)
        children = self._own_modules()
        for key in state_dict if strict else ():
            if key not in own and _child_of(key, prefix, children) is None:
                unexpected_keys.append(key)

    def _metadata_for_loading(self) -> State:
        loader = type(self)._load_from_state_dict
        if hasattr(self, "_version") and loader is not Stateful._load_from_state_dict:
            raise NotImplementedError(
                f"a state dict does not record {type(self).__name__}._version: remove it, and "
                "tell versions apart by their keys, or by get_extra_state()"
            )
        return {"version": 1}


def _child_of(key: Any, prefix: str, children: Container[str]) -> str | None:
    name = str(key).removeprefix(prefix)
    while name := name.rpartition(".")[0]:
        if name in children:
            return name
    return None


def load(model: Module, state_dict: Mapping[str, Any], strict: bool) -> IncompatibleKeys:
    if not isinstance(state_dict, Mapping):
        got = type(state_dict).__name__
        raise TypeError(f"expected a state dict, as minigrad.load(path) gives, got {got}")
    keys = IncompatibleKeys([], [])
    problems: list[str] = []

    def visit(module: Module, state: State, prefix: str) -> None:
        metadata = module._metadata_for_loading()
        module._load_from_state_dict(state, prefix, metadata, True, *keys, problems)
        children = module._own_modules()
        shares: defaultdict[str | None, State] = defaultdict(dict)
        for key, value in state.items():
            shares[_child_of(key, prefix, children)][key] = value
        for name, child in children.items():
            visit(child, shares[name], f"{prefix}{name}.")

    with _all_or_nothing(model):
        visit(model, dict(state_dict), "")
        missing = [key for key in keys.missing_keys if not key.endswith(EXTRA)]
        kinds = zip(("Missing", "Unexpected"), (missing, keys.unexpected_keys) if strict else ())
        problems[:0] = [f"{kind} key(s) in state_dict: {names}" for kind, names in kinds if names]
        if problems:
            title = f"Error(s) in loading state_dict for {type(model).__name__}:"
            raise RuntimeError("\n\t".join([title, *problems]))
    return keys


@contextmanager
def _all_or_nothing(model: Module) -> Iterator[None]:
    """After an error, put back every module's attributes, and what its tensors, lists and dicts
    held. A subclass may load in any way, so there is no telling beforehand whether a state fits."""
    with ExitStack() as undo:
        for module in model.modules():
            restore_attributes(module, undo)
            for x in vars(module).values():
                if isinstance(x, Tensor) and x.array.flags.writeable:
                    restore_attributes(x, undo)
                    undo.callback(mark_written, x.array, last_written(x.array))
                    undo.callback(np.copyto, x.array, x.array.copy())
                elif type(x) in (dict, list):
                    undo.callback(_refill, x, x.copy())
        yield
        undo.pop_all()


def restore_attributes(x: object, undo: ExitStack) -> None:
    """When `undo` closes, x gets back the attributes that it has now."""
    undo.callback(_refill, vars(x), vars(x).copy())
    undo.callback(setattr, x, "__class__", type(x))  # a lazy layer changes it


def _refill(container: Any, contents: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict) else container.extend)(contents)
