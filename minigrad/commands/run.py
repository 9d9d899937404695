"""`minigrad run`."""

import os
import re
import sys
from collections.abc import Sequence
from types import ModuleType

from minigrad.compat.stand_in import as_torch, outside
from minigrad.tensors.tensor import Tensor

_NOTEBOOK = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*".*"nbformat"\s*:', re.DOTALL)


def run(script: str | os.PathLike[str], args: Sequence[str] = ()) -> None:
    """Run a script as `python script args` would, or a notebook, with minigrad as its PyTorch."""
    path = os.path.abspath(script)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise SystemExit(f"minigrad: cannot open {path}: {error.strerror}") from None
    as_torch()
    sys.argv = [os.fspath(script), *args]
    # A browser may add .txt or .json to the name. As Python, the JSON could run and do nothing.
    if path.lower().endswith(".ipynb") or _NOTEBOOK.match(source):
        _run_notebook(path, source)
    else:
        _run_script(path, source)


def _run_notebook(path: str, content: bytes) -> None:
    try:
        from minigrad.commands.notebook import run_notebook
    except ModuleNotFoundError as error:
        raise SystemExit(
            f"minigrad: a notebook needs IPython and nbformat ({error}). "
            "Install them: pip install ipython nbformat"
        ) from None
    run_notebook(path, content, _explain)


def _run_script(path: str, source: bytes) -> None:
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = path
    try:
        exec(compile(source, path, "exec"), vars(main))
    except Exception as error:
        _explain(error)
        # Report it as Python would: the traceback starts in the script, not here.
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        raise SystemExit(1) from None


def _explain(error: BaseException | None) -> None:
    if isinstance(error, AttributeError) and isinstance(error.obj, Tensor):
        error.add_note(f"If PyTorch has it, {outside(f'Tensor.{error.name}')}")
