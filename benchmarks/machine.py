"""The machine, and the most that it can do with all its cores."""

import importlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import numpy as np

import minigrad
from minigrad._kernels import kernels


def best_rate(work, threads):
    """`work(thread)` returns how much it did."""
    rates = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(8):
            start = time.perf_counter()
            rates.append(sum(pool.map(work, range(threads))) / (time.perf_counter() - start))
    return max(rates)


def arithmetic_peak(threads):
    with tempfile.TemporaryDirectory() as folder:
        source = shutil.copy(Path(__file__).with_name("peak.pyx"), folder)
        command = sys.executable, "-m", "Cython.Build.Cythonize", "--inplace", source
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        with mock.patch.object(sys, "path", [folder]):
            peak = importlib.import_module("peak")
    return best_rate(lambda _: peak.multiply_adds(20_000_000, 0.999, 0.1)[0], threads)


def bandwidth(threads):
    """Bytes read plus bytes written, in a copy far larger than any cache."""
    source, target = (np.ones((threads, 2**29 // threads), np.uint8) for _ in range(2))

    def copy(thread):
        target[thread] = source[thread]
        return 2 * source[thread].nbytes

    return best_rate(copy, threads)


def describe():
    threads, info = minigrad.get_num_threads(), Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return {
        "cpu": name[1] if name else platform.processor(),
        "threads": threads,
        "kernels": kernels.build,
        "python": platform.python_version(),
        **{package: version(package) for package in ("numpy", "torch", "jax")},
        "flops": arithmetic_peak(threads),
        "bandwidth": bandwidth(threads),
    }
