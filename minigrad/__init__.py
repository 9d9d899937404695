"""minigrad: a small tensor and autograd framework with BatchNorm as its first-class op."""

import importlib
from typing import Any

import numpy as np

from minigrad import autograd, nn, optim, utils
from minigrad._kernels import get_num_threads, set_num_threads
from minigrad.compat import graph as _graph
from minigrad.compat.devices import (
    accelerator,
    backends,
    cuda,
    device,
    use_deterministic_algorithms,
)
from minigrad.compat.out import accept_out as _accept_out
from minigrad.compat.stand_in import as_torch
from minigrad.compat.testing import testing
from minigrad.compat.typed import (
    BoolTensor,
    ByteTensor,
    DoubleTensor,
    FloatTensor,
    IntTensor,
    LongTensor,
    set_default_tensor_type,
)
from minigrad.compiler import compile
from minigrad.engine.dtypes import get_default_dtype, set_default_dtype
from minigrad.ops.activations import relu, sigmoid, tanh
from minigrad.ops.arithmetic import add, div, mul, neg, pow, sub
from minigrad.ops.arranging import (
    diag,
    flip,
    index_select,
    meshgrid,
    movedim,
    nonzero,
    repeat_interleave,
    swapaxes,
    tile,
    tril,
    triu,
    unbind,
    unflatten,
)
from minigrad.ops.compare import (
    allclose,
    eq,
    equal,
    ge,
    gt,
    isclose,
    isfinite,
    isinf,
    isnan,
    le,
    logical_and,
    logical_not,
    logical_or,
    lt,
    ne,
)
from minigrad.ops.curves import erf
from minigrad.ops.index import gather
from minigrad.ops.maths import (
    abs,
    clamp,
    clone,
    cos,
    exp,
    log,
    log10,
    maximum,
    minimum,
    rsqrt,
    sin,
    sqrt,
    where,
)
from minigrad.ops.matmul import matmul
from minigrad.ops.norms import norm, std, var
from minigrad.ops.order import amax, amin, argmax, argmin, max, min
from minigrad.ops.products import bmm, dot, einsum, mm, mv, outer
from minigrad.ops.reduce import all, any, mean, sum
from minigrad.ops.scans import cumprod, cumsum, prod
from minigrad.ops.shape import (
    cat,
    chunk,
    flatten,
    permute,
    reshape,
    split,
    squeeze,
    stack,
    t,
    transpose,
    unsqueeze,
)
from minigrad.ops.softmax import log_softmax, logsumexp, softmax
from minigrad.ops.sorting import argsort, histogram, quantile, sort, topk, unique
from minigrad.ops.special import (
    ceil,
    clamp_max,
    clamp_min,
    cosh,
    expm1,
    floor,
    log1p,
    log2,
    masked_fill,
    reciprocal,
    round,
    sign,
    sinh,
    square,
    tan,
)
from minigrad.tensors import random
from minigrad.tensors.creation import (
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    from_numpy,
    full,
    full_like,
    is_tensor,
    linspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from minigrad.tensors.generator import Generator
from minigrad.tensors.printing import set_printoptions
from minigrad.tensors.random import (
    get_rng_state,
    initial_seed,
    manual_seed,
    multinomial,
    normal,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    randperm,
    set_rng_state,
)
from minigrad.tensors.switches import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    naive,
    no_grad,
    set_grad_enabled,
)
from minigrad.tensors.tensor import Size, Tensor
from minigrad.utils.checkpoint import load, save

__version__ = "0.2.0"

_accept_out(globals())
multiply, divide, clip, concat, numel = mul, div, clamp, cat, Tensor.numel
dtype = np.dtype
float32 = float = np.dtype("float32")
float64 = double = np.dtype("float64")
int64 = long = np.dtype("int64")
int32 = int = np.dtype("int32")
int16, int8 = np.dtype("int16"), np.dtype("int8")
uint8 = np.dtype("uint8")
bool = np.dtype("bool")
pi, inf, nan = np.pi, np.inf, np.nan


def __getattr__(name: str) -> Any:
    if name in ("vision", "probe", "lab"):  # loaded on use
        return importlib.import_module(f"minigrad.{name}")
    raise AttributeError(f"module 'minigrad' has no attribute {name!r}", name=name)
