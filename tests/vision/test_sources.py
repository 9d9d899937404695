"""Where the lab's data comes from: a folder, the environment, the cache, a mirror or the sample."""

import dataclasses
import hashlib
import itertools
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from minigrad.vision import catalog, datasets, download, sources
from minigrad.vision.catalog import DatasetNotFound

NAMES = list(itertools.chain(*catalog.IDX_NAMES.values()))


def first(data, count):
    return {split: (x[:count], y[:count]) for split, (x, y) in data.items()}


def test_the_sample_is_real_mnist():
    sample = sources.load("mnist")
    assert (sample.description, sample.is_sample) == ("MNIST sample, 10,000 + 2,000", True)
    assert sample.train_labels[:4].tolist() == [5, 2, 3, 7]  # examples 0, 5, 10 and 15
    assert sample.train_images.mean() / 255 == pytest.approx(0.1307, abs=0.002)
    assert np.bincount(sample.test_labels).min() > 150


def test_order_of_places(tmp_path, monkeypatch, digits, write_idx):
    (tmp_path / "shared").mkdir()
    monkeypatch.setenv("MINIGRAD_DATA", str(tmp_path / "shared"))
    with pytest.raises(DatasetNotFound, match="MINIGRAD_DATA.*holds no files"):
        sources.load("mnist")
    write_idx(sources.cache() / "MNIST" / "raw", first(digits, 3))
    assert sources.load("mnist").description == "MNIST, 3 + 3"
    write_idx(tmp_path / "shared", first(digits, 4))
    assert sources.load("mnist").description == "MNIST, 4 + 4"
    found = sources.load("mnist", write_idx(tmp_path / "own", first(digits, 5)))
    assert (found.description, found.is_sample) == ("MNIST, 5 + 5", False)


def test_nothing_falls_back_to_the_sample_by_mistake(tmp_path, monkeypatch, digits, write_idx):
    with pytest.raises(DatasetNotFound, match="does not exist"):
        sources.load("mnist", tmp_path / "typo")
    with pytest.raises(DatasetNotFound, match="Fashion-MNIST not found"):
        sources.load("fashion-mnist")
    with pytest.raises(ValueError, match="no examples"):
        sources.load("mnist", write_idx(tmp_path / "none", first(digits, 0)))
    with pytest.raises(ValueError, match="give the folder"):
        sources.load("mnist", tmp_path / "none" / NAMES[0])
    monkeypatch.setenv("MINIGRAD_DATA", str(tmp_path / "shared"))
    with pytest.raises(DatasetNotFound, match="MINIGRAD_DATA"):
        sources.load("mnist")
    write_idx(tmp_path / "shared", {"train": digits["train"]})
    with pytest.raises(DatasetNotFound, match="t10k-images"):
        sources.load("mnist")


@pytest.fixture
def mirrors(tmp_path, monkeypatch, digits, write_idx):
    """Serve the digits on loopback. `mirrors("gone", "good")` sets how each mirror behaves."""
    folder = write_idx(tmp_path / "server", digits)
    files = {name: (folder / name).read_bytes() for name in NAMES}
    asked, finished = [], threading.Event()

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            _, behaviour, name = self.path.split("/")
            if behaviour == "silent":
                return finished.wait()
            if behaviour == "gone" or (behaviour == "half" and name.startswith("t10k")):
                return self.send_error(404)
            body = b"<html>Log in first</html>" if behaviour == "portal" else files[name]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:20] if behaviour == "cut" else body)

        def log_message(self, *args):
            pass

    def use(*behaviours):
        catalog.SOURCES["mnist"] = dataclasses.replace(
            catalog.SOURCES["mnist"],
            mirrors=tuple(f"http://127.0.0.1:{server.server_port}/{b}/" for b in behaviours),
            sha256=tuple(hashlib.sha256(files[name]).hexdigest() for name in NAMES),
        )
        return asked

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield use
        finished.set()
        server.shutdown()


def test_download_fills_the_cache_once_and_only_when_asked(mirrors, digits, capsys):
    asked = mirrors("good")
    assert sources.load("mnist").is_sample and not asked
    for wanted in True, True, False:
        assert np.array_equal(sources.load("mnist", None, wanted).test_images, digits["test"][0])
        assert len(asked) == 4
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["gone", "portal", "cut", "half"])
def test_the_next_mirror_is_tried(mirrors, tmp_path, fault):
    mirrors(fault, "good")
    assert len(datasets.MNIST(tmp_path / "data", download=True)) == 37
    assert len(datasets.MNIST(tmp_path / "data", train=False)) == 11
    assert {path.name for path in (tmp_path / "data/MNIST/raw").iterdir()} == set(NAMES)


def test_when_all_fail_the_message_says_what_to_put_where(mirrors, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", 0.2)
    mirrors("silent", "gone", "portal", "cut")
    with pytest.raises(DatasetNotFound) as error:
        sources.load("mnist", download=True)
    raw = sources.cache() / "MNIST" / "raw"
    assert f"Get {', '.join(NAMES)} some other way, and put them in {raw}" in str(error.value)
    assert not list(raw.iterdir())


def test_a_download_keeps_the_files_already_there(mirrors, tmp_path, digits, write_idx):
    asked = mirrors("good")
    write_idx(tmp_path / "data/MNIST/raw", {"train": first(digits, 5)["train"]})
    assert sources.load("mnist", tmp_path / "data", download=True).description == "MNIST, 5 + 11"
    assert len(asked) == 2


@pytest.mark.parametrize("place", ["--data", "MINIGRAD_DATA", "cache"])
@pytest.mark.parametrize(
    "name", ["archive/train-images-idx3-ubyte", "mnist.pkl.gz", f"MNIST/raw/{NAMES[0]}", "a.zip"]
)
def test_files_that_are_not_read_are_named(tmp_path, monkeypatch, place, name):
    root = sources.cache() if place == "cache" else tmp_path / "mes données"
    (root / name).parent.mkdir(parents=True)
    (root / name).write_bytes(b"data")
    if place == "MINIGRAD_DATA":
        monkeypatch.setenv(place, str(root))
    with pytest.raises(DatasetNotFound) as error:
        sources.load("mnist", root if place == "--data" else None)
    assert str(root) in str(error.value) and f"It holds {Path(name)}." in str(error.value)


@pytest.mark.parametrize("inside", ["FashionMNIST/raw", ""])
def test_the_other_data_set_gives_the_sample_only_in_the_cache(
    monkeypatch, clothes, write_idx, inside
):
    write_idx(sources.cache() / inside, clothes)
    (sources.cache() / "MNIST" / "raw").mkdir(parents=True)  # as a failed download leaves it
    (sources.cache() / ".DS_Store").touch()
    assert sources.load("mnist").is_sample
    monkeypatch.setenv("MINIGRAD_DATA", str(sources.cache()))
    with pytest.raises(DatasetNotFound, match="MINIGRAD_DATA"):
        sources.load("mnist")
