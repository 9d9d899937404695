"""Seconds for an epoch of loading alone, at the best of some num_workers, as JSON.
Usage: loading.py FOLDER WORKERS..."""

import json
import sys
import time

import numpy as np
from torch.utils.data import DataLoader, Subset
from torchvision import datasets
from torchvision import transforms as T

root = sys.argv[1]
grey = [T.ToTensor(), T.Normalize((0.1307,), (0.3081,))]
colour = [T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
shifted = [T.RandomCrop(32, padding=4), T.RandomHorizontalFlip(), *colour]
centred = [T.Resize(256), T.CenterCrop(224), *colour]
augmented = [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), *colour]


def mnist(*steps):
    return Subset(datasets.MNIST(root, transform=T.Compose(steps)), range(10000))


def cifar(*steps):
    """Noise, put where the data set keeps its pictures: torchvision reads only the real files."""
    dataset = object.__new__(datasets.CIFAR10)
    dataset.data = np.random.default_rng(0).integers(256, size=(10000, 32, 32, 3), dtype=np.uint8)
    dataset.targets = [i % 10 for i in range(10000)]
    dataset.transform, dataset.target_transform = T.Compose(steps), None
    return dataset


def folder(name, *steps):
    return datasets.ImageFolder(f"{root}/{name}", T.Compose(steps))


DATA_SETS = {
    "10,000 of MNIST": lambda: mnist(*grey),
    "10,000 of MNIST, turned and resized": lambda: mnist(T.RandomRotation(10), T.Resize(32), *grey),
    "10,000 of CIFAR10, cropped and flipped": lambda: cifar(*shifted),
    "1,024 photos, resized": lambda: folder("photos", *centred),
    "1,024 photos, augmented": lambda: folder("photos", *augmented),
    "256 photos, augmented": lambda: folder("few photos", *augmented),
    "2,048 small JPEGs, resized": lambda: folder("faces", T.Resize(64), T.CenterCrop(64), *colour),
    "4,096 tiny PNGs, cropped and flipped": lambda: folder("icons", *shifted),
}

best = {}
for name, make in DATA_SETS.items():
    for workers in map(int, sys.argv[2:]):
        dataset = make()
        loader = DataLoader(dataset, 64, True, num_workers=workers, persistent_workers=workers > 0)
        is_folder = isinstance(dataset, datasets.ImageFolder)
        for epoch in ("first", "second"):
            start = time.perf_counter()
            for _ in loader:
                pass
            row = f"{name}, {epoch} epoch" if is_folder else name
            best[row] = min(best.get(row, np.inf), time.perf_counter() - start)
print(json.dumps(best))
