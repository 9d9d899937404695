"""The rows of the benchmark."""

import math
from typing import NamedTuple

from benchmarks.models import MODELS, multiply_adds, random_model


class Row(NamedTuple):
    group: str
    name: str
    workload: str
    arguments: tuple
    all_peers: bool = True  # then the goal is 2x the best of them; else 1x PyTorch eager
    images: bool = False  # may PyTorch choose the layout?
    flops: float = 0  # by the direct method
    traffic: float = 0  # the least bytes to and from main memory


def model_row(group, name, model, workload, option):
    counts = multiply_adds(model.layers, model.shape[-1])[0]
    # Backward is two more products for each layer, but one for the first.
    work = (
        model.batch * (3 * sum(counts) - counts[0]) if workload == "train" else option * sum(counts)
    )
    return Row(group, name, workload, (model, option), True, len(model.shape) > 1, 2 * work)


def batch_norm_rows():
    shapes = [(60, 100), (256, 256), (1024, 512), (4096, 1024), (100000, 8), (32, 16384)]
    shapes += [(64, 1, 28, 28), (64, 3, 32, 32), (64, 6, 28, 28), (64, 32, 28, 28)]
    shapes += [(64, 256, 7, 7), (64, 64, 56, 56)]
    for shape in shapes:
        size = 4 * math.prod(shape)
        traffic = 5 * size if size > 2**25 else 0  # x to y; then x and grad to dx
        for last in (False, True) if len(shape) == 4 and shape[1] > 1 else (False,):
            name = f"{shape}{', channels-last' * last}"
            yield Row("BN", name, "batch_norm", (shape, last), traffic=traffic)


def layer_rows():
    images, rows = (64, 32, 16, 16), (256, 1024)
    layers = [
        ("ConvTranspose2d", (32, 16, 4, 2, 1), images),
        ("ConvTranspose2d", (32, 3, 4, 2, 1), images),
        ("Conv1d", (32, 64, 5, 1, 2), (64, 32, 100)),
        ("Conv2d", (32, 32, 3, 1, 1, 1, 1, True, "reflect"), images),
        ("Upsample", (None, 2), images),
        ("Upsample", (None, 2, "bilinear"), images),
        ("ReflectionPad2d", (1,), images),
        ("InstanceNorm2d", (32,), images),
        ("RMSNorm", (1024,), rows),
        ("PixelShuffle", (2,), images),
        ("Unflatten", (1, (32, 32)), rows),
        *((name, (), rows) for name in ("ELU", "SELU", "GELU", "SiLU", "Softplus")),
        ("Softmax", (1,), rows),
    ]
    for name, arguments, shape in layers:
        yield f"{name}{str(arguments).replace(',)', ')')}", "layer", (name, arguments, shape)
    for name in ("L1Loss", "SmoothL1Loss"):
        yield name, "loss", (name, rows)
    yield "causal attention (16, 4, 64, 32)", "attention", ((16, 4, 64, 32),)


def eager_rows():
    convolutions = {
        "3x3, stride 2": (32, 64, 3, 2, 1),
        "1x1": (32, 64, 1),
        "depthwise 3x3": (32, 32, 3, 1, 1, 1, 32),
    }
    for name, sizes in convolutions.items():
        for last in (False, True):
            title = f"conv {name}{', channels-last' * last}"
            yield title, "layer", ("Conv2d", sizes, (64, 32, 28, 28), last)
    for name in ("paper MLP with BN", "wide MLP", "LeNet"):
        yield f"float64 {name}", "train", (MODELS[name], "SGD", "float64")
    for size in (32, 128, 512, 2048):
        yield f"matmul {size}", "matmul", (size,)
    yield "matmul 1024, float64", "matmul", (1024, "float64")
    yield "model from primitives, 32 x 200", "primitives", (32, 200)
    yield "model from primitives, 512 x 512", "primitives", (512, 512)
    yield "chain of 2,000 small ops", "chain", (2000,)
    yield "embedding 27 x 10", "embedding", (27, 10, (32, 3))
    yield "embedding 10,000 x 128", "embedding", (10000, 128, (64, 128))
    for shape in ((60, 100), (256, 1024)):
        yield f"dropout {shape}", "layer", ("Dropout", (), shape)
        yield f"LayerNorm {shape}", "layer", ("LayerNorm", shape[1:], shape)
    for last in (False, True):
        title = f"GroupNorm (64, 32, 28, 28){', channels-last' * last}"
        yield title, "layer", ("GroupNorm", (8, 32), (64, 32, 28, 28), last)
    yield from layer_rows()
    for name in ("rand", "randn", "randint", "randperm"):
        for count in (100, 1_000_000):
            yield f"{name} {count:,}", "draw", (name, count)
    yield "DataLoader, 100 batches", "loading", ()
    for name in ("small ResNet", "wide MLP"):
        yield f"save and load {name}", "save_and_load", (name,)


def all_rows(seed):
    for name, model in MODELS.items():
        for optimizer in ("SGD", "Adagrad", "Adam"):
            yield model_row("train", f"{name}, {optimizer}", model, "train", optimizer)
    for name, model in MODELS.items():
        for batch in (1, 1000):
            yield model_row("infer", f"{name}, batch {batch}", model, "infer", batch)
    yield from batch_norm_rows()
    for number in range(6):
        yield model_row("random", *random_model(6 * seed + number), "train", "SGD")
    for name, workload, arguments in eager_rows():
        yield Row("eager", name, workload, arguments, all_peers=False)
