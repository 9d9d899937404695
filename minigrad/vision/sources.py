"""Finding MNIST and Fashion-MNIST on disk, in the layouts that people have them in."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from minigrad.vision import formats
from minigrad.vision.catalog import IDX_NAMES, SOURCES, DatasetNotFound, Source
from minigrad.vision.download import fetch
from minigrad.vision.formats import Examples, Images, Labels

Folder = str | os.PathLike[str]

SAMPLE = Path(__file__).with_name("mnist_sample.npz")
LISTED = 8  # files named in an error


@dataclass(frozen=True, eq=False)
class Digits:
    """A whole data set: uint8 images (N, 28, 28) and int64 labels (N,)."""

    train_images: Images
    train_labels: Labels
    test_images: Images
    test_labels: Labels
    description: str
    is_sample: bool


def load(dataset: str = "mnist", folder: Folder | None = None, download: bool = False) -> Digits:
    """Read "mnist" or "fashion-mnist" from `folder`, or else from $MINIGRAD_DATA or the cache.

    `download` fetches what is missing into `folder`, or else the cache. The shipped sample stands
    in for MNIST only if no place was named and the cache holds nothing that could be MNIST.
    """
    if dataset not in SOURCES:
        raise ValueError(f"unknown data set {dataset!r}: choose from {', '.join(SOURCES)}")
    source, train = SOURCES[dataset], None
    if folder is None:
        shared = os.environ.get("MINIGRAD_DATA")
        if shared and not Path(shared).expanduser().exists() and not download:
            raise DatasetNotFound(f"MINIGRAD_DATA is set to {shared}, which does not exist")
        folder = Path(shared).expanduser() if shared else cache()
        train = _find(source, folder, "train")
        if train is None and shared:  # it may hold one data set, and the cache the other
            folder = cache()
            train = _find(source, folder, "train")
        if train is None and not download:
            if shared:
                raise _not_found(source, Path(shared).expanduser(), "train", "$MINIGRAD_DATA, ")
            if dataset == "mnist" and not _may_hold(source, cache()):
                return sample()
    train = train or read(dataset, folder, "train", download)
    test = read(dataset, folder, "test", download)
    if not len(train[0]) or not len(test[0]):
        raise ValueError(f"{folder}: the training set or the test set has no examples")
    return _digits(source.title, train, test, is_sample=False)


def sample() -> Digits:
    """The sample of real MNIST that ships with minigrad; mnist_sample.md gives its credit."""
    train, test = formats.read_npz(SAMPLE, "train"), formats.read_npz(SAMPLE, "test")
    return _digits("MNIST sample", train, test, is_sample=True)


def cache() -> Path:
    """The user's own folder for downloads."""
    import platformdirs

    return platformdirs.user_cache_path("minigrad")


def read(dataset: str, folder: Folder, split: str, download: bool = False) -> Examples:
    """Read the "train" or "test" examples under `folder`, and look nowhere else."""
    source, root = SOURCES[dataset], Path(folder).expanduser()
    raw = root / source.folder / "raw"
    if examples := _find(source, root, split):
        return examples
    if download:
        fetch(source, raw)
        return formats.read_idx(*(raw / name for name in IDX_NAMES[split]))
    raise _not_found(source, root, split)


def _not_found(source: Source, root: Path, split: str, origin: str = "") -> DatasetNotFound:
    if not root.exists():
        cause = "it does not exist"
    elif _read_folder(source, root, split):
        cause = "the images there look like another data set's"
    elif held := [str(path.relative_to(root)) for path in islice(_contents(root), LISTED + 1)]:
        held[LISTED:] = ["and more"] * len(held[LISTED:])
        cause = (
            f"it has no {split} images with labels, as IDX, .npz or CSV, where they are looked "
            f"for. It holds {', '.join(held)}. Name the folder that has the files, unpacked"
        )
    else:
        cause = "it holds no files"
    return DatasetNotFound(
        f"{source.title} not found in {origin}{root}: {cause}. Or download it (download=True, or "
        f"--download in the lab), or put {' and '.join(IDX_NAMES[split])} in "
        f"{root / source.folder / 'raw'}"
    )


def _contents(root: Path, depth: int = 4) -> Iterator[Path]:
    """The files under a folder, but for hidden ones. What cannot be entered counts as a file."""
    for path in sorted(root.glob("[!.]*")):
        if depth > 1 and os.access(path, os.R_OK | os.X_OK) and path.is_dir():
            yield from _contents(path, depth - 1)
        else:
            yield path


def _may_hold(source: Source, root: Path) -> bool:
    """Whether it has files that are not known to be another data set's."""
    others = [other for other in SOURCES.values() if other is not source]
    theirs = [folder for other in others for folder in _entries(root, other.folder)]
    if any(_read_folder(other, root, "train") for other in others):
        theirs += filter(Path.is_file, root.iterdir())
    return any(not any(map(path.is_relative_to, theirs)) for path in _contents(root))


def _digits(title: str, train: Examples, test: Examples, is_sample: bool) -> Digits:
    return Digits(*train, *test, f"{title}, {len(train[0]):,} + {len(test[0]):,}", is_sample)


def _find(source: Source, root: Path, split: str) -> Examples | None:
    """Look in the folder named after the data set, then in the root itself."""
    if root.is_file() and root.suffix.lower() != ".npz":
        raise ValueError(f"{root}: is a file; give the folder that holds the unpacked data set")
    for own in _entries(root, source.folder):
        for folder in filter(Path.is_dir, (own / "raw", own)):
            if examples := _read_folder(source, folder, split):
                return examples
    examples = _read_folder(source, root, split) or _read_folder(source, root / "raw", split)
    return None if examples and _is_another(source, examples[0]) else examples


def _is_another(source: Source, images: Images) -> bool:
    """The data sets share their file names, but clothes fill far more of a picture than digits."""
    blank = 1 - np.count_nonzero(images) / max(images.size, 1)
    return any(s.blank[0] < blank < s.blank[1] for s in SOURCES.values() if s is not source)


def _read_folder(source: Source, folder: Path, split: str) -> Examples | None:
    if folder.is_file():
        return formats.read_npz(folder, split)
    images, labels = (_file(folder, name) for name in IDX_NAMES[split])
    if images and labels:
        return formats.read_idx(images, labels)
    if path := _file(folder, f"{source.title}.npz", "mnist.npz"):
        return formats.read_npz(path, split)
    if path := _file(folder, f"{source.title}_{split}.csv", f"mnist_{split}.csv", f"{split}.csv"):
        return formats.read_csv(path)
    return None


def _file(folder: Path, *names: str) -> Path | None:
    for name in names:
        for path in _entries(folder, name):
            # Some unpackers put each file inside a folder of the same name.
            if found := _file(path, name) if path.is_dir() else path:
                return found
    return None


def _entries(folder: Path, name: str) -> list[Path]:
    """What `folder` holds under this name, whatever its case, punctuation and ".gz"."""

    def letters(text: str) -> str:
        return re.sub(r"\.gz$|(?<!^)[-_. ]", "", text.lower())  # a leading dot hides a file

    if not folder.is_dir():
        return []
    return sorted(path for path in folder.iterdir() if letters(path.name) == letters(name))
