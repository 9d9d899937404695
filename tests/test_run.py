"""`minigrad run` and `as_torch`, each in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import minigrad


@pytest.fixture(params=["absent", "installed"])
def python(request, tmp_path):
    """Run Python on `script.py`, with or without another torch on its path."""
    paths = [Path(minigrad.__file__).parents[1]]
    if request.param == "installed":
        paths.append(tmp_path / "site")
        for name in "torch", "torchvision":
            (tmp_path / "site" / name).mkdir(parents=True)
            (tmp_path / "site" / name / "__init__.py").write_text("print('the other one')")
    (tmp_path / "lesson").mkdir()

    def run(source, *args, command=("-m", "minigrad", "run")):
        (tmp_path / "lesson" / "script.py").write_text(textwrap.dedent(source))
        return subprocess.run(
            [sys.executable, *command, "lesson/script.py", *args],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


def assert_prints(result, output):
    assert (result.stderr, result.stdout, result.returncode) == ("", output, 0)


def test_every_form_of_import(python):
    script = """
        import importlib, pickle
        import torch.nn.functional as F
        import torch, torch.utils.data, torchvision
        import torch.backends.cudnn as cudnn
        import torch.multiprocessing as mp, torch.nn.parallel
        import torchvision.transforms as T
        from torch import nn, optim, Tensor, tensor
        from torch.autograd import Function, gradcheck
        from torch.nn import *
        from torch.nn.modules.batchnorm import _BatchNorm
        from torch.nn.parameter import Parameter as P
        from torch.optim.lr_scheduler import StepLR
        from torch.optim.optimizer import Optimizer
        from torch.utils.data.dataset import random_split
        from torchvision import datasets
        import torchvision.transforms.functional as TF
        from torchvision.datasets.folder import default_loader
        from torchvision.io import read_image
        from torchvision.transforms.functional import InterpolationMode
        from torchvision.utils import make_grid
        import minigrad

        cudnn.benchmark = True
        assert torch.backends.cudnn.benchmark and not torch.cuda.is_available()
        assert Tensor is minigrad.Tensor and Linear is nn.modules.Linear is minigrad.nn.Linear
        assert issubclass(nn.BatchNorm2d, _BatchNorm) and P is nn.Parameter and callable(gradcheck)
        assert F is torch.nn.functional is importlib.import_module("torch.nn.functional")
        assert datasets.MNIST is minigrad.vision.datasets.MNIST and T is torchvision.transforms
        assert minigrad.nn.functional.__name__.startswith("minigrad") and "zeros" in dir(torch)
        assert (torch.__version__, torchvision.__version__) == ("2.13.0", "0.28.0")
        assert mp.Process is importlib.import_module("multiprocessing").Process
        print(F.relu(pickle.loads(pickle.dumps(tensor([-1.0, 2.0])))).tolist())
    """
    assert_prints(python(script), "[0.0, 2.0]\n")


def test_the_script_sees_what_python_would_give_it(python, tmp_path):
    (tmp_path / "lesson" / "beside.py").write_text("value = 3")
    script = """
        import sys, beside, __main__
        print(__name__, __file__, sys.argv, sys.path[0], beside.value, __main__.beside is beside)
        sys.exit(7)
    """
    arguments = "--help", "--seed", "1", "--", "two words"
    ours, plain = python(script, *arguments), python(script, *arguments, command=())
    assert (ours.stdout, ours.stderr, ours.returncode) == (plain.stdout, "", 7)


@pytest.mark.parametrize("script", ["def f():\n    raise ValueError('mine')\nf()\n", "x = = 1\n"])
def test_a_traceback_is_pythons_own(python, script):
    ours, plain = python(script), python(script, command=())
    assert (ours.stderr, ours.returncode) == (plain.stderr, 1)


def test_a_missing_script_is_one_line(python):
    result = python("", command=("-m", "minigrad", "run", "typo.py"))
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "typo.py" in result.stderr


def test_a_name_outside_the_subset_says_so(python):
    script = """
        import torch, torchvision
        assert not hasattr(torch, "vmap")
        for line in [
            "torch.fft", "torch.nn.LSTM", "torchvision.transforms.AugMix",
            "import torch.distributed.rpc", "from torch.nn import GRU",
            "from torchvision import models",
        ]:
            try:
                exec(line)
            except (AttributeError, ImportError) as error:
                print(error)
    """
    names = "torch.fft torch.nn.LSTM torchvision.transforms.AugMix torch.distributed torch.nn.GRU"
    cause = " is outside the subset of PyTorch that minigrad implements\n"
    assert_prints(python(script), cause.join([*names.split(), "torchvision.models", ""]))


def test_a_tensor_method_outside_the_subset_says_so(python):
    result = python("import torch; torch.ones(2).fft()")
    assert result.returncode == 1 and "Tensor.fft is outside the subset" in result.stderr


def test_a_spawned_child_gets_minigrad_too(python):
    script = """
        import multiprocessing
        import torch.nn as nn

        def home(_):
            return nn.Linear.__module__.split(".")[0]

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(home, [0]))
    """
    assert_prints(python(script), "['minigrad']\n")


def test_as_torch_may_be_called_again(python):
    script = """
        import minigrad
        for _ in range(2):
            minigrad.as_torch()
            import torch
            print(torch.zeros is minigrad.zeros)
    """
    assert_prints(python(script, command=()), "True\nTrue\n")


@pytest.mark.parametrize("python", ["installed"], indirect=True)
def test_as_torch_refuses_to_mix_with_the_real_one(python):
    result = python("import torch, minigrad; minigrad.as_torch()", command=())
    assert "RuntimeError: The real torch is already imported. Restart" in result.stderr
