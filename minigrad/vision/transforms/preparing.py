"""The transforms that draw no random numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from minigrad.tensors.tensor import Tensor
from minigrad.vision.transforms import colour, cutting, kinds, resampling
from minigrad.vision.transforms.kinds import Frame, Sizes, Transform


@dataclass(eq=False)
class Compose:
    """Apply several transforms in turn."""

    transforms: Sequence[Transform]

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img


@dataclass(eq=False)
class Lambda:
    """Apply a function of your own."""

    lambd: Transform

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)


class Step:
    """A transform that a loader can plan from an image's size, before it has the pixels."""

    def __call__(self, img: Any) -> Any:
        return self.forward(img)

    def forward(self, img: Any) -> Any:
        raise NotImplementedError

    def plan(self, frame: Frame) -> Transform:
        """Make any random draws, and return the rest of the work."""
        return self

    def frame_after(self, frame: Frame) -> Frame:
        return frame


@dataclass(eq=False)
class ToTensor(Step):
    """Turn a picture or an array into a tensor (C, H, W); uint8 becomes float32 from 0 to 1."""

    def forward(self, img: Any) -> Tensor:
        return kinds.to_tensor(img)


@dataclass(eq=False)
class ToPILImage(Step):
    """Turn a tensor (C, H, W) or an array into a picture; floats go from 0 to 1."""

    mode: str | None = None

    def forward(self, img: Any) -> Any:
        return kinds.to_pil_image(img, self.mode)


@dataclass(eq=False)
class Normalize(Step):
    """(image - mean) / std, with a mean and a deviation for each channel."""

    mean: Any
    std: Any
    inplace: bool = False

    def forward(self, img: Tensor) -> Tensor:
        return kinds.normalize(img, self.mean, self.std, self.inplace)


@dataclass(eq=False)
class Grayscale(Step):
    """Grey, in one channel or in three equal ones."""

    num_output_channels: int = 1

    def forward(self, img: Any) -> Any:
        return colour.rgb_to_grayscale(img, self.num_output_channels)


@dataclass(eq=False)
class Pad(Step):
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom)."""

    padding: Sizes
    fill: Any = 0
    padding_mode: str = "constant"

    def __post_init__(self) -> None:
        cutting.check_padding(self.padding, self.padding_mode)

    def forward(self, img: Any) -> Any:
        return cutting.pad(img, self.padding, self.fill, self.padding_mode)

    def frame_after(self, frame: Frame) -> Frame:
        return cutting.padded_frame(frame, self.padding)


@dataclass(eq=False)
class CenterCrop(Step):
    """Cut out the middle: one size, or (height, width)."""

    size: Sizes

    def forward(self, img: Any) -> Any:
        return cutting.center_crop(img, self.size)

    def frame_after(self, frame: Frame) -> Frame:
        return Frame(*kinds.repeated(self.size, 2))


@dataclass(eq=False)
class Resize(Step):
    """To (height, width). One number is the shorter side, while the longer is within `max_size`."""

    size: Sizes
    interpolation: Any = resampling.BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def __post_init__(self) -> None:
        if isinstance(self.interpolation, int) and self.interpolation > 5:
            raise ValueError(f"write Resize(({self.size}, {self.interpolation})), with a pair")

    def forward(self, img: Any) -> Any:
        return resampling.resize(img, self.size, self.interpolation, self.max_size, self.antialias)

    def frame_after(self, frame: Frame) -> Frame:
        return resampling.resized_frame(frame, self.size, self.max_size)
