"""Layers with weights. Their constructors also take `dtype` and `device`."""

import math
from typing import Any

from minigrad.nn import functional as F
from minigrad.nn import init
from minigrad.nn.module import Module, Parameter
from minigrad.ops.operands import Pair, pair_of
from minigrad.tensors.creation import zeros
from minigrad.tensors.tensor import Tensor


class Weighted(Module):
    """A weight (outputs, ...) and perhaps a bias, both uniform within 1 / sqrt(fan_in)."""

    def __init__(self, shape: tuple[int, ...], bias: bool, **to: Any) -> None:
        self.weight = Parameter(zeros(shape, **to))
        self.bias = Parameter(zeros(shape[0], **to)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        fan_in = math.prod(self.weight.shape[1:])
        bound = 1 / math.sqrt(fan_in) if fan_in else 0
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)


class Linear(Weighted):
    """input @ weight.T + bias"""

    def __init__(self, in_features: int, out_features: int, bias: bool = True, **to: Any) -> None:
        self.in_features, self.out_features = in_features, out_features
        super().__init__((out_features, in_features), bias, **to)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Conv2d(Weighted):
    """A convolution over (N, C, H, W). `padding` is numbers, "same" or "valid"."""

    padding_mode = "zeros"

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | str = 0,
        dilation: Pair = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        **to: Any,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups={groups} must divide {in_channels} and {out_channels} channels"
            )
        if padding_mode != "zeros":
            raise _no_padding_mode(padding_mode)
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = pair_of("kernel_size", kernel_size, 1)
        self.stride, self.dilation = pair_of("stride", stride, 1), pair_of("dilation", dilation, 1)
        self.padding = padding if isinstance(padding, str) else pair_of("padding", padding, 0)
        known = ("valid", "same") if self.stride == (1, 1) else ("valid",)
        if isinstance(padding, str) and padding not in known:
            raise ValueError(f"padding {padding!r} must be 'valid' or, at stride 1, 'same'")
        super().__init__((out_channels, in_channels // groups, *self.kernel_size), bias, **to)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.padding_mode != "zeros":
            raise _no_padding_mode(self.padding_mode)
        return F.conv2d(input, weight, bias, self.stride, self.padding, self.dilation, self.groups)

    def extra_repr(self) -> str:
        text = f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
        defaults = {"stride": None, "padding": (0, 0), "dilation": (1, 1), "groups": 1}
        for name, default in defaults.items():
            if getattr(self, name) != default:
                text += f", {name}={getattr(self, name)}"
        return text + ", bias=False" * (self.bias is None)


def _no_padding_mode(mode: str) -> NotImplementedError:
    return NotImplementedError(f"padding_mode {mode!r} is not implemented: use F.pad")


class Embedding(Module):
    """A table with one trained vector for each index."""

    max_norm, scale_grad_by_freq, sparse = None, False, False

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None, **to: Any
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = None if padding_idx is None else range(num_embeddings)[padding_idx]
        self.weight = Parameter(zeros(num_embeddings, embedding_dim, **to))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.normal_(self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor:
        if self.max_norm is not None or self.scale_grad_by_freq or self.sparse:
            raise NotImplementedError("max_norm, scale_grad_by_freq and sparse are not implemented")
        return F.embedding(input, self.weight, self.padding_idx)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"
