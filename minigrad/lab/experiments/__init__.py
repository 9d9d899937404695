"""One claim a file. Each has:

- a docstring: the question, and then the method;
- `CLAIM`, in words;
- `run(bench) -> Findings`, which trains and judges, and is called again to add seeds;
- `plot(figure, numbers)`, which draws the findings' numbers as they read back from JSON.

A file of your own needs only `run`.
"""

import importlib
from types import ModuleType

NAMES = (
    "mnist",
    "speedup",
    "learning-rate",
    "initialization",
    "gradient-flow",
    "scale-invariance",
    "bias-drift",
    "feature-scaling",
    "whitening",
    "inference",
    "batch-size",
    "placement",
    "affine",
    "regularization",
    "covariate-shift",
    "smoothness",
)


def load(name: str) -> ModuleType:
    if name not in NAMES:
        raise ValueError(
            f"there is no experiment {name!r}; choose from {', '.join(NAMES)}. "
            "To run your own, give its file, such as my_experiment.py"
        )
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")


def describe(experiment: ModuleType) -> tuple[str, str]:
    """Its question and its method."""
    question, _, method = (experiment.__doc__ or "").partition("\n")
    return question, " ".join(method.split())
