"""How often does the lab see a difference between two arms that differ only by chance?

One small network is trained on many seeds. Pairs of arms are then drawn from those runs, and go
through the lab's own judging, with seeds added as it asks. There is no margin, so every "beats" or
"loses to" is a false alarm. For contrast, a plain 95% interval is consulted after every seed.
"""

import math

import numpy as np

from minigrad import lab, nn
from minigrad.lab import intervals, runner
from minigrad.vision import sources

RUNS, PAIRS, STEPS, RATE = 400, 10_000, 100, 0.3


def main() -> None:
    digits = sources.sample()
    train = lab.Examples(digits.train_images, digits.train_labels)
    test = lab.Examples(digits.test_images, digits.test_labels)

    def trial(bench: lab.Bench) -> lab.Run:
        model = lab.mlp(nn.BatchNorm1d(lab.WIDTH), nn.ReLU(), depth=1, seed=bench.seed)
        return lab.train(bench, model, STEPS, RATE)

    pool = lab.runs(lab.Bench(train, test, seeds=RUNS), "pool", trial)
    plain_t = {n: intervals.student(0.05, n - 1) for n in range(3, intervals.MOST_SEEDS + 1)}
    alarms = peeking = 0
    for picks in np.random.default_rng(0).integers(RUNS, size=(PAIRS, 2, intervals.MOST_SEEDS)):

        def experiment(bench: lab.Bench, picks: np.ndarray = picks) -> lab.Findings:
            a = lab.runs(bench, "a", lambda each: pool[picks[0, each.seed]])
            b = lab.runs(bench, "b", lambda each: pool[picks[1, each.seed]])
            return lab.Findings("", [lab.beats("", a, b, margin=0)], [], {}, {})

        alarms += runner.settle(experiment, lab.Bench(train, test)).checks[0].holds is not None
        d = np.subtract(*([pool[i].accuracy[-1] for i in arm] for arm in picks))
        peeking += any(
            abs(d[:n].mean()) > t * d[:n].std(ddof=1) / math.sqrt(n) for n, t in plain_t.items()
        )
    print(f"{RUNS} runs, at {lab.spread(pool.final)}%. False alarms in {PAIRS:,} pairs of arms:")
    print(f"the lab {alarms / PAIRS:.1%}, a plain interval after every seed {peeking / PAIRS:.1%}")


if __name__ == "__main__":
    main()
