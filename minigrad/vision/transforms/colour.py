"""Edits of colour. For brightness, contrast and saturation, a factor of 1 changes nothing."""

from typing import Any

import numpy as np

from minigrad.engine import Array
from minigrad.vision.transforms.kinds import Transform, computed


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """Grey, in one channel or three equal ones. As in torchvision, a grey tensor stays as it is."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels must be 1 or 3, not {num_output_channels}")
    return computed(
        img,
        lambda pixels: _grey(pixels).repeat(min(num_output_channels, pixels.shape[-3]), -3),
        lambda picture: picture.convert("L").convert("L" if num_output_channels == 1 else "RGB"),
    )


to_grayscale = rgb_to_grayscale


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """A factor of 0 gives black."""
    return _blend(img, "Brightness", brightness_factor, lambda pixels: 0)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """A factor of 0 gives the mean grey everywhere."""
    return _blend(
        img, "Contrast", contrast_factor, lambda x: _floats(_grey(x)).mean((-2, -1), keepdims=True)
    )


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """A factor of 0 gives the grey image."""
    return _blend(img, "Color", saturation_factor, _grey)


def _blend(image: Any, enhancer: str, factor: float, other: Transform) -> Any:
    """factor · image + (1 - factor) · other(image), which Pillow's `enhancer` computes too."""
    factor = float(factor)
    if not factor >= 0:
        raise ValueError(f"the factor must be at least 0, not {factor}")

    def on_pixels(pixels: Array) -> Any:
        floats, base = _floats(pixels), other(pixels)
        if base is pixels:  # the saturation of grey
            return pixels
        blend = factor * floats + (1 - factor) * np.asarray(base, floats.dtype)
        return blend.clip(0, _white(pixels)).astype(pixels.dtype)

    def on_picture(picture: Any) -> Any:
        from PIL import ImageEnhance

        return getattr(ImageEnhance, enhancer)(picture).enhance(factor)

    return computed(image, on_pixels, on_picture)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Go round the colour wheel by this share of a turn, from -0.5 to 0.5."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor must be from -0.5 to 0.5, not {hue_factor}")

    def on_pixels(pixels: Array) -> Any:
        if _grey(pixels) is pixels:
            return pixels
        rgb = _floats(pixels) / _white(pixels)
        red, green, blue = np.split(rgb, 3, -3)
        high = rgb.max(-3, keepdims=True)
        spread = high - rgb.min(-3, keepdims=True)
        # The wheel has six sectors, with red at 0, green at 2 and blue at 4.
        by_highest = [green - blue, blue - red + 2 * spread, red - green + 4 * spread]
        hue = np.choose(rgb.argmax(-3, keepdims=True), by_highest) / (spread + (spread == 0))
        sector = (hue + 6 * float(hue_factor) + np.array([5, 3, 1], rgb.dtype)[:, None, None]) % 6
        rgb = high - spread * np.minimum(sector, 4 - sector).clip(0, 1)
        scale = 1 if pixels.dtype.kind == "f" else _white(pixels) + 0.999
        return (rgb * scale).astype(pixels.dtype)

    def on_picture(picture: Any) -> Any:
        if len(picture.getbands()) == 1 and picture.mode != "P":
            return picture.copy()
        same = list(range(256))
        shift = int(hue_factor * 255)
        turned = picture.convert("HSV").point(same[shift:] + same[:shift] + same + same)
        return turned.convert(picture.mode)

    return computed(img, on_pixels, on_picture)


def _grey(pixels: Array) -> Any:
    if pixels.ndim < 3 or pixels.shape[-3] not in (1, 3):
        raise TypeError(f"expected (..., C, H, W) with 1 or 3 channels, not shape {pixels.shape}")
    if pixels.shape[-3] == 1:
        return pixels
    red, green, blue = np.split(_floats(pixels), 3, -3)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).astype(pixels.dtype)


def _floats(pixels: Array) -> Array:
    return pixels if pixels.dtype.kind == "f" else pixels.astype(np.float32)


def _white(pixels: Array) -> int:
    return 1 if pixels.dtype.kind == "f" else int(np.iinfo(pixels.dtype).max)
