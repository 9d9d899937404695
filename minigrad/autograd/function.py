"""Ops that users write themselves."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from minigrad._kernels import last_written
from minigrad.engine import Array, Op, Shape, Switch, mode, wrap
from minigrad.engine.parts import Parts
from minigrad.tensors.creation import zeros
from minigrad.tensors.tensor import Tensor


class Context:
    """What `forward` leaves for `backward`. Anything but tensors can be set as an attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        if not all(x is None or isinstance(x, Tensor) for x in tensors):
            raise TypeError("save_for_backward takes tensors; set other values as ctx.name = value")
        self.saved_tensors = tensors


class Function:
    """Subclass this with static `forward(ctx, *inputs)` and `backward(ctx, *grads)`; call `apply`.

    `backward` returns a gradient, or None, for each input. If it computes them with tensor ops
    from saved inputs and outputs, higher derivatives work too.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    setup_context: Callable[..., None] | None = None

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        tensors = [x for x in inputs if isinstance(x, Tensor)]
        for x in tensors if mode.grad else ():
            x.node()  # raises if a write has left its history out of date
        ctx = Context(tuple(isinstance(x, Tensor) and x.tracked for x in inputs))
        stamps = [(x, last_written(x.array)) for x in tensors if x.tracked]
        with Switch(grad=False):
            result = cls.forward(*inputs) if cls.setup_context else cls.forward(ctx, *inputs)
            if cls.setup_context:
                cls.setup_context(ctx, inputs, result)
        if any(last_written(x.array) > before for x, before in stamps):
            raise RuntimeError(f"{cls.__name__}.forward wrote to an input in place: use a .clone()")
        results = result if isinstance(result, tuple) else (result,)
        if not any(ctx.needs_input_grad):
            return result
        outputs = Call(cls, ctx).link(inputs, results)
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


class Call(Op):
    """One use of a Function. An op has one output and a Function may have several, so a Call gives
    a placeholder, and each real result comes from an `Output` op that takes the placeholder."""

    def __init__(self, function: type[Function], ctx: Context) -> None:
        self.function, self.ctx = function, ctx
        self.using_ctx = threading.RLock()  # several threads may walk back through one graph

    def name(self) -> str:
        return self.function.__name__

    def forward(self, *arrays: Any) -> Array:
        self.input_names = [str(i) for i in range(len(arrays))]
        self.save(**dict([*zip(self.input_names, arrays)][len(self.input_shapes) :]))
        return Parts.array

    def link(self, inputs: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        # The engine keeps the saved tensors, as extra inputs, and checks them for writes.
        saved, self.ctx.saved_tensors = self.ctx.saved_tensors, ()
        self.input_shapes = [x.array.shape if isinstance(x, Tensor) else None for x in inputs]
        self.result_types = [(y.shape, y.dtype) if isinstance(y, Tensor) else None for y in results]
        # Which result each saved tensor is, if it is one and no input.
        places = {id(y): i for i, y in enumerate(results) if not any(y is x for x in inputs)}
        self.saved_results = [places.get(id(x)) for x in saved]
        self.were_shared = [x is not None and x.shared for x in saved]
        placeholder = self.apply(*inputs, *saved)
        return [self.output(i, placeholder, y) for i, y in enumerate(results)]

    def output(self, position: int, placeholder: Tensor, y: Any) -> Any:
        if not isinstance(y, Tensor) or not y.is_floating_point():
            return y
        output = Output(self, position).apply(placeholder, y.detach())
        output.shared = True
        if y.tracked or y.family is not None:  # an input or a view: a write to one changes both
            output.join(y)
        return output

    def backward(self, parts: Any) -> list[Tensor | None]:
        grads = [kind and zeros(kind[0], dtype=kind[1]) for kind in self.result_types]
        for position, grad in zip(parts.keys, parts.grads):
            grads[position] = grads[position] + grad  # a copy, so the user may write to it
        placeholder = wrap(Parts.array)
        placeholder.tracked, placeholder.grad_fn = True, self
        saved = [self.saved(name) for name in self.input_names[len(self.input_shapes) :]]
        for i, position in enumerate(self.saved_results):
            if self.were_shared[i]:
                saved[i].shared = True
            if position is not None:  # a saved result goes back to its place in the graph
                saved[i] = self.output(position, placeholder, saved[i])
        with self.using_ctx:
            try:
                self.ctx.saved_tensors = tuple(saved)
                result = self.function.backward(self.ctx, *grads)
            finally:
                self.ctx.saved_tensors = ()
        grads = self.fitting(list(result) if isinstance(result, tuple | list) else [result])
        return grads[: len(self.input_shapes)] + [None] * len(saved)

    def fitting(self, grads: list[Any]) -> list[Tensor | None]:
        shapes, name = self.input_shapes, f"{self.name()}.backward"
        if len(grads) < len(shapes) or any(g is not None for g in grads[len(shapes) :]):
            raise RuntimeError(f"{name} returned {len(grads)} gradients for {len(shapes)} inputs")
        for i, (grad, shape) in enumerate(zip(grads, shapes)):
            if grad is None:
                continue
            if not isinstance(grad, Tensor):
                raise TypeError(f"{name} returned a {type(grad).__name__}, not a Tensor or None")
            if shape is None or (self.needs[i] and not _broadcasts(shape, grad.shape)):
                raise RuntimeError(
                    f"{name} returned a gradient of shape {grad.array.shape} for input {i}, "
                    f"which {'is no tensor' if shape is None else f'has shape {shape}'}"
                )
            grad.share()  # the user may keep it, so it cannot become a .grad as it is
        return grads


def _broadcasts(shape: Shape, to: Shape) -> bool:
    return len(shape) <= len(to) and all(n in (1, m) for n, m in zip(shape[::-1], to[::-1]))


class Output(Op):
    """One result of a Call. It hands its gradient to the Call, which the walk reaches later."""

    def __init__(self, call: Call, position: int) -> None:
        self.call, self.position = call, position

    def name(self) -> str:
        return self.call.name()

    def forward(self, placeholder: Array, y: Array) -> Array:
        return y

    def backward(self, grad: Tensor) -> tuple[Any, None]:
        return Parts(self.position, grad), None
