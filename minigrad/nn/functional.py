"""The function behind each layer and loss."""

import numpy as np

from minigrad._generator import stream
from minigrad._kernels import kernels
from minigrad._tensor import Tensor
from minigrad.engine import Shape
from minigrad.nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    mse_loss,
    nll_loss,
)
from minigrad.ops.activations import leaky_relu, log_softmax, relu, sigmoid, softmax, tanh
from minigrad.ops.batch_norm import batch_norm
from minigrad.ops.conv import conv2d
from minigrad.ops.group_norm import group_norm, layer_norm, local_response_norm
from minigrad.ops.index import pad
from minigrad.ops.layout import to_first
from minigrad.ops.maths import where
from minigrad.ops.matmul import linear
from minigrad.ops.operands import check_floats, check_tensors
from minigrad.ops.pooling import adaptive_avg_pool2d, avg_pool2d, max_pool2d


def _drop(x: Tensor, shape: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    """x times a random mask. The mask is an input of the product, so ops stay pure."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    if not training or p == 0:
        return x
    check_floats("dropout", x)
    kernel, seed = kernels[x.array.dtype], stream().bit_generator.random_raw()
    if len(shape) >= 4:  # channels last, as images mostly are
        mask = to_first(kernel.dropout_mask((shape[0], *shape[2:], shape[1]), p, seed))
    else:
        mask = kernel.dropout_mask(shape, p, seed)
    return x.mul_(x.wrap(mask)) if inplace else x * x.wrap(mask)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability p, and scale the rest by 1 / (1 - p)."""
    check_tensors("dropout", input)
    return _drop(input, input.array.shape, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels of (N, C, H, W)."""
    check_tensors("dropout2d", input)
    if input.ndim < 2:
        raise RuntimeError(f"dropout2d() expects shape (N, C, H, W), got {input.array.shape}")
    return _drop(input, input.array.shape[:2] + (1,) * (input.ndim - 2), p, training, inplace)


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` at the indices in `input`. Row `padding_idx` gets no gradient."""
    check_tensors("embedding", input, weight)
    indices = input.array
    if indices.dtype.kind != "i" or weight.array.ndim != 2:
        raise RuntimeError(
            f"embedding() expects integer indices and a matrix, got {input.dtype} indices "
            f"and shape {weight.array.shape}"
        )
    # argmin and argmax are quicker than min and max on the few indices of a batch.
    ends = [indices.item(find()) for find in (indices.argmin, indices.argmax) if indices.size]
    if ends and not 0 <= ends[0] <= ends[1] < len(weight):
        raise IndexError(
            f"indices run from {ends[0]} to {ends[1]}, but the embedding has {len(weight)} rows"
        )
    rows = weight[indices] if indices.ndim else weight[indices[None]][0]
    if padding_idx is None:
        return rows
    is_padding = (input == padding_idx % len(weight)).unsqueeze(-1)
    result: Tensor = where(is_padding, rows.detach(), rows)
    return result


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dimension with a 1 at each label."""
    check_tensors("one_hot", tensor)
    labels = tensor.array
    if labels.dtype != np.int64 or (num_classes == -1 and not labels.size):
        raise RuntimeError("one_hot() expects int64 labels, and num_classes if there are none")
    classes = labels.max() + 1 if num_classes == -1 else num_classes
    if labels.size and not 0 <= labels.min() <= labels.max() < classes:
        raise RuntimeError(f"labels run from {labels.min()} to {labels.max()} of {classes} classes")
    return tensor.wrap((labels[..., None] == np.arange(classes)).astype(np.int64, order="C"))
