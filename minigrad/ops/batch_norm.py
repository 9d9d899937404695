"""Batch normalization (Ioffe and Szegedy, 2015). The kernels are in _kernels/batch_norm.pxi."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, Fused, mode
from minigrad.ops.layout import is_channels_last, to_first, to_last
from minigrad.ops.operands import check_floats

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class BatchNorm(Fused):
    """Normalise each channel of (N, C, ...) by the batch's mean and variance, or by given ones."""

    def __init__(self, eps: float, moments: Array | None = None) -> None:
        self.eps, self.training = eps, moments is None
        self.moments = moments  # mean and variance, float64 [2, C]; forward fills in a batch's

    def twin(self, x: Tensor, gamma: Tensor | None, beta: Tensor | None) -> Tensor:
        dtype, x = x.dtype, x.double()
        batch = (0, *range(2, x.ndim))  # every axis but the channels
        per_channel = (1, x.shape[1], *[1] * (x.ndim - 2))
        if self.training:  # Algorithm 1
            mean = x.mean(batch, keepdim=True)
            variance = ((x - mean) ** 2).mean(batch, keepdim=True)
            self.moments = np.array([mean.array.ravel(), variance.array.ravel()])
        else:
            mean, variance = x.new_tensor(self.moments).reshape(2, *per_channel)
        x_hat = (x - mean) / (variance + self.eps).sqrt()
        y = x_hat if gamma is None else gamma.reshape(per_channel) * x_hat
        y = y if beta is None else y + beta.reshape(per_channel)
        return y.to(dtype)

    def forward(self, x: Array, gamma: Array | None, beta: Array | None) -> Any:
        self.last = last = x.ndim >= 4 and is_channels_last(x)
        self.sizes = channels, inner = x.shape[1], 1 if last else math.prod(x.shape[2:])
        y, self.moments = kernels[x.dtype].batch_norm(
            to_last(x) if last else x, channels, inner, self.moments, gamma, beta, self.eps
        )
        return to_first(y) if last else y

    def gradients(self, grad: Array) -> tuple[Array | None, Array, Array]:
        """With sums and means over the batch:

        dbeta = sum(grad)
        dgamma = sum(grad * x_hat)
        dx = gamma / sqrt(variance + eps) * (grad - mean(grad) - x_hat * mean(grad * x_hat))

        The last two terms of dx come through the batch's mean and variance, so only in training.
        """
        kernel, x = kernels[grad.dtype], self.saved(0)
        if self.last:
            x, grad = to_last(x), to_last(grad)
        dx, dgamma, dbeta = kernel.batch_norm_backward(
            grad,
            x,
            *self.sizes,
            self.moments,
            self.saved(1),
            self.eps,
            self.training,
            self.needs[0],
        )
        return to_first(dx) if self.last and dx is not None else dx, dgamma, dbeta


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """weight * (input - mean) / sqrt(variance + eps) + bias, for each channel of (N, C, ...).

    Training uses the batch's mean and variance, and moves the running ones towards them by
    `momentum`. Otherwise it uses the running ones.
    """
    count = _check(input, (running_mean, running_var, weight, bias), training, eps)
    if count == 0:  # no statistics to take; the result is empty, and the gradients are 0
        return BatchNorm(eps, np.ones((2, input.shape[1]))).twin(input, weight, bias)
    if running_mean is None or running_var is None:
        return BatchNorm(eps).apply(input, weight, bias)
    if (running_mean.tracked or running_var.tracked) and mode.grad:
        raise RuntimeError("running statistics get no gradient, yet require one: use .detach()")
    if not training:
        moments = np.array([running_mean.array, running_var.array], np.float64)
        return BatchNorm(eps, moments).apply(input, weight, bias)
    op = BatchNorm(eps)
    output = op.apply(input, weight, bias)
    # Ops are pure, so that a replay changes nothing. The running statistics move here, once.
    kernel = kernels[input.array.dtype]
    kernel.blend_moments(running_mean.array, running_var.array, op.moments, momentum, count)
    running_mean.mark_written()
    running_var.mark_written()
    return output


def _check(x: Tensor, vectors: tuple[Any, ...], training: bool, eps: float) -> int:
    """How many values each channel has."""
    check_floats("batch_norm", x, *vectors)
    shape = x.array.shape
    if len(shape) < 2:
        raise ValueError(f"batch_norm() expects input of shape (N, C, ...), got {shape}")
    channels = shape[1:2]
    for vector in vectors:
        if vector is not None and vector.array.shape != channels:
            raise RuntimeError(
                f"input of shape {shape} has {shape[1]} channels in dimension 1, but the "
                f"parameters or statistics have shape {vector.array.shape}: expected {channels}"
            )
    if (vectors[0] is None) != (vectors[1] is None):
        raise ValueError("running_mean and running_var must both be tensors, or both be None")
    if vectors[0] is None and not training:
        raise RuntimeError("running_mean and running_var are needed when training=False")
    if not eps >= 0:
        raise ValueError(f"batch_norm() expects eps >= 0, got {eps}")
    count = x.array.size // (shape[1] or 1)
    if training and count == 1:
        raise ValueError(
            f"Expected more than 1 value per channel when training, got input of shape {shape}. "
            "To predict, call model.eval() first; to skip a short last batch, use drop_last=True"
        )
    return count
