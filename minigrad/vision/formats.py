"""Readers for the three formats that MNIST comes in: IDX, Keras's .npz, and CSV.

Each returns uint8 images (N, 28, 28) and int64 labels (N,), or raises a ValueError that gives
the file's path and the cause.
"""

import gzip
import io
import itertools
import math
import re
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from minigrad.utils import files

Images = NDArray[np.uint8]
Labels = NDArray[np.int64]
Examples = tuple[Images, Labels]

SIDE = 28
PIXELS = SIDE * SIDE
CLASSES = 10

# What people find under a data file's name, known by how it begins.
_IMPOSTORS = {
    (b"<", b"{"): "is a saved web page or error message, not data; download it again",
    (b"version https://git-lfs",): "is a Git LFS pointer, not data; run `git lfs pull`",
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text; save it as CSV UTF-8",
}
_LABEL_HEADINGS = {"label", "labels", "class", "target", "digit", "y"}
_ROW_NUMBER_HEADINGS = {"", "id", "imageid", "index", "unnamed: 0"}


def read_idx(images_path: Path, labels_path: Path) -> Examples:
    """Read a pair of IDX files, gzipped or not."""
    with _open(images_path) as file:
        images = _as_images(_idx_array(file, "images", dimensions=3))
    with _open(labels_path) as file:
        return images, _as_labels(_idx_array(file, "labels", 1), len(images), str(images_path))


def read_npz(path: Path, split: str) -> Examples:
    """Read the "train" or "test" arrays of a Keras archive."""
    with _open(path) as file, zipfile.ZipFile(file) as archive:
        images = _as_images(_npz_array(archive, f"x_{split}"))
        return images, _as_labels(_npz_array(archive, f"y_{split}"), len(images), f"x_{split}")


def read_csv(path: Path) -> Examples:
    """Read rows of a label and 784 pixels, with or without a header."""
    with _open(path) as file, io.TextIOWrapper(file, "utf-8-sig", errors="replace") as text:
        rows = _csv_rows(text)
        header: list[str] = []
        for first in rows:
            cells = [cell.strip(' "').lower() for cell in first[1].split(",")]
            if len(set(cells)) < len(cells):  # names differ, but 784 pixels cannot all differ
                break
            header = cells
        else:
            raise ValueError(f"has no rows of a label and {PIXELS} pixels")

        columns = _csv_columns(header, cells)
        rows = itertools.chain([first], rows)
        blocks = []
        while block := list(itertools.islice(rows, 1000)):  # floats for all would take 380 MB
            blocks.append(_csv_numbers(block, columns, width=max(len(header), 1 + PIXELS)))
        table = np.concatenate(blocks)

        # A corner pixel is nearly always 0, so it would pass for a label.
        last_is_label = table[:, -1].max() < CLASSES and table[:, -1].mean() > table[:, 0].mean()
        if last_is_label and not _LABEL_HEADINGS.intersection(header):
            raise ValueError("the labels seem to be last; put them first, or head them 'label'")
        return _as_images(table[:, 1:]), _as_labels(table[:, 0], len(table), "it")


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, and turn whatever goes wrong in reading it into a ValueError with its path."""
    with files.open_to_read(path) as file:
        try:
            start = file.peek(64).removeprefix(b"\xef\xbb\xbf")
            if not start:
                raise ValueError("is empty")
            for beginnings, cause in _IMPOSTORS.items():
                if start.lstrip().startswith(beginnings):
                    raise ValueError(cause)
            if start.startswith(b"PK\x03\x04") and path.suffix.lower() != ".npz":
                raise ValueError("is a zip archive or a workbook; unpack it, or save it as CSV")
            # Go by the content, since browsers unpack a download and leave ".gz" in its name.
            packed = start.startswith(b"\x1f\x8b")
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # gzip, zipfile and NumPy raise a dozen types between them
            raise ValueError(f"{path}: is cut off or damaged ({error})") from error


def _read_array(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Read the rest of a file in pieces, so that a size which is only claimed is not allocated."""
    size = math.prod(shape) * dtype.itemsize
    data = bytearray()
    while len(data) <= size and (piece := file.read(1 << 20)):
        data += piece
    claim = f"its header claims shape {shape}, or {size:,} bytes"
    if len(data) < size:
        raise ValueError(f"is cut off or damaged: {claim}, but only {len(data):,} follow")
    if len(data) > size:
        raise ValueError(f"is damaged: {claim}, but more follow")
    return np.frombuffer(data, dtype)


def _idx_array(file: IO[bytes], content: str, dimensions: int) -> NDArray[Any]:
    # Two zero bytes, 8 for uint8, the number of dimensions, then a big-endian size for each.
    expected = bytes([0, 0, 8, dimensions])
    header = file.read(4 + 4 * dimensions)
    if not expected.startswith(header[:4]):
        raise ValueError(
            f"is not an IDX file of {content}: "
            f"it begins with bytes {header[:4].hex(' ')}, not {expected.hex(' ')}"
        )
    if len(header) < 4 + 4 * dimensions:
        raise ValueError("is cut off inside its header")
    shape = struct.unpack(f">{dimensions}I", header[4:])
    return _read_array(file, shape, np.dtype(np.uint8)).reshape(shape)


def _npz_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    # np.load would allocate whatever size the header claims.
    if f"{name}.npy" not in archive.namelist():
        raise ValueError(f"has no array {name}; it holds {', '.join(archive.namelist())}")
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind not in "uif":
            raise ValueError(f"{name} holds {dtype}, not numbers")
        return _read_array(file, shape, dtype).reshape(shape, order="F" if fortran_order else "C")


def _csv_rows(text: IO[str]) -> Iterator[tuple[int, str]]:
    """Number the lines, separate their cells by commas, and drop the empty ones."""
    for number, line in enumerate(text, start=1):
        if row := line.replace(";", ",").replace("\t", ",").rstrip(", \n").removesuffix("\x1a"):
            yield number, row


def _csv_columns(header: list[str], first_row: list[str]) -> list[int]:
    """Where the label and each pixel stand: by name if the header numbers the pixels."""
    numbered, others = {}, []
    for column, name in enumerate(header):
        if re.fullmatch(r"[a-z_ ]*\d+([x_]\d+)?", name):  # pixel12, 3x14, 12
            numbered[column] = [int(number) for number in re.findall(r"\d+", name)]
        elif name not in _ROW_NUMBER_HEADINGS:
            others.append(column)
    label = [column for column, name in enumerate(header) if name in _LABEL_HEADINGS]
    if len(numbered) >= PIXELS:
        columns = (label or others) + sorted(numbered, key=numbered.__getitem__)
    else:
        columns = label + [column for column in range(len(first_row)) if column not in label]
    if len(columns) != 1 + PIXELS:
        unlabelled = len(columns) == PIXELS and not label
        cause = "the label column is missing" if unlabelled else "is cut off, or another table"
        raise ValueError(f"{cause}: {len(columns)} columns, not a label and {PIXELS} pixels")
    return columns


def _csv_numbers(rows: list[tuple[int, str]], columns: list[int], width: int) -> Images:
    needed = max(columns) + 1
    for number, row in rows:
        if not needed <= (count := row.count(",") + 1) <= width:
            cause = "is cut off" if count < needed else "is too long"
            raise ValueError(f"line {number} {cause}: it has {count} of {width} columns")
    try:
        lines = [row for _, row in rows]
        table = np.loadtxt(lines, delimiter=",", quotechar='"', usecols=columns, comments=None)
        return _whole_numbers(table.reshape(len(rows), -1), "value", 255)
    except ValueError as error:
        if len(rows) > 1:
            for one in rows:  # find the line at fault
                _csv_numbers([one], columns, width)
        cause = str(error).replace("at row 0,", "in").replace("example 1 ", "")
        raise ValueError(f"line {rows[0][0]}: {cause}") from None


def _whole_numbers(values: NDArray[Any], what: str, highest: int) -> NDArray[np.uint8]:
    """Check every value, and return them as uint8."""
    if values.dtype == np.uint8 and values.max(initial=0) <= highest:
        return np.ascontiguousarray(values)
    with np.errstate(invalid="ignore"):
        small = values.astype(np.uint8, order="C")
    wrong = (small != values) | (small > highest)
    if wrong.any():
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        raise ValueError(
            f"example {place[0] + 1} has the {what} {values[place]:g}, "
            f"which is out of range: it must be a whole number from 0 to {highest}"
        )
    return small


def _as_images(array: NDArray[Any]) -> Images:
    if array.shape[1:] not in [(SIDE, SIDE), (SIDE, SIDE, 1), (1, SIDE, SIDE), (PIXELS,)]:
        raise ValueError(f"the images have shape {array.shape}, not (N, {SIDE}, {SIDE})")
    return _whole_numbers(array, "pixel", 255).reshape(len(array), SIDE, SIDE)


def _as_labels(array: NDArray[Any], count: int, images: str) -> Labels:
    if array.ndim == 0 or array.shape[1:] not in [(), (1,)]:
        raise ValueError(f"the labels have shape {array.shape}, not (N,)")
    if len(array) != count:
        raise ValueError(f"has {len(array):,} labels, but {images} has {count:,} images")
    return _whole_numbers(array, "label", CLASSES - 1).astype(np.int64).reshape(count)
