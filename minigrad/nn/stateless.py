"""Modules without parameters: each holds the options of one function, and calls it."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.module import Module


class Configured(Module):
    """The constructor takes the function's own options, which become attributes."""

    function: ClassVar[Callable[..., Tensor]]
    options: ClassVar[inspect.Signature]
    _option_names: ClassVar[tuple[str, ...]]
    printed: ClassVar[Sequence[str] | None] = None  # by default, all options but those that are off

    def __init_subclass__(cls, function: Callable[..., Tensor] | None = None) -> None:
        if function is not None:
            cls.function, cls.__doc__ = staticmethod(function), function.__doc__
            parameters = inspect.signature(function).parameters
            supplied = ("input", "target", "training", "dtype")
            cls._option_names = tuple(name for name in parameters if name not in supplied)
            cls.options = inspect.Signature([parameters[name] for name in cls._option_names])
            cls.__signature__ = cls.options  # type: ignore[attr-defined]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kind = type(self).__name__
        for name, arg in zip([*self._option_names, ""], args):
            if isinstance(arg, Tensor) and arg.ndim and not name.endswith("weight"):
                raise TypeError(f"make the module first, then call it, as in nn.{kind}()(...)")
        try:
            given = self.options.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{kind}(): {error}") from None
        given.apply_defaults()
        for name, value in given.arguments.items():
            if name.endswith("weight"):
                self.register_buffer(name, value)
            else:
                setattr(self, name, value)

    def forward(self, input: Tensor) -> Tensor:
        return self.function(input, *[getattr(self, name) for name in self._option_names])

    def extra_repr(self) -> str:
        names = self.printed
        if names is None:
            names = [name for name in self._option_names if getattr(self, name) is not False]
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class Identity(Module):
    """Returns its input."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Any) -> Any:
        return input


def _flatten(input: Tensor, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Merge each example's dimensions into one."""
    return Tensor.flatten(input, start_dim, end_dim)


class Flatten(Configured, function=_flatten): ...


class Sigmoid(Configured, function=F.sigmoid):
    def forward(self, input: Tensor) -> Tensor:
        return F.sigmoid(input)


class Tanh(Configured, function=F.tanh): ...


class ReLU(Configured, function=F.relu):
    inplace: bool

    def forward(self, input: Tensor) -> Tensor:
        return F.relu(input, self.inplace)


class LeakyReLU(Configured, function=F.leaky_relu): ...


class Softmax(Configured, function=F.softmax): ...


class LogSoftmax(Configured, function=F.log_softmax): ...


class LocalResponseNorm(Configured, function=F.local_response_norm):
    def extra_repr(self) -> str:
        return super().extra_repr().removeprefix("size=")


class Pool(Configured):
    kernel_size: Any
    stride: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.stride = self.kernel_size if self.stride is None else self.stride


def _max_pool2d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    return_indices: bool = False,  # PyTorch's module and function order these two differently
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window."""
    return F.max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


class MaxPool2d(Pool, function=_max_pool2d):
    printed = "kernel_size", "stride", "padding", "dilation", "ceil_mode"


class AvgPool2d(Pool, function=F.avg_pool2d):
    printed = "kernel_size", "stride", "padding"


class AdaptiveAvgPool2d(Configured, function=F.adaptive_avg_pool2d): ...


class Dropout(Configured, function=F.dropout):
    printed = "p", "inplace"
    p: float
    inplace: bool

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__(p, inplace)
        F.dropout(Tensor(), p, training=False)  # refuses a bad p now, not at the first step

    def forward(self, input: Tensor) -> Tensor:
        return self.function(input, self.p, self.training, self.inplace)


class Dropout2d(Dropout, function=F.dropout2d): ...


class Loss(Configured):
    printed = ()

    def forward(self, input: Tensor, target: Tensor) -> Tensor:  # type: ignore[override]
        return self.function(input, target, *[getattr(self, name) for name in self._option_names])


class CrossEntropyLoss(Loss, function=F.cross_entropy): ...


class NLLLoss(Loss, function=F.nll_loss): ...


class MSELoss(Loss, function=F.mse_loss): ...


class BCELoss(Loss, function=F.binary_cross_entropy): ...


class BCEWithLogitsLoss(Loss, function=F.binary_cross_entropy_with_logits): ...
