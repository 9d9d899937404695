"""Whatever a user has as data, as examples in memory. What cannot be learned from is refused."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from minigrad import Tensor
from minigrad.lab.bench import Bench
from minigrad.lab.examples import Examples
from minigrad.lab.training import Array
from minigrad.vision import datasets, sources
from minigrad.vision.catalog import SOURCES

FEWEST = 20, 5  # training and test examples
LARGEST_KEPT, RESIZED = 64, (32, 32)  # pixels, for a folder's pictures
TEST_FOLDERS = ("test", "val", "valid", "validation")


def read(data: Any, test: Any, download: bool, indices: bool) -> tuple[Examples, Examples, str]:
    """Training examples, test examples and a title. Inputs become floats, unless `indices`."""
    is_name = isinstance(data, str) and data.lower() in SOURCES
    if (is_name or isinstance(data, Bench)) and test is not None:
        raise ValueError("this data has a test set of its own, so leave `test` out")
    if isinstance(data, Bench):
        return data.train, data.test, ""
    if is_name:
        digits = sources.load(data.lower(), download=download)
        train = Examples(digits.train_images, digits.train_labels)
        title = digits.description.partition(",")[0]
        return train, Examples(digits.test_images, digits.test_labels), title

    title = Path(data).resolve().name if is_path(data) else "Your data"
    if is_path(data) and test is None:
        data, test = subfolders(Path(data).expanduser())
    if is_path(data) and is_path(test):
        data, test = pictures(data, test)
    if test is not None and hasattr(data, "classes"):
        if list(data.classes) != list(getattr(test, "classes", data.classes)):
            raise ValueError(f"data has the classes {data.classes}, but test has {test.classes}")
    train = by_label(examples(data, "data", indices))
    if test is None:
        held_out = np.arange(len(train)) % 5 == 2
        train, test = train[~held_out], train[held_out]
    else:
        test = examples(with_columns_of(data, test), "test", indices)
    check_pair(train, test)
    return train, test, title


def by_label(examples: Examples) -> Examples:
    """Sorted by label, and shuffled within each: every fifth example is then a fair sample."""
    mixed = np.random.default_rng(0).permutation(len(examples))
    first = examples.labels.reshape(len(examples), -1)[:, 0]
    return examples[mixed[np.argsort(first[mixed], kind="stable")]]


def check_pair(train: Examples, test: Examples) -> None:
    if len(train) < FEWEST[0] or len(test) < FEWEST[1]:
        raise ValueError(
            f"a comparison needs at least {FEWEST[0]} training and {FEWEST[1]} test examples, "
            f"but there are {len(train)} and {len(test)}"
        )
    for what, a, b in ("inputs", train.images, test.images), ("labels", train.labels, test.labels):
        kinds = [{"U": "text", "u": "bytes"}.get(each.dtype.kind, "numbers") for each in (a, b)]
        if (kinds[0], a.shape[1:]) != (kinds[1], b.shape[1:]):
            raise ValueError(
                f"the {what} are {kinds[0]} of shape {a.shape[1:]} in data, "
                f"but {kinds[1]} of shape {b.shape[1:]} in test"
            )


def examples(data: Any, name: str, indices: bool) -> Examples:
    if is_path(data):
        [data] = pictures(data)
    if isinstance(data, tuple | list) and len(data) == 2:
        x, y = data
    elif hasattr(data, "__getitem__") and not isinstance(data, dict) and not hasattr(data, "shape"):
        x, y = gathered(data, name)
    else:
        raise TypeError(
            f"{name} must be a pair (inputs, labels), a Dataset, a folder of pictures or the name "
            f"of a data set, not a {type(data).__name__}"
        )
    found = Examples(inputs(x, name, indices), labels(y, name))
    if len(found.images) != len(found):
        raise ValueError(f"{name} has {len(found.images)} inputs but {len(found)} labels")
    if hasattr(x, "columns") and hasattr(y, "iloc"):
        if not x.index.equals(y.index) and set(x.index) == set(y.index):
            raise ValueError(f"the inputs and labels of {name} have their rows in different orders")
        for column in set(x.columns) & set(y.columns if y.ndim == 2 else [y.name]):
            if np.array_equal(x[column], y[column] if y.ndim == 2 else y):
                raise ValueError(f"the labels, {column!r}, are among the inputs: drop that column")
    return found


def gathered(dataset: Any, name: str) -> tuple[list[Array], list[Array]]:
    """Every example of a Dataset, read once."""
    x, y = [], []
    for index in range(len(dataset)):
        example = dataset[index]
        if not isinstance(example, tuple | list) or len(example) != 2:
            raise ValueError(f"example {index} of {name} is not a pair (input, label)")
        x.append(array(example[0]))
        y.append(array(example[1]))
        if hasattr(example[0], "getbands"):  # a PIL picture has its channels last
            x[-1] = np.atleast_3d(x[-1]).transpose(2, 0, 1)
    return x, y


def array(values: Any) -> Array:
    if isinstance(values, Tensor):
        return values.detach().numpy()
    if isinstance(values, list | tuple) and values and np.ndim(array(values[0])):
        rows = list(map(array, values))
        for index, row in enumerate(rows):
            if row.shape != rows[0].shape:
                raise ValueError(
                    f"example {index} has the shape {row.shape}, but example 0 has "
                    f"{rows[0].shape}: bring them to one size, as with transforms.Resize"
                )
        return np.stack(rows)
    if isinstance(values, list | tuple):  # as objects, or a NaN among text would become "nan"
        return np.array([v.item() if hasattr(v, "item") else v for v in values], dtype=object)
    if hasattr(values, "isna") and values.isna().to_numpy().any():  # pandas has several blanks
        return np.where(values.isna(), np.nan, values.to_numpy(dtype=object))
    return np.asarray(values)


def inputs(x: Any, name: str, indices: bool) -> Array:
    values = array(x)
    if values.ndim == 0 or values.size == 0:
        raise ValueError(f"{name} has no inputs: their shape is {values.shape}")
    values = values[:, None] if values.ndim == 1 else values
    if values.dtype == np.uint8 and values.ndim > 2 and not indices:  # pictures
        return values

    def refuse(bad: Array, advice: str) -> None:
        if bad.any():
            row, *place = np.argwhere(bad)[0]
            column = f", column {x.columns[place[0]]!r}" if hasattr(x, "columns") else ""
            found = str(values[row, *place])
            raise ValueError(f"the inputs of {name} have {found!r} in row {row}{column}: {advice}")

    if values.dtype.kind not in "biuf":
        advice = "inputs must be numbers. Drop the column, or encode it as with pandas.get_dummies"
        refuse(~np.vectorize(is_number)(values), advice)
    with np.errstate(over="ignore"):
        numbers = values.astype(np.float32)
    refuse(~np.isfinite(numbers), "drop or fill what is missing or infinite")
    if indices:
        refuse(numbers != numbers.round(), "an Embedding takes whole numbers")
    return values.astype(np.int64) if indices else numbers


def is_number(value: Any) -> bool:
    try:
        return value is None or float(value) is not None
    except (TypeError, ValueError):
        return False


def labels(y: Any, name: str) -> Array:
    """As text, whole numbers or floats."""
    values = array(y)
    if values.ndim == 0 or values.size == 0:
        raise ValueError(f"{name} has no labels: their shape is {values.shape}")
    values = values[:, 0] if values.shape[1:] == (1,) else values

    def is_missing(label: Any) -> bool:
        if isinstance(label, float | np.floating):
            return not math.isfinite(label)
        return label is None or not str(label).strip()

    if len(missing := np.argwhere(np.vectorize(is_missing)(values))):
        raise ValueError(f"the label in row {missing[0, 0]} of {name} is missing or infinite")
    values = np.array(values.tolist())  # objects take the type that they have in common
    kind = values.dtype.kind
    return values if kind == "f" else values.astype(np.int64 if kind in "biu" else str)


def with_columns_of(data: Any, test: Any) -> Any:
    """Two frames are matched by their columns' names."""
    pairs = isinstance(data, tuple | list) and isinstance(test, tuple | list) and data and test
    if not (pairs and hasattr(data[0], "columns") and hasattr(test[0], "columns")):
        return test
    if differing := set(data[0].columns) ^ set(test[0].columns):
        raise ValueError(f"only one of data and test has the columns {sorted(map(str, differing))}")
    return test[0][data[0].columns], *test[1:]


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def subfolders(root: Path) -> tuple[Path, Path | None]:
    """The training and test folders, if the pictures are already split."""
    inside = {path.name.lower(): path for path in root.glob("*/") if path.is_dir()}
    train = inside.get("train")
    if train and any(path.is_dir() for path in train.glob("[!.]*")):  # not a class of trains
        return train, next((inside[name] for name in TEST_FOLDERS if name in inside), None)
    return root, None


def pictures(*roots: Any) -> list[tuple[Array, Array]]:
    """Each folder's bytes (N, 3, H, W) and class names. Small, equal pictures keep their size."""
    for root in roots:
        if not Path(root).expanduser().is_dir():
            raise ValueError(
                f"{root} is neither a folder of pictures nor one of {', '.join(SOURCES)}. "
                "Read a table with pandas.read_csv, and pass (inputs, labels)"
            )
    folders = [datasets.ImageFolder(root) for root in roots]

    def shrunk(picture: Any) -> Any:
        return picture.resize(RESIZED) if max(picture.size) > LARGEST_KEPT else picture

    found = [[shrunk(each[i][0]) for i in range(len(each))] for each in folders]
    if len({picture.size for each in found for picture in each}) > 1:
        found = [[picture.resize(RESIZED) for picture in each] for each in found]
    return [
        (np.stack(each).transpose(0, 3, 1, 2), np.array(folder.classes)[folder.targets])
        for each, folder in zip(found, folders)
    ]
