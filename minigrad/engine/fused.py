"""A fused op: kernels for speed, and a naive twin for everything else."""

from collections.abc import Callable, Sequence
from typing import Any

from minigrad._kernels import now, wrap_each
from minigrad.engine.backward import walk
from minigrad.engine.mode import Switch, mode
from minigrad.engine.op import Op
from minigrad.engine.value import Array, Tensor


class Fused(Op):
    """`forward` and `gradients` run on arrays, in kernels. `twin` is the same op in primitives.

    The twin is the op's definition, what tests compare it with, what runs under `naive()`, and
    the source of its higher derivatives. For those it runs again, so forward saves every input.
    """

    twin: Callable[..., Tensor]  # (*inputs) -> output
    gradients: Callable[[Array], Sequence[Array | None]]  # like `backward`, but on arrays
    saved = Op.checked  # for `gradients`, what was saved stays an array

    def apply(self, *inputs: Any) -> Tensor:
        return self.twin(*inputs) if mode.naive else Op.apply(self, *inputs)

    def backward(self, grad: Tensor) -> Sequence[Tensor | None]:
        if mode.grad:  # create_graph=True: the gradients need a graph of their own
            return self.backward_of_twin(grad)
        arrays = self.gradients(grad.array)
        if type(arrays) not in (tuple, list):
            raise TypeError(f"{self.name()} must return a tuple of {len(self.parents)} gradient(s)")
        return wrap_each(arrays, grad.tensor_class)

    def backward_of_twin(self, grad: Tensor) -> list[Tensor | None]:
        """Run the twin on the saved inputs, and walk back through that new piece of graph alone."""
        start, needs = now(), self.needs
        inputs = [Op.saved(self, name) for name in self.input_names[: len(needs)]]  # as tensors
        # Each input gets a node of its own, or one that is passed twice would be counted twice.
        inputs = [Identity().apply(x) if needed else x for x, needed in zip(inputs, needs)]
        nodes = [x.grad_fn if needed else None for x, needed in zip(inputs, needs)]
        with Switch(wanted=lambda node: isinstance(node, Op) and node.time > start):
            grads = walk([(self.twin(*inputs).node(), grad)], True, goals=nodes)
        return [grads.get(node) for node in nodes]


class Identity(Op):
    def forward(self, x: Array) -> Array:
        return x

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad,)
