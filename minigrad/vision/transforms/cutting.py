"""Edits that only move pixels: padding, cropping and flipping."""

from typing import Any

import numpy as np

from minigrad.engine import Array
from minigrad.vision.transforms.kinds import (
    Frame,
    Sizes,
    fill_for_picture,
    fill_for_pixels,
    frame_of,
    moved,
    repeated,
)


def hflip(img: Any) -> Any:
    """Mirror left and right."""
    return moved(img, lambda pixels: pixels[..., ::-1], lambda picture: picture.transpose(0))


def vflip(img: Any) -> Any:
    """Mirror top and bottom."""
    return moved(img, lambda pixels: pixels[..., ::-1, :], lambda picture: picture.transpose(1))


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """Cut out a window. What lies outside the image is 0."""
    top, left, height, width = map(int, (top, left, height, width))
    return moved(
        img,
        lambda pixels: _window(pixels, top, left, height, width, 0),
        lambda picture: picture.crop((left, top, left + width, top + height)),
    )


def center_crop(img: Any, output_size: Sizes) -> Any:
    """Cut out the middle: one size, or (height, width)."""
    height, width = repeated(output_size, 2)
    frame = frame_of(img)
    halves = (frame.height - height) / 2, (frame.width - width) / 2
    top, left = (round(half) if half >= 0 else int(half) for half in halves)
    return crop(img, top, left, height, width)


def pad(img: Any, padding: Sizes, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom).
    A negative width crops."""
    check_padding(padding, padding_mode)
    left, top, right, bottom = repeated(padding, 4)

    def on_pixels(pixels: Array) -> Array:
        *others, height, width = pixels.shape
        if padding_mode == "constant":
            return _window(pixels, -top, -left, top + height + bottom, left + width + right, fill)
        kept = pixels[..., max(-top, 0) : height + bottom, max(-left, 0) : width + right]
        widths = np.maximum([(0, 0)] * len(others) + [(top, bottom), (left, right)], 0)
        return np.pad(kept, widths, padding_mode)  # type: ignore[call-overload, no-any-return]

    def on_picture(picture: Any) -> Any:
        from PIL import Image, ImageOps

        if padding_mode == "constant":
            colour = fill_for_picture(fill, picture)
            return ImageOps.expand(picture, (left, top, right, bottom), colour)
        padded = Image.fromarray(pad(np.asarray(picture), padding, fill, padding_mode))
        if picture.mode == "P":
            padded.putpalette(picture.getpalette())
        return padded

    return moved(img, on_pixels, on_picture)


def check_padding(padding: Sizes, mode: str) -> None:
    if isinstance(padding, tuple | list) and len(padding) not in (1, 2, 4):
        raise ValueError(f"padding must be 1, 2 or 4 numbers, not {padding}")
    if mode not in ("constant", "edge", "reflect", "symmetric"):
        raise ValueError("padding_mode must be constant, edge, reflect or symmetric")


def padded_frame(frame: Frame, padding: Sizes) -> Frame:
    left, top, right, bottom = repeated(padding, 4)
    return Frame(top + frame.height + bottom, left + frame.width + right)


def _window(pixels: Array, top: int, left: int, height: int, width: int, fill: Any) -> Array:
    inside = pixels[..., max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    *others, rows, columns = inside.shape
    if (rows, columns) == (height, width):
        return inside
    window = np.empty_like(pixels, shape=(*others, height, width))
    window[...] = fill_for_pixels(fill)
    top, left = max(-top, 0), max(-left, 0)
    window[..., top : top + rows, left : left + columns] = inside
    return window
