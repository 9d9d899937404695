"""Write docs/findings.md and its figures from the results of `minigrad lab all`.

    minigrad lab all --download --out results
    python tools/findings.py results

Every claim, method, number and verdict on the page comes from the results' JSON files. The table of
verdicts is also printed, and put between the README's two `<!-- verdicts -->` lines if it has them.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from minigrad import lab
from minigrad.lab.findings import RULES
from minigrad.utils import files

MARKER = "<!-- verdicts -->"
GISTS = {  # each claim in a few words, for the README
    "mnist": "At the same settings, BN trains the paper's network faster and better",
    "speedup": "BN needs up to 14 times fewer steps on Inception",
    "learning-rate": "BN allows larger rates, and gains only through them",
    "initialization": "With BN the initial scale matters less",
    "gradient-flow": "BN stops gradients from vanishing or exploding",
    "scale-invariance": "Scaling the weights by a scales only the gradient, by 1/a",
    "bias-drift": "Normalising outside the gradient makes a bias run away",
    "feature-scaling": "Standardised features make descent quicker",
    "whitening": "Whitened inputs train faster than standardised ones",
    "inference": "Moving averages will do at test time, and BN folds away",
    "batch-size": "BN fails on tiny batches, and GroupNorm does not",
    "placement": "BN is better before the activation than after it",
    "affine": "BN needs γ and β",
    "regularization": "BN's noise can replace dropout and L2",
    "covariate-shift": "BN still helps when covariate shift is put back",
    "smoothness": "BN smooths the loss",
}
INTRODUCTION = """# What the BatchNorm lab finds

Each claim about BN below is one command, `minigrad lab NAME`, and one short file in
[`minigrad/lab/experiments/`](../minigrad/lab/experiments). These are the results on {data} images.
They hold for small networks and short runs; a claim that fails here may still hold on ImageNet.

{overview}

## How the claims are judged

- **Like for like.** The arms of an experiment share their initial weights and their order of
  examples. Unless a method says otherwise, they use plain SGD on batches of 60, with a rate that
  falls in a line to zero, hidden layers of 100 units, and three seeds.
- **Tuned alike.** Networks with and without BN get the same search, in which every fifth training
  image stands in for the test set. One seed tries a grid, then moves along the rates ..., 0.1, 0.3,
  1, 3, ... until the best has beaten both neighbours. Two more seeds settle between the best two
  settings. The outcomes are stored in [`tuned.json`](../minigrad/lab/tuned.json).
- **Verdicts are computed.** {rules}
- **Divergence is a result.** A run whose loss is not finite stops, and keeps the accuracy it has.

## Running and changing an experiment

```sh
minigrad lab --list
minigrad lab all --download          # results/index.html, and NAME.png and NAME.json for each
minigrad lab all --quick             # one seed and few steps: shows that it runs, proves nothing
minigrad lab affine --dataset fashion-mnist --download --seed 10
minigrad lab affine --tune           # search again, and write results/tuned.json
python tools/findings.py results     # this page
```

Without `--download`, `--data DIR` or `$MINIGRAD_DATA`, the lab uses its shipped sample of MNIST.
The run on this page took {minutes:.0f} minutes on {machine}.

The stored settings were tuned on full MNIST. Other data borrows them, as does Fashion-MNIST where
it has none of its own, and the result then says so. To keep what `--tune` found on a full data set,
copy `results/tuned.json` over the stored one. Another CPU rounds differently, which can swap two
settings that are nearly tied, or turn a check that is close.

A run replaces an earlier one that was quick, or had the same data and length. A run of the usual
length also replaces one with `--steps`, and full MNIST replaces the sample. Any other earlier
result stays, and the new files go to a subfolder such as `results/mnist-60000-10000-quick/`. If one
file cannot be written, the result's other files stay as they were too.

In a notebook, a result shows itself with its figure:

```python
from minigrad import lab

result = lab.run("scale-invariance")
print(result.verdict, result.numbers["ratio"])
figure = result.figure()
```

To change an experiment, copy its file and pass the copy to `lab.run`. Its arms have no stored
settings, so they are tuned first.

```python
import shutil

from minigrad.lab.experiments import placement

shutil.copy(placement.__file__, "my_placement.py")  # now edit it
import my_placement

lab.run(my_placement, quick=True).save("results")
```
"""


def table(rows: Sequence[Mapping[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def section(result: lab.Result) -> str:
    checks = [
        {"check": c.statement, "holds": "yes" if c.holds else "**no**", "evidence": c.evidence}
        for c in result.checks
    ]
    parts = [
        f"## {result.name}",
        f"*{result.question}*",
        f"**Claim.** {result.claim}",
        f"**Method.** {result.method}",
        f"**{result.verdict}.** {result.summary}",
        f"![{result.question}](figures/{result.name}.png)",
        table(checks),
        table(result.table),
    ]
    return "\n" + "\n\n".join(parts) + "\n"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path, help="the --out folder of `minigrad lab all`")
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[1], help="the checkout")
    parser.add_argument("--machine", default="2 cores of an AMD EPYC (Zen 5)")
    args = parser.parse_args(argv)

    paths = [args.results / f"{name}.json" for name in lab.NAMES]
    if missing := [path.name for path in paths if not path.exists()]:
        parser.error(f"{args.results} lacks {', '.join(missing)}")
    results = [lab.Result.load(path) for path in paths]
    for result in results:
        if result.caveat or result.data != results[0].data:
            parser.error(f"{result.name} is not from the same full run. {result.caveat}")

    figures = args.root / "docs" / "figures"
    figures.mkdir(parents=True, exist_ok=True)
    for result in results:
        files.write(figures / f"{result.name}.png", result.png)
    overview = [
        {"experiment": f"[{r.name}](#{r.name})", "verdict": r.verdict, "finding": r.summary}
        for r in results
    ]
    introduction = INTRODUCTION.format(
        data=results[0].data,
        overview=table(overview),
        rules=RULES,
        minutes=sum(result.seconds for result in results) / 60,
        machine=args.machine,
    )
    page = introduction + "".join(map(section, results))
    files.write(args.root / "docs" / "findings.md", page.encode())

    verdicts = table(
        [
            {"`minigrad lab`": f"[{r.name}](docs/findings.md#{r.name})"}
            | {"claim": GISTS[r.name], "verdict": r.verdict}
            for r in results
        ]
    )
    print(verdicts)
    readme = args.root / "README.md"
    parts = readme.read_text(encoding="utf-8").split(MARKER) if readme.exists() else []
    if len(parts) == 3:
        files.write(readme, MARKER.join([parts[0], f"\n{verdicts}\n", parts[2]]).encode())


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    main()
