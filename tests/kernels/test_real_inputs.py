"""Every kernel on the inputs that people have, with an allowance for each element of its own."""

import operator

import numpy as np
import pytest

import minigrad
from minigrad.nn import functional as F
from tests.kernels.cases import by_element, by_terms
from tests.kernels.inputs import FAMILIES
from tests.kernels.test_elementwise import ACTIVATIONS, any_shape
from tests.kernels.test_windows import pooling, room, two

LONG = 100_003


@pytest.fixture
def real(case, request):
    """Makes an input. Every family meets both dtypes within twelve cases."""
    family = FAMILIES[request.node.callspec.params["case"] // 2 % len(FAMILIES)]
    return lambda *shape: case.stored(family(case.rng, shape).astype(case.dtype))


def sometimes_long(case, shape):
    """Now and then one very long axis, beside short ones."""
    if case.pick(True, True, True, False):
        return shape
    long = case.between(0, len(shape) - 1)
    return [2 * LONG // 2 ** (len(shape) - 1) if i == long else 2 for i in range(len(shape))]


def test_activations(case, real):
    case.check(case.pick(*ACTIVATIONS), real(*any_shape(case)), scales=by_element)


def test_arithmetic(case, real):
    shape, function = any_shape(case), case.pick(operator.add, operator.mul)
    case.check(function, real(*shape), case.values(shape[-1]), scales=by_terms)


def test_sums_and_means(case, real):
    shape, function = sometimes_long(case, any_shape(case)), case.pick(minigrad.sum, minigrad.mean)
    dims = case.rng.permutation(len(shape))[: case.between(1, len(shape))].tolist()
    case.check(lambda x: function(x, dims), real(*shape), scales=by_terms)


def test_linear(case, real):
    n, k, m = sometimes_long(case, case.shape(300, 800, 100, volume=3_000_000))
    case.check(F.linear, real(n, k), case.values(m, k), case.maybe(m), scales=by_terms)


def test_embedding(case, real):
    indices = case.rng.zipf(1.5, case.pick(50, 3000, LONG)) % 40  # as words are spread
    case.check(F.embedding, indices, real(40, case.size(9)), scales=by_terms)


def test_cross_entropy(case, real):
    n, classes = sometimes_long(case, case.shape(500, 1100, volume=60_000))
    case.check(
        lambda x, y: F.cross_entropy(x, y, reduction="none"),
        real(n, classes),
        case.rng.integers(0, classes, n),
        scales=by_element,
    )


def check_conv(case, x, outputs, size, padding, groups=1):
    """An output depends only on its window. Within it, taps may be mixed, as Winograd does."""
    weight = case.values(outputs, x.shape[1] // groups, *size)

    def over_taps(array):
        return np.broadcast_to(array.max((2, 3), keepdims=True), array.shape)

    def scales(run, expected):
        sizes = run(lambda array: over_taps(abs(array)) if array is weight else abs(array))
        is_weight = [i > 0 and size.shape == weight.shape for i, size in enumerate(sizes)]
        return [over_taps(size) if mixed else size for size, mixed in zip(sizes, is_weight)]

    case.check(
        lambda *inputs: F.conv2d(*inputs, padding=padding, groups=groups),
        *(x, weight, case.maybe(outputs)),
        scales=scales,
        infinity_may_be_nan=True,
    )


def test_conv(case, real):
    n, channels, *image = sometimes_long(case, case.shape(8, 8, 30, 30, volume=20_000))
    size, padding = two(case, 1, 3), two(case, 0, 2)
    check_conv(case, real(n, channels, *room(image, size, padding)), case.size(9), size, padding)


def test_conv_3x3_with_many_channels(case, real):
    x = real(case.between(2, 3), case.between(12, 20), *two(case, 17, 28))
    check_conv(case, x, case.between(12, 20), (3, 3), case.pick(1, 1, 0))


def test_conv_depthwise(case, real):
    n, groups, *image = sometimes_long(case, case.shape(8, 40, 30, 30, volume=30_000))
    size, padding = case.pick((3, 3), (3, 3), (9, 9)), two(case, 0, 2)
    if max(n, groups, *image) > 1000:
        size = 2, 2
    check_conv(case, real(n, groups, *room(image, size, padding)), groups, size, padding, groups)


def test_max_pool(case, real):
    n, channels, image, size, stride, padding = pooling(case)
    x = real(n, channels, *room(image, size, padding))
    case.check(lambda x: F.max_pool2d(x, size, stride, padding), x, scales=by_element)


def test_avg_pool(case, real):
    n, channels, image, size, stride, padding = pooling(case)
    x = real(n, channels, *room(image, size, padding))
    case.check(lambda x: F.avg_pool2d(x, size, stride, padding), x, scales=by_terms)


def test_adaptive_avg_pool(case, real):
    size, shape = two(case, 1, 3), sometimes_long(case, case.shape(8, 40, 60, 60, volume=60_000))
    case.check(lambda x: F.adaptive_avg_pool2d(x, size), real(*shape), scales=by_terms)


@pytest.mark.parametrize("kind", ["batch", "group", "layer"])
def test_normalization(case, real, kind):
    n, groups, length = sometimes_long(case, case.shape(60, 20, 200, volume=60_000))
    shape = n + 1, 2 * groups, length + 7
    normalize, blocks, axes = {
        "batch": (lambda x, *a: F.batch_norm(x, None, None, *a, True), shape, (0, 2)),
        "group": (lambda x, *a: F.group_norm(x, groups, *a), (shape[0], groups, -1), 2),
        "layer": (lambda x, *a: F.layer_norm(x, shape[2:], *a), shape, 2),
    }[kind]

    def by_group(array):
        """Values that are normalised together share a scale. So do a parameter's."""
        sizes = np.where(np.isfinite(array), abs(array), 0)
        if array.shape != shape:
            return sizes.max(initial=1)
        sizes = sizes.reshape(blocks)
        largest = sizes.max(axes, keepdims=True, initial=1)
        return np.broadcast_to(largest, sizes.shape).reshape(shape)

    count = shape[2 if kind == "layer" else 1]
    case.check(
        normalize,
        *(real(*shape), case.maybe(count), case.maybe(count)),
        scales=lambda run, expected: map(by_group, expected),
    )
