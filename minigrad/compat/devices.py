"""There is one device, the CPU. These are the answers that scripts ask for."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from minigrad.engine import DType, Value
from minigrad.engine.dtypes import check_dtype


class device:
    """A device's name. Any can be named, but only "cpu" can hold tensors."""

    def __init__(self, type: "str | int | device", index: int | None = None) -> None:
        self.type, _, number = str(f"cuda:{type}" if isinstance(type, int) else type).partition(":")
        self.index = int(number) if number else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


CPU = device("cpu")


def conversion(
    *args: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    pin_memory: bool = False,
    **unknown: Any,
) -> DType | None:
    """The dtype that arguments such as those of `.to()` ask for, if any."""
    if unknown:
        raise TypeError(f"there is no option {', '.join(map(repr, unknown))} here in minigrad")
    for arg in args:
        if isinstance(arg, Value):
            dtype = arg.array.dtype
        elif isinstance(arg, np.dtype | type):
            dtype = arg
        elif not isinstance(arg, bool):
            device = arg
    if device is not None and str(device).partition(":")[0] != "cpu":
        raise RuntimeError(f"minigrad runs on the CPU only, so it has no device {str(device)!r}")
    return None if dtype is None else check_dtype(dtype)


def _no() -> bool:
    return False


def _nothing(*args: Any, **kwargs: Any) -> None:
    """There is no GPU to seed, wait for or clear."""


def _set_device(chosen: Any) -> None:
    if not (isinstance(chosen, int) and chosen < 0):  # a negative number means the CPU
        conversion(device=device(chosen))


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """They always are."""


cuda = SimpleNamespace(
    is_available=_no,
    device_count=lambda: 0,
    set_device=_set_device,
    **dict.fromkeys(["manual_seed", "manual_seed_all", "synchronize", "empty_cache"], _nothing),
)
accelerator = SimpleNamespace(
    is_available=_no, device_count=cuda.device_count, current_accelerator=_nothing
)
backends = SimpleNamespace(
    mps=SimpleNamespace(is_available=_no, is_built=_no),
    cudnn=SimpleNamespace(deterministic=False, benchmark=False, enabled=True),
)
