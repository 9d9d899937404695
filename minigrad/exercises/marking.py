"""Marking a file, whatever its code does: it may crash Python, or never end."""

import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from minigrad.exercises import compiling, handout
from minigrad.exercises.marker import FAILED, PASSED, quoted, say, status
from minigrad.exercises.parts import Hint


def mark(file: Path, train: bool, timeout: float) -> bool:
    """Print a line for each part of an exercise and a hint, and say whether all of it passes.

    `timeout` is in seconds, for each part.
    """
    if not 0 < timeout < 1e5:
        raise ValueError(f"--timeout must be a number of seconds above 0, got {timeout:g}")
    if not file.is_file():
        raise ValueError(f"there is no file {file.absolute()}: name one such as ex1_scalars.py")
    file, number = file.resolve(), handout.number_of(file)
    if train and number < 5:
        raise ValueError("--train needs BN's backward pass: give it exercise 5, 6 or 7")
    if train and not importlib.util.find_spec("matplotlib"):
        raise ValueError("--train draws a figure: run `pip install matplotlib`")
    print(f"Exercise {number}, in {file.name}\n", flush=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        compiled, log = None, Path(scratch, "log")
        if file.suffix == ".pyx":
            try:
                compiled = str(compiling.build(file, Path(scratch)))
            except Hint as hint:
                status("FAILED", "it compiles")
                for paragraph in hint.args:
                    say(paragraph)
                return False
            status("ok", "it compiles")
        log.touch()
        job = {"file": str(file), "compiled": compiled, "train": train, "timeout": timeout}
        # -B: stale bytecode could hide an edit. -P: files in this folder must not hide libraries.
        python = sys.executable, "-B", "-P", "-u", "-X", "utf8", "-m", "minigrad.exercises.marker"
        sys.stdout.flush()
        code = subprocess.call(
            [*python, json.dumps(job | {"log": str(log)})], stdin=subprocess.DEVNULL
        )
        if code not in (PASSED, FAILED):
            _report_death(file, log.read_text("utf-8", "replace"))
    return code == PASSED


def _report_death(file: Path, log: str) -> None:
    """The log has the titles of the parts that began, and then what faulthandler wrote."""
    titles, *stack = re.split(r"(?m)^(?=Timeout \(|Fatal Python|Windows fatal)", log, maxsplit=1)
    status("FAILED", titles.strip().rpartition("\n")[2] or "the file runs")
    for name, line in re.findall(r'File "(.*)", line (\d+)', "".join(stack)):
        theirs = file.with_name(Path(name).name)  # faulthandler escapes all but ASCII in a path
        if theirs.is_file() and (theirs == file or re.match(r"ex\d_", theirs.name)):
            say(quoted(theirs, int(line)))
            break
    if stack and stack[0].startswith("Timeout"):
        say("It did not finish, and was stopped. Does every loop end? (--timeout allows longer.)")
    elif file.suffix == ".pyx":
        say(
            "It crashed Python, as an index outside an array does. With boundscheck=True in the "
            "file's first line, you get an error that names the line."
        )
    else:
        say("Python itself ended here, by a crash or for want of memory.")
