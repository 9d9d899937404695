"""What does standardising the features do to the error surface?

Least squares with two weights: predict an image's ink from the number of columns that have any,
and from the grey level of its centre pixel. All three are centred, which does the job of a bias.
The standardised arm also divides each feature by its deviation. Each optimizer starts at zero, sees
all the examples in every step, and takes the rate that is quickest for it. Nothing is random.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import minigrad
from minigrad import lab, optim
from minigrad.lab import plotting
from minigrad.nn import functional as F

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "Features of unlike scale make the error surface a narrow valley; standardising makes it "
    "rounder, and gradient descent then needs fewer steps."
)
STEPS, EXAMPLES, GOAL = 400, 1000, 1e-3  # the goal: this fraction of the starting excess loss
RATES = np.logspace(-3, 2, 31)
OPTIMIZERS: dict[str, Any] = {
    "SGD": optim.SGD,
    "momentum 0.9": partial(optim.SGD, momentum=0.9),
    "Adagrad": optim.Adagrad,
}


def descend(x: lab.Array, y: lab.Array, optimizer: Any, rate: float, steps: int) -> lab.Array:
    """The path of the two weights, (steps + 1, 2)."""
    inputs, targets = minigrad.tensor(x), minigrad.tensor(y[:, None])
    weights = minigrad.zeros(2, 1, dtype=minigrad.float64, requires_grad=True)
    descent = optimizer([weights], lr=rate)
    path = [np.zeros(2)]
    for _ in range(steps):
        descent.zero_grad()
        F.mse_loss(inputs @ weights, targets).backward()
        descent.step()
        path.append(weights.detach().numpy().flatten())
    return np.array(path)


def excess(weights: lab.Array, best: lab.Array, covariance: lab.Array) -> lab.Array:
    """The loss above its minimum for weights (..., 2), as a fraction of that at zero."""
    distance = weights - best
    return np.asarray((distance @ covariance * distance).sum(-1) / (best @ covariance @ best))


def surface(x: lab.Array, y: lab.Array, steps: int) -> dict[str, Any]:
    """The shape of one error surface, and each optimizer's quickest way down it."""
    covariance, best = x.T @ x / len(x), np.linalg.lstsq(x, y)[0]
    paths = {}
    for name, optimizer in OPTIMIZERS.items():
        tried = []
        for rate in RATES:
            with np.errstate(all="ignore"):  # large rates overflow
                path = descend(x, y, optimizer, rate, steps)
                left = np.nan_to_num(excess(path, best, covariance), nan=np.inf)
            # Momentum swings through the goal, so count the steps until it stays there.
            needed = np.inf if left[-1] > GOAL else np.flatnonzero(left > GOAL)[-1] + 1
            tried.append({"steps": needed, "left": left[-1], "rate": rate, "path": path})
        paths[name] = min(tried, key=lambda attempt: (attempt["steps"], attempt["left"]))
    condition = np.linalg.cond(covariance)
    return {"covariance": covariance, "best": best, "condition": condition, "paths": paths}


def run(bench: lab.Bench) -> lab.Findings:
    images = bench.train.thinned(EXAMPLES).images / 255
    width, centre = images.any(axis=1).sum(axis=1), images[:, 14, 14]
    x, ink = np.stack([width, centre], axis=1), images.sum(axis=(1, 2))
    x, y = x - x.mean(0), (ink - ink.mean()) / ink.std()
    steps = bench.steps(STEPS)
    arms = {"raw": surface(x, y, steps), "standardised": surface(x / x.std(0), y, steps)}

    raw, standard = arms.values()
    never = f"over {steps}"

    def needed(arm: dict[str, Any], name: str) -> str:
        return lab.spread(arm["paths"][name]["steps"], ".0f", never)

    lower = partial(lab.beats, lower=True, factor=lab.FACTOR)
    _, rounder, quicker = checks = [
        lab.beats(
            "One feature's deviation is over 3 times the other's",
            x.std(0).max() / x.std(0).min(),
            3,
            setup=True,
        ),
        lower(
            "The standardised surface has the lower condition number",
            standard["condition"],
            raw["condition"],
            part="for the shape",
        ),
        lower(
            "SGD needs fewer steps on it",
            *(arm["paths"]["SGD"]["steps"] for arm in (standard, raw)),
            style=".0f",
            missing=never,
            part="for the steps",
        ),
    ]
    return lab.Findings(
        answer=f"Standardising {'makes' if rounder.holds else 'does not make'} the valley rounder, "
        f"and gradient descent then needs {'' if quicker.holds else 'no '}fewer steps.",
        summary=f"The condition number goes from {raw['condition']:.0f} to "
        f"{standard['condition']:.1f}, and SGD's steps from {needed(raw, 'SGD')} to "
        f"{needed(standard, 'SGD')}; Adagrad, which scales each weight's step itself, takes "
        f"{needed(raw, 'Adagrad')} and {needed(standard, 'Adagrad')}.",
        checks=checks,
        table=[
            {"features": features, "condition number": f"{arm['condition']:.1f}"}
            | {f"steps of {name}": needed(arm, name) for name in OPTIMIZERS}
            for features, arm in arms.items()
        ],
        settings={"seeds": 1, "steps": steps, "examples": len(x), "goal": f"{GOAL} of the excess"},
        numbers=arms,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    for axes, (features, arm) in zip(plotting.panels(figure, len(numbers)), numbers.items()):
        best, covariance = np.array(arm["best"]), np.array(arm["covariance"])
        reach = 1.3 * np.abs(best).max()
        grid = np.meshgrid(*(np.linspace(b - reach, b + reach, 400) for b in best))
        losses = excess(np.stack(grid, axis=-1), best, covariance)
        axes.contour(*grid, losses, levels=4.0 ** np.arange(-3, 5), colors="#bbb", linewidths=0.8)
        for color, mark, (name, descent) in zip(plotting.COLORS, "os^", arm["paths"].items()):
            label = f"{name}: {lab.spread([descent['steps']], '.0f', 'too many')} steps"
            path = np.array(descent["path"], float)
            axes.plot(*path.T, marker=mark, ms=3, color=color, lw=0.8, label=label)
        axes.plot(*best, "k*", markersize=10, label="minimum")
        axes.set(xlim=grid[0][0, [0, -1]], ylim=grid[1][[0, -1], 0], aspect="equal")
        axes.set(title=f"Contours of the loss, {features} features")
        axes.set(xlabel="weight on the width", ylabel="weight on the centre's grey level")
        axes.grid(False)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
