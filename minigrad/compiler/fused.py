"""What a chain of steps becomes. See _kernels/finish.pxi."""

from __future__ import annotations

from typing import Any

from minigrad._kernels import fresh, kernels, same_bytes, to_first, to_last
from minigrad.engine import Array, Fused
from minigrad.ops.conv import Conv2d, WinogradConv2d
from minigrad.ops.layout import channels_last
from minigrad.ops.matmul import Linear


class NormThen(Fused):
    """activation(BN(x) + other). Its twin is the steps that it replaces."""

    order = 5, 0, 1, 2, 3, 4  # those send `other` its gradient first

    def __init__(self, eps: float, activation: str, slope: float) -> None:
        self.eps, self.activation = eps, (activation, slope)

    def forward(self, x: Array, gamma: Any, beta: Any, mean: Any, variance: Any, other: Any) -> Any:
        run = kernels[x.dtype].batch_norm_then
        y, moments = run(x, gamma, beta, mean, variance, other, self.eps, *self.activation)
        self.save(
            x=x,
            gamma=gamma,
            beta=beta,
            mean=mean,
            variance=variance,
            other=other,
            output=y,
            moments=moments,
        )
        self.options = mean is None, other is not None, *self.activation
        return y

    def gradients(self, grad: Array) -> tuple[Any, ...]:
        saved = self.saved("output"), self.saved("x"), self.saved("gamma"), self.saved("moments")
        run = kernels[grad.dtype].batch_norm_then_backward
        dx, dgamma, dbeta, dother = run(grad, *saved, *self.options)
        return dx, dgamma, dbeta, None, None, dother


class LinearThen(Linear):
    """activation(x @ weight.T + bias)"""

    order = 0, 1, 2

    def __init__(self, activation: str, slope: float) -> None:
        self.activation = activation, slope

    def forward(self, x: Array, weight: Array, bias: Array | None) -> Any:
        no_norm = None, None, None, None, None, 0
        y = kernels[x.dtype].linear_then(x, weight, bias, *no_norm, *self.activation)
        self.save(x=x, weight=weight, bias=bias, output=y)
        return y

    def gradients(self, grad: Array) -> tuple[Array | None, ...]:
        y = self.saved("output")
        return super().gradients(kernels[y.dtype].activation(y, grad, *self.activation))


class ConvolveThen:
    """activation(BN(conv(x)) + other), where no gradient is needed."""

    def __init__(self, op: Conv2d) -> None:
        self.op = op
        self.known: Any = None  # a copy of the last weight, and Winograd's form of it

    def __call__(self, x: Array, weight: Array, bias: Any, *finish: Any) -> Any:
        """`finish` is gamma, beta, mean, variance, other, eps, the activation and its slope."""
        kernel = kernels[x.dtype]
        if finish[4] is not None:  # `other`
            finish = *finish[:4], to_last(finish[4]), *finish[5:]
        if type(self.op) is WinogradConv2d:
            # Only a comparison can tell: no clock sees a write through NumPy.
            if (known := self.known) is None or not same_bytes(known[0], weight):
                planes = kernel.winograd_weights(weight.transpose(1, 2, 3, 0))
                known = self.known = weight.copy(), None if kernel.has_zero(weight) else planes
            if known[1] is not None:
                padding = self.op.window.padding
                return to_first(
                    kernel.winograd(channels_last(x), known[1], bias, padding, None, finish)[0]
                )
        op = fresh(self.op)
        op.finish = finish if finish[4] is None else (*finish[:4], finish[4][None], *finish[5:])
        return Conv2d.forward(op, x, weight, bias)
