"""What tests/nn/test_overrides.py expects of minigrad is what PyTorch does."""

import runpy
from pathlib import Path

import pytest
import torch as pytorch

own_tests = runpy.run_path(str(Path(__file__).parents[1] / "nn" / "test_overrides.py"))


class TestPyTorch(own_tests["TestLikePyTorch"]):
    @pytest.fixture
    def torch(self):
        return pytorch
