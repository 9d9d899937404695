"""Pictures: data sets, their files, and transforms. It stands for torchvision."""

from minigrad.vision import datasets, io, sources, transforms, utils
