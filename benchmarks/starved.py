"""Time steps on two threads while a rival process starves the second. Linux only.

The rival takes a share of the worker's core. In bursts of microseconds, that makes the core a slow
one, like a laptop's efficiency core. In bursts of milliseconds, it is another program at work.
"""

import argparse
import contextlib
import ctypes
import multiprocessing
import os
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import minigrad
from benchmarks.report import figure
from benchmarks.rows import all_rows
from benchmarks.worker import Peer, Variant

RIVALS = {  # seconds at work, and at rest
    "no rival": None,
    "slow core": (30e-6, 40e-6),
    "very slow core": (60e-6, 25e-6),
    "busy core": (3e-3, 1e-3),
}
PR_SET_TIMERSLACK = 29


def rival(cpu, work, rest, ready):
    os.sched_setaffinity(0, {cpu})
    ctypes.CDLL(None).prctl(PR_SET_TIMERSLACK, 1)  # or a sleep lasts at least 50 microseconds
    ready.set()
    while True:
        end = time.perf_counter() + work
        while time.perf_counter() < end:
            pass
        time.sleep(rest)


@contextlib.contextmanager
def starving(cpu, rhythm):
    if rhythm is None:
        yield
        return
    ready = multiprocessing.Event()
    process = multiprocessing.Process(target=rival, args=(cpu, *rhythm, ready), daemon=True)
    process.start()
    ready.wait()
    yield
    process.kill()
    process.join()


def giving_way(cpu, function):
    """Call it in a thread on that core which gives way to any other, as will those it starts."""

    def settle():
        os.sched_setaffinity(0, {cpu})
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    with ThreadPoolExecutor(1, initializer=settle) as pool:
        return pool.submit(function).result()


def mean_time(step, threads, seconds=0.1):
    """A mean, so that stalls count."""
    minigrad.set_num_threads(threads)
    step()
    start, steps = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < seconds:
        step()
        steps += 1
    return spent / steps


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.starved", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="^train.*SGD", help="as in 'group: name'")
    args = parser.parse_args()
    ours, theirs, *_ = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {ours})
    minigrad.set_num_threads(2)
    giving_way(theirs, minigrad.ones(500, 500).relu)  # starts the worker
    line = ("{:28}" + "{:>16}" * (1 + len(RIVALS))).format
    print(line("", "one thread, us", *RIVALS))
    small, speeds = minigrad.ones(100, 100), []
    for rhythm in RIVALS.values():
        probe = partial(mean_time, lambda: small @ small, 1)
        with starving(theirs, rhythm):
            speeds.append(f"{probe() / giving_way(theirs, probe):.2f}")
    print(line("the starved core's speed", "", *speeds))
    for row in all_rows(0):
        if re.search(args.pattern, f"{row.group}: {row.name}"):
            step, alone, ratios = Peer(Variant("minigrad")).prepare(row), [], []
            for rhythm in RIVALS.values():
                with starving(theirs, rhythm):
                    pairs = [(mean_time(step, 1), mean_time(step, 2)) for _ in range(3)]
                alone += [one for one, _ in pairs]
                ratios.append(f"{statistics.median(two / one for one, two in pairs):.2f}")
            print(line(row.name, figure(1e6 * statistics.median(alone)), *ratios), flush=True)
    print("Under each rival: the time on two threads, as a share of that on one.")


if __name__ == "__main__":
    main()
