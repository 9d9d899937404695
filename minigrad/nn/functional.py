"""The function behind each layer and loss."""

from minigrad.nn.attention import scaled_dot_product_attention
from minigrad.nn.dropping import dropout, dropout2d
from minigrad.nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)
from minigrad.ops.activations import leaky_relu, relu, sigmoid, tanh
from minigrad.ops.arranging import pixel_shuffle
from minigrad.ops.batch_norm import batch_norm
from minigrad.ops.convolving import conv1d, conv2d, conv_transpose2d
from minigrad.ops.curves import elu, gelu, selu, silu, softplus
from minigrad.ops.group_norm import (
    group_norm,
    instance_norm,
    layer_norm,
    local_response_norm,
    rms_norm,
)
from minigrad.ops.lookup import embedding, one_hot
from minigrad.ops.matmul import linear
from minigrad.ops.padding import pad
from minigrad.ops.pooling import adaptive_avg_pool2d, avg_pool2d, max_pool2d
from minigrad.ops.resample import interpolate
from minigrad.ops.softmax import log_softmax, softmax
from minigrad.ops.windows import columns as unfold
