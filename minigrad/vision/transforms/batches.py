"""Transforming a whole batch, with the bits and the random draws of one image at a time."""

from typing import Any

import numpy as np

from minigrad.engine import Array
from minigrad.tensors.tensor import Tensor
from minigrad.vision.transforms.kinds import (
    Transform,
    pixels_of,
    scaled,
    stands_for_picture,
    to_pil_image,
)
from minigrad.vision.transforms.preparing import Compose, Normalize, Step, ToPILImage, ToTensor


def steps_of(transform: Any) -> list[Any]:
    if type(transform) is Compose:
        return [step for part in transform.transforms for step in steps_of(part)]
    return [transform]


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith(f"{__package__}.")


def check_made(transform: Any) -> None:
    for step in steps_of(transform):
        if isinstance(step, type) and _is_ours(step):
            raise TypeError(f"write {step.__name__}(), with parentheses")


def is_known(step: Any) -> bool:
    """A subclass is not: it may do anything."""
    return isinstance(step, Step) and _is_ours(type(step))


def on_whole_batch(transform: Transform | None, images: Array) -> Tensor | None:
    """Transform images (N, H, W) or (N, H, W, C) by our own edits, then `ToTensor`, then any
    `Normalize`. For any other transform, this returns None."""
    edits = steps_of(transform)
    normalizes: list[Transform] = []
    while edits and type(edits[-1]) is Normalize:
        normalizes.insert(0, edits.pop())
    if not edits or type(edits.pop()) is not ToTensor or images.ndim not in (3, 4):
        return None
    if not all(is_known(edit) and type(edit) not in (ToTensor, ToPILImage) for edit in edits):
        return None
    if edits:
        each = list(map(pixels_of, map(Compose(edits), _as_pictures(images))))
        if len(shapes := {pixels.shape for pixels in each}) > 1:
            raise RuntimeError(f"the images in a batch must have one shape, not {sorted(shapes)}")
        pixels = np.array(each)
    else:
        pixels = images[:, None] if images.ndim == 3 else images.transpose(0, 3, 1, 2)
    batch: Tensor = Compose(normalizes)(scaled(pixels))
    return batch


def _as_pictures(images: Array) -> Any:
    """Pillow edits small images sooner than NumPy, and cuts them from a strip sooner than it
    converts each."""
    if not (len(images) and stands_for_picture(images[0])):
        return images
    count, height, width = images.shape[:3]
    strip = to_pil_image(images.reshape(count * height, *images.shape[2:]))
    return (strip.crop((0, top, width, top + height)) for top in range(0, strip.height, height))
