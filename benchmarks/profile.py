"""Where minigrad's time goes in the rows that match a pattern: each kernel, and the rest."""

import argparse
import contextlib
import re
import time
from collections import Counter, defaultdict
from functools import partial
from types import SimpleNamespace

from benchmarks.report import figure
from benchmarks.rows import all_rows
from benchmarks.worker import Peer, Variant
from minigrad._kernels import kernels


@contextlib.contextmanager
def watching_kernels(watch):
    """Each kernel call becomes watch(name, kernel, *args, **kwargs)."""
    originals = dict(kernels)
    for dtype, module in originals.items():
        watched = {name: partial(watch, name, kernel) for name, kernel in vars(module).items()}
        kernels[dtype] = SimpleNamespace(**watched)
    yield
    kernels.update(originals)


def typical_step(step, seconds=1):
    """Seconds in each kernel, and outside them, in the step of median length."""
    steps = []

    def timed(name, kernel, *args, **kwargs):
        start = time.perf_counter()
        result = kernel(*args, **kwargs)
        steps[-1][name] += time.perf_counter() - start
        return result

    end = time.perf_counter() + seconds
    with watching_kernels(timed):
        while time.perf_counter() < end:
            steps.append(defaultdict(float))
            start = time.perf_counter()
            step()
            steps[-1]["Python and NumPy"] = time.perf_counter() - start - sum(steps[-1].values())
    return sorted(map(Counter, steps), key=Counter.total)[len(steps) // 2]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.profile", description=__doc__)
    parser.add_argument("pattern", help="matched against 'group: name'")
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes")
    parser.add_argument("--plain", action="store_true", help="without minigrad.compile")
    args = parser.parse_args()
    for row in all_rows(args.seed):
        if re.search(args.pattern, title := f"{row.group}: {row.name}"):
            parts = typical_step(
                Peer(Variant("minigrad" if args.plain else "compiled")).prepare(row)
            )
            seconds = parts.total()
            large = [(name, part) for name, part in parts.most_common() if part > seconds / 50]
            listed = ", ".join(f"{name} {figure(1e6 * part)}" for name, part in large)
            print(f"{title}: {figure(1e6 * seconds)} µs: {listed}")


if __name__ == "__main__":
    main()
