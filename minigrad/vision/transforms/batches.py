"""Transforming a whole batch, with the bits and the random draws of one image at a time."""

from typing import Any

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
    steps, edits = steps_of(transform), []
    while steps and is_known(steps[0]) and type(steps[0]) not in (ToTensor, ToPILImage):
        edits.append(steps.pop(0))
    if list(map(type, steps)) != [ToTensor] + [Normalize] * (len(steps) - 1):
        return None
    if not edits and images.ndim in (3, 4):
        pixels = images[:, None] if images.ndim == 3 else images.transpose(0, 3, 1, 2)
    elif images.ndim in (3, 4) and len(images) and stands_for_picture(images[0]):
        pixels = _joined([*map(Compose(edits), _pictures(images))])
    else:
        return None
    batch: Tensor = Compose(steps[1:])(scaled(pixels))
    return batch


# Pillow edits small images sooner than NumPy, but is slow to convert each. So they go to it, and
# come back, as one tall strip.


def _pictures(images: Array) -> list[Any]:
    height, width = images.shape[1:3]
    strip = to_pil_image(images.reshape(-1, *images.shape[2:]))
    return [strip.crop((0, top, width, top + height)) for top in range(0, strip.height, height)]


def _joined(pictures: list[Any]) -> Array:
    from PIL import Image

    if len(sizes := {picture.size for picture in pictures}) > 1:
        raise RuntimeError(f"the images in a batch must have one size, not {sorted(sizes)}")
    width, height = sizes.pop()
    strip = Image.new(pictures[0].mode, (width, height * len(pictures)), None)
    for i, picture in enumerate(pictures):
        strip.paste(picture, (0, i * height, width, (i + 1) * height))
    return pixels_of(strip).reshape(-1, len(pictures), height, width).swapaxes(0, 1)
