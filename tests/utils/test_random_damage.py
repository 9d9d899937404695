"""Seeded random damage to every kind of file that minigrad parses."""

import gzip
import io
import struct
import tarfile
from pathlib import Path

import numpy as np
import pytest

import minigrad
from minigrad.vision import datasets, formats, sources

odd_escapes = pytest.mark.filterwarnings("ignore:.*invalid .*escape")  # in a damaged pickle's text


def damaged_copies(content, count):
    """Copies that are cut off, or have bytes flipped, overwritten, lost or added."""
    random = np.random.default_rng(0)
    for _ in range(count):
        # Headers are small and matter most, so half of the damage lands near the start.
        at = random.integers(min(len(content), random.choice([64, len(content)])))
        head, tail, length = content[:at], content[at:], random.integers(1, 9)
        yield [
            head,
            head + bytes([tail[0] ^ 1 << random.integers(8)]) + tail[1:],
            head + random.bytes(length) + tail[length:],
            head + tail[length:],
            head + random.bytes(length) + tail,
        ][random.integers(5)]


@pytest.mark.parametrize("name", ["images", "labels", "images.gz", "mnist.npz", "train.csv"])
def test_data_files(tmp_path, name):
    """Damage is refused, or leaves valid examples: the original ones, if there is a checksum."""
    images, labels = (array[:3] for array in formats.read_npz(sources.SAMPLE, "test"))
    (tmp_path / "images").write_bytes(struct.pack(">4I", 0x803, 3, 28, 28) + images.tobytes())
    (tmp_path / "labels").write_bytes(struct.pack(">2I3B", 0x801, 3, *labels))
    (tmp_path / "images.gz").write_bytes(gzip.compress((tmp_path / "images").read_bytes(), mtime=0))
    np.savez_compressed(tmp_path / "mnist.npz", x_train=images, y_train=labels)
    np.savetxt(tmp_path / "train.csv", np.c_[labels, images.reshape(3, -1)], "%d", ",")
    path, refused = tmp_path / name, 0
    read = {
        "mnist.npz": lambda: formats.read_npz(path, "train"),
        "train.csv": lambda: formats.read_csv(path),
        "labels": lambda: formats.read_idx(tmp_path / "images", path),
    }.get(name, lambda: formats.read_idx(path, tmp_path / "labels"))

    for content in damaged_copies(path.read_bytes(), 400):
        path.write_bytes(content)
        try:
            x, y = read()
        except ValueError as error:
            assert str(path) in str(error)
            refused += 1
            continue
        assert x.shape == (3, 28, 28) and y.shape == (3,) and 0 <= y.min() <= y.max() <= 9
        if path.suffix in (".gz", ".npz"):
            assert np.array_equal(x, images) and np.array_equal(y, labels)
    assert refused > 200


@odd_escapes
@pytest.mark.parametrize("name", ["cifar.tar.gz", "cifar.tar", "test_batch", "batches.meta"])
def test_cifar(tmp_path, name):
    """Damage is refused, or leaves valid examples: the original ones, if there is a checksum."""
    archive = Path(__file__).parents[1] / "vision" / "cifar_python2.tar.gz"
    (tmp_path / "cifar.tar.gz").write_bytes(archive.read_bytes())
    (tmp_path / "cifar.tar").write_bytes(gzip.decompress(archive.read_bytes()))
    with tarfile.open(archive) as members:
        for member in members:
            (tmp_path / Path(member.name).name).write_bytes(members.extractfile(member).read())
    path, whole, refused = tmp_path / name, datasets.CIFAR10(archive, train=False), 0
    for content in damaged_copies(path.read_bytes(), 400):
        path.write_bytes(content)
        try:
            data = datasets.CIFAR10(path if ".tar" in name else tmp_path, train=False)
        except ValueError as error:
            assert str(path) in str(error)
            refused += 1
            continue
        assert data.data.shape == (2, 32, 32, 3) and len(data.classes) == 10
        assert len(data.targets) == 2 and set(data.targets) <= set(range(10))
        if path.suffix == ".gz":
            assert np.array_equal(data.data, whole.data) and data.targets == whole.targets
    assert refused > 200


def saved(obj):
    file = io.BytesIO()
    minigrad.save(obj, file)
    return file.getvalue()


@pytest.mark.parametrize("original", ["every kind of value", "mostly weights"])
def test_checkpoints(tmp_path, original):
    """Damage is refused, or changes nothing that is loaded."""
    if original == "mostly weights":
        whole = saved({"weight": minigrad.arange(300.0)})
    else:
        whole = saved(minigrad.load(Path(__file__).with_name("version_1.safetensors")))
    path, refused = tmp_path / "a.pt", 0
    for content in damaged_copies(whole, 500):
        path.write_bytes(content)
        for file in path, io.BytesIO(content):
            try:
                assert saved(minigrad.load(file)) == whole
            except RuntimeError as error:
                assert "damaged" in str(error) or "version" in str(error)
                refused += 1
    assert refused > 900


@odd_escapes
@pytest.mark.parametrize("name", ["pytorch_zip.pt", "pytorch_legacy.pt"])
def test_pytorch_files(name):
    """Damage is refused, or loads: the original values, if there are checksums."""
    path, refused = Path(__file__).with_name(name), 0
    whole = saved(minigrad.load(path))
    for content in damaged_copies(path.read_bytes(), 1000):
        try:
            state = minigrad.load(io.BytesIO(content))
        except RuntimeError as error:
            assert "damaged" in str(error) or "holds" in str(error)
            refused += 1
        else:
            assert "legacy" in name or saved(state) == whole
    assert refused > 600
