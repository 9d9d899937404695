"""Every form of MNIST reads alike, and every bad file is refused with its path and the cause."""

import gzip
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

from minigrad.vision import sources
from minigrad.vision.catalog import DatasetNotFound

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
PIXEL_NAMES = [f"pixel{i}" for i in range(784)]


def unpacked(name):
    return name.removesuffix(".gz")


def assert_holds(found, data):
    assert found.train_images.dtype == found.test_images.dtype == np.uint8
    assert found.train_labels.dtype == found.test_labels.dtype == np.int64
    arrays = found.train_images, found.train_labels, found.test_images, found.test_labels
    for array, expected in zip(arrays, data["train"] + data["test"]):
        assert np.array_equal(array, expected)
        assert array.flags.writeable and array.flags.c_contiguous


def assert_refused(path, cause):
    with pytest.raises(ValueError, match=cause) as error:
        sources.read("mnist", path.parent, "train")
    assert str(path) in str(error.value)


def cells(images, labels):
    return [[str(y), *map(str, x.ravel())] for x, y in zip(images, labels)]


def csv(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def keras(data, images=lambda x: x, labels=lambda y: y.astype(np.uint8)):
    return {f"x_{split}": images(x) for split, (x, _) in data.items()} | {
        f"y_{split}": labels(y) for split, (_, y) in data.items()
    }


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name,
        unpacked,
        lambda name: f"MNIST/raw/{name}",
        lambda name: f"mnist/{unpacked(name)}",
        lambda name: f"raw/{name}",
        lambda name: unpacked(name).replace("-idx", ".idx"),
        lambda name: f"{unpacked(name)}/{unpacked(name)}",
        lambda name: f"{unpacked(name)}/{unpacked(name).replace('-idx', '.idx')}",
    ],
)
def test_idx_layouts(tmp_path, digits, write_idx, rename):
    folder = write_idx(tmp_path / "données", digits, rename)
    (folder / f"._{IMAGES}").write_bytes(b"what macOS leaves on a USB stick")
    assert_holds(sources.load("mnist", folder), digits)


def test_unpacked_by_a_browser_but_still_named_gz(tmp_path, digits, write_idx):
    for path in write_idx(tmp_path, digits).iterdir():
        path.write_bytes(gzip.decompress(path.read_bytes()))
    assert_holds(sources.load("mnist", tmp_path), digits)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_any_number_of_examples(tmp_path, digits, write_idx, count):
    images, labels = (array[:count] for array in digits["train"])
    found = sources.read("mnist", write_idx(tmp_path, {"train": (images, labels)}), "train")
    assert np.array_equal(found[0], images) and np.array_equal(found[1], labels)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "form", [np.copy, np.asfortranarray, lambda x: x.reshape(len(x), -1).astype(">f4")]
)
def test_keras_archive(tmp_path, digits, save, form):
    save(tmp_path / "mnist.npz", **keras(digits, form))
    assert_holds(sources.load("mnist", tmp_path), digits)
    assert_holds(sources.load("mnist", tmp_path / "mnist.npz"), digits)


GRID_NAMES = [f"{i}x{j}" for i in range(1, 29) for j in range(1, 29)]
CSV_FORMS = {
    "plain": csv,
    "grid header": lambda rows: csv([["label", *GRID_NAMES], *rows]),
    "pixel header": lambda rows: csv([["label", *PIXEL_NAMES], *rows]),
    "numbers for a header": lambda rows: csv([map(str, range(785)), *rows]),
    "header in another language": lambda rows: csv([["Étiquette", *PIXEL_NAMES], *rows]),
    "byte-order mark": lambda rows: "\ufeff" + csv(rows),
    "spreadsheet": lambda rows: "\ufeff" + csv([["Label", *GRID_NAMES], *rows], ";", "\r\n"),
    "separator hint": lambda rows: "sep=;\n" + csv(rows, ";"),
    "tabs": lambda rows: csv(rows, "\t"),
    "old Mac": lambda rows: csv(rows, end="\r"),
    "blank lines": lambda rows: "\n \n" + csv(rows, end="\n\n") + ";" * 784 + "\n",
    "empty last column": lambda rows: csv(rows, end=",\n"),
    "no last newline": lambda rows: csv(rows).rstrip(),
    "quoted": lambda rows: csv([f'"{c}"' for c in row] for row in [["label", *GRID_NAMES], *rows]),
    "floats": lambda rows: csv([f"{int(cell):e}" for cell in row] for row in rows),
    "label last": lambda rows: csv([*r[1:], r[0]] for r in [["class", *PIXEL_NAMES], *rows]),
    "columns reversed": lambda rows: csv(row[::-1] for row in [["label", *GRID_NAMES], *rows]),
    "pandas index": lambda rows: csv(
        [["", "label", *PIXEL_NAMES], *([str(1000 + i), *row] for i, row in enumerate(rows))]
    ),
}


@pytest.mark.parametrize("form", CSV_FORMS)
def test_csv_forms(tmp_path, digits, form):
    for split, examples in digits.items():
        (tmp_path / f"mnist_{split}.csv").write_bytes(CSV_FORMS[form](cells(*examples)).encode())
    assert_holds(sources.load("mnist", tmp_path), digits)


@pytest.mark.parametrize("count", [1, 1000, 1001])
def test_csv_of_any_length(tmp_path, count):
    sample = sources.sample()
    images, labels = sample.train_images[:count], sample.train_labels[:count]
    (tmp_path / "train.csv").write_text(csv(cells(images, labels)))
    found = sources.read("mnist", tmp_path, "train")
    assert np.array_equal(found[0], images) and np.array_equal(found[1], labels)


def test_digit_recognizer_has_training_labels_only(tmp_path, digits):
    (tmp_path / "train.csv").write_text(CSV_FORMS["pixel header"](cells(*digits["train"])))
    unlabelled = [row[1:] for row in cells(*digits["test"])]
    (tmp_path / "test.csv").write_text(csv([PIXEL_NAMES, *unlabelled]))
    assert np.array_equal(sources.read("mnist", tmp_path, "train")[0], digits["train"][0])
    with pytest.raises(ValueError, match=r"test\.csv: the label column is missing"):
        sources.load("mnist", tmp_path)


def with_cell(row, column, value):
    def change(rows):
        rows[row][column] = value
        return csv(rows)

    return change


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        (lambda rows: csv(rows)[:-100], "line 37 is cut off"),
        (lambda rows: csv(row[1:] for row in rows), "label column is missing"),
        (lambda rows: csv([["id", *PIXEL_NAMES], *rows]), "label column is missing"),
        (lambda rows: csv([*row[1:], row[0]] for row in rows), "labels seem to be last"),
        (lambda rows: csv([["label", *PIXEL_NAMES]]), "no rows"),
        (with_cell(4, 0, "10"), "example 5 has the label 10"),
        (with_cell(4, 9, "256"), "line 5: has the value 256"),
        (with_cell(4, 9, "-1"), "line 5: has the value -1"),
        (with_cell(4, 9, "0.5"), "line 5: has the value 0.5"),
        (with_cell(4, 9, "nan"), "line 5: has the value nan"),
        (with_cell(4, 9, "0,0"), "line 5 is too long"),
        (with_cell(4, 9, ""), "line 5: .* column 10"),
        (with_cell(0, 0, "five"), "line 1: .*'five'"),  # not taken for a header and dropped
    ],
)
def test_bad_csv(tmp_path, digits, form, cause):
    path = tmp_path / "mnist_train.csv"
    path.write_text(form(cells(*digits["train"])))
    assert_refused(path, cause)


@pytest.mark.parametrize("name", [IMAGES, f"{IMAGES}.gz", "mnist.npz", "mnist_train.csv"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><title>403 Forbidden</title>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("5,0,0".encode("utf-16"), "UTF-16"),
    ],
)
def test_something_else_under_the_name(tmp_path, name, content, cause):
    (tmp_path / LABELS).touch()
    (tmp_path / name).write_bytes(content)
    assert_refused(tmp_path / name, cause)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        (IMAGES, lambda data: data[:-1], "cut off"),
        (IMAGES, lambda data: data[:10], "cut off"),
        (IMAGES, lambda data: gzip.compress(data)[:-5], "cut off"),
        (IMAGES, lambda data: data + b"\0", "more follow"),
        (IMAGES, lambda data: data[:8] + struct.pack(">II", 14, 56) + data[16:], "have shape"),
        (IMAGES, lambda data: b"\0\0\x08\x01" + data[4:], "not an IDX file of images"),
        (LABELS, lambda data: data[:-1] + b"\x0a", "example 37 has the label 10"),
        (LABELS, lambda data: data[:7] + b"\x24" + data[8:-1], "36 labels, but .* 37 images"),
    ],
)
def test_bad_idx(tmp_path, digits, write_idx, name, damage, cause):
    path = write_idx(tmp_path, digits, unpacked) / name
    path.write_bytes(damage(path.read_bytes()))
    assert_refused(path, cause)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"images": lambda x: x / 255}, "has the pixel 0.0"),
        ({"images": lambda x: x.astype(object)}, "not numbers"),
        ({"labels": lambda y: y[1:]}, "36 labels"),
        ({"labels": lambda y: y - 1}, "has the label -1"),
        ({"labels": lambda y: np.eye(10)[y]}, "labels have shape"),
    ],
)
def test_bad_archive(tmp_path, digits, change, cause):
    np.savez(tmp_path / "mnist.npz", **keras(digits, **change))
    assert_refused(tmp_path / "mnist.npz", cause)


@pytest.mark.parametrize("name", [IMAGES, f"{IMAGES}.gz", "mnist.npz"])
@pytest.mark.parametrize("count", [2**20, 2**32 - 1])
def test_a_claimed_size_is_never_allocated(tmp_path, name, count):
    path = tmp_path / name
    if name == "mnist.npz":
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, 28, 28)}
        with zipfile.ZipFile(path, "w") as archive, archive.open("x_train.npy", "w") as file:
            np.lib.format.write_array_header_1_0(file, header)
    else:
        (tmp_path / LABELS).touch()
        content = struct.pack(">4I", 0x803, count, 28, 28) + bytes(784)
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    tracemalloc.start()
    try:
        assert_refused(path, f"claims shape .{count}, 28, 28.")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_shared_root_keeps_the_data_sets_apart(tmp_path, digits, clothes, write_idx):
    write_idx(tmp_path / "FashionMNIST" / "raw", clothes)
    with pytest.raises(DatasetNotFound, match="MNIST not found"):
        sources.load("mnist", tmp_path)
    write_idx(tmp_path, digits)
    assert_holds(sources.load("mnist", tmp_path), digits)
    assert_holds(sources.load("fashion-mnist", tmp_path), clothes)


def test_loose_files_are_told_apart_by_their_pictures(tmp_path, digits, clothes, write_idx):
    for data, right, wrong in (
        (digits, "mnist", "fashion-mnist"),
        (clothes, "fashion-mnist", "mnist"),
    ):
        assert_holds(sources.load(right, write_idx(tmp_path, data)), data)
        with pytest.raises(DatasetNotFound, match="another data set"):
            sources.load(wrong, tmp_path)
