"""Random transforms. Each makes torchvision's draws in its order, so a seed gives its pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.engine import compute
from minigrad.engine.dtypes import FLOAT32, INT64
from minigrad.tensors.draws import draw_integers, draw_order, draw_uniform
from minigrad.vision.transforms import colour, cutting, resampling
from minigrad.vision.transforms.kinds import Frame, Sizes, Transform, frame_of, repeated
from minigrad.vision.transforms.preparing import Compose, Step

Range = Sequence[float]  # (low, high)
Window = tuple[int, int, int, int]  # top, left, height, width


def _uniform(low: float = 0, high: float = 1) -> float:
    return float(compute(draw_uniform, (), None, low, high, FLOAT32).item())


def _somewhere(frame: Frame, height: int, width: int) -> Window:
    top = compute(draw_integers, (), None, 0, frame.height - height + 1, INT64).item()
    left = compute(draw_integers, (), None, 0, frame.width - width + 1, INT64).item()
    return int(top), int(left), height, width


def _unchanged(image: Any) -> Any:
    return image


class RandomStep(Step):
    def forward(self, img: Any) -> Any:
        return self.plan(frame_of(img))(img)


@dataclass(eq=False)
class RandomHorizontalFlip(RandomStep):
    """Mirror left and right, with probability `p`."""

    p: float = 0.5

    def plan(self, frame: Frame) -> Transform:
        return cutting.hflip if _uniform() < self.p else _unchanged


@dataclass(eq=False)
class RandomVerticalFlip(RandomStep):
    """Mirror top and bottom, with probability `p`."""

    p: float = 0.5

    def plan(self, frame: Frame) -> Transform:
        return cutting.vflip if _uniform() < self.p else _unchanged


@dataclass(eq=False)
class RandomCrop(RandomStep):
    """Cut out a window of `size`, one number or (height, width), after any padding."""

    size: Sizes
    padding: Sizes | None = None
    pad_if_needed: bool = False
    fill: Any = 0
    padding_mode: str = "constant"

    @staticmethod
    def get_params(img: Any, output_size: Sequence[int]) -> Window:
        frame, (height, width) = frame_of(img), output_size
        if height > frame.height or width > frame.width:
            raise ValueError(f"cannot crop {(height, width)} from an image of {tuple(frame)}")
        return (0, 0, *frame) if frame == (height, width) else _somewhere(frame, height, width)

    def plan(self, frame: Frame) -> Transform:
        size, paddings = self.frame_after(frame), []
        if self.padding is not None:
            paddings.append(self.padding)
            frame = cutting.padded_frame(frame, self.padding)
        if self.pad_if_needed:
            paddings.append((max(size.width - frame.width, 0), max(size.height - frame.height, 0)))
            frame = cutting.padded_frame(frame, paddings[-1])
        window = self.get_params(frame, size)
        if len(paddings) == 1 and self.padding_mode == "constant" and self.fill == 0:
            left, top, *_ = sides = repeated(paddings[0], 4)
            if min(sides) >= 0:  # a crop gives 0 outside the image, so it need not be padded
                window, paddings = (window[0] - top, window[1] - left, *size), []

        def edit(image: Any) -> Any:
            for padding in paddings:
                image = cutting.pad(image, padding, self.fill, self.padding_mode)
            return cutting.crop(image, *window)

        return edit

    def frame_after(self, frame: Frame) -> Frame:
        return Frame(*repeated(self.size, 2))


@dataclass(eq=False)
class RandomResizedCrop(RandomStep):
    """Cut out a share of the area in `scale`, with width / height in `ratio`, and resize it."""

    size: Sizes
    scale: Range = (0.08, 1.0)
    ratio: Range = (3 / 4, 4 / 3)
    interpolation: Any = resampling.BILINEAR
    antialias: bool | None = True

    @staticmethod
    def get_params(img: Any, scale: Range, ratio: Range) -> Window:
        frame = frame_of(img)
        logs = [float(np.float32(math.log(np.float32(end)))) for end in ratio]
        for _ in range(10):
            area = frame.height * frame.width * _uniform(*scale)
            shape = float(np.float32(math.exp(_uniform(*logs))))
            height, width = round(math.sqrt(area / shape)), round(math.sqrt(area * shape))
            if 0 < height <= frame.height and 0 < width <= frame.width:
                return _somewhere(frame, height, width)
        # None fitted, so take the most that `ratio` allows from the middle.
        height = min(frame.height, round(frame.width / min(ratio)))
        width = min(frame.width, round(frame.height * max(ratio)))
        return (frame.height - height) // 2, (frame.width - width) // 2, height, width

    def plan(self, frame: Frame) -> Transform:
        window, size = self.get_params(frame, self.scale, self.ratio), self.frame_after(frame)
        options = self.interpolation, self.antialias
        return lambda image: resampling.resized_crop(image, *window, size, *options)

    def frame_after(self, frame: Frame) -> Frame:
        return Frame(*repeated(self.size, 2))


@dataclass(eq=False)
class RandomRotation(RandomStep):
    """Turn anticlockwise by an angle in ± degrees, or in (low, high)."""

    degrees: Any
    interpolation: Any = resampling.NEAREST
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Any = 0

    def __post_init__(self) -> None:
        self.degrees = _range("degrees", self.degrees, 0, -math.inf, math.inf)

    @staticmethod
    def get_params(degrees: Range) -> float:
        return _uniform(*degrees)

    def plan(self, frame: Frame) -> Transform:
        angle = self.get_params(self.degrees)
        options = self.interpolation, self.expand, self.center, self.fill or 0
        return lambda image: resampling.rotate(image, angle, *options)


@dataclass(eq=False)
class ColorJitter(RandomStep):
    """In random order, scale the first three by factors in 1 ± amount, and shift the hue within
    ± amount. An amount may also be (low, high)."""

    brightness: Any = 0
    contrast: Any = 0
    saturation: Any = 0
    hue: Any = 0

    def __post_init__(self) -> None:
        for name in "brightness", "contrast", "saturation":
            factors = _range(name, getattr(self, name), 1, 0, math.inf)
            setattr(self, name, None if factors == (1, 1) else factors)
        shifts = _range("hue", self.hue, 0, -0.5, 0.5)
        self.hue = None if shifts == (0, 0) else shifts

    def plan(self, frame: Frame) -> Transform:
        def drawn(adjust: Any, factors: Range | None) -> Transform:
            if factors is None:
                return _unchanged
            factor = _uniform(*factors)
            return lambda image: adjust(image, factor)

        order = compute(draw_order, 4, None).tolist()
        edits = [
            drawn(colour.adjust_brightness, self.brightness),
            drawn(colour.adjust_contrast, self.contrast),
            drawn(colour.adjust_saturation, self.saturation),
            drawn(colour.adjust_hue, self.hue),
        ]
        return Compose([edits[i] for i in order])


def _range(name: str, amount: Any, centre: float, least: float, most: float) -> Range:
    is_pair = isinstance(amount, Sequence)
    low, high = amount if is_pair else (max(centre - amount, least), centre + amount)
    if not least <= low <= high <= most:
        raise ValueError(
            f"{name} must be at least 0 or be (low, high), and stay from {least} to {most}, "
            f"not {amount}"
        )
    return float(low), float(high)
