"""`minigrad lab`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from minigrad.lab import experiments, folders, own_files, page, runner
from minigrad.lab.result import Result, write
from minigrad.utils import files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="an experiment, `all`, or a .py file of your own")
    add("--list", action="store_true", help="list the experiments")
    add("--dataset", type=str.lower, choices=["mnist", "fashion-mnist"], default="mnist")
    add("--data", metavar="DIR", help="where the data set is (default: $MINIGRAD_DATA, the cache)")
    add("--download", action="store_true", help="fetch the whole data set into the cache")
    add("--out", metavar="DIR", type=Path, default="results", help="default: %(default)s")
    add("--seed", metavar="N", type=int, default=0, help="the first seed (default: 0)")
    add("--steps", metavar="N", type=int, help="train each network for this many steps")
    add("--quick", action="store_true", help="one seed and few steps, to see that it all runs")
    add("--tune", action="store_true", help="search for the stored settings again (slow)")


def run(args: argparse.Namespace) -> int:
    if args.list or args.name is None:
        for name in experiments.NAMES:
            print(f"{name:18}{experiments.describe(experiments.load(name))[0]}")
        print(f"{'all':18}Every experiment, and index.html with all the results")
        return 0

    files.prepare_folder(args.out)  # fail now, not after the training
    names = experiments.NAMES if args.name == "all" else [args.name]
    options = ["dataset", "data", "download", "seed", "steps", "quick", "tune"]
    if own_files.is_file_name(args.name) and not own_files.defines_run(Path(args.name)):
        if given := [f"--{o}" for o in options if getattr(args, o) not in (None, 0, "mnist")]:
            raise ValueError(f"{args.name} has no run(bench) for {', '.join(given)} to act on")
        return run_script(Path(args.name), args.out)
    results: list[Result] = []
    folder: Path = args.out
    for name in names:
        result = runner.run(name, **{option: getattr(args, option) for option in options})
        print(result, flush=True)
        if not results:
            # index.html and tuned.json speak for the other experiments as well.
            at_stake = experiments.NAMES if args.tune or args.name == "all" else []
            folder = folders.choose(args.out, [result.name, *at_stake], result.conditions)
        results.append(result)
        # Everything is written after each experiment, so an interrupted run keeps what it finished.
        contents = result.contents(folder)
        if args.tune and result.tuned:
            contents[folder / runner.TUNED.name] = updated_settings(result, args.dataset, folder)
        if args.name == "all":
            shown = results + earlier_results(folder, names[len(results) :], result)
            contents[folder / "index.html"] = page.index(shown, len(names)).encode()
        written = ", ".join(map(str, write(contents)))
        kept = "" if folder == args.out else f"Kept the earlier, different run in {args.out}. "
        print(f"Took {result.seconds:.0f} s. {kept}Wrote {written}\n", flush=True)
    if results[0].png is None:
        print("The figures need matplotlib: run `pip install matplotlib`, then this command again.")
    return 0


def run_script(path: Path, out: Path) -> int:
    """Run a file that calls `lab.compare` itself, and save each result as it comes."""
    names: list[str] = []

    def keep(result: Result) -> None:
        names.append(result.name)
        repeats = names.count(result.name)
        result.name += f"-{repeats}" * (repeats > 1)
        print(f"{result.answer}\nWrote {', '.join(map(str, result.save(out)))}\n", flush=True)

    own_files.run_script(path, keep)
    if not names:
        raise ValueError(f"{path} neither defines run(bench) nor calls lab.compare")
    return 0


def updated_settings(result: Result, dataset: str, folder: Path) -> bytes:
    """The folder's copy of the stored settings, brought up to date with one search."""
    path = folder / runner.TUNED.name
    tuned = runner.stored_settings(path if path.exists() else runner.TUNED)
    tuned.setdefault(runner.settings_key(dataset, result.data), {})[result.name] = result.tuned
    return json.dumps(tuned, indent=1).encode() + b"\n"


def earlier_results(folder: Path, names: Sequence[str], like: Result) -> list[Result]:
    """Those of a run like this one stay on the page until this run has replaced them."""
    found = []
    for name in names:
        if folders.conditions_of(folder, name) == like.conditions:
            result, figure = Result.load(folder / f"{name}.json"), folder / f"{name}.png"
            result.png = files.read(figure) if figure.exists() else None
            found.append(result)
    return found
