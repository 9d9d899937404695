"""`testing.assert_close`, with which graders compare a student's tensors."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from minigrad.engine import Value

_TOLERANCES = {"float32": (1.3e-6, 1e-5), "float64": (1e-7, 1e-7)}  # relative and absolute


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_dtype: bool = True,
    check_device: bool = True,
    msg: Any = None,
) -> None:
    """Raise unless tensors or numbers, or lists or dicts of them, agree to rounding."""
    if (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")

    def check(holds: bool, complaint: str) -> None:
        if not holds:
            raise AssertionError(msg(complaint) if callable(msg) else msg or complaint)

    def compare(a: Any, b: Any, place: str) -> None:
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            check(a.keys() == b.keys(), f"keys{place} differ: {[*a]} and {[*b]}")
            for key in a:
                compare(a[key], b[key], f"{place}[{key!r}]")
        elif all(isinstance(x, Sequence) and not isinstance(x, str) for x in (a, b)):
            compare(dict(enumerate(a)), dict(enumerate(b)), place)
        elif isinstance(a, Value) != isinstance(b, Value):
            raise TypeError(f"cannot compare a {type(a).__name__} with a {type(b).__name__}")
        else:
            typed = check_dtype and hasattr(a, "dtype")
            a, b = (np.asarray(getattr(x, "array", x)) for x in (a, b))
            check(a.shape == b.shape, f"shapes{place} differ: {a.shape} and {b.shape}")
            check(a.dtype == b.dtype or not typed, f"dtypes{place} differ: {a.dtype} and {b.dtype}")
            usual: Any = max(_TOLERANCES.get(x.dtype.name, (0, 0)) for x in (a, b))
            relative, absolute = usual if rtol is None else (rtol, atol)
            close = np.isclose(a, b, relative or 0, absolute or 0, equal_nan)
            close = close if any(usual) or rtol is not None else a == b
            check(close.all(), f"values{place} differ: {a[~close]} and {b[~close]}")

    compare(actual, expected, "")


testing = SimpleNamespace(assert_close=assert_close)
