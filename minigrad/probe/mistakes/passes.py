"""Running a borrowed model for lint: once as it is, and then as the rules' experiments need."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from minigrad import nn
from minigrad.autograd.borrowing import seeded
from minigrad.autograd.checks.jacobian import random_weights
from minigrad.autograd.origin import origin
from minigrad.engine import Array, Op, Switch, View, wrap
from minigrad.engine.gradients import gradients
from minigrad.nn.members import copied, tensors_in
from minigrad.nn.normalization import BatchNorm
from minigrad.ops.activations import Sigmoid, Tanh
from minigrad.ops.arithmetic import Add, Div, Mul, Sub
from minigrad.ops.group_norm import GroupNorm
from minigrad.probe.statistics import rms
from minigrad.probe.walk import parents_of, users_of, visible_ops
from minigrad.tensors.tensor import Tensor

Observer = Callable[[Op, Sequence[Any], Tensor], None]  # of each op, its inputs and its output


class Unmeasurable(Exception):
    """A rule's experiment cannot be made on this model and batch."""


class Watcher(NamedTuple):
    forward: Observer = lambda op, inputs, output: None
    backward: Callable[..., None] = lambda op, grad, input_grads: None


def place(op: Op) -> str:
    """While an op runs: the path of its layer, or else its own name."""
    return origin().layer or f"{op.name()} in forward"


def norm(x: Array) -> float:
    return float(rms(x) * x.size**0.5)


class Normalised(NamedTuple):
    """One call of a BN layer."""

    layer: BatchNorm
    values: int  # per channel
    behind_frozen: bool  # parameters came before it, and none of them trains


class Pass:
    """One forward pass through a borrowed model in its own mode, and its graph."""

    def __init__(
        self, model: nn.Module, paths: dict[Any, str], inputs: Any, loss: Callable[..., Any] | None
    ) -> None:
        self.model, self.paths, self.inputs, self.has_loss = model, paths, inputs, loss is not None
        self.modules = [member for member in paths if isinstance(member, nn.Module)]
        self.norms: list[Normalised] = []
        self.met_parameters = False
        self.places: dict[Op, str] = {}
        self.results: dict[Op, Array] = {}
        with ExitStack() as hooks, Switch(watcher=Watcher(self.note)):
            for module in self.modules:
                hooks.enter_context(module.register_forward_hook(self.called))
            result = model(*copied(inputs))
        self.scores = [y for y in tensors_in(result) if y.tracked]  # the model's own outputs
        self.outputs = [y for y in tensors_in(loss(result)) if y.tracked] if loss else self.scores
        self.ops = visible_ops(y.grad_fn for y in self.outputs)
        self.users = users_of(self.ops)  # among them, None is the caller
        for y in self.outputs:
            self.users[y.grad_fn or y].append(None)

    def note(self, op: Op, inputs: Sequence[Any], output: Tensor) -> None:
        if output.grad_fn is op:
            self.places[op] = place(op)
            if isinstance(op, Sigmoid | Tanh | Div | Sub):  # a softmax over axis 0 ends in those
                self.results[op] = output.array

    def called(self, layer: nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(layer, BatchNorm) and isinstance(output, Tensor) and output.numel():
            behind_frozen = self.met_parameters and not output.tracked
            self.norms.append(Normalised(layer, output.numel() // output.shape[1], behind_frozen))
        self.met_parameters |= bool(layer._own_parameters())

    def users_past(self, node: Any, kinds: Any) -> Iterator[tuple[Any, Op | None]]:
        """The ops that use a node, looking through those of some kinds; each with its input."""
        for user in self.users.get(node, ()):
            yield from self.users_past(user, kinds) if isinstance(user, kinds) else [(node, user)]

    def name(self, member: Any) -> str:
        return self.paths[member] or "(model)"

    @functools.cached_property
    def matrices(self) -> dict[Tensor, list[Op]]:
        """The parameters that mix features, as a scale or a shift does not, and their ops."""
        elementwise = Add, Sub, Mul, Div, GroupNorm
        found: dict[Tensor, list[Op]] = {}
        for weight in self.model.parameters():
            users = [op for _, op in self.users_past(weight, View) if op in self.places]
            mixing = [op for op in users if op and not isinstance(op, elementwise)]
            if mixing and weight.ndim > 1:
                found[weight] = mixing
        return found

    @functools.cached_property
    def last_matrix(self) -> Tensor | None:
        return max(self.matrices, key=lambda weight: self.matrices[weight][-1].time, default=None)

    @functools.cached_property
    def inner(self) -> set[Op]:
        """The ops whose results go on into a weight matrix."""
        mixing = [op for ops in self.matrices.values() for op in ops]
        return set(visible_ops(parent for op in mixing for parent in parents_of(op)))

    @functools.cached_property
    def gradient_norms(self) -> dict[Any, float]:
        """At each node, for a random gradient of norm about 1 at the model's output."""
        norms: dict[Any, float] = {}

        def note(op: Op, grad: Any, input_grads: Any) -> None:
            norms[op] = norm(grad.array)

        seeds = []
        for y in self.scores:
            weights = random_weights(y.numel(), "lint").reshape(y.shape)
            seeds.append(
                (y.grad_fn or y, wrap(np.asarray(weights / (norm(weights) or 1), y.dtype)))
            )
        with Switch(watcher=Watcher(backward=note)):
            leaves = gradients(seeds, None, True, False)
        return norms | {leaf: norm(grad.array) for leaf, grad in leaves.items()}

    def again(self, observer: Observer, inputs: Any = None, seed: int = 0) -> Array:
        """Run in eval mode, where examples should not affect each other. Gives the first output."""
        with ExitStack() as undo, seeded(seed), np.errstate(all="ignore"):
            for module in self.modules:
                undo.callback(setattr, module, "training", module.training)
                module.training = False
            try:
                with Switch(grad=False, watcher=Watcher(observer)):
                    outputs = tensors_in(self.model(*copied(inputs or self.inputs)))
                return outputs[0].array
            except Exception as error:  # the model has run once, so it is this way that it cannot
                raise Unmeasurable from error
