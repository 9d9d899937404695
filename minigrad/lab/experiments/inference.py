"""Which statistics should BN use at test time, and can it be folded away?

Three hidden layers of ReLUs with BN are trained once for each seed, then tested with the moving
averages kept in training, with population statistics (the paper's Algorithm 2), and with each test
batch's own statistics. Last, the BNs are folded into the weights in front of them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import minigrad
from minigrad import lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "At test time BN needs fixed statistics, for which moving averages will do; it is then a "
    "linear map that folds into the layer before it (Ioffe & Szegedy 2015, section 3.1)."
)
STEPS = 3000
SIZES = (1, 2, 4, 8, 16, 32, 100)


def own_statistics(model: nn.Module, examples: lab.Examples, size: int) -> float:
    """Accuracy when every `size` examples in a row are normalised by their own statistics."""
    examples = examples[: len(examples) // size * size]
    scores = []
    with minigrad.no_grad():
        for x, _ in examples.in_order(20 * size):
            for layer in model.children():
                if isinstance(layer, nn.BatchNorm1d):
                    assert layer.weight is not None and layer.bias is not None
                    # From primitives, because BatchNorm1d rightly refuses a batch of one.
                    batches = x.reshape(-1, size, lab.WIDTH)
                    centred = batches - batches.mean(1, keepdim=True)
                    deviation = ((centred**2).mean(1, keepdim=True) + layer.eps).sqrt()
                    x = (centred / deviation).reshape(x.shape) * layer.weight + layer.bias
                else:
                    x = layer(x)
            scores.append(x.numpy())
    return lab.accuracy(np.concatenate(scores), examples)


def trial(bench: lab.Bench, rate: float) -> lab.Run:
    model = lab.mlp(nn.BatchNorm1d(lab.WIDTH), nn.ReLU(), seed=bench.seed)
    return lab.train(bench, model, bench.steps(STEPS), rate)


def run(bench: lab.Bench) -> lab.Findings:
    runs = lab.tuned_runs(bench, "BN", trial)
    test = bench.test
    mixed = test[np.random.default_rng(bench.seed).permutation(len(test))]
    by_class = test[np.argsort(test.labels, kind="stable")]
    for run in runs:
        lab.set_population_statistics(bench, run.model)
        scores = lab.predict(run.model, test)
        folded = nn.utils.fold_batch_norm(run.model, test.tensors(slice(2))[0])
        folded_scores = lab.predict(folded, test)
        run.measured = {
            "population": lab.accuracy(scores, test),
            "folded": lab.accuracy(folded_scores, test),
            "difference": np.abs(folded_scores - scores).max() / np.abs(scores).max(),
            "BNs left": sum(isinstance(layer, nn.BatchNorm1d) for layer in folded.modules()),
            "own": [own_statistics(run.model, mixed, size) for size in SIZES],
            "own, by class": own_statistics(run.model, by_class, SIZES[-1]),
        }

    population, own = runs.measured("population"), runs.measured("own")
    difference, left = runs.measured("difference").max(), runs.measured("BNs left").max()
    fixed = {
        "moving averages": runs.final,
        "population statistics": population,
        "population, folded": runs.measured("folded"),
    }
    rows = fixed | {f"own, batches of {size}": own[:, i] for i, size in enumerate(SIZES)}
    rows[f"own, batches of {SIZES[-1]} sorted by class"] = runs.measured("own, by class")
    return lab.Findings(
        summary=f"Moving averages give {runs.final.mean():.1f}% and population statistics "
        f"{population.mean():.1f}%; a batch's own give {own[:, -1].mean():.1f}% at {SIZES[-1]} "
        f"examples and {own[:, 0].mean():.1f}% at one.",
        checks=[
            lab.beats("Population statistics beat one example's own", population, own[:, 0]),
            lab.keeps_up("Moving averages keep up with them", runs.final, population),
            lab.Check(
                "Folding removes every BN and keeps the scores, to 1e-4 of the largest",
                bool(left == 0 and difference < 1e-4),
                f"{left} BNs left, scores within {difference:.0e}",
            ),
        ],
        table=[
            {"statistics": name, "test accuracy, %": lab.spread(seeds)}
            for name, seeds in rows.items()
        ],
        settings={"steps": bench.steps(STEPS)},
        numbers={"sizes": SIZES, "own": own, "fixed": fixed},
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    own, fixed = plotting.panels(figure, 2)
    sizes, population = numbers["sizes"], np.array(numbers["fixed"]["population statistics"])
    arms = {
        "the test batch's own statistics": numbers["own"],
        "population statistics": np.tile(population[:, None], len(sizes)),
    }
    labels = {"xlabel": "examples in a test batch", "ylabel": "test accuracy, %"}
    plotting.lines(own, sizes, arms, title="Statistics from the test batch", **labels)
    plotting.log_ticks(own, sizes)
    plotting.dots(fixed, numbers["fixed"], title="Fixed statistics", xlabel="test accuracy, %")
