"""`minigrad lab`."""

import argparse
import json
import tempfile
from pathlib import Path

from minigrad.lab import experiments, page, runner
from minigrad.lab.result import Result, write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names = [*experiments.NAMES, "all"]
    add("name", nargs="?", choices=names, metavar="NAME", help="an experiment, or `all`")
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

    args.out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=args.out).close()  # fail now, not after the training
    names = experiments.NAMES if args.name == "all" else [args.name]
    options = ["dataset", "data", "download", "seed", "steps", "quick", "tune"]
    results: list[Result] = []
    for name in names:
        result = runner.run(name, **{option: getattr(args, option) for option in options})
        results.append(result)
        print(result, flush=True)
        # Everything is written after each experiment, so an interrupted run keeps what it finished.
        files = result.save(args.out)
        if args.tune and result.tuned:
            files.append(save_tuned(result, args.dataset, args.out))
        if args.name == "all":
            files.append(args.out / "index.html")
            write(files[-1], page.index(results, len(names)).encode())
        print(f"Took {result.seconds:.0f} s. Wrote {', '.join(map(str, files))}\n", flush=True)
    if results[0].png is None:
        print("The figures need matplotlib: run `pip install matplotlib`, then this command again.")
    return 0


def save_tuned(result: Result, dataset: str, folder: Path) -> Path:
    """Bring the folder's copy of the stored settings up to date with one search."""
    path = folder / runner.TUNED.name
    tuned = runner.stored_settings(path if path.exists() else runner.TUNED)
    tuned.setdefault(dataset, {})[result.name] = result.tuned
    write(path, json.dumps(tuned, indent=1).encode() + b"\n")
    return path
