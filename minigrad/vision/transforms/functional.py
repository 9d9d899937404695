"""The transforms as functions. None of them draws a random number."""

from minigrad.vision.transforms.colour import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    rgb_to_grayscale,
    to_grayscale,
)
from minigrad.vision.transforms.cutting import center_crop, crop, hflip, pad, vflip
from minigrad.vision.transforms.kinds import (
    get_image_size,
    normalize,
    pil_to_tensor,
    to_pil_image,
    to_tensor,
)
from minigrad.vision.transforms.resampling import InterpolationMode, resize, resized_crop, rotate
