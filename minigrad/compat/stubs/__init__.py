"""On sys.path under `as_torch()`, so that a child process also gets minigrad for PyTorch."""

import importlib
import sys

from minigrad.compat.stand_in import as_torch


def stand_in(name: str) -> None:
    """Replace the stub that is being imported as `name` with the alias."""
    del sys.modules[name]
    as_torch()
    importlib.import_module(name)
