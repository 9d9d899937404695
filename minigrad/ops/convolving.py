"""The functions that convolve: each checks its arguments, and chooses an op."""

from __future__ import annotations

from minigrad.engine import Shape, Tensor
from minigrad.ops.conv import Conv2d, DepthwiseConv2d, FewOutputsConv2d, WinogradConv2d
from minigrad.ops.conv_transpose import ConvTranspose2d
from minigrad.ops.operands import Pair, check_floats, check_tensors, pair_of, sizes_of
from minigrad.ops.padding import pad
from minigrad.ops.windows import Window


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """Convolve (N, C, H, W) with weight (out, C / groups, KH, KW). Padding may be "same"."""
    check_floats("conv2d", input, weight, bias)
    check_tensors("conv2d", weight)
    w = weight.array.shape
    _check_shapes(input.array.shape, w, bias, groups)
    if input.array.ndim == 3:
        return conv2d(input[None], weight, bias, stride, padding, dilation, groups)[0]
    stride, dilation = pair_of("stride", stride, 1), pair_of("dilation", dilation, 1)
    if isinstance(padding, str):
        rows, columns = named_padding(padding, w[2:], stride, dilation)
        if rows % 2 or columns % 2:
            input = pad(input, (0, columns % 2, 0, rows % 2))
        padding = rows // 2, columns // 2
    x = input.array.shape
    window = Window((w[2], w[3]), stride, pair_of("padding", padding, 0), dilation)
    window.check(x)
    if x[0] == 0:
        return Conv2d(window, groups).twin(input, weight, bias)
    for special in WinogradConv2d, FewOutputsConv2d:
        if special.suits(x[1:], w, window):
            return special(window, groups).apply(input, weight, bias)
    op = DepthwiseConv2d if 1 < groups == x[1] == w[0] else Conv2d
    return op(window, groups).apply(input, weight, bias)


def named_padding(
    name: str, size: Shape, stride: Shape, dilation: Shape, error: type[Exception] = RuntimeError
) -> list[int]:
    """How much "same" or "valid" adds along each axis, on both sides together."""
    if name != "valid" and (name != "same" or max(stride) != 1):
        raise error(f"padding {name!r} must be 'valid' or, at stride 1, 'same'")
    return [d * (k - 1) * (name == "same") for d, k in zip(dilation, size)]


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """Convolve (N, C, L) with weight (out, C / groups, K), as images of one row."""
    check_tensors("conv1d", input, weight)
    x, w = input.array.shape, weight.array.shape
    if len(w) != 3 or len(x) not in (2, 3) or x[-2] != w[1] * groups:
        raise RuntimeError(
            f"conv1d() expects input (N, C, L) and a weight (out, C / groups, K), got {x} and {w}"
        )
    stride, dilation = (1, *sizes_of([stride])), (1, *sizes_of([dilation]))
    padding = padding if isinstance(padding, str) else (0, *sizes_of([padding]))
    rows = conv2d(input.unsqueeze(-2), weight.unsqueeze(2), bias, stride, padding, dilation, groups)
    return rows.squeeze(-2)


def _check_shapes(x: Shape, w: Shape, bias: Tensor | None, groups: int) -> None:
    if len(w) != 4 or 0 in w or groups < 1 or w[0] % groups:
        raise RuntimeError(
            f"expected a weight of shape (out, in / groups, KH, KW), with out divisible by "
            f"groups={groups}; got {w}"
        )
    if len(x) not in (3, 4) or x[-3] != w[1] * groups:
        hint = ". To add the channels' dimension, use unsqueeze(1)" * (len(x) == 3 and w[1] == 1)
        raise RuntimeError(
            f"for a weight of shape {w} and groups={groups}, expected input of shape "
            f"(N, {w[1] * groups}, H, W), got {x}{hint}"
        )
    if bias is not None and bias.array.shape != w[:1]:
        raise RuntimeError(
            f"for a weight of shape {w}, expected a bias of shape {w[:1]}, got {bias.array.shape}"
        )


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
) -> Tensor:
    """Each pixel of (N, C, H, W) stamps its kernel, from weight (C, out / groups, KH, KW)."""
    check_floats("conv_transpose2d", input, weight, bias)
    check_tensors("conv_transpose2d", weight)
    x, w = input.array.shape, weight.array.shape
    if (
        len(w) != 4
        or 0 in w
        or groups < 1
        or w[0] % groups
        or len(x) not in (3, 4)
        or x[-3] != w[0]
    ):
        raise RuntimeError(
            f"expected input (N, C, H, W) and a weight (C, out / groups, KH, KW), "
            f"with C divisible by groups={groups}; got {x} and {w}"
        )
    if bias is not None and bias.array.shape != (w[1] * groups,):
        raise RuntimeError(f"expected a bias of shape {(w[1] * groups,)}, got {bias.array.shape}")
    if len(x) == 3:
        options = stride, padding, output_padding, groups, dilation
        return conv_transpose2d(input[None], weight, bias, *options)[0]
    stride, dilation = pair_of("stride", stride, 1), pair_of("dilation", dilation, 1)
    padding, extra = pair_of("padding", padding, 0), pair_of("output_padding", output_padding, 0)
    if any(e >= max(s, d) for e, s, d in zip(extra, stride, dilation)):
        raise RuntimeError(
            f"output_padding {extra} must be smaller than the stride or the dilation"
        )
    axes = zip(x[2:], w[2:], stride, padding, dilation, extra)
    size = [(n - 1) * s - 2 * p + d * (k - 1) + e + 1 for n, k, s, p, d, e in axes]
    if min(*size, *x[2:]) < 1:
        raise RuntimeError(f"input of shape {x} is too small: its output would have size {size}")
    if any(more := [e // s for e, s in zip(extra, stride)]):  # room for whole windows of zeros
        input = pad(input, (0, more[1], 0, more[0]))
    op = ConvTranspose2d(Window((w[2], w[3]), stride, padding, dilation), groups, size)
    return op.apply(input, weight, bias) if x[0] else op.twin(input, weight, bias)
