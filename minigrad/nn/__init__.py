"""Layers and losses, as modules."""

from minigrad.nn import functional, init, parallel, utils
from minigrad.nn.activations import (
    ELU,
    GELU,
    SELU,
    LeakyReLU,
    LogSoftmax,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from minigrad.nn.collections import ModuleDict, ParameterDict, ParameterList
from minigrad.nn.containers import ModuleList, Sequential
from minigrad.nn.convolutions import Conv1d, Conv2d, ConvTranspose2d
from minigrad.nn.criteria import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
    SmoothL1Loss,
)
from minigrad.nn.layers import Embedding, Linear
from minigrad.nn.lazy import LazyBatchNorm1d, LazyBatchNorm2d, LazyConv2d, LazyLinear
from minigrad.nn.module import Module, Parameter
from minigrad.nn.normalization import (
    BatchNorm1d,
    BatchNorm2d,
    BatchNorm3d,
    GroupNorm,
    InstanceNorm2d,
    LayerNorm,
    RMSNorm,
)
from minigrad.nn.parallel import DataParallel
from minigrad.nn.stateless import (
    AdaptiveAvgPool2d,
    AvgPool2d,
    Dropout,
    Dropout2d,
    Flatten,
    Identity,
    LocalResponseNorm,
    MaxPool2d,
    PixelShuffle,
    ReflectionPad2d,
    Unflatten,
    Upsample,
)
