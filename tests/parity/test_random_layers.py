"""Convolution, pooling and normalization agree with PyTorch over random shapes and options.

To try more: LAYERS=5000 pytest tests/parity/test_random_layers.py
"""

import os
import random

import numpy as np
import pytest
import torch
from comparison import assert_same_outcome, attempt, described, fill, weighted_sum, with_gradients

import minigrad
from tests.kernels.cases import assert_within
from tests.kernels.inputs import FAMILIES, infinities

CHANNELS = [1, 2, 3, 6, 8, 16, 17, 33]  # on both sides of each vector width


def pair(rng, low, high):
    one, other = rng.randint(low, high), rng.randint(low, high)
    return rng.choice([one, (one, other)])


def images(rng, channels, least=1):
    return rng.randint(1, 4), channels, rng.randint(least, 13), rng.randint(least, 13)


def convolution(rng):
    groups = rng.choice([1, 1, 2, 3])
    inputs, outputs = groups * rng.choice(CHANNELS), groups * rng.choice(CHANNELS)
    if rng.random() < 0.25:  # depthwise
        groups, outputs = inputs, inputs * rng.choice([1, 1, 2])
    stride, padding = rng.choice([(pair(rng, 1, 3), pair(rng, 0, 3))] * 4 + [(1, "same")])
    options = pair(rng, 1, 5), stride, padding, rng.choice([1, pair(rng, 1, 3)]), groups
    return f"Conv2d{inputs, outputs, *options, rng.random() < 0.7}", images(rng, inputs)


def wide_convolution(rng):
    """3x3 at stride 1 over many channels, where Winograd's algorithm takes over."""
    inputs, outputs = (rng.choice([16, 24, 32, 37, 64]) for _ in range(2))
    shape = rng.randint(1, 5), inputs, rng.randint(6, 23), rng.randint(6, 23)
    return f"Conv2d{inputs, outputs, 3, 1, pair(rng, 0, 2)}", shape


def pooling(rng):
    window = pair(rng, 2, 5), rng.choice([None, pair(rng, 1, 4)]), pair(rng, 0, 1)
    ceil_mode, count_padding = rng.random() < 0.5, rng.random() < 0.5
    layers = [
        f"MaxPool2d{*window, rng.choice([1, 1, pair(rng, 1, 2)]), False, ceil_mode}",
        f"AvgPool2d{*window, ceil_mode, count_padding, rng.choice([None, None, 3])}",
        f"AdaptiveAvgPool2d({pair(rng, 1, 9)})",
    ]
    # A dilated window can miss a side of 1. PyTorch then gives its gradient to some other pixel.
    return rng.choice(layers), images(rng, rng.choice(CHANNELS), least=2)


def batch_norm(rng):
    channels, rest = rng.choice([*CHANNELS, 100]), rng.choices(range(1, 8), k=rng.randint(0, 3))
    options = rng.choice([1e-5, 0.1]), rng.choice([0.1, 0.9, None])
    switches = rng.random() < 0.8, rng.random() < 0.8
    layer = f"BatchNorm{max(len(rest), 1)}d{channels, *options, *switches}"
    return f"{layer}.train({rng.random() < 0.7})", (rng.randint(4, 40), channels, *rest)


def layer_norm(rng):
    shape = (*rng.choices(range(1, 6), k=rng.randint(0, 3)), rng.randint(4, 70))
    last = shape[rng.randrange(len(shape)) :]
    return (
        f"LayerNorm{last, rng.choice([1e-5, 0.1]), rng.random() < 0.8, rng.random() < 0.8}",
        shape,
    )


def group_norm(rng):
    groups, rest = rng.randint(1, 5), rng.choices(range(1, 8), k=rng.randint(0, 2))
    channels = groups * rng.choice(CHANNELS)
    layer = f"GroupNorm{groups, channels, rng.choice([1e-5, 0.1]), rng.random() < 0.8}"
    return layer, (rng.randint(1, 5), channels, *rest, rng.randint(4, 7))


def run(framework, code, values, order, dtype, twice):
    """The input is stored with its axes in `order`. PyTorch computes in float64, and contiguous."""
    layer = fill(framework, eval("nn." + code, {"nn": framework.nn})).to(getattr(framework, dtype))
    leaf = framework.tensor(values.transpose(order).astype(dtype), requires_grad=True)
    x = leaf.permute(*np.argsort(order).tolist())
    result = layer(x.contiguous() if framework is torch else x)
    if twice:
        total = weighted_sum(framework, result * result)
        result = framework.autograd.grad(total, leaf, create_graph=True)[0].contiguous()
    outcome = with_gradients(framework, result, {"input": leaf, **dict(layer.named_parameters())})
    return outcome | {"state": described(layer.state_dict())}


def widened(value):
    if isinstance(value, dict):
        return {key: widened(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(widened, value))
    return value.astype(np.float64) if getattr(value, "dtype", None) == np.float32 else value


KINDS = [convolution, wide_convolution, pooling, batch_norm, layer_norm, group_norm]


@pytest.mark.parametrize("kind", KINDS)
def test_layer(kind):
    count, refused = int(os.environ.get("LAYERS", 120)) // (4 if kind is wide_convolution else 1), 0
    for seed in range(count):
        rng = random.Random(seed)
        code, shape = kind(rng)
        values = np.random.default_rng(seed).normal(0.5, 2, shape).astype(np.float32)
        axes = list(range(len(shape)))
        order = rng.choice([axes, axes[:1] + axes[2:] + axes[1:2], rng.sample(axes, len(axes))])
        dtype, twice = rng.choice([("float32", False), ("float64", False), ("float64", True)])
        theirs = attempt(run, torch, code, values, order, "float64", twice)
        ours = widened(attempt(run, minigrad, code, values, order, dtype, twice))
        refused += isinstance(theirs, Exception)
        try:
            assert_same_outcome(ours, theirs, 5e-5 if dtype == "float32" else 1e-9, layout=False)
        except AssertionError as error:
            error.add_note(f"seed {seed}: {code} on {dtype} {shape} stored as {order}, {twice=}")
            raise
    assert refused < count / 3


def long_axis(rng):
    shape = [2, 2, 2, 2]
    shape[rng.choice([0, 2, 3])] = 30_011
    layers = "Conv2d(2, 3, 2)", "Conv2d(2, 2, 2, groups=2)", "AdaptiveAvgPool2d(1)", "MaxPool2d(2)"
    norms = "BatchNorm2d(2)", "GroupNorm(1, 2)", f"LayerNorm({shape[1:]})"
    return rng.choice(layers + norms), tuple(shape)


def window_sizes(code, values):
    """For each output, a bound on its terms that comes from its own window alone."""
    layer = fill(torch, eval("torch.nn." + code)).double().requires_grad_(False)
    for parameter in layer.parameters():
        parameter.fill_(parameter.abs().max())
    return layer(torch.tensor(abs(values)).double()).numpy()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", [*KINDS, long_axis])
def test_layer_on_real_inputs(kind, family):
    count, refused = int(os.environ.get("LAYERS", 120)) // 12, 0
    for seed in range(count):
        rng = random.Random(f"{family.__name__} {seed}")
        code, shape = kind(rng)
        values = family(np.random.default_rng(seed), shape).astype(np.float32)
        dtype, tolerance = [("float32", 5e-5), ("float64", 1e-9)][seed % 2]
        axes, where = list(range(len(shape))), f"seed {seed}: {code} on {dtype} {shape}"
        theirs = attempt(run, torch, code, values, axes, "float64", False)
        ours = widened(attempt(run, minigrad, code, values, axes, dtype, False))
        refused += isinstance(theirs, Exception)
        if "Norm" not in code and not isinstance(theirs, Exception):
            results = [outcome["result"]["values"] for outcome in (ours, theirs)]
            assert_within(*results, tolerance * window_sizes(code, values), where, "Conv" in code)
        if family is infinities and not isinstance(theirs, Exception):
            for outcome in (ours, theirs):  # which of infinity and NaN a sum gives is left open
                del outcome["state"]
                if "Conv" in code:
                    del outcome["result"], outcome["gradients"]["weight"]
        try:
            assert_same_outcome(ours, theirs, tolerance, layout=False)
        except AssertionError as error:
            error.add_note(where)
            raise
    assert refused < count / 2
