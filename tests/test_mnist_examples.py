import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from minigrad.vision import sources

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def accuracy(tmp_path, monkeypatch, capsys):
    """Run an example on some of the sample's digits, for its last test accuracy in percent."""
    data, path = sources.sample(), tmp_path / "mnist.npz"

    def run(name, *options, count=769):
        train = {"x_train": data.train_images[:count], "y_train": data.train_labels[:count]}
        np.savez(path, **train, x_test=data.test_images[:200], y_test=data.test_labels[:200])
        monkeypatch.setattr("sys.argv", [name, "--data", str(path), *options])
        runpy.run_path(str(EXAMPLES / name))
        return float(re.findall(r"accuracy ([\d.]+)%", capsys.readouterr().out)[-1])

    return run


def test_the_mlp_learns_early_only_with_batch_norm(accuracy):
    assert accuracy("mnist_mlp.py", "--steps", "400", count=4000) > 70
    assert accuracy("mnist_mlp.py", "--steps", "400", "--no-bn", count=4000) < 30


@pytest.mark.parametrize("options", [(), ("--no-bn",)])
def test_the_cnn_learns(accuracy, options):
    assert accuracy("mnist_cnn.py", "--epochs", "3", *options) > 70
