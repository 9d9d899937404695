"""Time each row in every framework, interleaved, and write the results as JSON."""

import argparse
import json
import re
import statistics
import time
from pathlib import Path

import minigrad
from benchmarks import machine, report
from benchmarks.rows import all_rows
from benchmarks.worker import Variant, Workers

ROUNDS, TURN = 9, 0.06  # each variant gets this many turns of this many seconds


def variants(row, peers):
    counts, layouts = sorted({1, minigrad.get_num_threads()}), (False, True)[: 1 + row.images]
    yield Variant("minigrad")
    if row.all_peers:
        yield Variant("compiled")
    for name in peers if row.all_peers else set(peers) & {"eager"}:
        for threads in counts if name != "onnx" or row.group == "infer" else ():
            if name == "eager":
                yield from (Variant(name, threads, last) for last in layouts)
            elif threads == counts[-1] or row.flops + row.traffic < 1e8:  # compiling is slow
                yield Variant(name, threads, row.images and name == "compile")


def measure(workers, row, peers):
    """Seconds a step for each framework and layout, at its best thread count."""
    first = {variant: workers.time(row, variant, TURN) for variant in variants(row, peers)}
    times = {variant: [] for variant in first}
    for number in range(ROUNDS):
        for variant in first:
            best = min(seconds for other, seconds in first.items() if str(other) == str(variant))
            if number == 0 or first[variant] < 1.6 * best:
                times[variant].append(workers.time(row, variant, TURN))
    medians = sorted(
        (statistics.median(seconds), str(variant)) for variant, seconds in times.items()
    )
    return {name: seconds for seconds, name in reversed(medians)}


def measure_processes(pattern):
    from benchmarks import processes  # it needs Unix

    for figures in processes.MEASURES:
        if re.search(pattern, f"process: {figures.__name__}"):
            for name, unit, ours, other, goal in figures():
                ratio = f"{ours / other:.3f} (goal {goal:.3g})"
                print(f"{ratio} {name}: {ours:.4g}; {other:.4g} {unit}")
                yield name, unit, ours, other, goal


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only rows that match 'group: name'")
    parser.add_argument("--peers", default="eager,compile,jax,onnx")
    parser.add_argument("--seed", type=int, default=int(time.time()), help="of the random shapes")
    parser.add_argument("--avx2", action="store_true", help="hold every framework to AVX2")
    parser.add_argument("--short", action="store_true", help="SGD steps against PyTorch eager only")
    parser.add_argument("--out", type=Path, help="by default, results/benchmark[-avx2].json")
    args = parser.parse_args()
    args.out = args.out or Path(f"results/benchmark{'-avx2' * args.avx2}.json")
    if args.avx2:
        machine.hold_to_avx2()
        args.peers = args.peers.replace(",onnx", "")  # it cannot be held
    if args.short:
        args.pattern, args.peers = args.pattern or "^train.*SGD", "eager"

    results = {"seed": args.seed, "avx2": args.avx2, "rows": [], "processes": []}
    results["machine"] = machine.describe() | ({} if args.short else machine.limits())
    print(results["machine"], flush=True)

    def keep(kind, result):
        """At once, so that a run which is stopped loses nothing."""
        results[kind].append(result)
        args.out.write_text(json.dumps(results, indent=1))

    args.out.parent.mkdir(parents=True, exist_ok=True)
    workers = Workers()
    try:
        for row in all_rows(args.seed):
            if re.search(args.pattern, f"{row.group}: {row.name}"):
                seconds = measure(workers, row, list(filter(None, args.peers.split(","))))
                result = {**row._asdict(), "arguments": None, "seconds": seconds}
                keep("rows", result)
                print(report.progress(result), flush=True)
    finally:
        workers.close()
    for result in () if args.short else measure_processes(args.pattern):
        keep("processes", result)


if __name__ == "__main__":
    main()
