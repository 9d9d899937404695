import dataclasses
import gzip
import struct

import numpy as np
import pytest

from minigrad.vision import catalog, cifar, sources


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the user's own data, or a real mirror."""
    monkeypatch.delenv("MINIGRAD_DATA", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(cifar, "MIRRORS", ())
    for name, source in catalog.SOURCES.items():
        monkeypatch.setitem(catalog.SOURCES, name, dataclasses.replace(source, mirrors=()))


@pytest.fixture(scope="session")
def digits():
    """A few real digits: {split: (images, labels)}."""
    sample = sources.sample()
    return {
        "train": (sample.train_images[:37], sample.train_labels[:37]),
        "test": (sample.test_images[:11], sample.test_labels[:11]),
    }


@pytest.fixture(scope="session")
def clothes(digits):
    """Pictures that fill half of the frame, as Fashion-MNIST's do."""
    square = np.pad(np.full((20, 20), 90, np.uint8), 4)
    return {split: (np.maximum(x, square), 9 - y) for split, (x, y) in digits.items()}


@pytest.fixture(scope="session")
def write_idx():
    def write(folder, data, rename=lambda name: name):
        for split, arrays in data.items():
            for name, array in zip(catalog.IDX_NAMES[split], arrays):
                content = struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *array.shape)
                content += array.astype(np.uint8).tobytes()
                path = folder / rename(name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(
                    gzip.compress(content, mtime=0) if path.suffix == ".gz" else content
                )
        return folder

    return write
