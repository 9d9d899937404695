"""Results as one self-contained web page."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from minigrad.lab.judging import RULES
from minigrad.utils.table import Table

if TYPE_CHECKING:
    from minigrad.lab.result import Result

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white }
section { border-top: 1px solid #ccc; margin-top: 2.5rem }
img { max-width: 100% }
div { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums }
th, td { vertical-align: top; padding: 0.25rem 1rem 0.25rem 0;
         border-bottom: 1px solid #e4e4e4 }
a { color: #0072B2; white-space: nowrap }
.caveat { background: #fff3cd; padding: 0.5rem 1rem }
summary { cursor: pointer }
"""


def index(results: Sequence[Result], planned: int) -> str:
    """The page for the finished results of a run of `planned` experiments."""
    overview = [
        [f'<a href="#{escape(r.name)}">{escape(r.name)}</a>']
        + [f"<i>{escape(r.question)}</i><br>{escape(r.answer)}", escape(r.verdict)]
        for r in results
    ]
    header = ["experiment", "question and answer", "verdict on the claim"]
    unfinished = f"Only {len(results)} of {planned} experiments have finished."
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>The BatchNorm lab</title>
<style>{STYLE}</style>
<h1>The BatchNorm lab</h1>
{_caveat(results[0].caveat)}{_caveat(unfinished if len(results) < planned else "")}
<p>Data: {escape(results[0].data)}.</p>
{Table(header, overview, 3)._repr_html_(cells_are_html=True)}
<p><b>How it is judged.</b> {escape(RULES)} In the tables, 97.5 [97.4, 97.7] is the mean over the
seeds, then the lowest and highest.</p>
{"".join(map(section, results))}
</html>
"""


def section(result: Result) -> str:
    """One experiment: its answer, figure, claim, verdict, numbers and settings."""
    figure = "<p>The figure needs matplotlib.</p>"
    if result.png:
        source = "data:image/png;base64," + base64.b64encode(result.png).decode()
        figure = f'<img alt="{escape(result.summary)}" src="{source}">'
    checks = [
        {"check": c.title, "outcome": c.outcome, "evidence": c.evidence} for c in result.checks
    ]
    notes = {"Claim": result.claim, "Method": result.method, result.verdict: result.summary}
    settings = {"data": result.data, "seed": result.seed} | result.settings
    settings |= {f"tuned: {arm}": _pairs(tuned) for arm, tuned in result.tuned.items()}
    return f"""<section id="{escape(result.name)}">
<h2>{escape(result.name)}: {escape(result.question)}</h2>
<p><big>{escape(result.answer)}</big></p>
{_caveat(result.caveat)}{figure}
{"".join(f"<p><b>{escape(head)}.</b> {escape(text)}</p>" for head, text in notes.items() if text)}
{_table(checks)}{_table(result.table)}
<details><summary>Settings</summary>
{_table([{"setting": name, "value": str(value)} for name, value in settings.items()])}
</details>
</section>
"""


def _pairs(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items())


def _caveat(text: str) -> str:
    return f'<p class="caveat">{escape(text)}</p>' if text else ""


def _table(rows: Sequence[Mapping[str, str]]) -> str:
    return Table.of(rows)._repr_html_() if rows else ""
