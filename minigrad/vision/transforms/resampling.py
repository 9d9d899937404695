"""Edits that read between pixels: resizing and rotating."""

import enum
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine import Array
from minigrad.vision.transforms.cutting import crop
from minigrad.vision.transforms.kinds import (
    Frame,
    Sizes,
    computed,
    fill_for_picture,
    fill_for_pixels,
    frame_of,
    repeated,
)

_PILLOW_FILTERS = ["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]  # by number


class InterpolationMode(enum.Enum):
    """How to read between pixels. Pillow's constants are accepted in their place."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        return cls(_PILLOW_FILTERS[value]) if value in range(len(_PILLOW_FILTERS)) else None


NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR


def _filter(mode: str) -> int:
    return _PILLOW_FILTERS.index(mode.removesuffix("-exact"))


def resize(
    img: Any,
    size: Sizes,
    interpolation: Any = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    """To (height, width). One number is the shorter side, while the longer is within `max_size`."""
    frame = resized_frame(frame_of(img), size, max_size)
    mode = InterpolationMode(interpolation).value
    return computed(
        img,
        lambda pixels: _resize(pixels, frame, mode, bool(antialias)),
        lambda picture: picture.resize(frame[::-1], _filter(mode)),
    )


def resized_frame(frame: Frame, size: Sizes, max_size: int | None) -> Frame:
    height, width = repeated(size, 2)
    if min(height, width, *frame) < 1:
        raise ValueError(f"cannot resize an image of {tuple(frame)} to {size}")
    if isinstance(size, tuple | list) and len(size) == 2:
        if max_size is not None:
            raise ValueError("max_size goes with one size, not with (height, width)")
        return Frame(height, width)
    short, long = height, int(height * max(frame) / min(frame))
    if max_size is not None:
        if max_size <= short:
            raise ValueError(f"max_size must be more than the size, {short}, not {max_size}")
        if long > max_size:
            short, long = int(max_size * short / long), max_size
    return Frame(long, short) if frame.width <= frame.height else Frame(short, long)


def resized_crop(
    img: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Sizes,
    interpolation: Any = BILINEAR,
    antialias: bool | None = True,
) -> Any:
    """`crop`, then `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation, None, antialias)


def _resize(pixels: Array, frame: Frame, mode: str, antialias: bool) -> Array:
    from PIL import Image

    *others, height, width = pixels.shape
    if (height, width) == frame:
        return pixels
    if mode.startswith("nearest"):
        for axis, old, new in (-2, height, frame.height), (-1, width, frame.width):
            places = np.arange(new, dtype=np.float32) + (0.5 if mode == "nearest-exact" else 0)
            pixels = pixels.take((places * np.float32(old / new)).astype(int), axis, mode="clip")
        return pixels
    if mode != "bilinear" and not (mode == "bicubic" and antialias):
        raise NotImplementedError("tensors are resized by nearest, bilinear or antialiased bicubic")
    planes = map(Image.fromarray, pixels.reshape(-1, height, width).astype(np.float32, copy=False))
    size, whole = (frame.width, frame.height), (0, 0, width, height)
    resized = [
        plane.resize(size, _filter(mode))
        if antialias
        else plane.transform(size, Image.Transform.EXTENT, whole, _filter(mode))
        for plane in planes
    ]
    return _rounded(np.array(resized).reshape(*others, *frame), pixels.dtype)


def rotate(
    img: Any,
    angle: float,
    interpolation: Any = NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Any = None,
) -> Any:
    """Anticlockwise, in degrees, about `center` (x, y). `expand` makes room for the corners."""
    mode = InterpolationMode(interpolation).value
    return computed(
        img,
        lambda pixels: _rotate(pixels, math.radians(angle), mode, expand, center, fill),
        lambda picture: picture.rotate(
            angle, _filter(mode), expand, center, fillcolor=fill_for_picture(fill, picture)
        ),
    )


def _rotate(pixels: Array, angle: float, mode: str, expand: bool, center: Any, fill: Any) -> Array:
    if mode not in ("nearest", "bilinear"):
        raise ValueError(f"tensors are rotated by nearest or bilinear, not {mode}")
    height, width = pixels.shape[-2:]
    # A point is x + iy from the image's middle, so turning it is a multiplication.
    half, turn = complex(width, height) / 2, complex(math.cos(angle), math.sin(angle))
    pivot = 0 if center is None else complex(*center) - half
    columns, rows = width, height
    if expand:
        corners = np.array([half, -half, half.conjugate(), -half.conjugate()])
        corners = (corners - pivot) * turn + pivot + half
        ends = np.trunc(np.array([corners.real, corners.imag]).round(5) * 1e4) / 1e4
        columns, rows = map(int, np.ceil(ends.max(1)) - np.floor(ends.min(1)))
    points = np.arange(columns) + 1j * np.arange(rows)[:, None] - complex(columns - 1, rows - 1) / 2
    sources = (points - pivot) * turn + pivot + half - (0.5 + 0.5j)  # in rows and columns

    def read(image: Array, fill: Any) -> Any:
        """At the sources. Whatever is outside reads a border of `fill`."""
        bordered = np.empty((*image.shape[:-2], height + 2, width + 2), image.dtype)
        bordered[...] = fill_for_pixels(fill)
        bordered[..., 1:-1, 1:-1] = image

        def at(y: Array, x: Array) -> Any:
            places = (y.clip(-1, height) + 1) * (width + 2) + x.clip(-1, width) + 1
            return bordered.reshape(*image.shape[:-2], -1).take(places.astype(int), -1)

        if mode == "nearest":
            past_half = 0.5 + 1e-9  # so that ties all go one way, whatever the rounding
            return at(np.floor(sources.imag + past_half), np.floor(sources.real + past_half))
        (y, down), (x, across) = np.divmod(sources.imag, 1), np.divmod(sources.real, 1)
        upper, lower = ((1 - across) * at(row, x) + across * at(row, x + 1) for row in (y, y + 1))
        return (1 - down) * upper + down * lower

    if mode == "nearest" or fill is None:
        return _rounded(read(pixels, fill), pixels.dtype)
    covered = read(np.ones((height, width)), 0)  # torchvision fades the edge a second time
    return _rounded(covered * read(pixels, 0) + (1 - covered) * fill_for_pixels(fill), pixels.dtype)


def _rounded(values: Array, dtype: Any) -> Array:
    if dtype.kind in "iu" and values.dtype != dtype:
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)
