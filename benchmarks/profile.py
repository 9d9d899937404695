"""Where minigrad's time goes in the rows that match a pattern: each kernel, and the rest."""

import argparse
import re
import time
from collections import Counter, defaultdict
from types import SimpleNamespace

from benchmarks.report import figure
from benchmarks.rows import all_rows
from benchmarks.worker import Peer, Variant
from minigrad._kernels import kernels


def typical_step(step, seconds=1):
    """Seconds in each kernel, and outside them, in the step of median length."""
    steps, originals = [], dict(kernels)

    def timed(name, kernel):
        def call(*args, **kwargs):
            start = time.perf_counter()
            result = kernel(*args, **kwargs)
            steps[-1][name] += time.perf_counter() - start
            return result

        return call

    for dtype, module in originals.items():
        kernels[dtype] = SimpleNamespace(**{k: timed(k, f) for k, f in vars(module).items()})
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        steps.append(defaultdict(float))
        start = time.perf_counter()
        step()
        steps[-1]["Python and NumPy"] = time.perf_counter() - start - sum(steps[-1].values())
    kernels.update(originals)
    return sorted(map(Counter, steps), key=Counter.total)[len(steps) // 2]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.profile", description=__doc__)
    parser.add_argument("pattern", help="matched against 'group: name'")
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes")
    args = parser.parse_args()
    for row in all_rows(args.seed):
        if re.search(args.pattern, title := f"{row.group}: {row.name}"):
            parts = typical_step(Peer(Variant("minigrad")).prepare(row))
            seconds = parts.total()
            large = [(name, part) for name, part in parts.most_common() if part > seconds / 50]
            listed = ", ".join(f"{name} {figure(1e6 * part)}" for name, part in large)
            print(f"{title}: {figure(1e6 * seconds)} µs: {listed}")


if __name__ == "__main__":
    main()
