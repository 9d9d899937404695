"""CIFAR10 agrees with torchvision's, on files in the published layout."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision

import minigrad.vision


@pytest.mark.parametrize("train", [True, False])
def test_the_same_files_give_the_same_examples(tmp_path, monkeypatch, train):
    sample = Path(__file__).parents[1] / "vision" / "cifar_python2.tar.gz"
    shutil.unpack_archive(sample, tmp_path, filter="data")
    # It insists on the checksums of the published files.
    monkeypatch.setattr(torchvision.datasets.cifar, "check_integrity", lambda *_: True)

    def read(library, vision):
        T = vision.transforms
        steps = [T.RandomCrop(32, 4), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(0.5, 0.2)]
        plain = vision.datasets.CIFAR10(tmp_path, train)
        edited = vision.datasets.CIFAR10(tmp_path, train, T.Compose(steps))
        library.manual_seed(0)
        batch = next(iter(library.utils.data.DataLoader(edited, 8, shuffle=True)))
        facts = plain.targets, plain.classes, plain.class_to_idx, repr(plain), list(plain)
        return facts, [plain.data, *(tensor.numpy() for tensor in batch)]

    ours, theirs = read(minigrad, minigrad.vision), read(torch, torchvision)
    assert ours[0] == theirs[0]
    for a, b in zip(ours[1], theirs[1], strict=True):
        np.testing.assert_array_equal(a, b, strict=True)
