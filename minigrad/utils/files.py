"""Writing a user's file so that a failure leaves the old one whole.

The new content goes into a hidden draft beside the file. A rename then puts the draft in the file's
place, and that happens entirely or not at all.
"""

import contextlib
import errno
import io
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Content = bytes | Callable[[Path], object]  # or a function that writes it to a path

PATIENCE = 3.0  # seconds


class Refused(Exception):
    """A file is not one that we can read. The message says why, and follows the file's name."""


def write(path: Path, content: Content) -> None:
    """Replace a file, or make it. Symbolic links and permissions are kept."""
    path = path.resolve()
    with contextlib.ExitStack() as cleanup:
        _put(_draft(path, content, cleanup), path)


def write_together(contents: Mapping[Path, bytes | None]) -> None:
    """Replace several small files or, after an error, none of them. None deletes a file."""
    with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as undo:
        changes = []
        for name, content in contents.items():
            path = name.resolve()
            old = _draft(path, read(path), cleanup) if path.exists() else None
            new = None if content is None else _draft(path, content, cleanup)
            changes.append((path, old, new))
        for path, old, new in changes:
            _put(new, path)
            undo.callback(_put, old, path)
        undo.pop_all()


def prepare_folder(folder: Path) -> None:
    """Make a folder, and fail now if it cannot be written."""
    folder.mkdir(parents=True, exist_ok=True)
    trial = _hidden_name(folder)
    try:
        trial.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, f"cannot write in {folder}: {error.strerror}") from None
    _discard(trial)


def open_to_read(path: str | os.PathLike[str]) -> io.BufferedReader:
    return patiently(lambda: open(path, "rb"))


def read(path: str | os.PathLike[str]) -> bytes:
    with open_to_read(path) as file:
        return file.read()


def patiently(action: Callable[[], T]) -> T:
    """Windows refuses a file while another program has it open, as virus scanners briefly do."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            return action()
        time.sleep(0.02)
    return action()


def _hidden_name(folder: Path) -> Path:
    # Not `tempfile`, which on Windows tries names almost for ever in a folder that it cannot write.
    return folder / f".saving-{os.urandom(8).hex()}"


def _draft(path: Path, content: Content, cleanup: contextlib.ExitStack) -> Path:
    draft, replaces = _hidden_name(path.parent), path.exists()
    if replaces and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only", str(path))
    try:
        draft.touch(exist_ok=False)
        cleanup.callback(_discard, draft)
        mode = (path if replaces else draft).stat().st_mode  # a library may make its files private
        draft.write_bytes(content) if isinstance(content, bytes) else content(draft)
        if replaces:  # or a power cut could keep the rename, and lose both contents
            with patiently(lambda: draft.open("rb+")) as file:
                os.fsync(file.fileno())
        with contextlib.suppress(OSError):  # a USB stick may have no permissions to set
            draft.chmod(mode)
    except OSError as error:
        raise _unchanged(path, error) from None
    return draft


def _put(draft: Path | None, path: Path) -> None:
    try:
        patiently(lambda: os.replace(draft, path) if draft else path.unlink(missing_ok=True))
    except OSError as error:
        raise _unchanged(path, error, "; is it open in another program?") from None


def _discard(draft: Path) -> None:
    with contextlib.suppress(OSError):  # a stray draft is no reason to fail
        patiently(draft.unlink)


def _unchanged(path: Path, error: OSError, hint: str = "") -> OSError:
    cause = f"{error.strerror}{hint if isinstance(error, PermissionError) else ''}"
    return OSError(error.errno, f"could not save {path}, which is unchanged: {cause}")
