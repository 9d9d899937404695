"""Run an experiment on a data set."""

import json
import time
from pathlib import Path
from types import ModuleType
from typing import Any

from minigrad.lab import experiments
from minigrad.lab.bench import Bench
from minigrad.lab.examples import Examples
from minigrad.lab.result import Result, plain
from minigrad.utils import files
from minigrad.vision import sources
from minigrad.vision.catalog import FULL_SIZE, SOURCES

TUNED = Path(__file__).with_name("tuned.json")  # data set -> experiment -> arm -> settings
FEWEST_EXAMPLES = 100


def stored_settings(path: Path = TUNED) -> dict[str, Any]:
    return dict(json.loads(files.read(path)))


def run(
    experiment: str | ModuleType,
    *,
    dataset: str = "mnist",
    data: str | Path | None = None,
    download: bool = False,
    seed: int = 0,
    steps: int | None = None,
    quick: bool = False,
    tune: bool = False,
) -> Result:
    """Run one of `NAMES`, or a module of the same form. The options are the command's.

    Arms that have no stored settings, such as those of your own module, are tuned first.
    """
    if steps is not None and steps < 1:
        raise ValueError(f"steps must be at least 1, got {steps}")
    if not 0 <= seed < 2**32:
        raise ValueError(f"seed must be from 0 to {2**32 - 1}, got {seed}")
    module = experiments.load(experiment) if isinstance(experiment, str) else experiment
    name = module.__name__.rpartition(".")[2].replace("_", "-")

    digits = sources.load(dataset, data, download)
    train = Examples(digits.train_images, digits.train_labels)
    test = Examples(digits.test_images, digits.test_labels)
    if min(len(train), len(test)) < FEWEST_EXAMPLES:
        raise ValueError(
            f"the lab needs at least {FEWEST_EXAMPLES} training and test images each, "
            f"but the data has {len(train)} and {len(test)}"
        )
    known = stored_settings() if module.__package__ == experiments.__name__ and not tune else {}
    tuned_on = dataset if name in known.get(dataset, {}) else "mnist"
    stored = known.get(tuned_on, {}).get(name, {})
    bench = Bench(train, test, seed, quick, steps, dict(stored))

    start = time.perf_counter()
    findings = module.run(bench)
    caveats, is_full = [], (len(train), len(test)) == FULL_SIZE
    if quick:
        caveats.append("Quick run: one seed and few steps, so do not trust the verdict.")
    elif steps:
        usual = "with settings tuned for the usual number" if stored else "not the usual number"
        caveats.append(f"Run for {steps:,} steps, {usual}.")
    if stored and not (is_full and tuned_on == dataset):
        title = SOURCES[tuned_on].title
        caveats.append(f"The settings were tuned on full {title}; --tune searches on this data.")
    if bench.searches and not is_full:
        caveats.append(f"This run tuned its settings on its own data ({digits.description}).")
    question, method = experiments.describe(module)
    return Result(
        findings.summary,
        findings.checks,
        findings.table,
        plain({"seeds": len(bench.repeats())} | findings.settings),
        plain(findings.numbers),
        name=name,
        question=question,
        claim=module.CLAIM,
        method=method,
        data=digits.description,
        seed=seed,
        caveat=" ".join(caveats),
        tuned=bench.tuned,
        searches=bench.searches,
        seconds=time.perf_counter() - start,
        plot=module.plot,
        quick=quick,
        steps=steps,
    )
