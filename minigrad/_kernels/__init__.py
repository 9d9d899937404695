"""Cython loops over NumPy arrays. `kernels[dtype]` is the build chosen for this CPU."""

import importlib
import os
from types import ModuleType
from typing import Any

import numpy as np

from minigrad._kernels.cpus import default_threads

try:
    from minigrad._kernels.runtime import (
        Form,
        adopt,
        arrays_in_form,
        empty,
        first_change,
        fresh,
        get_num_threads,
        is_channels_last,
        last_written,
        mark_written,
        nodes_of,
        now,
        on_arrays,
        owner,
        quietly,
        same_bytes,
        same_place,
        set_num_threads,
        supported_builds,
        to_first,
        to_last,
        wrap_each,
        write_arrays,
    )
except ModuleNotFoundError as error:
    error.add_note(f"{__path__[0]} is not compiled for this Python: run `pip install -e .`")
    raise


class _Kernels(dict[np.dtype[Any], ModuleType]):
    build = ""

    def __missing__(self, dtype: np.dtype[Any]) -> ModuleType:
        if dtype not in (np.float32, np.float64):
            raise RuntimeError(f"expected a float32 or float64 tensor, got {dtype}: use .float()")
        self[dtype] = importlib.import_module(f"minigrad._kernels.{self.build}_{dtype}")
        return self[dtype]


kernels = _Kernels()


def use_build(name: str) -> None:
    """Switch to the kernels for another instruction set."""
    if name not in supported_builds():
        raise ValueError(f"no kernel build {name!r} for this CPU; it runs {supported_builds()}")
    kernels.clear()
    kernels.build = name


use_build(os.environ.get("MINIGRAD_KERNELS") or supported_builds()[0])
set_num_threads(default_threads())
