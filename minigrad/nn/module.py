"""A module: a function with parameters, buffers and submodules, which are plain attributes."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, Self

from minigrad.compat.devices import conversion
from minigrad.engine import rebind
from minigrad.engine.dtypes import FLOAT32, FLOAT64
from minigrad.engine.hooks import Handle
from minigrad.nn.state import IncompatibleKeys, State, Stateful, load
from minigrad.ops.operands import check_tensors
from minigrad.tensors.tensor import Tensor


class Parameter(Tensor):
    """A tensor that a module trains. It shares the memory of `data`."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        data = Tensor() if data is None else data
        check_tensors("Parameter", data)
        rebind(self, data.detach())
        self.shared, self.requires_grad = True, requires_grad

    def __reduce__(self) -> tuple[Any, ...]:
        rebuild, arguments, state = super().__reduce__()
        return rebuild, arguments, state | {"gradient": None}  # a copy starts with no gradient

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Module(Stateful):
    """Subclass this, set layers and parameters as attributes, and write `forward`."""

    training = True
    _hooked = False
    _buffer_names: Mapping[str, bool] = MappingProxyType({})  # name: is it in the state dict?
    _hooks_before: Mapping[object, Callable[..., Any]] = MappingProxyType({})
    _hooks_after: Mapping[object, Callable[..., Any]] = MappingProxyType({})

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f'{type(self).__name__} is missing its "forward" method')

    forward: Callable[..., Any]  # type: ignore[no-redef]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            if self._hooked:
                return self._call_with_hooks(args, kwargs)
            return self.forward(*args, **kwargs)
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            self._say_where(error)
            raise

    def _call_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook in list(self._hooks_before.values()):
            if (changed := hook(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        output = self.forward(*args, **kwargs)
        for hook in list(self._hooks_after.values()):
            if (changed := hook(self, args, output)) is not None:
                output = changed
        return output

    def _say_where(self, error: Exception) -> None:
        """As an error passes out through the modules, name its layer by an ever longer path."""
        if len(error.args) != 1 or not isinstance(error.args[0], str):
            return
        layer, message = vars(error).setdefault("_minigrad_origin", (id(self), error.args[0]))
        for path, module in self.named_modules():
            if id(module) == layer:
                kind = f"{type(module).__name__}({module.extra_repr()})".removesuffix("()")
                place = f"layer {path!r}, {kind}" if path else kind
                error.args = (f"in {place}: {message}",)

    def register_forward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, inputs, output)` after forward. It may return a new output."""
        self._hooked = True
        return Handle(vars(self).setdefault("_hooks_after", {}), hook)

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, inputs)` before forward. It may return new inputs."""
        self._hooked = True
        return Handle(vars(self).setdefault("_hooks_before", {}), hook)

    # Members

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        for kind in (Parameter, Module):
            if isinstance(old, kind) and not isinstance(value, Parameter | kind | None):
                raise TypeError(
                    f"cannot assign a {type(value).__name__} to {name!r}, which is a "
                    f"{kind.__name__}: expected an nn.{kind.__name__} or None"
                )
        if name in self._buffer_names and value is not None:
            check_tensors(f"buffer {name!r}", value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        if name in self._buffer_names:
            self._buffer_names = {k: v for k, v in self._buffer_names.items() if k != name}

    def _register(self, name: str, value: Any, kind: type) -> None:
        if value is not None and not isinstance(value, kind):
            got = type(value).__name__
            if isinstance(value, type):
                got = f"a class: write {value.__name__}(), with parentheses"
            elif callable(value) and kind is Module:
                got = "a function: use its layer, such as nn.ReLU() for F.relu"
            raise TypeError(f"{name!r} must be a {kind.__name__} or None, not {got}")
        taken = hasattr(type(self), name) or not isinstance(vars(self).get(name), kind | None)
        if not name or "." in name or taken:
            raise KeyError(f"{name!r} is empty, has a dot, or is already an attribute")
        setattr(self, name, value)

    def add_module(self, name: str, module: Module | None) -> None:
        self._register(name, module, Module)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._register(name, param, Parameter)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is saved and converted with the module, but not trained."""
        if isinstance(tensor, Parameter):
            raise TypeError(f"buffer {name!r} is not trained, so it cannot be a Parameter")
        self._register(name, tensor, Tensor)
        self._buffer_names = {**self._buffer_names, name: persistent}

    def _own_modules(self) -> dict[str, Module]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Module)}

    def _own_parameters(self) -> dict[str, Parameter]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Parameter)}

    def _own_buffers(self) -> dict[str, Tensor]:
        buffers = {name: vars(self).get(name) for name in self._buffer_names}
        return {k: v for k, v in buffers.items() if v is not None and not isinstance(v, Parameter)}

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return _without_repeats(self._own_modules().items())

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        memo = set() if memo is None else memo
        if id(self) in memo or (type(self).__hash__ is not None and self in memo):
            return
        if remove_duplicate:
            memo.add(id(self))  # by id, because two dataclass modules can be equal
        else:
            _refuse_cycles(self)
        yield prefix, self
        for name, child in self._own_modules().items():
            yield from child.named_modules(memo, _join(prefix, name), remove_duplicate)

    def _named(self, own: Callable[[Module], Any], prefix: str, recurse: bool) -> Any:
        modules = self.named_modules(prefix=prefix) if recurse else [(prefix, self)]
        pairs = ((_join(path, k), v) for path, module in modules for k, v in own(module).items())
        return _without_repeats(pairs)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        yield from self._named(Module._own_parameters, prefix, recurse)

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Tensor]]:
        yield from self._named(Module._own_buffers, prefix, recurse)

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    # Changing every member

    def apply(self, fn: Callable[[Module], object]) -> Self:
        _refuse_cycles(self)
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise ValueError(
                "train() only sets the mode, to True or False; it does not fit a model"
            )
        _refuse_cycles(self)
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        clear_gradients(self.parameters(), set_to_none)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Convert the float parameters and buffers to a dtype. The only device is the CPU."""
        dtype = conversion(*args, **kwargs)
        if dtype is not None and dtype.kind != "f":
            raise TypeError(f"a module converts to float32 or float64, not {dtype}")
        _refuse_cycles(self)
        self._apply(lambda x: x.to(dtype) if dtype and x.is_floating_point() else x)
        return self

    def float(self) -> Self:
        return self.to(FLOAT32)

    def double(self) -> Self:
        return self.to(FLOAT64)

    def cpu(self) -> Self:
        return self.to("cpu")

    def cuda(self, device: Any = None) -> Self:
        return self.to("cuda")

    # State

    def state_dict(
        self, destination: State | None = None, prefix: str = "", keep_vars: bool = False
    ) -> State:
        """The parameters and buffers by name. They share the module's memory."""
        _refuse_cycles(self)
        state = OrderedDict() if destination is None else destination
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._own_modules().items():
            child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy values in. If any does not fit, nothing changes."""
        _refuse_cycles(self)
        return load(self, state_dict, strict)

    # Printing

    def extra_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        _refuse_cycles(self)
        kind, lines = self._get_name(), self.extra_repr().splitlines()
        children = [f"({name}): {child!r}" for name, child in self._own_modules().items()]
        if not children and len(lines) <= 1:
            return f"{kind}({''.join(lines)})"
        return "\n".join([f"{kind}(", *lines, *children]).replace("\n", "\n  ") + "\n)"


def _refuse_cycles(model: Module) -> None:
    """A walk down through a module that holds itself would never end."""
    finished: dict[int, bool] = {}

    def visit(module: Module, path: str) -> None:
        finished[id(module)] = False
        for name, child in module._own_modules().items():
            if id(child) not in finished:
                visit(child, _join(path, name))
            elif not finished[id(child)]:
                raise RecursionError(
                    f"{_join(path, name)!r} is a {type(child).__name__} that contains itself. To "
                    "refer to a module without owning it, keep it in a list"
                )
        finished[id(module)] = True

    visit(model, "")


def clear_gradients(parameters: Any, set_to_none: bool) -> None:
    for parameter in parameters:
        if set_to_none or parameter.gradient is None:
            parameter.gradient = None
        else:
            parameter.gradient = parameter.gradient.detach().zero_()


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in pairs:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
