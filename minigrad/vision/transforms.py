"""Image transforms.

An image is an array (H, W) or (H, W, C), which stands where torchvision has a PIL image, or a
tensor (..., C, H, W). `ToTensor` turns the first into the second.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.engine import Array, compute
from minigrad.tensors.creation import from_numpy
from minigrad.tensors.draws import draw_seed
from minigrad.tensors.tensor import Tensor, from_array

Transform = Callable[[Any], Any]


def check_made(transform: Any) -> None:
    for step in _steps(transform):
        if isinstance(step, type) and step.__module__ == __name__:
            raise TypeError(f"write {step.__name__}(), with parentheses")


@dataclass(eq=False)
class Compose:
    """Apply several transforms in turn."""

    transforms: Sequence[Transform]

    def __call__(self, image: Any) -> Any:
        for transform in self.transforms:
            image = transform(image)
        return image


@dataclass(eq=False)
class Lambda:
    """Apply a function of your own."""

    lambd: Transform

    def __call__(self, image: Any) -> Any:
        return self.lambd(image)


@dataclass(eq=False)
class ToTensor:
    """Turn an array into a tensor (C, H, W); uint8 becomes float32 from 0 to 1."""

    def __call__(self, image: Any) -> Tensor:
        if isinstance(image, Tensor):
            raise TypeError("ToTensor takes an array, but this image is already a tensor")
        return _to_tensor(_channels_first(image))


@dataclass(eq=False)
class Normalize:
    """(image - mean) / std, with a mean and a deviation for each channel."""

    mean: Any
    std: Any
    inplace: bool = False

    def __call__(self, image: Tensor) -> Tensor:
        if not isinstance(image, Tensor) or image.dtype.kind != "f":
            raise TypeError("Normalize takes a float tensor; put ToTensor() before it")
        if image.ndim < 3:
            raise ValueError(f"Normalize takes (..., C, H, W), not shape {tuple(image.shape)}")
        mean = np.asarray(self.mean, image.dtype).reshape(-1, 1, 1)
        std = np.asarray(self.std, image.dtype).reshape(-1, 1, 1)
        if not {len(mean), len(std)} <= {1, image.array.shape[-3]}:
            raise RuntimeError(
                f"Normalize has {len(mean)} means and {len(std)} deviations, "
                f"but the image has {image.array.shape[-3]} channel(s)"
            )
        if np.count_nonzero(std) < len(std):
            raise ValueError("Normalize would divide by a std of 0")
        if self.inplace:
            return image.sub_(from_numpy(mean)).div_(from_numpy(std))
        if image.requires_grad:
            return (image - from_numpy(mean)) / from_numpy(std)
        return compute(lambda x: (x - mean) / std, image)  # twice as quick for one small image


class _Edit:
    """A transform that returns the kind of image it was given. `edit` sees (..., C, H, W)."""

    def edit(self, pixels: Array) -> Array:
        raise NotImplementedError

    def __call__(self, image: Any) -> Any:
        if isinstance(image, Tensor):
            if image.requires_grad:
                raise NotImplementedError(f"{type(self).__name__} has no gradient; use .detach()")
            return compute(lambda pixels: self.edit(pixels).copy(), image)
        pixels = self.edit(_channels_first(image))
        return (pixels[0] if np.ndim(image) == 2 else pixels.transpose(1, 2, 0)).copy()


@dataclass(eq=False)
class Pad(_Edit):
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom)."""

    padding: int | Sequence[int]
    fill: Any = 0
    padding_mode: str = "constant"

    def __post_init__(self) -> None:
        if np.size(self.padding) not in (1, 2, 4):
            raise ValueError(f"padding must be 1, 2 or 4 numbers, not {self.padding}")
        if self.padding_mode not in ("constant", "edge", "reflect", "symmetric"):
            raise ValueError("padding_mode must be constant, edge, reflect or symmetric")

    def edit(self, pixels: Array) -> Array:
        return _pad(pixels, self.padding, self.fill, self.padding_mode)


@dataclass(eq=False)
class RandomCrop(_Edit):
    """Cut out a window of `size`, one number or (height, width), after any padding."""

    size: int | Sequence[int]
    padding: int | Sequence[int] | None = None
    pad_if_needed: bool = False
    fill: Any = 0
    padding_mode: str = "constant"

    def edit(self, pixels: Array) -> Array:
        height, width = _repeated(self.size, 2)
        if self.padding is not None:
            pixels = _pad(pixels, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            lacking = max(width - pixels.shape[-1], 0), max(height - pixels.shape[-2], 0)
            pixels = _pad(pixels, lacking, self.fill, self.padding_mode)
        spare_rows, spare_columns = pixels.shape[-2] - height, pixels.shape[-1] - width
        if spare_rows < 0 or spare_columns < 0:
            raise ValueError(f"cannot crop {(height, width)} from an image of {pixels.shape[-2:]}")
        random = np.random.default_rng(draw_seed(None))
        top, left = random.integers(spare_rows + 1), random.integers(spare_columns + 1)
        return pixels[..., top : top + height, left : left + width]


@dataclass(eq=False)
class RandomHorizontalFlip(_Edit):
    """Mirror left and right, with probability `p`."""

    p: float = 0.5

    def edit(self, pixels: Array) -> Array:
        flip = np.random.default_rng(draw_seed(None)).random() < self.p
        return pixels[..., ::-1] if flip else pixels


class ColorJitter(_Edit):
    """Scale brightness and contrast, in random order, by factors in 1 ± amount or (low, high)."""

    def __init__(
        self, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0
    ) -> None:
        if saturation or hue:
            raise NotImplementedError("ColorJitter has brightness and contrast only")
        self.brightness = _factors("brightness", brightness)
        self.contrast = _factors("contrast", contrast)

    def __repr__(self) -> str:
        return f"ColorJitter(brightness={self.brightness}, contrast={self.contrast})"

    def edit(self, pixels: Array) -> Array:
        random = np.random.default_rng(draw_seed(None))
        steps = [(self.brightness, False), (self.contrast, True)]
        white = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        for factors, about_mean in steps if random.random() < 0.5 else reversed(steps):
            if factors is not None:
                factor, centre = random.uniform(*factors), _mean_grey(pixels) if about_mean else 0
                pixels = (
                    (factor * pixels + (1 - factor) * centre).clip(0, white).astype(pixels.dtype)
                )
        return pixels


def on_whole_batch(transform: Transform | None, images: Array) -> Tensor | None:
    """Transform images (N, H, W) together, with the result of doing so one by one.

    That is known to hold for our own edits, then `ToTensor`, then `Normalize`. For anything else,
    subclasses included, this returns None.
    """
    steps = _steps(transform)
    edits = []
    while steps and type(steps[0]) in (Pad, RandomCrop, RandomHorizontalFlip, ColorJitter):
        edits.append(steps.pop(0))
    if images.ndim != 3 or list(map(type, steps)) != [ToTensor] + [Normalize] * (len(steps) - 1):
        return None
    pixels = images[:, None]
    if edits:  # each image makes its own random draws, in the same order as it would alone
        edit = Compose([step.edit for step in edits])
        pixels = np.array([edit(image) for image in pixels])
    batch = _to_tensor(pixels)
    for normalize in steps[1:]:
        batch = normalize(batch)
    return batch


def _steps(transform: Any) -> list[Any]:
    if type(transform) is Compose:
        return [step for part in transform.transforms for step in _steps(part)]
    return [transform]


def _channels_first(image: Any) -> Array:
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3):
        raise ValueError(f"an image is (H, W) or (H, W, C), not shape {pixels.shape}")
    return pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)


def _to_tensor(pixels: Array) -> Tensor:
    if pixels.dtype != np.uint8:
        return from_numpy(pixels.copy())
    scaled = pixels.astype(np.float32, order="C")
    scaled /= 255
    return from_array(scaled)


def _repeated(sizes: int | Sequence[int], count: int) -> list[int]:
    numbers = list(sizes) if isinstance(sizes, Sequence) else [int(sizes)]
    if not numbers or count % len(numbers):
        raise ValueError(f"expected one size or {count}, not {sizes}")
    return numbers * (count // len(numbers))


def _pad(pixels: Array, padding: int | Sequence[int], fill: Any, mode: Any) -> Array:
    left, top, right, bottom = sides = _repeated(padding, 4)
    *others, height, width = pixels.shape
    if min(sides) < 0:  # a negative width crops
        kept = pixels[..., max(-top, 0) : height + bottom, max(-left, 0) : width + right]
        return _pad(kept, [max(side, 0) for side in sides], fill, mode)
    if mode != "constant":
        return np.pad(pixels, [(0, 0)] * len(others) + [(top, bottom), (left, right)], mode)
    padded = np.empty((*others, top + height + bottom, left + width + right), pixels.dtype)
    padded[...] = np.reshape(fill, (-1, 1, 1)) if isinstance(fill, Sequence) else fill
    padded[..., top : top + height, left : left + width] = pixels
    return padded


def _factors(name: str, amount: Any) -> tuple[float, float] | None:
    low, high = amount if isinstance(amount, Sequence) else (max(1 - amount, 0), 1 + amount)
    if not 0 <= low <= high:
        raise ValueError(f"{name} must be at least 0, or a range of such factors, not {amount}")
    return None if low == high == 1 else (low, high)


def _mean_grey(pixels: Array) -> Any:
    means = pixels.mean((-2, -1), keepdims=True)
    if pixels.shape[-3] == 1:
        return means
    luma = np.reshape([0.299, 0.587, 0.114], (3, 1, 1))  # how bright red, green and blue look
    return (luma * means).sum(-3, keepdims=True)
