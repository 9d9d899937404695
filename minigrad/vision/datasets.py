"""MNIST and Fashion-MNIST as data sets of (image, label)."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.tensors.creation import from_numpy
from minigrad.tensors.tensor import Tensor
from minigrad.utils.data.dataset import Dataset, Indices
from minigrad.vision import folder, sources, transforms
from minigrad.vision.cifar import CIFAR10 as CIFAR10
from minigrad.vision.folder import ImageFolder as ImageFolder


class MNIST(Dataset[tuple[Any, Any]]):
    """Handwritten digits, read from the files under `root`.

    `data` is uint8 (N, 28, 28) and `targets` is int64 (N,); both may be replaced. `transform`
    receives each image as a uint8 NumPy array (28, 28).
    """

    _source = "mnist"
    classes = [
        "0 - zero", "1 - one", "2 - two", "3 - three", "4 - four",
        "5 - five", "6 - six", "7 - seven", "8 - eight", "9 - nine",
    ]  # fmt: skip

    def __init__(
        self,
        root: sources.Folder,
        train: bool = True,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        download: bool = False,
    ) -> None:
        transforms.check_made(transform)
        self.root = os.path.expanduser(root)
        self.train = train
        self.transform = transform
        self.target_transform = target_transform
        images, labels = sources.read(self._source, root, "train" if train else "test", download)
        self.data, self.targets = from_numpy(images), from_numpy(labels)

    # The names in older lessons.
    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image = _array(self.data)[int(index)].copy()  # a transform may write to it
        label = int(_array(self.targets)[int(index)])
        return (
            image if self.transform is None else self.transform(image),
            label if self.target_transform is None else self.target_transform(label),
        )

    def _whole_batch(self, indices: Indices) -> list[Tensor] | None:
        if self.target_transform is not None or not isinstance(self.data, Tensor):
            return None
        images = transforms.on_whole_batch(self.transform, self.data.array[indices])
        if images is None:
            return None
        labels = _array(self.targets)
        return [images, from_numpy(np.array([labels[i] for i in indices.tolist()], np.int64))]

    def __repr__(self) -> str:
        split = f"Split: {'Train' if self.train else 'Test'}"
        return folder.described(self, self.root, self.transform, split)


class FashionMNIST(MNIST):
    """Pictures of clothes, in MNIST's sizes and formats."""

    _source = "fashion-mnist"
    classes = [
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
        "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
    ]  # fmt: skip


def _array(values: Any) -> Any:
    """Indexing an array is much quicker than indexing its tensor."""
    return values.array if isinstance(values, Tensor) else values
