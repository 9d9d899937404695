"""Convolutions, as layers."""

from collections.abc import Callable
from typing import Any, ClassVar

from minigrad.nn import functional as F
from minigrad.nn.layers import Weighted
from minigrad.ops.convolving import named_padding
from minigrad.ops.operands import Pair, pair_of
from minigrad.tensors.tensor import Tensor


class Convolution(Weighted):
    """`padding` is numbers, "same" or "valid"; `padding_mode` is "zeros", or one of `F.pad`'s."""

    axes: ClassVar[int] = 2
    convolve: ClassVar[Callable[..., Tensor]]
    transposed = False
    output_padding = (0, 0)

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
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups={groups} must divide {in_channels} and {out_channels} channels"
            )
        modes = ["zeros"] if self.transposed else ["zeros", "reflect", "replicate", "circular"]
        if padding_mode not in modes:
            raise ValueError(f"padding_mode is one of {modes}, got {padding_mode!r}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = pair_of("kernel_size", kernel_size, 1)[: self.axes]
        self.stride = pair_of("stride", stride, 1)[: self.axes]
        self.dilation = pair_of("dilation", dilation, 1)[: self.axes]
        self.padding: Any = padding
        if not isinstance(padding, str):
            self.padding = pair_of("padding", padding, 0)[: self.axes]
        self.padding_mode = padding_mode
        self._margins()  # refuses a wrong name now
        first, second = (out_channels, in_channels)[:: -1 if self.transposed else 1]
        shape = first, second // groups, *self.kernel_size
        super().__init__(shape, out_channels, bias, device=device, dtype=dtype)

    def _margins(self) -> list[int]:
        """The padding, as `F.pad` takes it."""
        if isinstance(self.padding, str):
            window = self.kernel_size, self.stride, self.dilation
            totals = named_padding(self.padding, *window, ValueError)
        else:
            totals = [2 * n for n in self.padding]
        return [n for total in totals[::-1] for n in (total // 2, total - total // 2)]

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._margins(), self.padding_mode), 0
        options = self.stride, padding, self.dilation, self.groups
        return type(self).convolve(input, weight, bias, *options)

    def extra_repr(self) -> str:
        text = f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
        defaults = {"stride": None, "padding": (0,) * self.axes, "dilation": (1,) * self.axes}
        for name, default in (defaults | {"output_padding": (0, 0), "groups": 1}).items():
            if getattr(self, name) != default:
                text += f", {name}={getattr(self, name)}"
        text += ", bias=False" * (self.bias is None)
        return text + f", padding_mode={self.padding_mode}" * (self.padding_mode != "zeros")


class Conv1d(Convolution):
    """A convolution over (N, C, L)."""

    axes, convolve = 1, F.conv1d


class Conv2d(Convolution):
    """A convolution over (N, C, H, W)."""

    convolve = F.conv2d


class ConvTranspose2d(Convolution):
    """The adjoint of a convolution. With a stride, it makes images larger."""

    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair = 0,
        output_padding: Pair = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Pair = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.output_padding = pair_of("output_padding", output_padding, 0)
        window = kernel_size, stride, pair_of("padding", padding, 0), dilation
        super().__init__(
            in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype
        )

    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        extra: Any = self.output_padding
        if output_size is not None:
            axes = zip(input.shape[-2:], self.kernel_size, self.stride, self.padding, self.dilation)
            least = [(n - 1) * s - 2 * p + d * (k - 1) + 1 for n, k, s, p, d in axes]
            extra = [wanted - n for wanted, n in zip(output_size[-2:], least)]
            if not all(0 <= e < s for e, s in zip(extra, self.stride)):
                raise ValueError(
                    f"output_size must be within a stride above {least}: {output_size}"
                )
        options = self.stride, self.padding, extra, self.groups, self.dilation
        return F.conv_transpose2d(input, self.weight, self.bias, *options)
