"""What only a whole process shows: start-up, memory, sharing the cores, and growth with size.

Each measure gives rows of (name, unit, minigrad's figure, the figure beside it, the goal's ratio).
"""

import json
import multiprocessing
import os
import resource
import statistics
import struct
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image

import minigrad
from benchmarks import workloads
from benchmarks.models import MODELS, mlp
from benchmarks.worker import KEEP_FREED_MEMORY, Peer, Variant, typical_time
from minigrad.vision import sources

SCRIPTS = Path(__file__).parent / "scripts"
OURS = "-m", "minigrad", "run"
# PyPI's torchvision cannot load its compiled operators beside a CPU-only PyTorch. No script needs
# them, so the module that describes them is skipped.
PEER = (
    "-c",
    """import runpy, sys
sys.modules["torchvision._meta_registrations"] = sys
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")""",
)

# A child's peak memory starts from its parent's, so a small process stands between.
WATCH = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # in the units of ru_maxrss


def python(*arguments, **variables):
    """Seconds from start to exit, and peak resident megabytes."""
    environment = {**os.environ, **variables, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", WATCH, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / MEGABYTE


def medians(rounds, *measures):
    """Of each measure, taken in turn."""
    return [*map(statistics.median, zip(*([f() for f in measures] for _ in range(rounds))))]


def import_time():
    measures = [
        lambda name=name: python("-c", f"import {name}")[0] for name in ("minigrad", "torch")
    ]
    yield "start Python and import; PyTorch", "s", *medians(7, *measures), 1 / 8


def write_mnist(folder):
    """As plain IDX files. Without full MNIST, the sample is repeated up to its size."""
    digits, folder = sources.load(), Path(folder, "MNIST", "raw")
    folder.mkdir(parents=True)
    for prefix, count, images, labels in (
        ("train", 60000, digits.train_images, digits.train_labels),
        ("t10k", 10000, digits.test_images, digits.test_labels),
    ):
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            array = np.resize(array.astype(np.uint8), (count, *array.shape[1:]))
            header = struct.pack(f">{1 + array.ndim}i", 0x800 + array.ndim, *array.shape)
            Path(folder, f"{prefix}-{name}-ubyte").write_bytes(header + array.tobytes())


def scripts():
    with tempfile.TemporaryDirectory() as folder:
        write_mnist(folder)
        for model in ("mlp", "cnn"):
            script = SCRIPTS / "epoch.py", folder, model
            ours, *theirs = medians(
                3,
                lambda script=script: python(*OURS, *script)[0],
                *(
                    lambda script=script, threads=threads: python(
                        *PEER, *script, OMP_NUM_THREADS=str(threads), **KEEP_FREED_MEMORY
                    )[0]
                    for threads in {1, minigrad.get_num_threads()}
                ),
            )
            yield f"one-epoch {model.upper()} script; PyTorch", "s", ours, min(theirs), 1 / 3
        options = "--data", folder, "--out", folder, "--steps", 2000
        ours = python("-m", "minigrad", "lab", "mnist", *options)[1]
        theirs = python(*PEER, SCRIPTS / "main_job.py", folder, 2000)[1]
        yield "peak memory of `lab mnist`; PyTorch", "MB", ours, theirs, 1 / 2


def write_pictures(folder, count, width, height, suffix):
    """Parts of the photograph that comes with matplotlib, in four classes."""
    photo = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    for i in range(count):
        path = Path(folder, f"class {i % 4}", f"{i}{suffix}")
        path.parent.mkdir(parents=True, exist_ok=True)
        part = photo.crop((i % 13, i % 200, 500 + i % 13, 375 + i % 200))
        part.resize((width - i % 3 * (width // 50), height)).save(path, quality=90)


def loading():
    def seconds(command, folder, *workers, **variables):
        script = [sys.executable, *command, SCRIPTS / "loading.py", folder, *map(str, workers)]
        return json.loads(subprocess.check_output(script, env={**os.environ, **variables}))

    cores = minigrad.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        write_mnist(folder)
        write_pictures(Path(folder, "photos"), 1024, 500, 375, ".jpg")
        write_pictures(Path(folder, "few photos"), 256, 500, 375, ".jpg")
        write_pictures(Path(folder, "faces"), 2048, 178, 218, ".jpg")
        write_pictures(Path(folder, "icons"), 4096, 32, 32, ".png")
        ours = seconds(OURS, folder, 0)
        workers = sorted({0, cores // 2, cores, cores + 1} - {1})
        theirs = seconds(PEER, folder, *workers, **KEEP_FREED_MEMORY)
    for name in ours:
        yield f"loading {name}; torchvision", "s", ours[name], theirs[name], 1 / 2


def in_new_processes(function, *argument_lists):
    with multiprocessing.get_context("forkserver").Pool(len(argument_lists)) as pool:
        return pool.starmap(function, argument_lists, 1)


def training_memory(name, framework):
    """How far some steps raise the peak, above the framework as imported."""
    peer = Peer(Variant(framework))
    peer.torch.optim.SGD([peer.torch.zeros(1)])  # PyTorch imports more here
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    step = workloads.train(peer, MODELS[name])
    for _ in range(10):
        step()
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / MEGABYTE


def cnn_memory():
    for name in ("LeNet", "VGG-style"):
        peaks = [in_new_processes(training_memory, (name, f))[0] for f in ("minigrad", "eager")]
        yield f"peak memory of {name} steps, above import; PyTorch", "MB", *peaks, 1


def mean_step(name, start):
    """Over the same second as any other process. A mean, so that stalls count."""
    step, steps = workloads.train(Peer(Variant("minigrad")), MODELS[name]), 0
    while time.time() < start:
        step()
    while time.time() < start + 1:
        step()
        steps += 1
    return 1e6 * (time.time() - start) / steps


def sharing():
    def at_once(name, count):
        return max(in_new_processes(mean_step, *[(name, time.time() + 1.5)] * count))

    for name in ("paper MLP with BN", "LeNet"):
        times = medians(3, lambda name=name: at_once(name, 2), lambda name=name: at_once(name, 1))
        yield f"step of {name}, two trainings at once; alone", "µs", *times, 2.5
    step, matrix = workloads.train(Peer(Variant("minigrad")), MODELS["LeNet"]), np.ones((256, 256))
    parts = (lambda: (step(), matrix @ matrix)), step, lambda: matrix @ matrix
    mixed, *apart = medians(3, *(lambda f=f: 1e6 * typical_time(f, 0.5) for f in parts))
    yield "step of LeNet and a NumPy matmul in turn; each alone", "µs", mixed, sum(apart), 2.5


def time_and_memory(workload, argument):
    tracemalloc.start()
    step = getattr(workloads, workload)(Peer(Variant("minigrad")), argument)
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return 1e3 * typical_time(step, 1), peak / 2**20


def growth():
    def one_layer(width, batch):  # its work is in proportion to both
        return mlp([784, width, 10], "relu", True, batch)

    for name, workload, small, large in (
        ("batch of an MLP", "train", one_layer(256, 128), one_layer(256, 1280)),
        ("batch of LeNet", "train", MODELS["LeNet"], MODELS["LeNet"]._replace(batch=640)),
        ("width of an MLP", "train", one_layer(256, 128), one_layer(2560, 128)),
        ("length of a graph", "chain", 2000, 20000),
    ):
        figures = [in_new_processes(time_and_memory, (workload, x))[0] for x in (large, small)]
        for unit, pair in zip(("ms", "MB"), zip(*figures)):
            yield f"10x the {name}; 1x", unit, *pair, 10


MEASURES = import_time, scripts, loading, cnn_memory, sharing, growth
