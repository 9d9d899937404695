"""Image transforms: classes to compose, and in `functional` the functions behind them."""

from minigrad.vision.transforms import functional
from minigrad.vision.transforms.augmenting import (
    ColorJitter,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomRotation,
    RandomVerticalFlip,
)
from minigrad.vision.transforms.batches import check_made, on_whole_batch
from minigrad.vision.transforms.preparing import (
    CenterCrop,
    Compose,
    Grayscale,
    Lambda,
    Normalize,
    Pad,
    Resize,
    ToPILImage,
    ToTensor,
)
from minigrad.vision.transforms.resampling import InterpolationMode
