"""Batch normalization (Ioffe and Szegedy, 2015).

`twin` is the paper's Algorithm 1, and `gradients` gives its derivative. The kernels that they
describe are the same steps as loops, in _kernels/batch_norm.pxi.
"""

from __future__ import annotations

from typing import Any

from minigrad._kernels import kernels
from minigrad.engine import Array, Fused, Tensor, mode, write
from minigrad.ops.operands import check_floats
from minigrad.ops.shape import stack


class BatchNorm(Fused):
    """Normalise each channel of (N, C, ...) by the batch's mean and variance, or by given ones.

    gamma and beta may be None, which counts as 1 and 0.
    """

    def __init__(self, eps: float) -> None:
        self.eps = eps

    def twin(self, x: Tensor, gamma: Any, beta: Any, mean: Any = None, variance: Any = None) -> Any:
        dtype, x = x.dtype, x.double()  # as the kernels' sums are
        if mean is None:
            mean, variance = batch_moments(x)
        per_channel = (x.shape[1], *[1] * (x.ndim - 2))  # the shape in which (C,) lines up with x
        std = (variance.double() + self.eps).sqrt()
        x_hat = (x - mean.reshape(per_channel)) / std.reshape(per_channel)
        y = x_hat if gamma is None else gamma.reshape(per_channel) * x_hat
        y = y if beta is None else y + beta.reshape(per_channel)
        return y.to(dtype)

    def forward(
        self, x: Array, gamma: Any, beta: Any, mean: Any = None, variance: Any = None
    ) -> Any:
        self.training = mean is None
        y, moments = kernels[x.dtype].batch_norm(x, gamma, beta, mean, variance, self.eps)
        self.save(x=x, gamma=gamma, beta=beta, mean=mean, variance=variance, moments=moments)
        return y

    def gradients(self, dy: Array) -> tuple[Array | None, ...]:
        """With sums and means over the batch:

            dbeta = sum(dy)
            dgamma = sum(dy * x_hat)
            dx = gamma / std * (dy - mean(dy) - x_hat * mean(dy * x_hat))

        The last two terms of dx come through the batch's mean and variance, so only in training.
        """
        x, gamma, moments = self.saved("x"), self.saved("gamma"), self.saved("moments")
        dx, dgamma, dbeta = kernels[x.dtype].batch_norm_backward(
            dy, x, gamma, moments, self.training, self.needs[0]
        )
        return (dx, dgamma, dbeta) if self.training else (dx, dgamma, dbeta, None, None)


def batch_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and biased variance."""
    batch = (0, *range(2, x.ndim))  # every axis but the channels
    mean = x.mean(batch, keepdim=True)
    variance = ((x - mean) ** 2).mean(batch)
    return mean.flatten(), variance


def batch_norm(
    input: Tensor,
    running_mean: Any,
    running_var: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | None = 0.1,
    eps: float = 1e-5,
    *,
    batches: Tensor | None = None,
) -> Tensor:
    """weight * (input - mean) / sqrt(variance + eps) + bias, for each channel of (N, C, ...).

    Training uses the batch's mean and variance, and moves the running ones towards them by
    `momentum`. Otherwise it uses the running ones. `batches` counts those moves, and a
    momentum of None is one over that count, so that all batches weigh the same.
    """
    m = _check(input, running_mean, running_var, weight, bias, training, eps)
    op = BatchNorm(eps)
    if m == 0:  # no statistics to take; the result is empty, and the gradients are 0
        ones = input.new_ones(input.shape[1])
        return op.twin(input, weight, bias, ones, ones)  # type: ignore[no-any-return]
    if not training:
        if mode.grad:  # training may move them before backward runs
            running_mean, running_var = running_mean.clone(), running_var.clone()
        return op.apply(input, weight, bias, running_mean, running_var)
    output = op.apply(input, weight, bias)
    if running_mean is not None:  # `write` runs a function that changes tensors
        moments = stack(batch_moments(input.double())) if mode.naive else op  # the kernel kept them
        write(track, (running_mean, running_var, batches), moments, momentum, m)
    elif batches is not None:
        batches.add_(1)
    return output


def track(mean: Array, variance: Array, batches: Any, moments: Any, momentum: Any, m: int) -> None:
    """running += momentum * (batch - running)"""
    batch = moments.saved("moments") if isinstance(moments, Fused) else moments
    kernels[mean.dtype].track_moments(mean, variance, batches, batch, momentum, m)


def _check(
    x: Tensor, mean: Any, variance: Any, gamma: Any, beta: Any, training: bool, eps: float
) -> int:
    """Returns the paper's m: how many values each channel has."""
    check_floats("batch_norm", x, mean, variance, gamma, beta)
    shape = x.array.shape
    if len(shape) < 2:
        raise ValueError(f"batch_norm() expects input of shape (N, C, ...), got {shape}")
    channels = shape[1:2]
    for vector in mean, variance, gamma, beta:
        if vector is not None and vector.array.shape != channels:
            raise RuntimeError(
                f"input of shape {shape} has {shape[1]} channels in dimension 1, but the "
                f"parameters or statistics have shape {vector.array.shape}: expected {channels}"
            )
    if (mean is None) != (variance is None):
        raise ValueError("running_mean and running_var must both be tensors, or both be None")
    if mean is None and not training:
        raise RuntimeError("running_mean and running_var are needed when training=False")
    if mean is not None and (mean.tracked or variance.tracked) and mode.grad:
        raise RuntimeError("running statistics get no gradient, yet require one: use .detach()")
    if not eps >= 0:
        raise ValueError(f"batch_norm() expects eps >= 0, got {eps}")
    m = x.array.size // (shape[1] or 1)
    if training and m == 1:
        raise ValueError(
            f"Expected more than 1 value per channel when training, got input of shape {shape}. "
            "To predict, call model.eval() first; to skip a short last batch, use drop_last=True"
        )
    return m
