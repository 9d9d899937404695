"""Showing a batch of images as one picture."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine import compute
from minigrad.ops.shape import stack
from minigrad.tensors.creation import from_numpy
from minigrad.tensors.tensor import Tensor
from minigrad.vision.transforms.kinds import to_pil_image


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Lay images (N, C, H, W) out in rows of `nrow`; grey images get three equal channels.

    `normalize` maps `value_range`, or else the values found, to 0..1: for each image alone if
    `scale_each`.
    """
    images = tensor if isinstance(tensor, Tensor) else stack(list(tensor))
    return compute(_grid, images, nrow, padding, normalize, value_range, scale_each, pad_value)


def save_image(
    tensor: Tensor | Sequence[Tensor], fp: Any, format: str | None = None, **options: Any
) -> None:
    """Write `make_grid(tensor, **options)`, whose values go from 0 to 1, to a path or a file."""
    pixels = make_grid(tensor, **options).array
    to_pil_image(from_numpy((pixels * 255 + 0.5).clip(0, 255).astype(np.uint8))).save(fp, format)


def _grid(images: Any, nrow: int, padding: int, *options: Any) -> Any:
    normalize, value_range, scale_each, pad_value = options
    if not 2 <= images.ndim <= 4 or images.size == 0 or nrow < 1:
        raise ValueError(f"cannot lay out shape {images.shape} in rows of {nrow} images (C, H, W)")
    images = np.array(images, ndmin=4)
    if images.shape[1] == 1:
        images = images.repeat(3, axis=1)
    if normalize:
        images = images if images.dtype.kind == "f" else images.astype(np.float32)
        axes = (1, 2, 3) if scale_each else None
        low, high = value_range or (
            images.min(axes, keepdims=True),
            images.max(axes, keepdims=True),
        )
        scaled = (images.clip(low, high) - low) / np.maximum(high - low, 1e-5)
        images = scaled.astype(images.dtype)

    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    columns = min(nrow, count)
    down, across = height + padding, width + padding
    shape = channels, padding + down * math.ceil(count / columns), padding + across * columns
    grid = np.full(shape, pad_value, images.dtype)
    for i, image in enumerate(images):
        top, left = padding + down * (i // columns), padding + across * (i % columns)
        grid[:, top : top + height, left : left + width] = image
    return grid
