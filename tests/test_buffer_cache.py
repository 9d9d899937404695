"""Freed arrays are kept for reuse, but never many, and never at the price of a failure."""

import subprocess
import sys

import pytest

import minigrad
from minigrad import nn
from minigrad._kernels.runtime import cached_bytes


def test_a_large_batch_leaves_little_behind():
    model = nn.Sequential(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU())
    y = model(minigrad.ones(1500, 1, 28, 28))
    assert 4 * y.numel() > 100e6
    y.sum().backward()
    del y
    assert 0 < cached_bytes() <= 256e6


def test_small_tensors_do_not_hold_on_to_large_blocks():
    kept = []
    for _ in range(6):
        minigrad.zeros(50_000_000)
        kept.append(minigrad.zeros(13_000_000))
    assert cached_bytes() <= 256e6


LIMITED = """
import resource, sys, minigrad
minigrad.ones(1000, 1000).relu()  # starts the threads
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 860 * 2**20,) * 2)
blocks = [minigrad.zeros(25_000_000) for _ in range(6)]
del blocks
print(eval(sys.argv[1]).numel())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
@pytest.mark.parametrize(
    "request_", ["minigrad.zeros(180_000_000)", "minigrad.ones(1).expand(180_000_000).exp()"]
)
def test_the_cache_makes_way_under_a_limit(request_):
    result = subprocess.run(
        [sys.executable, "-c", LIMITED, request_], capture_output=True, text=True
    )
    assert result.stdout == "180000000\n", result.stderr
