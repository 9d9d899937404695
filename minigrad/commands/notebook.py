"""Running a notebook's cells in order, through IPython, with their output as plain text."""

import io
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from typing import Any

import nbformat
from IPython.core.displayhook import DisplayHook
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


def run_notebook(path: str, content: bytes, explain: Callable[[Any], None]) -> None:
    """Stop at the first cell that fails. `explain` may add a note to an error."""
    cells = _code_cells(path, content)
    os.chdir(os.path.dirname(path))  # as Jupyter does
    os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
    if isinstance(sys.stdout, io.TextIOWrapper):  # whole lines keep their order with `!commands`
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    warnings.filterwarnings("ignore", "To exit: use")  # IPython's advice after `sys.exit`
    config = Config(
        HistoryManager={"enabled": False},
        InteractiveShell={"colors": "nocolor", "xmode": "Context", "display_page": True},
    )
    with tempfile.TemporaryDirectory() as profile:  # the user's own stays untouched
        shell = _Shell.instance(config=config, ipython_dir=profile, displayhook_class=_LastValue)
        shell.explain = explain
        sys.path.insert(0, os.getcwd())  # only now, or a student's code.py would break IPython
        for count, (place, source, may_fail) in enumerate(cells, 1):
            shell.failed, shell.execution_count = False, count
            result = shell.run_cell(source, store_history=True)
            if isinstance(result.error_in_exec, SystemExit):
                print(f"minigrad: In[{count}], cell {place}, asked to exit", file=sys.stderr)
                raise result.error_in_exec
            if isinstance(result.error_in_exec, KeyboardInterrupt):
                raise SystemExit(130)
            if (shell.failed or not result.success) and not may_fail:
                raise SystemExit(f"minigrad: {path} stopped at In[{count}], its cell {place}")


def _code_cells(path: str, content: bytes) -> list[tuple[int, str, bool]]:
    """For each cell to run: its place among all cells, its code, and whether it may fail."""
    cells = []
    try:
        json.loads(content)  # unlike nbformat, this says where the damage is
        notebook = nbformat.convert(nbformat.reader.reads(content), 4)
        kernel = notebook.metadata.get("kernelspec") or {}
        recorded = notebook.metadata.get("language_info") or {}
        language = kernel.get("language") or recorded.get("name") or "python"
        if "python" not in language.lower():
            raise SystemExit(f"minigrad: {path} is a notebook in {language}, not in Python")
        for place, cell in enumerate(notebook.cells, 1):
            if cell.cell_type not in ("code", "markdown", "raw"):
                raise ValueError(f"cell {place} has the type {cell.cell_type!r}")
            tags = cell.metadata.get("tags") or []
            if cell.cell_type == "code" and cell.source.strip() and "skip-execution" not in tags:
                cells.append((place, cell.source, "raises-exception" in tags))
    except Exception as error:  # nbformat meets a wrong structure with errors of any kind
        cause = str(error).partition("\n")[0]
        raise SystemExit(f"minigrad: {path} is damaged, or is not a notebook ({cause})") from None
    if not cells:
        raise SystemExit(f"minigrad: {path} has no code to run")
    return cells


class _LastValue(DisplayHook):
    def write_output_prompt(self) -> None:
        """No `Out[1]:`."""

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        if "text/plain" in format_dict:
            print(format_dict["text/plain"])


class _Shell(InteractiveShell):
    """IPython with no windows. It notes errors as they are shown, since magics swallow some."""

    explain: Callable[[Any], None]
    display_formatter: Any
    failed = False
    system = InteractiveShell.system_raw

    def init_display_formatter(self) -> None:
        super().init_display_formatter()
        self.display_formatter.active_types = ["text/plain"]

    def enable_matplotlib(self, gui: str | None = None) -> Any:
        return super().enable_matplotlib("inline")

    def enable_gui(self, gui: str | None = None) -> None:
        """There is no event loop to start."""

    def ask_exit(self) -> None:
        raise SystemExit

    def showtraceback(self, *args: Any, **options: Any) -> None:
        error = sys.exception()
        self.failed = True
        self.explain(error)
        if not isinstance(error, SystemExit):
            super().showtraceback(*args, **options)

    def _showtraceback(self, etype: Any, evalue: Any, stb: list[str]) -> None:
        self.failed = True
        print(self.InteractiveTB.stb2text(stb), file=sys.__stderr__)  # past `%%capture`
