"""Activation functions, as modules."""

from typing import Any

from minigrad.nn import functional as F
from minigrad.nn.module import Module
from minigrad.nn.stateless import option
from minigrad.tensors.tensor import Tensor


class WithoutOptions(Module):
    def __init__(self, *mistaken: Any) -> None:
        for value in mistaken:
            option(self, value)
        if mistaken:
            raise TypeError(f"{type(self).__name__}() takes no arguments")


class Sigmoid(WithoutOptions):
    """1 / (1 + exp(-input))"""

    def forward(self, input: Tensor) -> Tensor:
        return F.sigmoid(input)


class Tanh(WithoutOptions):
    """The hyperbolic tangent."""

    def forward(self, input: Tensor) -> Tensor:
        return F.tanh(input)


class MaybeInPlace(Module):
    def __init__(self, inplace: bool = False) -> None:
        self.inplace = option(self, inplace)

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""


class ReLU(MaybeInPlace):
    """max(input, 0)"""

    def forward(self, input: Tensor) -> Tensor:
        return F.relu(input, self.inplace)


class SELU(MaybeInPlace):
    """`ELU`, scaled to keep a mean of 0 and a variance of 1."""

    def forward(self, input: Tensor) -> Tensor:
        return F.selu(input, self.inplace)


class SiLU(MaybeInPlace):
    """input * sigmoid(input)"""

    def forward(self, input: Tensor) -> Tensor:
        return F.silu(input, self.inplace)


class LeakyReLU(Module):
    """input where it is positive, else negative_slope * input"""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = option(self, negative_slope), inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.leaky_relu(input, self.negative_slope, self.inplace)

    def extra_repr(self) -> str:
        return f"negative_slope={self.negative_slope}" + (", inplace=True" if self.inplace else "")


class ELU(Module):
    """input where it is positive, else alpha * (exp(input) - 1)"""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = option(self, alpha), inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.elu(input, self.alpha, self.inplace)

    def extra_repr(self) -> str:
        return f"alpha={self.alpha}" + ", inplace=True" * self.inplace


class GELU(Module):
    """input times the chance that a normal number is below it."""

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = option(self, approximate)

    def forward(self, input: Tensor) -> Tensor:
        return F.gelu(input, self.approximate)

    def extra_repr(self) -> str:
        return f"approximate={self.approximate!r}"


class Softplus(Module):
    """log(1 + exp(beta * input)) / beta"""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = option(self, beta), threshold

    def forward(self, input: Tensor) -> Tensor:
        return F.softplus(input, self.beta, self.threshold)

    def extra_repr(self) -> str:
        return f"beta={self.beta}, threshold={self.threshold}"


class AlongDim(Module):
    def __init__(self, dim: int | None = None) -> None:
        self.dim = option(self, dim)

    def extra_repr(self) -> str:
        return f"dim={self.dim}"


class Softmax(AlongDim):
    """exp(input), scaled to sum to 1 along a dimension."""

    def forward(self, input: Tensor) -> Tensor:
        return F.softmax(input, self.dim)


class LogSoftmax(AlongDim):
    """log(softmax(input)), computed safely."""

    def forward(self, input: Tensor) -> Tensor:
        return F.log_softmax(input, self.dim)
