"""Attention: each query takes a mean of the values, weighted by how well it fits their keys."""

import math

from minigrad.nn.dropping import dropout
from minigrad.ops.operands import check_floats
from minigrad.tensors.tensor import Tensor


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> Tensor:
    """softmax(query @ key.T / sqrt(width) + mask) @ value. A bool mask says what may be seen."""
    check_floats("scaled_dot_product_attention", query, key, value)
    if min(query.ndim, key.ndim, value.ndim) < 2 or (is_causal and attn_mask is not None):
        raise RuntimeError("attention needs matrices, and either a mask or is_causal")
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale
    scores, blind = (query * scale) @ key.transpose(-2, -1), None
    if is_causal:
        scores = scores + scores.new_full(scores.shape[-2:], -math.inf).triu(1)
    elif attn_mask is not None:
        if attn_mask.dtype == bool:
            attn_mask = scores.new_zeros(attn_mask.shape).masked_fill(~attn_mask, -math.inf)
        check_floats("scaled_dot_product_attention", attn_mask)
        blind = (attn_mask == -math.inf).all(-1, True)  # such a query gets 0, not NaN
        scores = scores + attn_mask.to(scores.dtype).masked_fill(blind, 0)
    output = dropout(scores.softmax(-1), dropout_p) @ value
    return output if blind is None else output.masked_fill(blind, 0)
