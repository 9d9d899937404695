"""MNIST and Fashion-MNIST: their files, data sets and transforms. It stands for torchvision."""

from minigrad.vision import datasets, sources, transforms, utils
