"""An output of a 3x3 convolution is made of its own window, whatever lies around it."""

import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import grad
from minigrad.nn import functional as F
from minigrad.ops.conv import WinogradConv2d
from minigrad.ops.windows import Window
from minigrad.vision import sources

pytestmark = pytest.mark.usefixtures("build")
PLACES = [(0, 0), (8, 8), (8, 9), (9, 8), (9, 9), (16, 17)]


@pytest.fixture(params=[(16, 16), (13, 40), (3, 16)], ids=str)
def layer(request):
    minigrad.manual_seed(0)
    conv = nn.Conv2d(*request.param, 3, padding=1)
    window = Window((3, 3), (1, 1), (1, 1))
    assert WinogradConv2d.suits((conv.in_channels, 17, 18), conv.weight.shape, window) == (
        conv.in_channels > 3
    )
    return conv


def images(layer):
    return minigrad.randn(2, layer.in_channels, 17, 18)


def around(row, column):
    near = np.zeros((17, 18), bool)
    near[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = True
    return near


@pytest.mark.parametrize("place", PLACES, ids=str)
def test_the_receptive_field_is_the_window(layer, place):
    x = images(layer).requires_grad_()
    (dx,) = grad(layer(x)[(1, 5, *place)], x)
    assert np.array_equal(dx[1].numpy().any(0), around(*place)) and not dx[0].any()


@pytest.mark.parametrize("outlier", [1e6, np.inf, np.nan])
def test_an_outlier_stays_in_its_windows(layer, outlier):
    x = images(layer)
    before = layer(x).detach().numpy()
    for place in PLACES:
        changed = x.clone()
        changed[(1, 2, *place)] = outlier
        moved = layer(changed).detach().numpy() != before
        assert np.array_equal(moved[1].any(0), around(*place)) and not moved[0].any()


def test_flat_regions_are_flat_and_zeros_give_the_bias(layer):
    x = images(layer)
    x[0, :, 3:12, 4:13], x[1, :, 4:13, 3:12] = minigrad.randn(layer.in_channels, 1, 1), 0
    y = layer(x)
    assert (y[0, :, 4:11, 5:12] == y[0, :, 4:5, 5:6]).all()
    assert (y[1, :, 5:12, 4:11] == layer.bias.view(-1, 1, 1)).all()


@pytest.mark.parametrize("row", [8, 9])
def test_masked_taps_leak_nothing(layer, row):
    x = images(layer).requires_grad_()
    layer.weight.data[:, :, 2] = 0
    changed = x.detach().clone()
    changed[:, :, row:] += 100
    assert layer(changed)[:, :, :row].equal(layer(x)[:, :, :row])
    assert not grad(layer(x)[:, :, :row].sum(), x)[0][:, :, row:].any()


def test_one_masked_tap_leaks_nothing(layer):
    x = images(layer).requires_grad_()
    layer.weight.data[5, 2, 1, 1] = 0
    for place in PLACES:
        assert grad(layer(x)[(1, 5, *place)], x)[0][(1, 2, *place)] == 0


@pytest.mark.parametrize("black_and_white", [False, True])
def test_a_digit_has_one_gradient_in_any_batch(black_and_white):
    minigrad.manual_seed(0)
    pixels = minigrad.tensor(sources.sample().train_images[:32, None])
    digits = (pixels > 127).float() if black_and_white else pixels / 255
    first, second = nn.Conv2d(1, 32, 3), nn.Conv2d(32, 64, 3)
    weights = minigrad.randn(64, 12, 12)

    def gradient(x):
        features = F.max_pool2d(second(first(x.requires_grad_()).relu()).relu(), 2)
        return grad((features * weights).sum(), x)[0]

    together = gradient(digits.clone())
    for i in (0, 13, 31):
        assert gradient(digits[i : i + 1].clone())[0].allclose(together[i], 0, 1e-6)


@pytest.mark.parametrize(
    ("channels", "outputs", "side", "stride"), [(32, 64, 7, 1), (300, 8, 4, 2), (64, 9, 3, 1)]
)
def test_an_image_has_the_same_bits_in_any_batch(channels, outputs, side, stride):
    minigrad.manual_seed(0)
    conv = nn.Conv2d(channels, outputs, 3, stride, bias=False)
    x = minigrad.randn(9000 // side**2 * 9, channels, side, side)
    together = conv(x)
    for count in (1, 2, 5):
        assert conv(x[-count:]).equal(together[-count:])
