"""Reading picture files. Pillow decodes them."""

import enum
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minigrad.tensors.tensor import Tensor
from minigrad.vision.transforms.kinds import pil_to_tensor

Path = str | os.PathLike[str]


class BrokenPicture(OSError, RuntimeError):
    """A file cannot be decoded. Pillow raises the first of these, and torchvision the second."""


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError, MemoryError, Warning):
        raise
    except Exception as error:  # each of Pillow's decoders fails in its own ways
        raise BrokenPicture(f"{os.fspath(path)}: cannot be read as a picture: {error}") from error


class PictureFile:
    """A file whose header has been read, which gives its size. `decode` reads the rest."""

    def __init__(self, path: Path) -> None:
        from PIL import Image

        with _naming(path):
            self.path, self.picture = path, Image.open(path)

    def decode(self, mode: str | None) -> Any:
        from PIL import Image

        with _naming(self.path), self.picture as picture:
            picture.load()
            if mode in (None, picture.mode):
                return picture
            if picture.mode.startswith("I;16") or (picture.mode, picture.format) == ("I", "PPM"):
                # Pillow would clip 16 bits to 8, and leave nearly all white.
                return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)).convert(mode)
            return picture.convert(mode)


class ImageReadMode(enum.Enum):
    """Which channels `read_image` gives."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = RGBA = 4


def read_image(
    path: Path,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """A picture file as a uint8 tensor (C, H, W)."""
    from PIL import ImageOps

    channels = (ImageReadMode[mode.upper()] if isinstance(mode, str) else mode).value
    file = PictureFile(path)
    unchanged = "RGB" if file.picture.format == "GIF" else None
    picture = file.decode([unchanged, "L", "LA", "RGB", "RGBA"][channels])
    return pil_to_tensor(ImageOps.exif_transpose(picture) if apply_exif_orientation else picture)


decode_image = read_image
