"""Normalization layers."""

from collections.abc import Sequence
from typing import Any, ClassVar

from minigrad.nn import functional as F
from minigrad.nn import init
from minigrad.nn.module import Module, Parameter
from minigrad.ops.operands import check_tensors, sizes_of
from minigrad.tensors.creation import ones, tensor, zeros
from minigrad.tensors.tensor import Tensor


class Affine(Module):
    """A scale gamma (`weight`) that starts at 1, and a shift beta (`bias`) that starts at 0."""

    def __init__(self, shape: Sequence[int], affine: bool, bias: bool, **to: Any) -> None:
        self.weight = Parameter(ones(shape, **to)) if affine else None
        self.bias = Parameter(zeros(shape, **to)) if affine and bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter, value in ((self.weight, 1), (self.bias, 0)):
            if parameter is not None:
                init.constant_(parameter, value)


class ChannelNorm(Affine):
    """gamma, beta and running statistics for each channel.

    `momentum` is the weight of each new batch in those; None weights all batches alike.
    """

    shapes: ClassVar[dict[int, str]]  # the inputs that it takes, by their number of dimensions
    _dims_known_to_pass: ClassVar[tuple[int, ...]] = ()  # these skip `_check_input_dim`, for speed
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        own_check = cls._check_input_dim is not ChannelNorm._check_input_dim
        cls._dims_known_to_pass = () if own_check else tuple(getattr(cls, "shapes", ()))

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        to = {"device": device, "dtype": dtype}
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        track = track_running_stats
        self.register_buffer("running_mean", zeros(num_features, **to) if track else None)
        self.register_buffer("running_var", ones(num_features, **to) if track else None)
        self.register_buffer("num_batches_tracked", tensor(0) if track else None)
        super().__init__([num_features], affine, bias, **to)

    def _check_input_dim(self, input: Tensor) -> None:
        check_tensors(type(self).__name__, input)
        if input.ndim not in self.shapes:
            expected = " or ".join(self.shapes.values())
            hint = ". For one example, use x.unsqueeze(0)" * (input.ndim + 1 == min(self.shapes))
            raise ValueError(f"expected input of shape {expected}, got {input.array.shape}{hint}")

    def reset_running_stats(self) -> None:
        starts = (self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)
        for buffer, value in starts:
            if buffer is not None:
                init.constant_(buffer, value)

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class BatchNorm(ChannelNorm):
    """Normalises each channel over the batch, or in eval mode by its running statistics."""

    def forward(self, input: Tensor) -> Tensor:
        if not isinstance(input, Tensor) or input.array.ndim not in self._dims_known_to_pass:
            self._check_input_dim(input)
        mean, variance = self.running_mean, self.running_var
        batches = self.num_batches_tracked if self.training else None
        if self.training and not self.track_running_stats:
            mean = variance = batches = None
        training, weight, bias = self.training or mean is None, self.weight, self.bias
        return F.batch_norm(
            input, mean, variance, weight, bias, training, self.momentum, self.eps, batches=batches
        )


class BatchNorm1d(BatchNorm):
    """BatchNorm for (N, C) and (N, C, L)."""

    shapes = {2: "(N, C)", 3: "(N, C, L)"}


class BatchNorm2d(BatchNorm):
    """BatchNorm for images: each channel's statistics span N * H * W values."""

    shapes = {4: "(N, C, H, W)"}


class BatchNorm3d(BatchNorm):
    """BatchNorm for volumes."""

    shapes = {5: "(N, C, D, H, W)"}


class InstanceNorm2d(ChannelNorm):
    """Normalises each channel of each image."""

    shapes = {3: "(C, H, W)", 4: "(N, C, H, W)"}

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        *to: Any,
        **options: Any,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, *to, **options)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        if input.ndim == 3:
            return self.forward(input[None])[0]
        if self.affine and input.shape[1] != self.num_features:
            raise ValueError(f"expected {self.num_features} channels, got {input.array.shape}")
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        measures = self.training or not self.track_running_stats
        return F.instance_norm(input, *tensors, measures, self.momentum or 0, self.eps)


class RMSNorm(Affine):
    """Divides each example by the root of its mean square over the last dimensions."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = shape = sizes_of([normalized_shape])
        self.eps, self.elementwise_affine = eps, elementwise_affine
        super().__init__(shape, elementwise_affine, False, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return (
            f"{self.normalized_shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}"
        )


class LayerNorm(Affine):
    """Normalises each example over its last dimensions."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = shape = sizes_of([normalized_shape])
        self.eps, self.elementwise_affine = eps, elementwise_affine
        super().__init__(shape, elementwise_affine, bias, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        options = f"eps={self.eps}, elementwise_affine={self.elementwise_affine}"
        return f"{self.normalized_shape}, {options}, bias={self.bias is not None}"


class GroupNorm(Affine):
    """Normalises each example over groups of channels."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"{num_channels} channels cannot be cut into {num_groups} groups")
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        super().__init__([num_channels], affine, bias, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        options = f"eps={self.eps}, affine={self.affine}, bias={self.bias is not None}"
        return f"{self.num_groups}, {self.num_channels}, {options}"
