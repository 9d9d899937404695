"""The models, as lists of layers from which each framework builds its own."""

import random
from typing import NamedTuple


class Model(NamedTuple):
    shape: tuple  # of one example
    batch: int
    layers: list


def mlp(widths, activation, bn, batch):
    layers = []
    for inputs, outputs in zip(widths[:-2], widths[1:-1]):
        layers += [("linear", inputs, outputs, not bn), *[("bn1d", outputs)] * bn, (activation,)]
    return Model((widths[0],), batch, [*layers, ("linear", *widths[-2:], True)])


def conv_bn(inputs, outputs, size=3, stride=1, padding=1):
    return [("conv", inputs, outputs, size, stride, padding), ("bn2d", outputs)]


def residual(inputs, outputs, stride):
    main = [*conv_bn(inputs, outputs, 3, stride), ("relu",), *conv_bn(outputs, outputs)]
    shortcut = conv_bn(inputs, outputs, 1, stride, 0) if stride > 1 else []
    return [("residual", main, shortcut), ("relu",)]


RELU, POOL = ("relu",), ("pool",)
LENET = [*conv_bn(1, 6, 5, 1, 2), ("sigmoid",), POOL, *conv_bn(6, 16, 5, 1, 0), ("sigmoid",), POOL]
VGG = [*conv_bn(1, 32), RELU, *conv_bn(32, 32), RELU, POOL]
VGG += [*conv_bn(32, 64), RELU, *conv_bn(64, 64), RELU, POOL]
RESNET = [*conv_bn(3, 16), RELU, *residual(16, 16, 1), *residual(16, 32, 2), *residual(32, 64, 2)]

MODELS = {
    "paper MLP": mlp([784, 100, 100, 100, 10], "sigmoid", False, 60),
    "paper MLP with BN": mlp([784, 100, 100, 100, 10], "sigmoid", True, 60),
    "wide MLP": mlp([784, 1024, 1024, 1024, 10], "relu", True, 256),
    "deep narrow MLP": mlp([784, *[64] * 20, 10], "relu", True, 64),
    "LeNet": Model(
        (1, 28, 28), 64, [*LENET, ("flatten",), *mlp([400, 120, 84, 10], "sigmoid", True, 0).layers]
    ),
    "VGG-style": Model((1, 28, 28), 64, [*VGG, ("flatten",), ("linear", 64 * 49, 10, True)]),
    "small ResNet": Model((3, 32, 32), 64, [*RESNET, ("average",), ("linear", 64, 10, True)]),
}


def random_model(seed):
    """An MLP for an even seed and a CNN for an odd one, in sizes that nobody tuned for."""
    draw = random.Random(seed)
    batch = draw.randrange(17, 130, 2)
    if seed % 2 == 0:
        widths = [draw.randrange(31, 600, 2) for _ in range(draw.randint(3, 5))]
        name = f"MLP {'-'.join(map(str, widths))}"
        return f"{name}, batch {batch}", mlp([*widths, 10], "relu", True, batch)
    side, channels, layers, parts = draw.randrange(15, 36), [draw.choice([1, 3])], [], []
    for _ in range(3):
        channels.append(draw.choice([3, 20, 40, 24, 50]))
        size, stride = draw.choice([1, 3, 3, 5]), draw.choice([1, 1, 2])
        layers += [*conv_bn(*channels[-2:], size, stride, size // 2), RELU]
        parts.append(f"{channels[-1]}k{size}s{stride}")
    layers += [("average",), ("linear", channels[-1], 10, True)]
    name = f"CNN {channels[0]}x{side}x{side} {'-'.join(parts)}, batch {batch}"
    return name, Model((channels[0], side, side), batch, layers)


def build(nn, layers):
    """The model in minigrad or PyTorch, whose `nn` is given."""

    class Residual(nn.Module):
        def __init__(self, main, shortcut):
            super().__init__()
            self.main, self.shortcut = build(nn, main), build(nn, shortcut)

        def forward(self, x):
            return self.main(x) + self.shortcut(x)

    makers = {
        "linear": nn.Linear,
        "conv": lambda *sizes: nn.Conv2d(*sizes, bias=False),
        "bn1d": nn.BatchNorm1d,
        "bn2d": nn.BatchNorm2d,
        "sigmoid": nn.Sigmoid,
        "relu": nn.ReLU,
        "pool": lambda: nn.MaxPool2d(2),
        "flatten": nn.Flatten,
        "average": lambda: nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        "residual": Residual,
    }
    return nn.Sequential(*(makers[kind](*sizes) for kind, *sizes in layers))


def multiply_adds(layers, side):
    """For one example: those of each weighted layer's forward pass, and the side that is left."""
    counts = []
    for kind, *sizes in layers:
        if kind == "linear":
            counts.append(sizes[0] * sizes[1])
        elif kind == "conv":
            inputs, outputs, size, stride, padding = sizes
            side = (side + 2 * padding - size) // stride + 1
            counts.append(inputs * outputs * (size * side) ** 2)
        elif kind == "pool":
            side //= 2
        elif kind == "residual":
            main, after = multiply_adds(sizes[0], side)
            counts, side = counts + main + multiply_adds(sizes[1], side)[0], after
    return counts, side
