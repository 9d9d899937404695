"""Run an experiment on a data set, with as many seeds as its checks need."""

import json
import operator
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from minigrad.lab import experiments, own_files
from minigrad.lab.bench import Bench
from minigrad.lab.examples import Examples
from minigrad.lab.findings import Findings
from minigrad.lab.folders import SAMPLE
from minigrad.lab.intervals import next_look
from minigrad.lab.result import Result, plain
from minigrad.tensors.generator import Generator, drawing_from
from minigrad.utils import files
from minigrad.vision import sources
from minigrad.vision.catalog import FULL_SIZE, SOURCES

TUNED = Path(__file__).with_name("tuned.json")  # data set -> experiment -> arm -> settings
FEWEST_EXAMPLES = 100


def stored_settings(path: Path = TUNED) -> dict[str, Any]:
    return dict(json.loads(files.read(path)))


def run(
    experiment: str | Path | ModuleType,
    *,
    dataset: str = "mnist",
    data: str | Path | None = None,
    download: bool = False,
    seed: int = 0,
    steps: int | None = None,
    quick: bool = False,
    tune: bool = False,
) -> Result:
    """Run one of `NAMES`, or a module or file of the same form. The options are the command's.

    Arms that have no stored settings, such as those of your own module, are tuned first.
    """
    check_options(seed, steps=steps)
    if isinstance(experiment, ModuleType):
        module = experiment
    elif own_files.is_file_name(experiment):
        module = own_files.load(Path(experiment))
    else:
        module = experiments.load(str(experiment))
    name = module.__name__.rpartition(".")[2].replace("_", "-")

    digits = sources.load(dataset, data, download)
    train = Examples(digits.train_images, digits.train_labels)
    test = Examples(digits.test_images, digits.test_labels)
    if min(len(train), len(test)) < FEWEST_EXAMPLES:
        raise ValueError(
            f"the lab needs at least {FEWEST_EXAMPLES} training and test images each, "
            f"but the data has {len(train)} and {len(test)}"
        )
    built_in = module.__package__ == experiments.__name__
    known = stored_settings() if built_in and not tune else {}
    own = settings_key(dataset, digits.description)
    tuned_on = own if name in known.get(own, {}) else "mnist"
    stored = known.get(tuned_on, {}).get(name, {})
    bench = Bench(train, test, seed, quick, steps, dict(stored))

    question, method = experiments.describe(module)
    about: dict[str, Any] = {
        "name": name,
        "question": question,
        "method": method,
        "data": digits.description,
    }
    about |= {"claim": getattr(module, "CLAIM", ""), "plot": getattr(module, "plot", None)}
    result = conclude(module.run, bench, built_in=built_in, **about)

    caveats, is_full = [result.caveat], (len(train), len(test)) == FULL_SIZE
    if steps and not quick:
        usual = "with settings tuned for the usual number" if stored else "not the usual number"
        caveats.append(f"Run for {steps:,} steps, {usual}.")
    if stored and not (tuned_on == own and (is_full or digits.is_sample)):
        title = SOURCES[tuned_on].title
        caveats.append(f"The settings were tuned on full {title}; --tune searches on this data.")
    if bench.searches and not is_full:
        caveats.append(f"This run tuned its settings on its own data ({digits.description}).")
    result.caveat = " ".join(caveats).strip()
    return result


def settings_key(dataset: str, description: str) -> str:
    return "mnist-sample" if description == SAMPLE else dataset


def check_options(seed: int, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and operator.index(count) < 1:
            raise ValueError(f"{name} must be at least 1, got {count}")
    if not 0 <= operator.index(seed) < 2**32:
        raise ValueError(f"seed must be from 0 to {2**32 - 1}, got {seed}")


def settle(experiment: Callable[[Bench], Findings], bench: Bench) -> Findings:
    """Call the experiment with more and more seeds for the arms of its open checks."""
    ledger = bench.ledger
    while True:
        ledger.asked.clear()
        findings = experiment(bench)
        if not isinstance(findings, Findings):
            raise ValueError(f"run(bench) must return lab.Findings, not {type(findings).__name__}")
        if bench.quick or isinstance(findings, Result):
            return findings
        before = bench.seeds, dict(ledger.seeds)
        for check in filter(lambda check: check.wants_seeds, findings.checks):
            seeds = next_look(check.seeds)
            for arm in check.arms:
                ledger.seeds[arm] = max(ledger.seeds.get(arm, 0), seeds)
            if not check.arms:
                bench = replace(bench, seeds=max(bench.seeds, seeds))
        if before == (bench.seeds, ledger.seeds):
            return findings


def conclude(experiment: Callable[[Bench], Findings], bench: Bench, **about: Any) -> Result:
    """Settle an experiment, and put its findings together with what is known `about` it."""
    start = time.perf_counter()
    with drawing_from(Generator()):  # the caller's own random numbers are left as they were
        findings = settle(experiment, bench)
    if isinstance(findings, Result):
        raise ValueError(
            "run(bench) must pass its bench to lab.compare. For other data, call lab.compare "
            "from the top of the file, and define no run"
        )
    answer = findings.answer or findings.summary
    # One seed confirms nothing, and a quick run says so already.
    if faults := [c for c in findings.faults if c.holds is False or not bench.quick]:
        needed = " and ".join(f'"{check.statement}"' for check in faults)
        answer = f"This run cannot say, because its own set-up did not show that {needed}."
    arms = Counter((arm, use) for arm, use, _ in bench.ledger.runs)
    counts = list(arms.values()) or [1]
    seeds = {"seeds": min(counts), "most seeds": max(counts)}
    return Result(
        findings.summary,
        findings.checks,
        findings.table,
        plain(seeds | findings.settings),
        plain(findings.numbers),
        answer=answer,
        runs=findings.runs,
        seed=bench.seed,
        caveat="Quick run: one seed and few steps, so do not trust the verdict." * bench.quick,
        tuned=bench.tuned,
        searches=bench.searches,
        seconds=time.perf_counter() - start,
        quick=bench.quick,
        steps=bench.fixed_steps,
        **about,
    )
