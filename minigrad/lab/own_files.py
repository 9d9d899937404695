"""A user's own file: an experiment with a `run(bench)`, or a script that calls `compare`."""

import ast
import contextlib
import importlib.util
import runpy
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from minigrad.utils import files

listeners: list[Callable[[Any], None]] = []  # told of each result of `compare`


def is_file_name(name: str | Path) -> bool:
    return Path(name).suffix.lower() == ".py"


def defines_run(path: Path) -> bool:
    """Read from its text, because to import a script would be to run it."""
    body = ast.parse(files.read(path), path).body
    functions = [each for each in body if isinstance(each, ast.FunctionDef)]
    return any(each.name == "run" and len(each.args.args) == 1 for each in functions)


@contextlib.contextmanager
def as_python_would(path: Path) -> Iterator[None]:
    """The file can import its neighbours, and sees no arguments."""
    before = sys.path, sys.argv
    sys.path, sys.argv = [str(path.resolve().parent), *sys.path], [str(path)]
    try:
        yield
    finally:
        sys.path, sys.argv = before


def load(path: Path) -> ModuleType:
    if not defines_run(path):
        raise ValueError(f"{path} must define run(bench)")
    # A name of its own, so that a file called random.py does not stand in for the real one.
    spec = importlib.util.spec_from_file_location(f"own_experiments.{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with as_python_would(path):
        # Not from cached bytecode, which misses an edit that is made within a second.
        exec(compile(files.read(path), path, "exec"), vars(module))
    return module


def run_script(path: Path, listener: Callable[[Any], None]) -> None:
    listeners.append(listener)
    try:
        with as_python_would(path):
            runpy.run_path(str(path), run_name="__main__")
    finally:
        listeners.remove(listener)
