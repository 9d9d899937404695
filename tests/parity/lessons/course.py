"""What the lessons share."""

import os
from pathlib import Path

import numpy as np
import torch


def digits(part, count):
    """Images as uint8 (count, 28, 28), and their labels."""
    sample = np.load(Path(__file__).parents[3] / "minigrad/vision/mnist_sample.npz")
    images, labels = sample[f"x_{part}"][:count], sample[f"y_{part}"][:count]
    return torch.from_numpy(images), torch.from_numpy(labels).long()


def compiled(model):
    return torch.compile(model, disable="COMPILE" not in os.environ)
