"""CIFAR-10, by Alex Krizhevsky: seven pickles, in a folder or in the archive that holds it."""

import gzip
import io
import os
import tarfile
import zlib
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from minigrad.engine import Array
from minigrad.tensors.creation import from_numpy
from minigrad.tensors.tensor import Tensor
from minigrad.utils import files, pickles
from minigrad.utils.data.dataset import Dataset, Indices
from minigrad.vision.catalog import DatasetNotFound
from minigrad.vision.download import fetch_files
from minigrad.vision.folder import described
from minigrad.vision.transforms.batches import check_made, on_whole_batch
from minigrad.vision.transforms.kinds import Transform, to_pil_image

T = TypeVar("T")

MIRRORS = ("https://www.cs.toronto.edu/~kriz/",)
ARCHIVE = "cifar-10-python.tar.gz"
SHA256 = "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce"
FOLDER = "cifar-10-batches-py"
META, TRAIN, TEST = "batches.meta", [f"data_batch_{n}" for n in range(1, 6)], ["test_batch"]
LARGEST = 400_000_000  # bytes in an archive, unpacked; the published one has under half of that


class CIFAR10(Dataset[tuple[Any, Any]]):
    """Colour photographs in ten classes, read from the files under `root`.

    `data` is a uint8 array (N, 32, 32, 3) and `targets` is a list; both may be replaced.
    `transform` receives each image as a PIL image.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        train: bool = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        check_made(transform)
        self.root, self.train = os.path.expanduser(root), train
        self.transform, self.target_transform = transform, target_transform
        batches = TRAIN if train else TEST
        place, contents = _find(Path(self.root), [META, *batches], download)
        self.classes = _parse(place / META, contents[META], _classes)
        self.class_to_idx = {name: label for label, name in enumerate(self.classes)}
        parts = [_parse(place / name, contents.pop(name), _examples) for name in batches]
        self.data = np.concatenate([images for images, _ in parts])
        self.targets = [label for _, labels in parts for label in labels]

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        picture, label = to_pil_image(self.data[int(index)]), self.targets[int(index)]
        return (
            picture if self.transform is None else self.transform(picture),
            label if self.target_transform is None else self.target_transform(label),
        )

    def _whole_batch(self, indices: Indices) -> list[Tensor] | None:
        labels = [self.targets[i] for i in indices.tolist()]
        is_as_read = isinstance(self.data, np.ndarray) and self.data.dtype == np.uint8
        if self.target_transform is not None or not is_as_read or set(map(type, labels)) != {int}:
            return None
        images = on_whole_batch(self.transform, self.data[indices])
        return None if images is None else [images, from_numpy(np.array(labels, np.int64))]

    def __repr__(self) -> str:
        split = f"Split: {'Train' if self.train else 'Test'}"
        return described(self, self.root, self.transform, split)


def _find(root: Path, names: Sequence[str], download: bool) -> tuple[Path, dict[str, bytes]]:
    """Where the named files are, and their contents."""
    # Unpackers may add a folder named after the archive. Safari leaves a .tar.
    folders = root / FOLDER, root / ARCHIVE.removesuffix(".tar.gz") / FOLDER, root
    for folder in folders:
        if all((folder / name).is_file() for name in names):
            return folder, {name: files.read(folder / name) for name in names}
    for archive in filter(Path.is_file, (root, root / ARCHIVE, root / ARCHIVE.removesuffix(".gz"))):
        return archive, _unpack(archive, names)
    if download:
        fetch_files("CIFAR-10", MIRRORS, {ARCHIVE: SHA256}, root)
        contents = _unpack(root / ARCHIVE, [META, *TRAIN, *TEST])
        files.prepare_folder(root / FOLDER)
        for name, content in contents.items():
            files.write(root / FOLDER / name, content)
        return root / FOLDER, contents
    cause = f"it has neither {FOLDER} nor {ARCHIVE}" if root.exists() else "it does not exist"
    for folder in folders:
        if len(missing := [name for name in names if not (folder / name).is_file()]) < len(names):
            cause = f"{folder} lacks {', '.join(missing)}"
    raise DatasetNotFound(
        f"CIFAR-10 not found in {root}: {cause}. Download it (download=True), or put {ARCHIVE}, "
        "its Python version, there"
    )


def _unpack(path: Path, names: Sequence[str]) -> dict[str, bytes]:
    """In memory, where no size that a header claims can be allocated, and no path is followed."""
    content, found = files.read(path), {}
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST + 1)
        if len(content) > LARGEST:
            raise ValueError(f"it unpacks to over {LARGEST:,} bytes")
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            for member in islice(archive, 100):
                name = member.name.rpartition("/")[2]
                if name in names and member.isfile() and not member.issparse():
                    found[name] = content[member.offset_data : member.offset_data + member.size]
        if missing := [name for name in names if name not in found]:
            raise ValueError(f"it lacks {', '.join(missing)}")
    except (tarfile.TarError, OSError, EOFError, zlib.error, *pickles.DAMAGE) as error:
        raise ValueError(
            f"{path}: is damaged, cut off, or not CIFAR-10's Python version ({error}). "
            "Delete it, and download it again"
        ) from None
    return found


def _parse(path: Path, content: bytes, pick: Callable[[Any], T]) -> T:
    try:
        return pick(pickles.unpickle(io.BytesIO(content), pickles.Allowance(len(content))))
    except files.Refused as error:
        raise ValueError(f"{path}: {error}") from None
    except pickles.DAMAGE as error:
        raise ValueError(
            f"{path}: is damaged, cut off, or not CIFAR-10's ({error!s:.200}). "
            "Delete it, and download it again"
        ) from None


def _classes(meta: Any) -> list[str]:
    names = meta.get("label_names")
    if type(names) is not list or list(map(type, names)) != [str] * 10:
        raise ValueError("it lacks the ten label_names")
    return names


def _examples(batch: Any) -> tuple[Array, list[int]]:
    """A row of `data` is three planes of 32 × 32 pixels: red, green and blue."""
    rows, labels = batch.get("data"), batch.get("labels")
    if type(labels) is not list or not all(type(n) is int and 0 <= n <= 9 for n in labels):
        raise ValueError("its labels are not a list of numbers from 0 to 9")
    if type(rows) is not np.ndarray or (rows.dtype, rows.shape) != (np.uint8, (len(labels), 3072)):
        raise ValueError(f"its data is not {len(labels)} rows of 3,072 bytes, one for each label")
    return rows.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), labels
