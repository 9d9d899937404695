"""Layers with weights."""

import math
from typing import Any

from minigrad.nn import functional as F
from minigrad.nn import init
from minigrad.nn.module import Module, Parameter
from minigrad.tensors.creation import zeros
from minigrad.tensors.generator import Generator, drawing_from
from minigrad.tensors.tensor import Tensor


class Weighted(Module):
    """A weight and perhaps a bias, both uniform within 1 / sqrt(fan_in)."""

    def __init__(self, shape: tuple[int, ...], outputs: int, bias: bool, **to: Any) -> None:
        self.weight = Parameter(zeros(shape, **to))
        self.bias = Parameter(zeros(outputs, **to)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        fan_in = math.prod(self.weight.shape[1:])
        bound = 1 / math.sqrt(fan_in) if fan_in else 0
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)


class Linear(Weighted):
    """input @ weight.T + bias"""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        super().__init__(
            (out_features, in_features), out_features, bias, device=device, dtype=dtype
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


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

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True) -> "Embedding":
        with drawing_from(Generator()):  # these weights use up no random numbers
            layer = cls(*embeddings.shape)
        layer.weight = Parameter(embeddings, not freeze)
        return layer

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
