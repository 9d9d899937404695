"""A finished experiment: as text, as a figure and as files."""

from __future__ import annotations

import dataclasses
import functools
import importlib.util
import io
import json
import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.lab import experiments, folders, page, plotting
from minigrad.lab.findings import Check, Findings
from minigrad.lab.training import Runs
from minigrad.utils import files
from minigrad.utils.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False)
class Result(Findings):
    name: str
    question: str
    claim: str
    method: str
    data: str
    seed: int
    caveat: str  # why the verdict should not be trusted, as after a quick run; usually empty
    tuned: dict[str, dict[str, float]]
    searches: dict[str, list[dict[str, Any]]]
    seconds: float
    plot: Callable[[Figure, dict[str, Any]], None] | None  # None draws the checks
    quick: bool = False
    steps: int | None = None  # if they replaced the usual number
    built_in: bool = True

    def __repr__(self) -> str:
        def wrap(text: str, indent: str = "") -> str:
            return textwrap.fill(text, 100, subsequent_indent=indent)

        checks = [wrap(f"- {c.title}: {c.outcome}. {c.evidence}", "  ") for c in self.checks]
        head = [wrap(self.answer), "", wrap(f"{self.name}: {self.question}"), f"Data: {self.data}"]
        table = [repr(Table.of(self.table)), ""] if self.table else []
        claim = [wrap(f"Claim: {self.claim}")] if self.claim else []
        verdict = wrap(f"Verdict: {self.verdict}. {self.summary} {self.caveat}")
        return "\n".join([*head, "", *table, *claim, *checks, "", verdict])

    def _repr_html_(self) -> str:
        return page.section(self)

    def figure(self) -> Figure:
        """A new matplotlib figure."""
        seeds = self.settings["seeds"]
        most = self.settings.get("most seeds", seeds)
        count = f"{seeds} to {most}" if most > seeds else seeds
        spread = f"Bands and dots show the spread of {count} seeds. " if seeds > 1 else ""
        caption = [self.summary, f"Data: {self.data}. {spread}{self.caveat}"]

        def plot(figure: Figure) -> None:
            if self.plot:
                self.plot(figure, self.numbers)
            else:
                plotting.comparison(figure, self.numbers, self.checks)

        return plotting.draw(plot, self.question, self.answer, caption)

    @functools.cached_property
    def png(self) -> bytes | None:
        """The figure as a file's bytes, or None where matplotlib is not installed."""
        if importlib.util.find_spec("matplotlib") is None:
            return None
        file = io.BytesIO()
        self.figure().savefig(file, format="png", dpi=100)
        return file.getvalue()

    @property
    def conditions(self) -> folders.Conditions:
        return folders.Conditions(self.data, self.quick, self.steps)

    def save(self, folder: str | Path) -> list[Path]:
        """Write NAME.json and, with matplotlib, NAME.png. Return their paths.

        They go into a subfolder if `folder` has a result that this one should not replace.
        """
        place = folders.choose(Path(folder), [self.name], self.conditions)
        return write(self.contents(place))

    def contents(self, folder: Path) -> dict[Path, bytes | None]:
        """Its files. With no figure, an earlier one must go: it would pass for this run's."""
        record = {"verdict": self.verdict} | {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if field.name not in ("plot", "runs")
        }
        return {
            folder / f"{self.name}.json": json.dumps(plain(record), allow_nan=False).encode(),
            folder / f"{self.name}.png": self.png,
        }

    @classmethod
    def load(cls, path: str | Path) -> Result:
        """Read the NAME.json of a result. Only the lab's own experiments keep their `plot`."""
        record = json.loads(files.read(path))
        del record["verdict"]
        record["checks"] = [Check(**check) for check in record["checks"]]
        record.setdefault("answer", record["summary"])
        built_in = record.get("built_in", True) and record["name"] in experiments.NAMES
        return cls(**record, plot=experiments.load(record["name"]).plot if built_in else None)


def plain(value: Any) -> Any:
    """The value in JSON's types, with None for NaN and infinity."""
    if isinstance(value, Runs):
        return plain(value.numbers())
    if isinstance(value, Check):
        return plain(vars(value))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write(contents: dict[Path, bytes | None]) -> list[Path]:
    """All or nothing, so that new numbers never stand beside an old figure."""
    next(iter(contents)).parent.mkdir(parents=True, exist_ok=True)
    files.write_together(contents)
    return [path for path, content in contents.items() if content is not None]
