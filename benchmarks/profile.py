"""Where minigrad's time goes in the rows that match a pattern: each kernel, and the rest."""

import argparse
import re
import time
from collections import Counter
from types import SimpleNamespace

from benchmarks.report import figure
from benchmarks.rows import all_rows
from benchmarks.worker import Peer, Variant, typical_time
from minigrad._kernels import kernels


def kernel_times(step, repeats):
    """Seconds a step inside each kernel."""
    totals, originals = Counter(), dict(kernels)

    def timed(name, kernel):
        def call(*args, **kwargs):
            start = time.perf_counter()
            result = kernel(*args, **kwargs)
            totals[name] += (time.perf_counter() - start) / repeats
            return result

        return call

    for dtype, module in originals.items():
        kernels[dtype] = SimpleNamespace(**{k: timed(k, f) for k, f in vars(module).items()})
    for _ in range(repeats):
        step()
    kernels.update(originals)
    return totals


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.profile", description=__doc__)
    parser.add_argument("pattern", help="matched against 'group: name'")
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes")
    args = parser.parse_args()
    for row in all_rows(args.seed):
        if re.search(args.pattern, title := f"{row.group}: {row.name}"):
            step = Peer(Variant("minigrad")).prepare(row)
            seconds = typical_time(step, 0.5)
            parts = kernel_times(step, 1 + int(0.5 / seconds))
            parts["Python and NumPy"] = max(seconds - parts.total(), 0)
            large = [(name, part) for name, part in parts.most_common() if part > seconds / 50]
            listed = ", ".join(f"{name} {figure(1e6 * part)}" for name, part in large)
            print(f"{title}: {figure(1e6 * seconds)} µs: {listed}")


if __name__ == "__main__":
    main()
