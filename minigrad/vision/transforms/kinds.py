"""The three kinds of image, and the ways between them.

An image is a picture (a PIL image), an array (H, W) or (H, W, C), or a tensor (..., C, H, W).
"Pixels" are an array in the tensor's order.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine import Array, compute
from minigrad.engine.dtypes import get_default_dtype
from minigrad.tensors.creation import from_numpy
from minigrad.tensors.tensor import Tensor, from_array

Transform = Callable[[Any], Any]
Sizes = int | Sequence[int]


class Frame(NamedTuple):
    """An image's size, which is all that a transform's random draws depend on."""

    height: int
    width: int


def is_picture(image: Any) -> bool:
    return hasattr(type(image), "getbands")  # asked so, Pillow need not be imported


def frame_of(image: Any) -> Frame:
    if isinstance(image, Frame):
        return image
    if is_picture(image):
        return Frame(image.height, image.width)
    return Frame(*pixels_of(image).shape[-2:])


def get_image_size(img: Any) -> list[int]:
    """[width, height]."""
    return list(frame_of(img)[::-1])


def pixels_of(image: Any) -> Array:
    if isinstance(image, Tensor):
        if image.ndim < 2:
            raise TypeError(f"an image tensor is (..., C, H, W), not shape {tuple(image.shape)}")
        return image.array
    pixels = np.asarray(image)
    if pixels.ndim == 0:
        raise TypeError(f"expected a PIL image, an array or a tensor, not {type(image).__name__}")
    if pixels.ndim not in (2, 3):
        raise ValueError(f"an image is (H, W) or (H, W, C), not shape {pixels.shape}")
    if is_picture(image) and image.mode.startswith(("1", "I;16")):
        pixels = pixels.astype(np.uint8) * 255 if image.mode == "1" else pixels.astype(np.int32)
    return pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)


def moved(image: Any, on_pixels: Transform, on_picture: Transform) -> Any:
    """A new image of the same kind, from an edit that only moves pixels."""
    if is_picture(image):
        return on_picture(image)
    pixels = pixels_of(image)
    if isinstance(image, Tensor):
        if image.requires_grad:
            raise NotImplementedError("of the transforms, only Normalize has a gradient: .detach()")
        return compute(lambda pixels: on_pixels(pixels).copy(), image)
    channels, pixels = len(pixels), on_pixels(pixels)
    is_flat = len(pixels) == 1 and (channels > 1 or np.ndim(image) == 2)
    return (pixels[0] if is_flat else pixels.transpose(1, 2, 0)).copy()


def computed(image: Any, on_pixels: Transform, on_picture: Transform) -> Any:
    """The same, from an edit that rounds, where Pillow and tensors differ. An array of bytes stands
    for a picture, so Pillow edits it."""
    if not is_picture(image) and stands_for_picture(image):
        return moved(image, lambda _: pixels_of(on_picture(to_pil_image(image))), on_picture)
    return moved(image, on_pixels, on_picture)


def stands_for_picture(image: Any) -> bool:
    return isinstance(image, np.ndarray) and image.dtype == np.uint8 and len(pixels_of(image)) <= 4


def to_pil_image(pic: Any, mode: str | None = None) -> Any:
    """The picture of a tensor (C, H, W) or an array; floats go from 0 to 1."""
    from PIL import Image

    if is_picture(pic):
        raise TypeError("ToPILImage takes a tensor or an array, but this is already a PIL image")
    pixels = pixels_of(pic)
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or len(pixels) > 4:
        raise ValueError(f"a picture has 1 to 4 channels, but (C, H, W) is {pixels.shape}")
    if pixels.dtype.kind == "f" and mode != "F":
        pixels = (pixels * 255).astype(np.uint8)
    # The picture may keep the array's memory, so it gets a copy.
    picture = Image.fromarray((pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0)).copy())
    if mode in (None, picture.mode):
        return picture
    if len(pixels) == 1 or Image.getmodebands(mode) != len(pixels):
        raise ValueError(f"mode {mode} does not fit {len(pixels)} channel(s) of {pixels.dtype}")
    return Image.frombytes(mode, picture.size, picture.tobytes())


def pil_to_tensor(pic: Any) -> Tensor:
    """A tensor (C, H, W) of the picture's own values."""
    return from_numpy(pixels_of(pic).copy())


def to_tensor(pic: Any) -> Tensor:
    """A tensor (C, H, W) of a picture or an array; uint8 becomes float32 from 0 to 1."""
    if isinstance(pic, Tensor):
        raise TypeError("ToTensor takes a PIL image or an array, but this is already a tensor")
    return scaled(pixels_of(pic))


def scaled(pixels: Array) -> Tensor:
    if pixels.dtype != np.uint8:
        return from_numpy(pixels.copy())
    floats = pixels.astype(get_default_dtype(), order="C")
    floats /= 255
    return from_array(floats)


def normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    """(tensor - mean) / std, with a mean and a deviation for each channel."""
    if not isinstance(tensor, Tensor) or tensor.dtype.kind != "f":
        raise TypeError("Normalize takes a float tensor; put ToTensor() before it")
    if tensor.ndim < 3:
        raise ValueError(f"Normalize takes (..., C, H, W), not shape {tuple(tensor.shape)}")
    mean = np.asarray(mean, tensor.dtype).reshape(-1, 1, 1)
    std = np.asarray(std, tensor.dtype).reshape(-1, 1, 1)
    if not {len(mean), len(std)} <= {1, tensor.array.shape[-3]}:
        raise RuntimeError(
            f"Normalize has {len(mean)} means and {len(std)} deviations, "
            f"but the image has {tensor.array.shape[-3]} channel(s)"
        )
    if np.count_nonzero(std) < len(std):
        raise ValueError("Normalize would divide by a std of 0")
    if inplace:
        return tensor.sub_(from_numpy(mean)).div_(from_numpy(std))
    if tensor.requires_grad:
        return (tensor - from_numpy(mean)) / from_numpy(std)
    return compute(lambda x: (x - mean) / std, tensor)  # twice as quick for one small image


def repeated(sizes: Any, count: int) -> list[int]:
    numbers = list(map(int, sizes)) if isinstance(sizes, tuple | list) else [int(sizes)]
    if not numbers or count % len(numbers):
        raise ValueError(f"expected one size or {count}, not {sizes}")
    return numbers * (count // len(numbers))


def fill_for_pixels(fill: Any) -> Any:
    return np.reshape(fill, (-1, 1, 1)) if isinstance(fill, tuple | list) else fill or 0


def fill_for_picture(fill: Any, picture: Any) -> Any:
    """To Pillow, one number for a colour picture would be a shade of red."""
    bands = len(picture.getbands())
    values = list(fill) if isinstance(fill, tuple | list) else [fill or 0]
    if len(values) not in (1, bands):
        raise ValueError(f"fill has {len(values)} values, but the image has {bands} channel(s)")
    colour = tuple(map(float if picture.mode == "F" else int, values)) * (bands // len(values))
    return colour if bands > 1 else colour[0]
