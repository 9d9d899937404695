"""A data set of picture files, with a folder for each class."""

import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from minigrad.tensors.tensor import Tensor
from minigrad.utils.data.dataloader import default_collate
from minigrad.utils.data.dataset import Dataset, Indices
from minigrad.vision.io import Path, PictureFile
from minigrad.vision.loading import BatchLoader
from minigrad.vision.transforms.batches import check_made
from minigrad.vision.transforms.kinds import Transform

IMG_EXTENSIONS = ".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp"
_OTHER_PICTURES = ".avif", ".gif", ".heic", ".heif", ".jfif"  # torchvision leaves them out too


def default_loader(path: Path) -> Any:
    """The file as an RGB picture."""
    return PictureFile(path).decode("RGB")


pil_loader = default_loader


class ImageFolder(Dataset[tuple[Any, Any]]):
    """(picture, label) for the files at any depth under `root/<class>/`.

    Classes are numbered in the order of their names. `samples` lists each (path, label).
    """

    def __init__(
        self,
        root: Path,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        check_made(transform)
        self.root = os.path.expanduser(root)
        self.transform, self.target_transform, self.loader = transform, target_transform, loader
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples: list[tuple[str, int]] = []
        left_out = []
        for name, label in sorted(self.class_to_idx.items()):
            folder = os.path.join(self.root, name)
            files = list(_files(folder))
            paths = list(filter(is_valid_file or _is_picture, files))
            if not paths and not allow_empty:
                raise FileNotFoundError(
                    f"{folder}: found no valid file for this class. "
                    f"Pictures end in {', '.join(IMG_EXTENSIONS)}"
                )
            self.samples += [(path, label) for path in paths]
            left_out += [path for path in files if path.lower().endswith(_OTHER_PICTURES)]
        if left_out and is_valid_file is None:
            warnings.warn(
                f"ImageFolder leaves out {len(left_out)} picture(s) such as {left_out[0]}: "
                "convert them to JPEG or PNG, or give is_valid_file",
                stacklevel=2,
            )
        self.imgs, self.targets = self.samples, [label for _, label in self.samples]
        self._batches = BatchLoader()

    def find_classes(self, directory: str) -> tuple[list[str], dict[str, int]]:
        names = filter(_is_shown, sorted(os.listdir(directory)))
        classes = [name for name in names if os.path.isdir(os.path.join(directory, name))]
        if not classes:
            raise FileNotFoundError(f"{directory}: has no class folder, as in cats/ and dogs/")
        return classes, {name: label for label, name in enumerate(classes)}

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        path, label = self.samples[index]
        picture = self.loader(path)
        return (
            picture if self.transform is None else self.transform(picture),
            label if self.target_transform is None else self.target_transform(label),
        )

    def _whole_batch(self, indices: Indices) -> list[Tensor] | None:
        if self.target_transform is not None or self.loader is not default_loader:
            return None
        paths, labels = zip(*(self.samples[i] for i in indices.tolist()))
        images = self._batches.load(list(paths), self.transform)
        return None if images is None else [images, default_collate(labels)]

    def __repr__(self) -> str:
        return described(self, self.root, self.transform)


def described(dataset: Any, root: str, transform: Any, *more: str) -> str:
    lines = [
        f"Dataset {type(dataset).__name__}",
        f"Number of datapoints: {len(dataset)}",
        f"Root location: {root}",
        *more,
    ]
    return "\n    ".join(lines if transform is None else [*lines, f"Transform: {transform}"])


def _is_shown(name: str) -> bool:
    """macOS and Jupyter leave look-alikes of pictures: ._cat.jpg, .ipynb_checkpoints/cat.jpg."""
    return not name.startswith(".") and name != "__MACOSX"


def _is_picture(path: str) -> bool:
    return path.lower().endswith(IMG_EXTENSIONS)


def _files(folder: str) -> Iterator[str]:
    """In torchvision's order, which decides what a shuffle gives."""

    def fail(error: OSError) -> None:
        raise error

    found = {}
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        folders[:] = filter(_is_shown, folders)
        found[parent] = names
    for parent in sorted(found):
        yield from (os.path.join(parent, name) for name in sorted(found[parent]) if _is_shown(name))
