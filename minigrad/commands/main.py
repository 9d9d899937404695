"""The `minigrad` command."""

import argparse
import io
import sys

from minigrad import __version__
from minigrad.commands import check, exercises, lab
from minigrad.commands.run import run


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="minigrad")
    parser.add_argument("--version", action="version", version=f"minigrad {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    lab.add_arguments(commands.add_parser("lab", help="test a claim about BatchNorm on real data"))
    exercises.add_arguments(
        commands.add_parser("exercises", help="write the exercises, from autograd to BN in Cython"),
        commands.add_parser("check", help="mark an exercise, or else check every fused op"),
    )
    script = commands.add_parser("run", help="run a PyTorch script or notebook on minigrad")
    script.add_argument("script")
    script.add_argument("args", nargs=argparse.REMAINDER)
    args = parser.parse_args(argv)

    if args.command == "run":  # the script's own errors keep their tracebacks
        run(args.script, args.args)
        return 0
    for stream in sys.stdout, sys.stderr:  # a pipe on Windows would refuse most of Unicode
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        if args.command == "check":
            return exercises.mark(args) if args.file or args.train else check.main()
        return exercises.write(args) if args.command == "exercises" else lab.run(args)
    except (ValueError, OSError) as error:
        print(f"minigrad: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("minigrad: interrupted", file=sys.stderr)
        return 130
