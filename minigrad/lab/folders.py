"""Where a result is saved, so that a lesser run or one on other data destroys no earlier result."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from minigrad.utils import files

SAMPLE, FULL_MNIST = "MNIST sample, 10,000 + 2,000", "MNIST, 60,000 + 10,000"


class Conditions(NamedTuple):
    data: str
    quick: bool
    steps: int | None  # None for the usual number

    def may_replace(self, old: Conditions) -> bool:
        data_as_good = self.data == old.data or (old.data, self.data) == (SAMPLE, FULL_MNIST)
        return old.quick or (data_as_good and not self.quick and self.steps in (None, old.steps))

    def folder_name(self) -> str:
        """Such as "mnist-60000-10000-quick"."""
        words = re.findall(r"\w+", self.data.lower().replace(",", ""))
        words += [f"steps-{self.steps}"] if self.steps else []
        return "-".join([*words, "quick"] if self.quick else words)


def conditions_of(folder: Path, name: str) -> Conditions | None:
    """Those of the result that is saved under this name, if there is one."""
    try:
        record = json.loads(files.read(folder / f"{name}.json"))
        return Conditions(record["data"], record.get("quick", False), record.get("steps"))
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


def choose(folder: Path, names: Iterable[str], new: Conditions) -> Path:
    """The folder itself if its results of these names may be replaced, or else a subfolder."""
    earlier = filter(None, (conditions_of(folder, name) for name in names))
    return folder if all(map(new.may_replace, earlier)) else folder / new.folder_name()
