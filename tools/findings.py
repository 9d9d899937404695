"""Write docs/findings.md, its figures and the README's verdicts from runs of `minigrad lab all`.

    minigrad lab all --download --out mnist
    minigrad lab all --download --out fashion --dataset fashion-mnist
    minigrad lab all --download --out 10 --seed 10
    minigrad lab all --download --out 20 --seed 20
    python tools/findings.py mnist fashion 10 20

Every answer, method, number and verdict on the page comes from the results' JSON files. The table
of verdicts goes between the README's two `<!-- verdicts -->` lines.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from minigrad import lab
from minigrad.utils import files

Lab = list[lab.Result]  # one run of every experiment
MARKER = "<!-- verdicts -->"
GISTS = {  # each claim in a few words, for the README
    "mnist": "BN trains the paper's network faster and better",
    "speedup": "BN needs up to 14 times fewer steps on Inception",
    "learning-rate": "BN allows larger rates, and gains only through them",
    "initialization": "With BN the initial scale matters less",
    "gradient-flow": "BN stops gradients from vanishing or exploding",
    "scale-invariance": "Scaling the weights by a scales only the gradient, by 1/a",
    "bias-drift": "Normalising outside the gradient makes a bias run away",
    "feature-scaling": "Standardised features make descent quicker",
    "whitening": "Standardised inputs train faster, and whitened ones faster still",
    "inference": "Moving averages will do at test time, and BN folds away",
    "batch-size": "BN fails on tiny batches, and GroupNorm does not",
    "placement": "BN is better before the activation than after it",
    "affine": "BN needs γ and β",
    "regularization": "BN's noise can replace dropout and L2",
    "covariate-shift": "BN still helps when covariate shift is put back",
    "smoothness": "BN smooths the loss",
}
INTRODUCTION = """# What the BatchNorm lab finds

Each question below is one command, `minigrad lab NAME`, and one short file in
[`minigrad/lab/experiments/`](../minigrad/lab/experiments). The answers are computed, on {data}
images. They hold for small networks and short runs; a claim that fails here may still hold on
ImageNet. The [README](../README.md#what-the-lab-finds) has all the verdicts, with Fashion-MNIST's.

Unless a method says otherwise, the arms share their initial weights, have hidden layers of 100
units, and use plain SGD on batches of 60, each at its own tuned rate, which falls in a line to
zero. They are [tuned and judged](compare.md#how-it-judges) as your own would be: "beats" means by
more than 0.3 points of accuracy, or a factor of 1.1, over the whole of a 95% interval.

{stability}

## Running them

```sh
minigrad lab --list
minigrad lab all --download          # results/index.html, with every check, interval and table
minigrad lab all --quick             # one seed and few steps: shows that it runs, proves nothing
minigrad lab affine --dataset fashion-mnist --download --seed 10
minigrad lab affine --tune           # search again, and write results/tuned.json
```

In Python it is `lab.run("affine")`. The run on this page took {minutes:.0f} minutes on {machine},
and [`tools/findings.py`](../tools/findings.py) wrote the page. Without `--download`, `--data DIR`
or `$MINIGRAD_DATA`, the lab uses its shipped sample of MNIST.

[`tuned.json`](../minigrad/lab/tuned.json) has settings for both full data sets, and for `mnist` on
the sample. Other data borrows MNIST's, and the result then says so. To keep what `--tune` found,
copy `results/tuned.json` over it. Another CPU rounds differently, which acts like another seed.

A run replaces an earlier one that was quick, or had the same data and length. A run of the usual
length also replaces one with `--steps`, and full MNIST replaces the sample. Any other earlier
result stays, and the new files go to a subfolder such as `results/mnist-60000-10000-quick/`. If one
file cannot be written, the result's other files stay as they were too.
"""


def table(rows: Sequence[Mapping[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def section(result: lab.Result, fashion: lab.Result) -> str:
    other = "The same answer." if fashion.answer == result.answer else fashion.answer
    parts = [
        f"## {result.name}",
        f"*{result.question}* **{result.answer}** {result.summary}",
        f"![{result.question}](figures/{result.name}.png)",
        f"**Claim.** {result.claim} **{result.verdict}.**",
        f"**Method.** {result.method}",
        f"**On Fashion-MNIST.** {other}",
    ]
    return "\n" + "\n\n".join(parts) + "\n"


def stability(mnist: Lab, fashion: Lab, further: Sequence[Lab]) -> str:
    """How many checks are open, and how many move on other seeds."""

    def outcomes(results: Lab) -> list[bool | None]:
        return [check.holds for result in results for check in result.checks]

    first, setups = outcomes(mnist), sum(c.setup for result in mnist for c in result.checks)
    text = (
        f"Of {len(first)} checks, {setups} of them on the experiments' own set-up, "
        f"{first.count(None)} are too close to call on MNIST and {outcomes(fashion).count(None)} "
        "on Fashion-MNIST."
    )
    for results in further:
        pairs = zip(first, outcomes(results), strict=True)
        moves = Counter((a is None, b is None) for a, b in pairs if a != b)
        text += (
            f" With `--seed {results[0].seed}`, {moves[False, False]} go from holding to failing or"
            f" back, {moves[False, True]} to too close to call, and {moves[True, False]} from it."
        )
    return text


def load(folder: Path) -> Lab:
    paths = [folder / f"{name}.json" for name in lab.NAMES]
    if missing := [path.name for path in paths if not path.exists()]:
        raise ValueError(f"{folder} lacks {', '.join(missing)}")
    results = [lab.Result.load(path) for path in paths]
    for result in results:
        if result.caveat or (result.data, result.seed) != (results[0].data, results[0].seed):
            raise ValueError(f"{result.name} is not from the same full run. {result.caveat}")
    return results


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mnist", type=Path, help="the --out folder of `minigrad lab all`")
    parser.add_argument("fashion", type=Path, help="the same for Fashion-MNIST")
    parser.add_argument("further", type=Path, nargs="*", help="and for MNIST on other seeds")
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[1], help="the checkout")
    parser.add_argument("--machine", default="2 cores of an AMD EPYC (Zen 5)")
    args = parser.parse_args(argv)
    try:
        mnist, fashion, *further = map(load, [args.mnist, args.fashion, *args.further])
    except ValueError as error:
        parser.error(str(error))

    figures = args.root / "docs" / "figures"
    figures.mkdir(parents=True, exist_ok=True)
    for result in mnist:
        files.write(figures / f"{result.name}.png", result.png)
    introduction = INTRODUCTION.format(
        data=mnist[0].data,
        stability=stability(mnist, fashion, further),
        minutes=sum(result.seconds for result in mnist) / 60,
        machine=args.machine,
    )
    page = introduction + "".join(map(section, mnist, fashion))
    files.write(args.root / "docs" / "findings.md", page.encode())

    verdicts = table(
        [
            {"`minigrad lab`": f"[{r.name}](docs/findings.md#{r.name})", "claim": GISTS[r.name]}
            | {"on MNIST": r.verdict, "on Fashion-MNIST": other.verdict}
            for r, other in zip(mnist, fashion)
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
