"""Layers that learn their input's size from the first call, and then become the real class."""

import math
from typing import Any, ClassVar

from minigrad._kernels import last_written, mark_written
from minigrad.nn.convolutions import Conv2d
from minigrad.nn.layers import Linear
from minigrad.nn.module import Module
from minigrad.nn.normalization import BatchNorm1d, BatchNorm2d
from minigrad.ops.operands import check_tensors
from minigrad.tensors.generator import Generator, drawing_from
from minigrad.tensors.tensor import Tensor


class Lazy(Module):
    """Starts as the real layer with 0 inputs. Its parameters grow in place, so an optimizer that
    was made before the first call still trains them."""

    real: ClassVar[Any]
    reset_parameters: Any
    input_dim: ClassVar[int]  # the input's dimension that gives the size
    saved_as: ClassVar[dict[str, int]]  # the same, for each tensor of a state dict
    _never_called = *Module._never_called, "cls_to_become", "initialize_parameters"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._arguments = args, kwargs
        with drawing_from(Generator()):  # only the real weights use up random numbers
            self.real.__init__(self, 0, *args, **kwargs)
        for parameter in self.parameters():
            parameter.array.fill(math.inf)  # so that any value which the user sets shows
            mark_written(parameter.array, 0)

    def _become_real(self, size: int) -> None:
        args, kwargs = self._arguments
        with drawing_from(Generator()):
            grown = self.real(size, *args, **kwargs)
        for name in ("out_features", "out_channels", "kernel_size", "groups"):
            if getattr(self, name, None) != getattr(grown, name, None):
                raise ValueError(f"{name} has changed since this layer was made: make a new one")
        for name, value in vars(grown).items():
            own = getattr(self, name, None)
            if isinstance(own, Tensor) and isinstance(value, Tensor):
                own.data = value.to(own.dtype)
            elif name in ("in_features", "in_channels", "num_features"):
                setattr(self, name, value)
        self.reset_parameters()
        del self._arguments
        self.__class__ = self.real

    def forward(self, input: Tensor) -> Any:
        check_tensors(type(self).__name__, input)
        if any(last_written(p.array) or (p != math.inf).any() for p in self.parameters()):
            raise ValueError(
                "this layer was initialised before it had a size, so those values would be lost. "
                "Call the model on one batch first, and initialise it then"
            )
        self._become_real(input.size(self.input_dim))
        return self.forward(input)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        for name, dim in self.saved_as.items():
            value = state_dict.get(prefix + name)
            if isinstance(value, Tensor) and value.ndim > dim and value.numel():
                with drawing_from(Generator()):
                    self._become_real(value.shape[dim] * getattr(self, "groups", 1))
                break
        Module._load_from_state_dict(self, state_dict, prefix, *args, **kwargs)


class LazyLinear(Lazy, Linear):
    """`Linear` without `in_features`."""

    real, input_dim, saved_as = Linear, -1, {"weight": 1}


class LazyConv2d(Lazy, Conv2d):
    """`Conv2d` without `in_channels`."""

    real, input_dim, saved_as = Conv2d, -3, {"weight": 1}


class LazyBatchNorm1d(Lazy, BatchNorm1d):
    """`BatchNorm1d` without `num_features`."""

    real, input_dim, saved_as = BatchNorm1d, 1, {"weight": 0, "running_mean": 0}


class LazyBatchNorm2d(Lazy, BatchNorm2d):
    """`BatchNorm2d` without `num_features`."""

    real, input_dim, saved_as = BatchNorm2d, 1, {"weight": 0, "running_mean": 0}
