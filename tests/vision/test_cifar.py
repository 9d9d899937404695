"""cifar_python2.tar.gz has CIFAR-10's layout, with two made-up images in each batch.

Python 2.7's cPickle (protocol 2) and NumPy 1.16 wrote it.
"""

import gzip
import hashlib
import os
import pickle
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import minigrad
from minigrad.utils.data import DataLoader, default_collate
from minigrad.vision import cifar
from minigrad.vision import transforms as T
from minigrad.vision.catalog import DatasetNotFound
from minigrad.vision.datasets import CIFAR10

SAMPLE = Path(__file__).with_name("cifar_python2.tar.gz")
IMAGES = (np.arange(12 * 3072) % 251).astype("u1").reshape(12, 3, 32, 32).transpose(0, 2, 3, 1)
LABELS = [n * 7 % 10 for n in range(12)]


def unpack(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(SAMPLE) as archive:
        for member in archive:
            (folder / Path(member.name).name).write_bytes(archive.extractfile(member).read())
    return folder


def assert_reads(root, **options):
    for train, part in (True, slice(10)), (False, slice(10, 12)):
        data = CIFAR10(root, train, **options)
        np.testing.assert_array_equal(data.data, IMAGES[part], strict=True)
        assert data.targets == LABELS[part] and data.class_to_idx["cat"] == 3


@pytest.mark.parametrize("folder", [cifar.FOLDER, f"cifar-10-python/{cifar.FOLDER}", ""])
def test_the_unpacked_folder(tmp_path, folder):
    unpack(tmp_path / folder)
    assert_reads(tmp_path)


@pytest.mark.parametrize("name, edit", [(".tar.gz", bytes), (".tar", gzip.decompress)])
def test_the_archive_is_read_where_it_lies(tmp_path, name, edit):
    archive = tmp_path / f"cifar-10-python{name}"
    archive.write_bytes(edit(SAMPLE.read_bytes()))
    assert_reads(archive)
    assert_reads(tmp_path, download=True)
    assert list(tmp_path.iterdir()) == [archive]


def test_examples_are_pictures():
    data = CIFAR10(SAMPLE, target_transform=str)
    picture, label = data[minigrad.tensor(3)]
    assert (picture.mode, picture.size, label, len(data)) == ("RGB", (32, 32), "1", 10)
    picture.paste(0, (0, 0, 9, 9))
    assert np.array_equal(data[3][0], IMAGES[3]) and "Split: Train" in repr(data)


@pytest.mark.parametrize("targets", [LABELS, np.linspace(0, 1, 10)], ids=["as read", "replaced"])
def test_a_loader_gives_what_single_examples_do(targets):
    edits = [T.RandomCrop(32, 4), T.RandomHorizontalFlip(), T.ColorJitter(0.3, 0.3), T.Resize(20)]
    data = CIFAR10(SAMPLE, transform=T.Compose([*edits, T.ToTensor(), T.Normalize(0.5, 0.2)]))
    data.targets, batches = targets, []
    for collate in None, lambda examples: default_collate(examples):
        minigrad.manual_seed(0)
        batches += DataLoader(data, 10, collate_fn=collate)
    for whole, single in zip(*batches, strict=True):
        np.testing.assert_array_equal(whole.numpy(), single.numpy(), strict=True)


def test_missing_files_are_named(tmp_path):
    with pytest.raises(DatasetNotFound, match="does not exist.*download=True"):
        CIFAR10(tmp_path / "typo")
    with pytest.raises(DatasetNotFound, match="neither cifar-10-batches-py nor"):
        CIFAR10(tmp_path)
    (unpack(tmp_path / cifar.FOLDER) / "data_batch_4").unlink()
    with pytest.raises(DatasetNotFound, match="lacks data_batch_4"):
        CIFAR10(tmp_path)


@pytest.mark.parametrize(
    "batch, cause",
    [
        ({"data": np.zeros((1, 3072), "u1"), "labels": [10]}, "from 0 to 9"),
        ({"data": np.zeros((1, 3072), "u1"), "labels": [1, 2]}, "not 2 rows"),
        ({"data": np.zeros((1, 3072)), "labels": [1]}, "3,072 bytes"),
        ({"data": os.mkdir}, r"holds '\w+\.mkdir'"),
        ([], "not CIFAR-10's"),
    ],
)
def test_a_wrong_batch_gets_its_name_and_the_cause(tmp_path, batch, cause):
    (unpack(tmp_path) / "test_batch").write_bytes(pickle.dumps(batch))
    with pytest.raises(ValueError, match=f"test_batch: .*{cause}"):
        CIFAR10(tmp_path, train=False)


def test_an_archive_that_unpacks_to_too_much(monkeypatch):
    monkeypatch.setattr(cifar, "LARGEST", 10_000)
    with pytest.raises(ValueError, match="unpacks to over 10,000 bytes"):
        CIFAR10(SAMPLE)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The archive's file, on a server on loopback."""
    path = tmp_path / "server" / cifar.ARCHIVE
    path.parent.mkdir()
    path.write_bytes(SAMPLE.read_bytes())
    handler = partial(SimpleHTTPRequestHandler, directory=path.parent)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(cifar, "SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(cifar, "MIRRORS", (f"http://127.0.0.1:{server.server_port}/",))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield path
        server.shutdown()


def test_it_downloads_once_and_only_when_asked(served, tmp_path, capsys):
    with pytest.raises(DatasetNotFound):
        CIFAR10(tmp_path / "data")
    assert_reads(tmp_path / "data", download=True)
    assert capsys.readouterr().err.count("GET /") == 1
    assert_reads(tmp_path / "data" / cifar.FOLDER)


def test_a_wrong_download_is_not_kept(served, tmp_path):
    served.write_bytes(b"<html>Log in first</html>")
    with pytest.raises(DatasetNotFound, match="(?s)Could not download CIFAR-10.*SHA-256"):
        CIFAR10(tmp_path / "data", download=True)
    assert not list((tmp_path / "data").iterdir())
