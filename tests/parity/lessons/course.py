"""What the lessons share. Random numbers come from NumPy, so that both frameworks get the same."""

from pathlib import Path

import numpy as np
import torch

rng = np.random.default_rng(0)


def digits(part, count):
    """Images as uint8 (count, 28, 28), and their labels."""
    sample = np.load(Path(__file__).parents[3] / "minigrad/vision/mnist_sample.npz")
    images, labels = sample[f"x_{part}"][:count], sample[f"y_{part}"][:count]
    return torch.from_numpy(images), torch.from_numpy(labels).long()


def randn(*shape):
    return torch.tensor(rng.normal(size=shape), dtype=torch.float32)


def initialize(module):
    if isinstance(module, torch.nn.Linear | torch.nn.Conv2d):
        module.weight.data = randn(*module.weight.shape) / module.weight[0].numel() ** 0.5
        if module.bias is not None:
            torch.nn.init.zeros_(module.bias)
