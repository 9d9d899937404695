"""Time several installations of minigrad in turns, such as those of different compilers."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.report import figure
from benchmarks.rows import all_rows
from benchmarks.worker import Peer, Variant, typical_time

ROOT = Path(__file__).parent.parent
# Each Python imports its own minigrad before it can see the checkout's.
SERVE = "import sys, minigrad; sys.path.insert(0, '.'); import benchmarks.compare as c; c.serve()"


def serve():
    from minigrad._kernels import use_build

    rows, current = list(all_rows(0)), None
    for line in sys.stdin:
        number, build, seconds = json.loads(line)
        if current != (number, build):
            use_build(build)
            current, step = (number, build), Peer(Variant("minigrad")).prepare(rows[number])
        print(typical_time(step, seconds), flush=True)


def start(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([*shlex.split(command), "-P", "-c", SERVE], cwd=ROOT, **pipes)


def ask(python, *request):
    time.sleep(0.003)  # until the last one's threads have stopped spinning
    print(json.dumps(request), file=python.stdin, flush=True)
    if not (answer := python.stdout.readline()):
        sys.exit(f"{shlex.join(python.args[:-3])} has failed")
    return float(answer)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="NAME=COMMAND", help="that starts a Python")
    parser.add_argument("--rows", default="^train", help="matched against 'group: name'")
    parser.add_argument("--builds", default="avx512,avx2,baseline")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    commands = dict(python.split("=", 1) for python in args.pythons)
    pythons, spreads = [start(command) for command in commands.values()], []
    line = ("{:44}" + "{:>11}" * (len(pythons) + 1)).format
    for build in args.builds.split(","):
        print(line(f"{build}, microseconds", *commands, "spread"))
        for number, row in enumerate(all_rows(0)):
            if re.search(args.rows, f"{row.group}: {row.name}"):
                rounds = [
                    [ask(python, number, build, 0.02) for python in pythons]
                    for _ in range(args.rounds)
                ]
                times = [min(turns) for turns in zip(*rounds)]  # a noisy host only ever adds
                spreads.append((max(times) / min(times) - 1, row.name, build))
                cells = *(figure(1e6 * seconds) for seconds in times), f"{spreads[-1][0]:.0%}"
                print(line(f"  {row.name}", *cells), flush=True)
    for python in pythons:
        python.communicate()
    if spreads:
        print("The widest spread is {:.0%}: {}, {}".format(*max(spreads)))


if __name__ == "__main__":
    main()
