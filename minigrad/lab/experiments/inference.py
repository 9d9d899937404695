"""Which statistics should BN use at test time, and can it be folded away?

Three hidden layers of ReLUs with BN are tested with the moving averages kept in training, with
population statistics (the paper's Algorithm 2), and with each test batch's own statistics. Last,
the BNs are folded into the weights in front of them. Moving averages lag the weights, which a rate
that falls to zero would hide, so the network is also trained at a constant rate.
"""

from __future__ import annotations

from functools import partial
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
STEPS = 2000
SCHEDULES = {"falling rate": lab.falling, "constant rate": lab.constant}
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


def measure(bench: lab.Bench, model: nn.Module) -> dict[str, Any]:
    test = bench.test
    mixed = test[np.random.default_rng(bench.seed).permutation(len(test))]
    by_class = test[np.argsort(test.labels, kind="stable")]
    lab.set_population_statistics(bench, model)
    scores = lab.predict(model, test)
    folded = nn.utils.fold_batch_norm(model, test.tensors(slice(2))[0])
    return {
        "population": lab.accuracy(scores, test),
        "difference": np.abs(lab.predict(folded, test) - scores).max() / np.abs(scores).max(),
        "BNs left": sum(isinstance(layer, nn.BatchNorm1d) for layer in folded.modules()),
        "own": [own_statistics(model, mixed, size) for size in SIZES],
        "own, by class": own_statistics(model, by_class, SIZES[-1]),
    }


def run(bench: lab.Bench) -> lab.Findings:
    network = partial(lab.mlp, nn.BatchNorm1d(lab.WIDTH), nn.ReLU())
    arms: dict[str, lab.Runs] = {}
    fixed: dict[str, lab.Array] = {}
    moving = []
    for arm, schedule in SCHEDULES.items():
        arms |= lab.compare({arm: network}, bench, steps=STEPS, schedule=schedule).runs
        for each, run in zip(bench.repeats(arm), arms[arm]):
            run.measured = run.measured or measure(each, run.model)
        pair = arms[arm].final, arms[arm].last("population")
        fixed |= {f"{arm}, moving averages": pair[0], f"{arm}, population": pair[1]}
        statement = f"At a {arm}, moving averages keep up with population statistics"
        part = f"for moving averages at a {arm}"
        moving.append(
            lab.keeps_up(statement, *pair, margin=bench.margin, arms=[arms[arm]], part=part)
        )

    runs = arms["falling rate"]
    population, own = runs.last("population"), runs.last("own")
    difference, left = runs.last("difference").max(), runs.last("BNs left").max()
    needed = lab.beats(
        "Population statistics beat those of a test batch of 8",
        population,
        own[:, SIZES.index(8)],
        margin=bench.margin,
        arms=[runs],
        part="for fixed statistics",
    )
    folds = lab.Check(
        "Folding removes every BN and keeps the scores, to 1e-4 of the largest",
        bool(left == 0 and difference < 1e-4),
        f"{left} BNs left, scores within {difference:.0e}",
        part="for folding",
    )
    rows = fixed | {f"own, batches of {size}": own[:, i] for i, size in enumerate(SIZES)}
    rows[f"own, batches of {SIZES[-1]} sorted by class"] = runs.last("own, by class")
    will_do = [check.says("will do", "fall short", "are too close to call") for check in moving]
    averages = f"{will_do[0]} after a falling rate, but {will_do[1]} after a constant one"
    if will_do[0] == will_do[1]:
        averages = f"{will_do[0]}, whether the rate falls or not"
    return lab.Findings(
        answer=f"Fixed statistics {needed.says('beat', 'do not beat', 'may beat')} a small batch's "
        f"own, and {'fold' if folds.holds else 'do not fold'} away; moving averages {averages}.",
        summary=f"Against population statistics, moving averages change accuracy by "
        f"{moving[0].gain:+.2f} points after a falling rate and {moving[1].gain:+.2f} after a "
        f"constant one. A batch's own give {own[:, -1].mean():.1f}% at {SIZES[-1]} examples and "
        f"{own[:, 0].mean():.1f}% at one, against {population.mean():.1f}%.",
        checks=[needed, *moving, folds],
        table=[{"statistics": name, "test accuracy, %": lab.spread(rows[name])} for name in rows],
        settings={"steps": bench.steps(STEPS)},
        numbers={"sizes": SIZES, "own": own, "population": population, "fixed": fixed},
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    own, fixed = plotting.panels(figure, 2)
    sizes, population = numbers["sizes"], np.array(numbers["population"])
    arms = {
        "the test batch's own statistics": numbers["own"],
        "population statistics": np.tile(population[:, None], len(sizes)),
    }
    labels = {"xlabel": "examples in a test batch", "ylabel": "test accuracy, %"}
    plotting.lines(own, sizes, arms, title="Statistics from the test batch", **labels)
    plotting.log_ticks(own, sizes)
    plotting.dots(fixed, numbers["fixed"], title="Fixed statistics", xlabel="test accuracy, %")
