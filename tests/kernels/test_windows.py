import math

import numpy as np
import pytest

from minigrad.nn import functional as F


def two(case, least, most):
    first = case.between(least, most)
    return first, case.pick(first, case.between(least, most))


def room(lengths, size, padding, dilation=(1, 1)):
    """Image sizes that hold at least one window."""
    return [max(n, d * (k - 1) + 1 - 2 * p) for n, k, p, d in zip(lengths, size, padding, dilation)]


def check_conv(case, n, channels, outputs, image, size, stride=1, padding=0, dilation=1, groups=1):
    case.check(
        lambda *inputs: F.conv2d(*inputs, stride, padding, dilation, groups),
        case.values(n, groups * channels, *image),
        case.values(groups * outputs, channels, *size),
        case.maybe(groups * outputs),
    )


def test_conv(case):
    n, channels, outputs, *image = case.shape(20, 70, 70, 24, 24, volume=600_000)
    size, stride, padding = two(case, 1, 5), two(case, 1, 3), two(case, 0, 3)
    dilation, groups = two(case, 1, case.pick(1, 3)), case.pick(1, 1, 2, 3)
    image = room(image, size, padding, dilation)
    check_conv(case, n, channels, outputs, image, size, stride, padding, dilation, groups)


def test_conv_with_few_channels(case):
    n, *image = case.shape(40, 33, 33, volume=12_000)
    size, padding = two(case, 2, 5), two(case, 0, 2)
    channels, outputs = case.pick(1, 1, 2, 3, 6), case.size(34)
    check_conv(case, n, channels, outputs, room(image, size, padding), size, 1, padding)


def test_conv_3x3_with_many_channels(case):
    """Winograd's algorithm takes these, if the batch is large enough."""
    channels, outputs = (case.size(80 if case.large else 34, 12) for _ in range(2))
    image = two(case, 6, 19)
    n = math.ceil(case.pick(8, 17, 17, 17, 25) * max(channels, outputs, 24) / math.prod(image))
    check_conv(case, n, channels, outputs, image, (3, 3), 1, case.pick(1, two(case, 0, 3)))


def test_conv_1x1(case):
    n, channels, outputs, *image = case.shape(20, 300, 300, 14, 14, volume=3_000_000)
    check_conv(case, n, channels, outputs, image, (1, 1), two(case, 1, 2), case.pick(0, 0, 0, 1))


def test_conv_depthwise(case):
    n, groups, *image = case.shape(20, 100, 24, 24, volume=60_000)
    size, stride = case.pick((3, 3), two(case, 1, 5)), two(case, 1, 2)
    padding, dilation = two(case, 0, 3), two(case, 1, 2)
    image = room(image, size, padding, dilation)
    check_conv(case, n, 1, case.pick(1, 1, 1, 2), image, size, stride, padding, dilation, groups)


@pytest.mark.parametrize(
    "layer",
    [  # images, channels, outputs, image size, kernel size, stride, padding
        (16, 1, 6, 28, 5, 1, 2),
        (16, 6, 16, 14, 5, 1, 0),
        (8, 1, 32, 28, 3, 1, 1),
        (3, 32, 32, 28, 3, 1, 1),
        (6, 32, 64, 14, 3, 1, 1),
        (44, 12, 16, 24, 3, 1, 1),
        (1, 3, 64, 40, 7, 2, 3),
        (2, 270, 260, 4, 3, 2, 1),
    ],
    ids=str,
)
def test_conv_layers_of_real_networks(fixed_case, layer):
    n, channels, outputs, image, size, *options = layer
    check_conv(fixed_case, n, channels, outputs, (image, image), (size, size), *options)


def pooling(case):
    n, channels, *image = case.shape(20, 100, 30, 30, volume=100_000)
    if case.pick(True, False, False):
        return n, channels, image, (2, 2), (2, 2), (0, 0)
    size = two(case, 1, 4)
    return n, channels, image, size, two(case, 1, 4), [case.between(0, k // 2) for k in size]


def test_max_pool(case):
    n, channels, image, size, stride, padding = pooling(case)
    dilation, ceil_mode = two(case, 1, case.pick(1, 1, 2)), case.pick(False, False, True)
    x = case.values(n, channels, *room(image, size, padding, dilation))
    if case.pick(True, False):  # ties, as after a ReLU, and windows with nothing finite
        x = case.stored(np.where(x > 0.5, x.round(), case.pick(0, -np.inf)).astype(x.dtype))
    case.check(lambda x: F.max_pool2d(x, size, stride, padding, dilation, ceil_mode), x)


def test_avg_pool(case):
    n, channels, image, size, stride, padding = pooling(case)
    options = case.pick(False, True), case.pick(False, True), case.pick(None, None, 3)
    x = case.values(n, channels, *room(image, size, padding))
    case.check(lambda x: F.avg_pool2d(x, size, stride, padding, *options), x)


def test_adaptive_avg_pool(case):
    size = case.pick(1, two(case, 1, 9))
    x = case.values(*case.shape(20, 100, 30, 30, volume=60_000))
    case.check(lambda x: F.adaptive_avg_pool2d(x, size), x)


def test_no_images(fixed_case):
    x = fixed_case.values(0, 4, 6, 6)
    for pool in (F.max_pool2d, F.avg_pool2d, F.adaptive_avg_pool2d):
        fixed_case.check(lambda x, pool=pool: pool(x, 2), x)
    check_conv(fixed_case, 0, 4, 3, (6, 6), (3, 3))
    check_conv(fixed_case, 0, 1, 1, (6, 6), (3, 3), groups=4)


def test_a_block_of_layers(case):
    """One kernel's output, in whatever layout it chose, is the next one's input."""
    # Rounding could tip a ReLU or a maximum the other way among very many float32 values.
    volume = 40_000 if case.dtype == "float64" else 6000
    n, outputs, *image = case.shape(12, 40, 20, 20, volume=volume)
    n, channels, image = n + 1, case.pick(1, 3, 16), [length + 3 for length in image]
    activation, pool = case.pick(F.relu, F.relu, F.sigmoid), case.pick(F.max_pool2d, F.avg_pool2d)
    residual = case.pick(False, False, True)

    def block(x, weight, gamma, beta, bias):
        y = F.conv2d(x, weight / 4, bias, padding=1)
        z = F.batch_norm(y, None, None, gamma, beta, training=True)
        return pool(activation(z + y if residual else z), 2).flatten(1)

    shapes = (n, channels, *image), (outputs, channels, 3, 3), outputs, outputs, outputs
    case.check(block, *(case.rng.standard_normal(shape).astype(case.dtype) for shape in shapes))
