"""Is the work cut finely enough for many cores? Count the pieces of each long kernel call."""

import argparse
import math
import re
import time
from collections import Counter

import minigrad
from benchmarks.profile import watching_kernels
from benchmarks.rows import all_rows
from benchmarks.worker import Peer, Variant
from minigrad._kernels.runtime import log_jobs


def kernel_calls(step, threads):
    """Each call's name, its seconds, and the pieces and work of each job that it gave the pool."""
    calls = []

    def watch(name, kernel, *args, **kwargs):
        log_jobs(jobs := [])
        start = time.perf_counter()
        result = kernel(*args, **kwargs)
        calls.append((name, time.perf_counter() - start, jobs))
        log_jobs(None)
        return result

    minigrad.set_num_threads(threads)
    with watching_kernels(watch):
        step()
    return calls


def cores_kept_busy(jobs, threads):
    """On average, if a job's pieces are equal and its estimate of the work is right."""
    length = sum(work * math.ceil(pieces / threads) / pieces for pieces, work in jobs)
    return sum(work for _, work in jobs) / length if length else 1


def long_calls(step, threads, least_seconds):
    alone = zip(*(kernel_calls(step, 1) for _ in range(3)))
    for (name, _, jobs), repeats in zip(kernel_calls(step, threads), alone, strict=True):
        if (seconds := min(seconds for _, seconds, _ in repeats)) > least_seconds:
            yield name, seconds, jobs


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pieces", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="^train.*SGD", help="as in 'group: name'")
    parser.add_argument("--threads", type=int, default=16)
    parser.add_argument("--over", type=float, default=200, help="microseconds, on one thread")
    args = parser.parse_args()
    verdicts = Counter()
    for row in all_rows(0):
        if re.search(args.pattern, title := f"{row.group}: {row.name}"):
            print(title)
            step = Peer(Variant("minigrad")).prepare(row)
            for name, seconds, jobs in long_calls(step, args.threads, args.over / 1e6):
                cores = cores_kept_busy(jobs, args.threads)
                verdicts[verdict := "ok" if cores >= 0.75 * args.threads else "COARSE"] += 1
                pieces = " + ".join(str(pieces) for pieces, _ in jobs) or "no"
                print(f"  {name:24}{1e6 * seconds:7.0f} us{pieces:>22} pieces", end="")
                print(f"{cores:6.1f} cores busy  {verdict}")
    print(f"{verdicts['ok']} of {verdicts.total()} calls keep 3/4 of {args.threads} cores busy")


if __name__ == "__main__":
    main()
