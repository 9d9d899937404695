"""The function behind each layer and loss."""

from minigrad.nn.dropping import dropout, dropout2d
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
from minigrad.ops.lookup import embedding, one_hot
from minigrad.ops.matmul import linear
from minigrad.ops.padding import pad
from minigrad.ops.pooling import adaptive_avg_pool2d, avg_pool2d, max_pool2d
