"""The machine, and the most that it can do with all its cores."""

import importlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np

import minigrad
from minigrad._kernels import kernels, use_build

# Each library inside a framework chooses its instruction set for itself.
AVX2_ONLY = {
    "MINIGRAD_KERNELS": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "TORCHINDUCTOR_CPP_MARCH": "x86-64-v3",
    # XLA's YNNPACK obeys no limit. Without it, XLA multiplies with its other libraries, which do.
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
    "CFLAGS": "-mno-avx512f",  # for peak.pyx
}


def hold_to_avx2():
    """As on most laptops. It holds this process's kernels, and all in processes started later."""
    use_build("avx2")
    os.environ.update(AVX2_ONLY)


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
        **{
            name: version(name)
            for name in ("numpy", "torch", "jax", "onnxruntime")
            if find_spec(name)
        },
    }


def limits():
    threads = minigrad.get_num_threads()
    return {"flops": arithmetic_peak(threads), "bandwidth": bandwidth(threads)}
