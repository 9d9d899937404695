"""The process in which a student's code runs. `marking` starts it, and reports if it dies."""

import contextlib
import faulthandler
import importlib.util
import io
import json
import linecache
import os
import re
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from minigrad.exercises import basics, batch_norm, handout
from minigrad.exercises.parts import Hint, Part

PARTS: dict[int, list[Part]] = {
    1: basics.SCALARS,
    2: basics.LINEAR,
    3: basics.SGD,
    4: batch_norm.FORWARD,
    5: batch_norm.BACKWARD,
    6: batch_norm.FOR_IMAGES,
    7: batch_norm.IN_CYTHON,
}
PASSED, FAILED = 40, 41  # exit codes that neither a crash nor a student's exit() is likely to give
MOST_PRINTED = 20  # lines

ADVICE = {  # by what the error says
    "No module named 'ex": "Keep the exercises in one folder, under their own names.",
    "matmul|not aligned": (
        "The shapes do not fit. Print them: a @ b takes (i, j) and (j, k), and gives (i, k)."
    ),
    "broadcast|reshape|axes don't": (
        "The shapes do not fit. Print each array's .shape, and see which axes should line up. "
        "Broadcasting lines them up from the right."
    ),
    "memoryview": "A Cython view is no array: index it in a loop, or give it to np.asarray.",
    "Out of bounds on buffer": "An index runs too far. Is each loop as long as its axis?",
    "NoneType|returned None": "Something is still None. Is a line unfinished, or a return missing?",
    "converted to Python scalars": "The functions of math take one number. NumPy's take arrays.",
    "codec can't decode": "Save the file again, with the encoding UTF-8.",
    "unpack": "The two sides of an = have different numbers of things. A forward returns two.",
    "'tuple' object has no attribute '(parents|grad|value)'": (
        "Each item of .parents is a pair: a Scalar, and a slope."
    ),
    "'dict' object has no attribute": 'A dict is read with brackets, as in cache["x"].',
    "'Scalar'": "A Scalar is not a number. Its number is in .value.",
    "RecursionError": "A function calls itself without end. What should stop it?",
    "SystemExit|EOFError|BdbQuit": "The check cannot use exit(), input() or breakpoint().",
}


def say(paragraph: object) -> None:
    """Under the part that it belongs to. Tables and code keep their lines."""
    text = str(paragraph)
    print(textwrap.indent(text if "\n" in text else textwrap.fill(text, 80), " " * 10).rstrip())


def status(word: str, title: str) -> None:
    print(f"  {word:8}{title}")


def quoted(file: Path, line: int) -> str:
    return f"{file.name}, line {line}:\n    {linecache.getline(str(file), line).strip()}\n"


class Printed(io.StringIO):
    """Keeps only the start, since the check calls a function hundreds of times."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, 100 * MOST_PRINTED - self.tell())])
        return len(text)


def explained(error: BaseException, folder: Path) -> list[object]:
    """An error, with the student's own lines and none of ours."""
    if isinstance(error, Hint):
        return list(error.args)
    if isinstance(error, NotImplementedError):
        return ["Fill in the next place that is marked YOUR TURN."]
    places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    message = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
        message = f"{type(error).__name__}: {error.msg}"
    files = dict.fromkeys((folder / name, line or 0) for name, line in places)
    lines = [quoted(file, line) for file, line in files if file.parent == folder and file.is_file()]
    if isinstance(error, AttributeError) and not lines and error.name:
        return [f"The check needs `{error.name}`, and cannot find it. Keep the starter's names."]
    advice = [text for pattern, text in ADVICE.items() if re.search(pattern, message)]
    return [*lines[-3:], message[:500], *advice[:1]]


def load(path: Path, name: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Marker:
    """Runs the parts of one file. The `log` gets each one's title and, if it hangs, its stack."""

    def __init__(self, file: Path, timeout: float = 0, log: TextIO | None = None) -> None:
        self.file, self.timeout, self.log = file, timeout, log
        self.failures = 0

    @contextlib.contextmanager
    def watched(self, title: str, patience: int) -> Iterator[None]:
        """faulthandler's own thread can end a loop in C too, where no signal handler would run."""
        if self.log:
            print(title, file=self.log, flush=True)
            faulthandler.dump_traceback_later(patience * self.timeout, exit=True, file=self.log)
        try:
            yield
        finally:
            if self.log:
                faulthandler.cancel_dump_traceback_later()

    def attempt(self, title: str, action: Callable[[], Any], patience: int = 1) -> Any:
        """What the action returns, or None if it fails. Only the first failure is explained."""
        printed = Printed()
        try:
            with contextlib.redirect_stdout(printed), self.watched(title, patience):
                result = np.errstate(all="ignore")(action)()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.failures += 1
            undone = isinstance(error, NotImplementedError)
            status("to do" if undone else "FAILED" if self.failures == 1 else "not yet", title)
            if self.failures == 1:
                for paragraph in explained(error, self.file.parent):
                    say(paragraph)
                if lines := printed.getvalue().splitlines()[:MOST_PRINTED]:
                    say("It printed:\n" + textwrap.indent("\n".join(lines), "    "))
            return None
        status("ok", title)
        return result

    def mark(self, compiled: Path | None = None, train: bool = False) -> bool:
        number, folder = handout.number_of(self.file), self.file.parent
        path, name = (compiled, "kernel") if compiled else (self.file, "exercise")
        if (work := self.attempt("the file runs", lambda: load(path, name))) is None:
            return False
        for part in PARTS[number]:
            self.attempt(part.__doc__ or "", lambda: part(work))  # noqa: B023
        if self.failures:
            print(f"\n{len(PARTS[number]) - self.failures} of {len(PARTS[number])} parts pass.")
            return False

        shown = []
        if compiled:
            from minigrad.exercises.timing import race

            shown.append(self.attempt("timing", lambda: race(work), patience=6))
        if train:
            from minigrad.exercises.training import compare

            figure = folder / f"{self.file.stem}.png"
            shown.append(self.attempt("training", lambda: compare(work, figure), patience=30))
        for result in filter(None, shown):
            print(f"\n{result}")
        if not self.failures:
            following = [f" Next is {path.name}." for path in handout.starters()[number + 1 :]]
            print(f"\nExercise {number} passes.", *following[:1], sep="")
        return not self.failures


def main(file: str, compiled: str | None, train: bool, timeout: float, log: str) -> int:
    sys.path.append(str(Path(file).parent))  # last, so that a student's random.py hides nothing
    with open(log, "w", encoding="utf-8") as stream:
        faulthandler.enable(stream, all_threads=False)
        try:
            passed = Marker(Path(file), timeout, stream).mark(
                Path(compiled) if compiled else None, train
            )
        except KeyboardInterrupt:
            passed = False
        faulthandler.disable()
    return PASSED if passed else FAILED


if __name__ == "__main__":
    code = main(**json.loads(sys.argv[1]))
    sys.stdout.flush()
    os._exit(code)  # without waiting for threads that the student's code has left running
