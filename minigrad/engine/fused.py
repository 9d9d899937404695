"""A fused op: kernels for speed, and a naive twin for everything else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from minigrad.engine.backward import walk
from minigrad.engine.mode import mode
from minigrad.engine.op import Identity, Op
from minigrad.engine.value import Array

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class Fused(Op):
    """`forward` and `gradients` run on arrays, in kernels. `twin` is the same op in primitives.

    The twin is the op's definition, its test oracle, what runs under `naive()`, and the source
    of its higher derivatives. So it takes no shortcut that holds only at first order.
    """

    keeps_inputs, warns = True, False

    twin: Callable[..., Tensor]  # (*inputs) -> output

    def gradients(self, grad: Array) -> Sequence[Array | None]:
        raise NotImplementedError

    def apply(self, *inputs: Any) -> Tensor:
        return self.twin(*inputs) if mode.naive else self.run(inputs)

    def backward(self, grad: Tensor) -> Sequence[Tensor | None]:
        if mode.grad:  # create_graph=True: the gradients need a graph of their own
            return self.replay(grad)
        grads = []
        arrays = self.gradients(grad.array)
        for array in arrays if type(arrays) in (tuple, list) else ():  # the walk checks the count
            grads.append(None if array is None else grad.wrap(array))
        return grads

    def replay(self, grad: Tensor) -> list[Tensor | None]:
        # The inner walk stops at fresh nodes. Were it to stop at the inputs themselves, one that
        # is repeated, or computed from another, would be counted twice.
        inputs = [self.input(i, grad) for i in range(len(self.needs))]
        for i, needed in enumerate(self.needs):
            if needed:
                memory, inputs[i] = inputs[i].memory, Identity().apply(inputs[i])
                inputs[i].memory = memory
        targets = [x for x, needed in zip(inputs, self.needs) if needed]
        grads = walk([self.twin(*inputs)], [grad], targets, retain_graph=True, create_graph=True)
        return [grads.get(x.grad_fn) if needed else None for x, needed in zip(inputs, self.needs)]
