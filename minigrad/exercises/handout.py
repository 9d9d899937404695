"""The files that a student starts from."""

import re
from pathlib import Path

from minigrad.utils import files

STARTERS = Path(__file__).with_name("starters")


def starters() -> list[Path]:
    return [STARTERS / "README.md", *sorted(STARTERS.glob("ex*.py*"))]


def write(folder: Path) -> dict[Path, bool]:
    """Write the starters that the folder lacks. Says of each whether it was written."""
    files.prepare_folder(folder)
    written = {}
    for starter in starters():
        path, content = folder / starter.name, starter.read_bytes()
        try:
            with path.open("xb") as file:  # "x" fails if anything has that name
                file.write(content)
            written[path] = True
        except FileExistsError:
            written[path] = False
    return written


def number_of(file: Path) -> int:
    """Which exercise a file is: by its heading, so that it may be renamed, or else by its name."""
    content = files.read(file)
    if b"\0" in content:
        raise ValueError(f"{file} is not plain UTF-8 text: save it again in that encoding")
    found = re.search(rb'"""Exercise ([1-7]):', content) or re.match(
        rb"ex([1-7])\D", bytes(Path(file.name))
    )
    if not found or file.suffix not in (".py", ".pyx"):
        raise ValueError(
            f"{file} is none of the exercises, which are named as ex1_scalars.py is. "
            "`minigrad exercises DIR` writes them"
        )
    number = int(found[1])
    if file.suffix != starters()[number].suffix:
        raise ValueError(f"the name of exercise {number} must end in {starters()[number].suffix}")
    return number
