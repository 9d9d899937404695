"""Normalising within each example: layer, group, instance, RMS and local response norm."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, Fused, Shape, Tensor
from minigrad.ops.batch_norm import batch_norm
from minigrad.ops.layout import contiguous
from minigrad.ops.norms import Centre
from minigrad.ops.operands import check_floats, sizes_of
from minigrad.ops.padding import pad


class GroupNorm(Fused):
    """See x as `blocks` = [examples, groups, channels in a group, positions], and normalise each
    group of each example. Weight and bias have a value for each channel."""

    centres = True

    def __init__(self, blocks: Shape, eps: float) -> None:
        if not hasattr(eps, "__float__"):
            raise TypeError(f"eps must be a number, got {type(eps).__name__}")
        self.blocks, self.eps = blocks, float(eps)

    def twin(self, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        groups, per_channel = x.double().reshape(self.blocks), (*self.blocks[1:3], 1)
        centred = Centre((2, 3)).apply(groups) if self.centres else groups
        y = centred / ((centred**2).mean((2, 3), keepdim=True) + self.eps).sqrt()
        y = y if weight is None else y * weight.reshape(per_channel)
        y = y if bias is None else y + bias.reshape(per_channel)
        return y.reshape(x.shape).to(x.dtype)

    def or_default(self, parameter: Array | None, default: float, x: Array) -> Array:
        if parameter is None:
            return np.full(self.blocks[1:3], default, x.dtype)
        return contiguous(parameter)

    def forward(self, x: Array, weight: Array | None, bias: Array | None) -> Any:
        rows = contiguous(x)
        gamma, beta = self.or_default(weight, 1, x), self.or_default(bias, 0, x)
        kernel = kernels[x.dtype]
        y, moments = kernel.group_norm(rows, self.blocks, gamma, beta, self.eps, self.centres)
        self.save(x=x, weight=weight, bias=bias, rows=rows, gamma=gamma, moments=moments)
        self.bias_shape = beta.shape
        return y

    def gradients(self, grad: Array) -> tuple[Array, ...]:
        rows, gamma, moments = self.saved("rows"), self.saved("gamma"), self.saved("moments")
        kernel = kernels[grad.dtype]
        dx, both = kernel.group_norm_backward(
            contiguous(grad), rows, self.blocks, gamma, moments, self.centres
        )
        dweight, dbias = both[: gamma.size].copy(), both[gamma.size :].copy()
        return dx, dweight.reshape(gamma.shape), dbias.reshape(self.bias_shape)


class RMSNorm(GroupNorm):
    centres = False


def _normalize(op: GroupNorm, x: Tensor, expected: Shape, *parameters: Tensor | None) -> Tensor:
    for parameter in parameters:
        if parameter is not None and parameter.array.shape != expected:
            raise RuntimeError(
                f"for input of shape {x.array.shape}, expected weight and bias of shape "
                f"{expected}, got {parameter.array.shape}"
            )
    return op.apply(x, *parameters) if x.array.size else op.twin(x, *parameters)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each group of channels, in each example of (N, C, ...)."""
    check_floats("group_norm", input, weight, bias)
    shape = input.array.shape
    if len(shape) < 2 or num_groups < 1 or shape[1] % num_groups:
        raise RuntimeError(f"expected (N, C, ...) with C divisible by {num_groups}, got {shape}")
    blocks = shape[0], num_groups, shape[1] // num_groups, math.prod(shape[2:])
    return _normalize(GroupNorm(blocks, eps), input, shape[1:2], weight, bias)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise over the last dimensions, whose sizes are `normalized_shape`."""
    check_floats("layer_norm", input, weight, bias)
    last, blocks = _trailing(input, normalized_shape)
    return _normalize(GroupNorm(blocks, eps), input, last, weight, bias)


def _trailing(x: Tensor, normalized_shape: Sequence[int]) -> tuple[Shape, Shape]:
    """Those sizes, and the blocks in which they are one group."""
    shape, last = x.array.shape, sizes_of([normalized_shape])
    if not last or shape[-len(last) :] != last:
        raise RuntimeError(f"expected input whose shape ends in {last}, got {shape}")
    return last, (math.prod(shape[: -len(last)]), 1, math.prod(last), 1)


def instance_norm(
    input: Tensor,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each example in (N, C, ...), or by the running statistics."""
    check_floats("instance_norm", input, running_mean, running_var)
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    if input.ndim < 3 or math.prod(input.shape[2:]) == 1:
        raise ValueError(f"expected more than 1 pixel in each channel, got {input.array.shape}")
    output = group_norm(input, input.shape[1], weight, bias, eps)
    if running_mean is not None and running_var is not None and input.numel():
        x, pixels = input.detach(), tuple(range(2, input.ndim))
        running_mean.add_(x.mean(pixels).mean(0) - running_mean, alpha=momentum)
        running_var.add_(x.var(pixels).mean(0) - running_var, alpha=momentum)
    return output


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divide by the root of the mean square over the last dimensions."""
    check_floats("rms_norm", input, weight)
    last, blocks = _trailing(input, normalized_shape)
    eps = float(np.finfo(input.array.dtype).eps) if eps is None else eps
    return _normalize(RMSNorm(blocks, eps), input, last, weight, None)


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """input / (k + alpha * the mean square of `size` neighbouring channels) ** beta"""
    check_floats("local_response_norm", input)
    if input.ndim < 3 or size < 1:
        raise ValueError(f"expected (N, C, ...) and size >= 1, got {input.array.shape} and {size}")
    squares = pad(input * input, [0, 0] * (input.ndim - 2) + [size // 2, (size - 1) // 2])
    total = squares[:, : input.shape[1]]
    for shift in range(1, size):
        total = total + squares[:, shift : shift + input.shape[1]]
    return input * (total * (alpha / size) + k) ** -beta
