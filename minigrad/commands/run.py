"""`minigrad run`."""

import os
import sys
from collections.abc import Sequence
from types import ModuleType

from minigrad.compat.stand_in import as_torch, outside
from minigrad.tensors.tensor import Tensor


def run(script: str | os.PathLike[str], args: Sequence[str] = ()) -> None:
    """Run a script as `python script args` would, with minigrad as its PyTorch."""
    path = os.path.abspath(script)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise SystemExit(f"minigrad: cannot open {path}: {error.strerror}") from None
    as_torch()
    sys.argv = [os.fspath(script), *args]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = path
    try:
        exec(compile(source, path, "exec"), vars(main))
    except Exception as error:
        if isinstance(error, AttributeError) and isinstance(error.obj, Tensor):
            error.add_note(f"If PyTorch has it, {outside(f'Tensor.{error.name}')}")
        # Report it as Python would: the traceback starts in the script, not here.
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        raise SystemExit(1) from None
