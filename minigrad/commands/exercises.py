"""`minigrad exercises DIR`, and `minigrad check FILE`."""

import argparse
from pathlib import Path

from minigrad.exercises import handout


def add_arguments(exercises: argparse.ArgumentParser, check: argparse.ArgumentParser) -> None:
    exercises.add_argument("folder", type=Path, metavar="DIR", help="files in it are never changed")
    add = check.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="an exercise to mark")
    add("--train", action="store_true", help="then train the paper's network on the file's BN")
    limit = "for each part of the exercise (default: %(default)g)"
    add("--timeout", type=float, default=10, metavar="SECONDS", help=limit)


def write(args: argparse.Namespace) -> int:
    for path, written in handout.write(args.folder).items():
        print(f"wrote  {path}" if written else f"kept   {path}, which was there already")
    print(f"\nStart with {args.folder / 'README.md'}.")
    return 0


def mark(args: argparse.Namespace) -> int:
    from minigrad.exercises import marking  # which the other commands need not wait for

    if args.file is None:
        raise ValueError(
            "--train needs an exercise, as in: minigrad check ex5_bn_backward.py --train"
        )
    return 0 if marking.mark(args.file, args.train, args.timeout) else 1
