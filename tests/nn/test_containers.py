import copy
import random
import sys

import pytest

from minigrad import nn


def lines_run(function, *args):
    count, previous = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        function(*args)
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize("make", [nn.ModuleList, lambda layers: nn.Sequential(*layers)])
def test_work_grows_linearly(make):
    def use(n):
        layers = make([nn.BatchNorm1d(1) for _ in range(n)])
        half = layers[n // 2 :]
        for i in range(n):
            layers.append(nn.Identity())
            half.append(nn.Identity())
            layers[i] = layers[len(layers) - 2 - i]
            layers._modules[str(i)] = layers[i : i + 1][0]
        layers.load_state_dict(layers.eval().state_dict())
        assert len(list(layers)) == 2 * n

    assert lines_run(use, 200) < 4.1 * lines_run(use, 50)


def test_length_and_order_follow_every_change():
    layers, rng = nn.Sequential(), random.Random(0)
    changes = [
        "layers.append(new)",
        "layers.insert(0, new)",
        "setattr(layers, name, new)",
        "setattr(layers, name, None)",
        "hasattr(layers, name) and delattr(layers, name)",
        "layers._modules.pop(name, None)",
        "del layers[:1]",
        "copy.copy(layers).append(new)",
    ]
    for _ in range(500):
        names = {"layers": layers, "new": nn.Identity(), "name": rng.choice("ab01"), "copy": copy}
        exec(rng.choice(changes), names)
        assert list(layers) == list(layers.children()) == [layers[i] for i in range(len(layers))]
