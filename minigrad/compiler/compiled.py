"""A compiled function or module: its recordings, and the choice among them at each call."""

from __future__ import annotations

import contextvars
import copy
import functools
import itertools
import sys
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from minigrad._kernels import Form, arrays_in_form, first_change, owner
from minigrad.compiler.fusion import fuse
from minigrad.compiler.guards import CONSTANTS, Guards
from minigrad.compiler.program import Result, Writer, listing
from minigrad.compiler.slicing import sliced
from minigrad.compiler.tape import Refusal, Slot, Tape
from minigrad.engine import Switch, mode
from minigrad.engine.dtypes import get_default_dtype
from minigrad.nn.lazy import Lazy
from minigrad.nn.module import Module, Parameter
from minigrad.tensors.tensor import Size, Tensor

MOST_RECORDINGS = 16

_RESTLESS = Refusal("meets new shapes or settings at nearly every call", "")
_JUST_TENSORS = {Tensor}
_quiet = contextvars.Context()  # ops do not warn of overflow
_quiet.run(np.seterr, all="ignore")


def outline(value: Any, tensors: list[Tensor], others: list[Any]) -> Any:
    """Nested arguments or results, in a form that can be compared and rebuilt. A tensor becomes its
    position in `tensors`, and what is no constant is noted in `others`."""
    kind = type(value)
    if kind is Tensor or kind is Parameter:
        tensors += [value] * all(x is not value for x in tensors)
        return Tensor, [x is value for x in tensors].index(True)
    if kind in (tuple, list, dict) or (isinstance(value, tuple) and hasattr(value, "_fields")):
        return kind, [
            outline(x, tensors, others) for x in (value.items() if kind is dict else value)
        ]
    if isinstance(value, (*CONSTANTS, Size)):
        return None, kind, repr(value), value if value == value else np.nan
    others.append(value)
    return object, id(value)


def rebuilt(shape: Any, tensors: list[Tensor]) -> Any:
    kind, *_, inner = shape
    if kind is None or kind is Tensor:
        return tensors[inner] if kind else inner
    return getattr(kind, "_make", kind)([rebuilt(item, tensors) for item in inner])


class Recording:
    """One call, made plainly, and the conditions under which another would do the same."""

    def __init__(self, key: Any, arguments: list[Tensor]) -> None:
        self.key, self.checks = key, list[Any]()
        self.captured: tuple[Tensor, ...] = ()
        self.forms = [Form(x, True) for x in arguments]
        self.refusal: Refusal | None = None

    def record(
        self, call: Callable[[], Any], guards: Guards, arguments: list[Tensor], others: list[Any]
    ) -> Any:
        try:
            guards.follow(*others)
            if set(arguments) & set(guards.tensors):
                raise Refusal("is given a tensor that it also holds", "")
            if any(guards.names.keys() & guards.extras(x) for x in arguments):
                raise Refusal("reads an attribute that was set on an argument", "")
        except Refusal as refusal:
            self.refusal = Refusal(*refusal.args)
            if refusal.args[0].startswith("assigns"):
                guards.forget_contents()
        if self.refusal:
            return call()
        given = (*arguments, *guards.tensors)
        forms = {graph: [Form(x, graph) for x in given] for graph in {True, mode.grad}}
        before, grad = [*map(_history, given)], mode.grad
        unshared = [i for i, x in enumerate(given) if not x.shared]
        with Switch(watcher=(tape := Tape(given))):
            returned = call()
        try:
            if tape.refusal:
                raise tape.refusal
            if changed := first_change(guards.checks):
                raise Refusal(f"changes {changed[3]}", changed[4])
            if before != [*map(_history, given)] or grad != mode.grad:
                raise Refusal("changes an argument or a parameter inside the graph", "")
            self.keep(tape, returned)
        except Refusal as refusal:
            self.refusal = Refusal(*refusal.args)
        else:
            self.captured, self.forms = given[len(arguments) :], forms[tape.with_graph]
            self.viewed = [i for i in unshared if given[i].shared]
        return returned

    def keep(self, tape: Tape, returned: Any) -> None:
        tensors, others = [*tape.given], list[Any]()  # those that the call made come after
        self.returns = outline(returned, tensors, others)
        if others:
            raise Refusal(f"returns a {type(others[0]).__name__}", "")
        outputs, outside = tensors[len(tape.given) :], {id(owner(x.array)) for x in tape.given}
        slots = [*map(tape.source, outputs)]
        if any(
            type(s) is not Slot or id(owner(x.array)) in outside for s, x in zip(slots, outputs)
        ):
            raise Refusal("returns a constant, or a view of what it is given", "")
        pairs = itertools.combinations(enumerate(outputs), 2)
        self.views = [(i, j) for (i, a), (j, b) in pairs if a.family and a.family is b.family]
        steps, self.given = tape.finish(), [*tape.given.values()]
        self.results = [
            Result(slot, tape.parent(x.node()), x.shared) for slot, x in zip(slots, outputs)
        ]
        self.recorded = [*map(copy.copy, steps)]
        self.steps = fuse(steps, [x for each in self.results for x in each[:2] if x])

    @functools.cached_property
    def forward(self) -> Callable[..., list[Tensor]]:
        steps = sliced(self.steps, [each.slot for each in self.results])
        return Writer(steps, self.given, self.results).function()

    def __str__(self) -> str:
        if self.refusal:
            return f"runs plainly: {_reason(self.refusal)}"
        used = {x for step in self.steps for x in step.inputs if type(x) is Slot}
        given = ", ".join(f"{slot.name} {slot.shape}" for slot in self.given if slot in used)
        returned = f"return {', '.join(each.slot.name for each in self.results)}"
        lines = [f"given {given}"]
        for title, steps in ("recorded:", self.recorded), ("fused:", self.steps):
            lines += [title, *(f"  {line}" for line in (*listing(steps), returned))]
        return "\n".join(lines)


def _history(x: Tensor) -> tuple[Any, ...]:
    """Changes if x is given other memory or another place in the graph. An image may settle."""
    memory = id(x.array) if x.array.flags.c_contiguous and x.array.ndim < 4 else x.array.shape
    return memory, x.tracked, x.grad_fn, x.family and x.family.rewrites or 0


def _reason(refusal: Refusal) -> str:
    reason, place = refusal.args
    return f"it {reason}" + f" ({place})" * bool(place)


class Compiled:
    _plain_callable: Any = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self._plain_callable = function
        self._recordings: list[Recording] = []  # the last used comes first
        self._credit: float = MOST_RECORDINGS  # a replay pays for a recording
        self._warned = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if mode.naive or mode.watcher is not None:  # these are there to see each op
            return self._plain_callable(*args, **kwargs)
        others: list[Any] = [self._plain_callable]
        arguments: Any = args
        shape: Any = len(args)
        if kwargs or {*map(type, args)} != _JUST_TENSORS or len({*args}) < shape:
            shape = outline((args, kwargs), arguments := [], others)
        key = shape, mode.grad, get_default_dtype()
        for recording in self._recordings:
            if recording.key == key:
                tensors = (*arguments, *recording.captured)
                arrays = arrays_in_form(tensors, recording.forms)
                if arrays is not None and first_change(recording.checks) is None:
                    break
        else:
            return self._record(key, args, kwargs, [*arguments], others)
        if recording is not self._recordings[0]:
            self._remember(recording)
        if recording.refusal:
            return self._plain_callable(*args, **kwargs)
        self._credit += self._credit < MOST_RECORDINGS
        outputs = _quiet.copy().run(recording.forward, tensors, *arrays)
        for i in recording.viewed:
            tensors[i].share()
        for i, j in recording.views:
            outputs[j].join(outputs[i])
        if outputs and recording.returns[0] is Tensor:
            return outputs[0]
        return rebuilt(recording.returns, [*tensors, *outputs])

    def _record(self, key: Any, args: Any, kwargs: Any, arguments: Any, others: Any) -> Any:
        call = functools.partial(self._plain_callable, *args, **kwargs)
        if self._credit < 1:
            self._credit += 1 / 32  # so that it tries again now and then
            self._warn(_RESTLESS)
            return call()
        self._credit -= 1
        recording, guards = Recording(key, arguments), Guards()
        returned = recording.record(call, guards, arguments, others)
        recording.checks = guards.checks
        if type(key[0]) is not int and key[0] != outline((args, kwargs), [*arguments], []):
            recording.refusal = Refusal("changes a list or dict that it is given", "")
        if not guards.is_lazy:  # a lazy layer is another one by now
            self._remember(recording)
            if recording.refusal and not guards.is_probed:
                self._warn(recording.refusal)
        return returned

    def _remember(self, recording: Recording) -> None:
        rest = [other for other in self._recordings if other is not recording]
        self._recordings = [recording, *rest][:MOST_RECORDINGS]

    def _warn(self, refusal: Refusal) -> None:
        if not self._warned:
            self._warned, name = True, self._name()
            warnings.warn(f"{name} runs plainly, not compiled: {_reason(refusal)}", stacklevel=4)

    def _name(self) -> str:
        return getattr(self._plain_callable, "__name__", type(self._plain_callable).__name__)

    def __get__(self, instance: Any, kind: Any = None) -> Any:
        """So that it can decorate a method."""
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        """A copy starts with no recordings. What decorates a function goes by its name."""
        home = sys.modules.get(getattr(self._plain_callable, "__module__", ""))
        if getattr(home, self._name(), None) is self:
            return self._name()
        return compile, (self._plain_callable,)

    def __repr__(self) -> str:
        latest = str(self._recordings[0]) if self._recordings else "not called yet"
        latest = f"runs plainly: {_reason(_RESTLESS)}" if self._credit < 1 else latest
        return f"compiled {self._name()}, {latest}"


def _compiled_module(model: Module) -> Module:
    """An object of a subclass, with the very same attributes: so it is the model in all else."""
    compiled = Compiled(model)
    kind: Any = model.real if isinstance(model, Lazy) else type(model)
    members = {
        "__new__": lambda cls, *args, **kwargs: kind(*args, **kwargs),  # another model is plain
        "__call__": staticmethod(compiled.__call__),
        "__repr__": lambda self: repr(compiled),
        "__reduce_ex__": lambda self, protocol: (_compiled_module, (model,)),
        "_plain_callable": property(lambda self: model),
    }
    twin: Module = object.__new__(type(kind)(kind.__name__, (kind,), members))
    object.__setattr__(twin, "__dict__", vars(model))
    return twin


def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: Any = None,
    backend: Any = None,
    mode: Any = None,
    options: Any = None,
    disable: bool = False,
) -> Any:
    """A module or function that gives the same results, sooner. See docs/compile.md.

    All options but `disable` are hints for PyTorch's compiler, and are ignored.
    """
    if model is None:
        return functools.partial(compile, disable=disable)
    if not callable(model):
        raise TypeError(f"compile() expects a module or a function, got {type(model).__name__}")
    if disable or hasattr(model, "_plain_callable"):
        return model
    if isinstance(model, Module):
        return _compiled_module(model)
    return functools.update_wrapper(Compiled(model), model, updated=())
