"""A number that a dtype cannot hold gives the right result or an error."""

import math

import numpy as np
import pytest

import minigrad
from minigrad.nn import functional as F


def run(code):
    names = vars(minigrad) | {"np": np, "F": F, "inf": math.inf, "nan": math.nan}
    names["pixels"] = minigrad.tensor([1, 200], dtype=minigrad.uint8)
    names["x"] = minigrad.tensor([0, 2.0**-40])
    return eval(code, names)


@pytest.mark.parametrize(
    "code",
    [
        *(f"tensor([{n}], dtype=uint8)" for n in (300, -1, 256.0, "nan", "inf")),
        "tensor(np.array([2**40]), dtype=int32)",
        "LongTensor([2.0**63])",
        "pixels.new_tensor([300])",
        "full((1,), 300, dtype=uint8)",
        "full((1,), 1e40)",
        "x.fill_(1e40)",
        "pixels.fill_(300)",
        "pixels.fill_(tensor(300))",
        "pixels.copy_(tensor([1, 300]))",
        "pixels.__setitem__([0], np.int64(300))",
        "pixels.scatter_(0, tensor([0]), -1)",
        "F.pad(pixels, (1, 1), value=300)",
        "arange(254, 258, dtype=uint8)",
        "arange(0, 1e40, 4e39)",
        "arange(2**63 - 1, 2**63 + 2)",
        "linspace(0, 300, 3, dtype=uint8)",
        "randint(257, (1,), dtype=uint8)",
        "randint(3, (1,), dtype=bool)",
        "randint(2**30, (1,), dtype=float32)",
        "randint_like(pixels, -1, 5)",
        "randperm(257, dtype=uint8)",
        "pixels + 300",
        "pixels + -2",
        "pixels + tensor(256)",
        "pixels * 256",
        "300 - pixels",
        "pixels.add_(300)",
        "pixels.add_(tensor([0, 300]))",
        "pixels | 256",
        "pixels**256",
        "tensor([1]) + 2**63",
        "pixels.clamp(min=300)",
        "maximum(pixels, tensor(300))",
        "where(pixels > 1, pixels, tensor(300))",
        "where(x > 0, x, 1e40)",
        "where(x > 0, 1e40, 0.0)",
    ],
)
def test_errors(code):
    with pytest.raises(RuntimeError, match="without overflow|cannot hold every integer"):
        run(code)


@pytest.mark.parametrize(
    "code, dtype, expected",
    [
        ("pixels < 256", "bool", [True, True]),
        ("pixels < tensor(256)", "bool", [True, True]),
        ("tensor(256) > pixels", "bool", [True, True]),
        ("pixels > -1", "bool", [True, True]),
        ("pixels == 257", "bool", [False, False]),
        ("pixels != 2**70", "bool", [True, True]),
        ("tensor([2**24 + 1]) > 2.0**24", "bool", [True]),
        ("x < 1e-50", "bool", [True, False]),
        ("tensor([inf]) > 1e40", "bool", [True]),
        ("pixels // 256", "uint8", [0, 0]),
        ("div(pixels, -300, rounding_mode='trunc')", "uint8", [0, 0]),
        ("pixels % 256", "uint8", [1, 200]),
        ("pixels + -1", "uint8", [0, 199]),
        ("256 - pixels", "uint8", [255, 56]),
        ("pixels & ~1", "uint8", [0, 200]),
        ("tensor([-1]) + 2**63", "int64", [2**63 - 1]),
        ("x * 2.0**140", "float32", [0, 2.0**100]),
        ("x.div_(2.0**-160)", "float32", [0, 2.0**120]),
        ("x.clamp(max=inf)", "float32", [0, 2.0**-40]),
        ("x.clamp(-1e40, 1e40)", "float32", [0, 2.0**-40]),
        ("tensor([0, 255.5], dtype=uint8)", "uint8", [0, 255]),
        ("arange(254, 256, dtype=uint8)", "uint8", [254, 255]),
        ("randint(255, 256, (1,), dtype=uint8)", "uint8", [255]),
    ],
)
def test_right_results(code, dtype, expected):
    result = run(code)
    assert (result.dtype, result.tolist()) == (dtype, expected)


def test_a_refused_write_changes_nothing():
    pixels = run("pixels")
    with pytest.raises(RuntimeError):
        pixels[:] = minigrad.tensor([5, 300])
    assert pixels.tolist() == [1, 200]
