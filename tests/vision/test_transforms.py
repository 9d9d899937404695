import numpy as np
import pytest

import minigrad
from minigrad.vision import transforms as T
from minigrad.vision.utils import make_grid

IMAGE = np.array([[10, 20, 30], [40, 50, 255]], np.uint8)
COLOUR = np.stack([IMAGE, IMAGE // 2, IMAGE // 5], axis=-1)


def test_to_tensor_scales_only_bytes_and_puts_channels_first():
    grey, colour = T.ToTensor()(IMAGE), T.ToTensor()(COLOUR)
    assert grey.dtype == minigrad.float32
    assert np.array_equal(grey.numpy(), IMAGE[None] / np.float32(255))
    assert np.array_equal(colour.numpy()[1], IMAGE // 2 / np.float32(255))
    assert T.ToTensor()(IMAGE.astype(float)).tolist() == [IMAGE.tolist()]


def test_normalize_is_by_channel_and_has_a_gradient():
    x = minigrad.ones(2, 1, 1, requires_grad=True)
    y = T.Normalize([0.5, 3], minigrad.tensor([0.25, 2]))(x)
    y.sum().backward()
    assert y.flatten().tolist() == [2, -1] and x.grad.flatten().tolist() == [4, 0.5]
    z = minigrad.ones(1, 1, 1)
    assert T.Normalize(0.5, 2, inplace=True)(z) is z and z.item() == 0.25


@pytest.mark.parametrize(
    ("pad", "expected"),
    [
        (T.Pad(1, 7), np.pad(IMAGE, 1, constant_values=7)),
        (T.Pad((2, 1)), np.pad(IMAGE, [(1, 1), (2, 2)])),
        (T.Pad((1, 2, 3, 4)), np.pad(IMAGE, [(2, 4), (1, 3)])),
        (T.Pad((-1, 0, 1, -1)), [[20, 30, 0]]),
        (T.Pad((1, 0), padding_mode="reflect"), [[20, 10, 20, 30, 20], [50, 40, 50, 255, 50]]),
    ],
)
def test_pad(pad, expected):
    assert np.array_equal(pad(IMAGE), expected)
    assert np.array_equal(pad(minigrad.tensor(IMAGE[None])).numpy()[0], expected)
    assert np.array_equal(pad(COLOUR)[..., 0], expected)


def test_random_crop_reaches_every_window():
    minigrad.manual_seed(0)
    windows = {tuple(T.RandomCrop((1, 2))(IMAGE).ravel()) for _ in range(60)}
    assert windows == {(10, 20), (20, 30), (40, 50), (50, 255)}
    assert T.RandomCrop(4, pad_if_needed=True)(IMAGE).shape == (4, 4)


def test_flip_follows_its_probability():
    minigrad.manual_seed(0)
    assert np.array_equal(T.RandomHorizontalFlip(1)(COLOUR), COLOUR[:, ::-1])
    assert 70 < sum(T.RandomHorizontalFlip(0.25)(IMAGE)[0, 0] == 30 for _ in range(400)) < 130


def test_color_jitter():
    assert T.ColorJitter(brightness=(2, 2))(IMAGE).tolist() == [[20, 40, 60], [80, 100, 255]]
    assert T.ColorJitter(contrast=(0, 0))(IMAGE).tolist() == [[68] * 3] * 2
    red = minigrad.tensor([1.0, 0, 0]).view(3, 1, 1)
    grey = T.ColorJitter(contrast=(0, 0))(red)
    assert grey.dtype == minigrad.float32 and grey.numpy() == pytest.approx(0.2989)
    minigrad.manual_seed(0)
    values = [T.ColorJitter(0.5)(IMAGE)[1, 0] for _ in range(300)]
    assert 20 <= min(values) < 22 and 58 < max(values) <= 60


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (T.CenterCrop((2, 1)), [[20], [50]]),
        (T.CenterCrop((3, 4)), [[10, 20, 30, 0], [40, 50, 255, 0], [0, 0, 0, 0]]),
        (T.RandomVerticalFlip(1), IMAGE[::-1]),
        (T.Resize(4, T.InterpolationMode.NEAREST), IMAGE.repeat(2, 0).repeat(2, 1)),
        (T.Resize((1, 3)), [[25, 35, 143]]),
        (T.RandomResizedCrop((2, 3), (1, 1), (1.5, 1.5)), IMAGE),
        (T.RandomRotation((180, 180)), IMAGE[::-1, ::-1]),
        (T.Grayscale(), IMAGE),
    ],
)
def test_each_kind_of_image_stays_its_kind(transform, expected):
    tensor = minigrad.tensor(IMAGE[None])
    array, picture = transform(IMAGE), transform(T.ToPILImage()(tensor))
    assert np.array_equal(array, expected) and not np.shares_memory(array, IMAGE)
    assert picture.mode == "L" and np.array_equal(picture, expected)
    assert transform(tensor.float()).numpy()[0] == pytest.approx(np.array(expected), abs=0.5)


def test_a_quarter_turn_of_a_tensor_keeps_every_pixel():
    turned = T.functional.rotate(minigrad.tensor(IMAGE[None]), 90, expand=True).numpy()
    assert turned[turned > 0].tolist() == np.rot90(IMAGE).ravel().tolist()


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: T.ToTensor()(minigrad.ones(2, 2)), TypeError, "already a tensor"),
        (lambda: T.Normalize(0, 1)(IMAGE), TypeError, "ToTensor"),
        (lambda: T.Normalize(0, 0)(minigrad.ones(1, 2, 2)), ValueError, "std of 0"),
        (lambda: T.Normalize([0] * 3, [1] * 3)(minigrad.ones(1, 2, 2)), RuntimeError, "3 means"),
        (lambda: T.Pad((1, 2, 3)), ValueError, "1, 2 or 4"),
        (lambda: T.RandomCrop(3)(IMAGE), ValueError, "cannot crop"),
        (lambda: T.Resize(224, 224), ValueError, "with a pair"),
        (lambda: T.Resize(0)(IMAGE), ValueError, "cannot resize"),
        (lambda: T.Resize(4)("cat.jpg"), TypeError, "not str"),
        (lambda: T.ToPILImage()(minigrad.ones(9, 9, 3)), ValueError, "1 to 4 channels"),
        (lambda: T.RandomRotation(-5), ValueError, "at least 0"),
        (lambda: T.ColorJitter(-1), ValueError, "at least 0"),
        (lambda: T.ColorJitter(hue=0.6), ValueError, "-0.5 to 0.5"),
        (lambda: T.Pad(1)(minigrad.ones(1, 2, 2).requires_grad_()), NotImplementedError, "detach"),
    ],
)
def test_errors(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_make_grid():
    images = minigrad.tensor([1.0, 2, 5]).view(3, 1, 1, 1)
    border = [9] * 5
    expected = [border, [9, 1, 9, 2, 9], border, [9, 5, 9, 9, 9], border]
    assert make_grid(images, nrow=2, padding=1, pad_value=9).tolist() == [expected] * 3
    assert make_grid(list(images), padding=0, normalize=True)[0].tolist() == [[0, 0.25, 1]]
    clipped = make_grid(images, padding=0, normalize=True, value_range=(0, 4))
    assert clipped[0].tolist() == [[0.25, 0.5, 1]] and images[2].item() == 5
    pairs = minigrad.tensor([1.0, 2, 10, 30]).view(2, 1, 1, 2)
    assert make_grid(pairs, 8, 0, normalize=True, scale_each=True)[0].tolist() == [[0, 1, 0, 1]]
    assert make_grid(minigrad.ones(4, 5)).shape == (3, 4, 5)
