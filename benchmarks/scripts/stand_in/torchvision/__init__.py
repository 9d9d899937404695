"""The little of torchvision that the scripts use, for PyTorch: the real one does not import beside
torch 2.13.0. It works image by image as the real one does, but saves the detour through PIL."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch


class MNIST(torch.utils.data.Dataset):
    def __init__(self, root, train=True, transform=None):
        prefix = f"{Path(root)}/{'train' if train else 't10k'}"
        images = np.fromfile(f"{prefix}-images-idx3-ubyte", np.uint8, offset=16)
        labels = np.fromfile(f"{prefix}-labels-idx1-ubyte", np.uint8, offset=8)
        self.data = torch.from_numpy(images).view(-1, 28, 28)
        self.targets, self.transform = torch.from_numpy(labels).long(), transform

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return self.transform(self.data[index]), int(self.targets[index])


class Compose(list):
    def __call__(self, image):
        for transform in self:
            image = transform(image)
        return image


datasets = SimpleNamespace(MNIST=MNIST)
transforms = SimpleNamespace(
    Compose=Compose,
    ToTensor=lambda: lambda image: image[None].float().div_(255),
    Normalize=lambda mean, std: lambda image: image.sub(mean[0]).div_(std[0]),
)
