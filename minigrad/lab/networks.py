"""The network that most experiments vary, and initial weights that their arms share."""

import copy
import math

import minigrad
from minigrad import nn

WIDTH = 100


def mlp(
    *hidden: nn.Module,
    seed: int | None = None,
    depth: int = 3,
    gain: float = 1.0,
    std: float | None = None,
) -> nn.Sequential:
    """784 pixels, `depth` times a Linear followed by copies of `hidden`, and 10 scores.

    `mlp(nn.BatchNorm1d(WIDTH), nn.Sigmoid(), seed=0)` is the paper's network. The seed is by
    default the last one set, as by `compare`. `gain` scales the hidden layers' weights.
    """
    bias = not isinstance(hidden[0], nn.BatchNorm1d)  # BN would subtract it again
    layers: list[nn.Module] = []
    for inputs in [28 * 28] + [WIDTH] * (depth - 1):
        layers += [nn.Linear(inputs, WIDTH, bias=bias), *copy.deepcopy(hidden)]
    model = nn.Sequential(*layers, nn.Linear(WIDTH, 10))
    initialize(model, minigrad.initial_seed() if seed is None else seed, std=std)
    with minigrad.no_grad():
        for layer in layers:
            if isinstance(layer, nn.Linear):
                layer.weight.mul_(gain)
    return model


def plain_and_bn() -> dict[str, nn.Module]:
    """What the two usual arms put in front of each activation."""
    return {"plain": nn.Identity(), "BN": nn.BatchNorm1d(WIDTH)}


def initialize(model: nn.Module, seed: int, gain: float = 1.0, std: float | None = None) -> None:
    """Zero biases, and Gaussian weights of deviation `std`, or else gain * sqrt(2 / inputs).

    Only weights draw random numbers, so one seed gives the same ones with and without BN.
    """
    minigrad.manual_seed(seed)
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            inputs = math.prod(layer.weight.shape[1:])
            nn.init.normal_(layer.weight, std=std or gain * math.sqrt(2 / inputs))
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
