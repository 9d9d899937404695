"""All that a call can read, besides its tensors' values. While none of it changes, the call does
the same steps. Code that could read or do anything else is refused."""

from __future__ import annotations

import builtins
import dis
import functools
import itertools
import math
from collections import OrderedDict
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from minigrad.compat.devices import device
from minigrad.compat.typed import Variable
from minigrad.compiler.tape import Refusal
from minigrad.nn.lazy import Lazy
from minigrad.nn.module import Module, Parameter
from minigrad.tensors.generator import Generator
from minigrad.tensors.tensor import Size, Tensor

CONSTANTS = bool, int, float, str, type(None), type(...), range, np.dtype, np.number, device
_BUILTINS = """abs all any bool dict divmod enumerate filter float int isinstance iter len list map
    max min next pow range reversed round slice sorted str sum super tuple zip"""
_PURE = {
    *(id(getattr(builtins, name)) for name in _BUILTINS.split()),
    *map(id, vars(math).values()),
    *map(id, (np.sqrt, np.prod, np.log, np.exp, np.ceil, np.floor, functools.reduce)),
    *map(id, (Tensor, Size, device, Variable)),
}
_OURS = "minigrad.ops.", "minigrad.nn.", "minigrad.tensors.", "minigrad.compat."
_FORBIDDEN = """apply array backward detach_ get_rng_state get_state grad grad_fn gradient
    initial_seed is_leaf load_state_dict manual_seed register_hook requires_grad requires_grad_
    retain_grad seed set_printoptions set_rng_state set_state tracked zero_grad
    __dict__ __class__ __globals__"""
_NEVER_CALLED = """__init__ __new__ __init_subclass__ __repr__ __eq__ __hash__ __setattr__
    __delattr__ __post_init__ __replace__ __annotate__ __annotate_func__"""
_TENSOR_FIELDS = {*dir(Tensor), "array"}
_WRAPPERS: dict[type, tuple[str, ...]] = {
    MethodType: ("__self__", "__func__"),
    functools.partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
    slice: ("start", "stop", "step"),
}


class Reads(NamedTuple):
    variables: list[tuple[list[str], int]]  # such as F.relu, from outside the function; and a line
    attributes: dict[str, int]


@functools.lru_cache(256)
def reads_of(code: CodeType, outside: tuple[str, ...]) -> Reads:
    """`outside` are the variables of enclosing functions."""
    reads, chain = Reads([], {}), None
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for each, following in itertools.pairwise(instructions):
        action, name = each.opname, each.argval
        line = each.positions and each.positions.lineno or code.co_firstlineno
        is_outside = "GLOBAL" in action or ("DEREF" in action and name in outside)
        is_attribute = action.endswith(("_ATTR", "_METHOD")) or action == "LOAD_CONST"  # hasattr
        problem = ""
        if action.startswith(("STORE", "DELETE")) and (is_outside or is_attribute):
            problem = f"assigns to {name}"
        elif action == "IMPORT_NAME":
            problem = f"imports {name}"
        elif action == "PUSH_EXC_INFO" and following.opname != "WITH_EXCEPT_START":
            problem = "catches exceptions"
        elif is_attribute and name in _FORBIDDEN.split():
            problem = f"uses {name}"
        if problem:
            raise Refusal(problem, f"{code.co_filename}, line {line}")
        if is_attribute and type(name) is str:
            reads.attributes.setdefault(name, line)
        if name == "hasattr" and following.argval == "self":  # all of self's attributes are guarded
            chain = None
        elif is_outside:
            reads.variables.append((chain := [name], line))
        elif chain and is_attribute and action != "LOAD_CONST":
            chain.append(name)
        else:
            chain = None
        if isinstance(name, CodeType):  # a lambda or a comprehension
            inner = reads_of(name, tuple(set(outside) & set(name.co_freevars)))
            reads.variables.extend(inner.variables)
            reads.attributes.update(inner.attributes)
    return reads


def _is_known(kind: type) -> bool:
    """Is it a class whose methods need no reading?"""
    is_module = kind in Module.__mro__ or kind.__module__.startswith("minigrad.nn.")
    is_record = kind in (tuple, SimpleNamespace) or kind.__module__ == "argparse"
    return is_module or is_record or "_fields" in vars(kind) and kind.__base__ is tuple


class Guards:
    """Follows every name from a function or module, and notes what it finds."""

    def __init__(self) -> None:
        self.checks: list[tuple[Any, Any, Any, str, str]] = []  # see `first_change`; name and place
        self.tensors: list[Tensor] = []
        self.seen: dict[Any, Any] = {}
        self.objects: list[tuple[Any, str]] = []
        self.is_lazy = self.is_probed = False  # these pass, and need no warning
        self.names = {"forward": ""}  # of the attributes that the code may read, and where

    def follow(self, *values: Any) -> None:
        for value in values:
            self.visit(value, type(value).__name__, "")
        count = -1
        while count != len(self.seen):  # an attribute may be a method, which reads more names
            count = len(self.seen)
            for holder, place in self.objects:
                for name in vars(holder).keys() & self.names.keys():
                    self.visit(vars(holder)[name], name, self.names[name] or place)
        for holder, place in self.objects:
            if not isinstance(holder, type | Module):
                for name in self.names:
                    self.entry(vars(holder), name, place)

    @staticmethod
    def extras(x: Tensor) -> set[str]:
        """The attributes that a user has set on a tensor."""
        return vars(x).keys() - _TENSOR_FIELDS

    def forget_contents(self) -> None:
        """Code that is refused for an assignment stays so, whatever it has assigned."""
        self.checks = [check for check in self.checks if check[1] is not None]

    def entry(self, holder: Any, name: str, place: str) -> Any:
        found = holder.get if type(holder) is dict else functools.partial(getattr, holder)
        value = found(name, NotImplemented)
        if (id(holder), name) not in self.seen:
            self.seen[id(holder), name] = holder
            self.checks.append((holder, name, value, name, place))
        return value

    def contents(self, holder: Any, name: str, place: str) -> tuple[Any, ...]:
        flat = tuple(holder if type(holder) is list else itertools.chain(*holder.items()))
        self.checks.append((holder, None, flat, name, place))
        return flat

    def visit(self, value: Any, name: str, place: str) -> None:
        if isinstance(value, CONSTANTS) or id(value) in _PURE or id(value) in self.seen:
            return
        self.seen[id(value)], kind = value, type(value)
        inner: Any = ()
        if kind in (Tensor, Parameter):
            self.tensors.append(value)
            inner = [self.entry(value, extra, place) for extra in self.extras(value)]
        elif "_plain_callable" in vars(kind):  # it is compiled itself
            inner = [value._plain_callable]
            self.objects += [(value, place)] * (not isinstance(value, Module))
        elif isinstance(value, Module):
            self.visit_module(value, name, place)
        elif kind is FunctionType:
            self.visit_function(value, name, place)
        elif kind in (list, dict, OrderedDict):
            inner = self.contents(value, name, place)
        elif isinstance(value, tuple | frozenset):
            inner = [*value, *[kind] * (kind not in (tuple, frozenset, Size))]
        elif kind in _WRAPPERS:
            inner = [getattr(value, part) for part in _WRAPPERS[kind]]
        elif isinstance(value, type):
            self.visit_class(value, name, place, True)
        elif hasattr(value, "__dict__") and not isinstance(value, ModuleType):
            self.visit_object(value, name, place)
        elif value is not NotImplemented:
            raise Refusal(f"uses {name}", place)
        for each in inner:
            self.visit(each, name, place)

    def visit_object(self, value: Any, name: str, place: str) -> None:
        if type(value) is not Generator:  # draws are on the tape
            self.visit_class(self.entry(value, "__class__", place), name, place)
            self.objects.append((value, place))

    def visit_module(self, module: Module, name: str, place: str) -> None:
        self.is_lazy |= isinstance(module, Lazy)
        if hasattr(module, "_child_names"):  # a container notes these at its first call
            self.visit(module._child_names, name, place)
        self.contents(vars(module), f"an attribute of {name}", place)
        self.visit_object(module, name, place)
        for hooks in filter(None, (module._hooks_before, module._hooks_after)):
            self.contents(hooks, "a hook", place)
            homes = [getattr(hook, "__module__", None) or "" for hook in hooks.values()]
            self.is_probed = all(home.startswith("minigrad.") for home in homes)
            raise Refusal(f"has a hook on {name}", place)
        is_layer = any(
            "forward" in vars(base)
            for base in filter(_is_known, type(module).__mro__)
            if base is not Module
        )
        for key, value in vars(module).items():  # a built-in forward reads its options unnamed
            is_option = is_layer and isinstance(value, list | tuple | np.ndarray)
            if is_option or isinstance(value, Module | Tensor) or key.startswith("_hooks"):
                self.visit(value, key, place)

    def visit_class(self, kind: type, name: str, place: str, may_be_called: bool = False) -> None:
        if issubclass(kind, BaseException) or (kind, may_be_called) in self.seen:
            return
        self.seen[kind, may_be_called] = kind
        for method in ("forward", "__call__") if issubclass(kind, Module) else ():
            self.visit(self.entry(kind, method, place), name, place)
        for key, method in vars(kind).items() if issubclass(kind, tuple) else ():
            if key[0] != "_" and type(method) in (FunctionType, *_WRAPPERS):  # a NamedTuple's own
                self.visit(self.entry(kind, key, place), name, place)
        for base in itertools.filterfalse(_is_known, kind.__mro__):
            if base.__module__.startswith(("minigrad.", "builtins")) and not issubclass(
                base, Module
            ):
                raise Refusal(f"uses {name}", place)
            self.contents(vars(base), f"the class {base.__name__}", place)
            self.objects.append((base, place))
            for key, method in vars(base).items():  # Python or a layer may call these unnamed
                is_implicit = key.startswith("__") or (
                    key.startswith("_")
                    and any(key in vars(b) for b in filter(_is_known, kind.__mro__))
                )
                if (
                    is_implicit
                    and callable(method)
                    and (may_be_called or key not in _NEVER_CALLED.split())
                ):
                    self.visit(method, name, place)

    def visit_function(self, function: FunctionType, name: str, place: str) -> None:
        if function.__globals__.get("__name__", "").startswith(_OURS):
            if function.__name__ in _FORBIDDEN.split():
                raise Refusal(f"uses {name}", place)
            return self.visit(getattr(function, "__wrapped__", None), name, place)
        code = self.entry(function, "__code__", place)
        self.objects += [(function, place)] * bool(vars(function))
        for defaults in "__defaults__", "__kwdefaults__":
            self.visit(self.entry(function, defaults, place), name, place)
        reads = reads_of(code, code.co_freevars)
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        for attribute, line in reads.attributes.items():
            self.names.setdefault(attribute, f"{code.co_filename}, line {line}")
        for (first, *rest), line in reads.variables:
            place, path = f"{code.co_filename}, line {line}", first
            if first == "__class__":  # for super(); that class's methods are read already
                continue
            if first in cells:
                if cells[first] == CellType():
                    raise Refusal(f"names {first}, which has no value", place)
                value = self.entry(cells[first], "cell_contents", place)
            elif (value := self.entry(function.__globals__, first, place)) is NotImplemented:
                value = getattr(builtins, first, None)
            while isinstance(value, ModuleType) and rest:
                path, value = f"{path}.{rest[0]}", self.entry(value, rest.pop(0), place)
            self.visit(value, path, place)
