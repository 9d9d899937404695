"""One framework, in a process of its own, timing what it is asked to."""

import importlib
import itertools
import multiprocessing
import os
import statistics
import time
import warnings
from typing import NamedTuple
from unittest import mock

# The peers' best setting: without it, glibc hands large tensors back and faults them in again.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}


class Variant(NamedTuple):
    name: str  # minigrad, compiled (minigrad's), eager, compile (PyTorch's), jax or onnx
    threads: int = 0  # 0 is the framework's default
    channels_last: bool = False

    def __str__(self):
        return self.name + " channels-last" * (self.channels_last and self.name == "eager")

    def process(self):
        """PyTorch can change its thread count as it goes; JAX cannot."""
        if self.name in ("eager", "compile"):
            return "torch", 0
        return "minigrad" if self.name == "compiled" else self.name, self.threads


class Peer:
    """What a workload needs to know of the framework that runs it."""

    def __init__(self, variant):
        self.name, self.threads, self.channels_last = variant
        self.torch = importlib.import_module(variant.process()[0].replace("onnx", "torch"))
        self.draws = itertools.count()

    def compiled(self, function, freeze=False):
        if self.name not in ("compile", "compiled"):
            return function
        return self.torch.compile(function, dynamic=False, options={"freezing": freeze})

    def activate(self):
        if self.name in ("eager", "compile"):
            self.torch.set_num_threads(self.threads)

    def prepare(self, row):
        self.activate()
        module = f"benchmarks.{f'{self.name}_' * (self.name in ('jax', 'onnx'))}workloads"
        step = getattr(importlib.import_module(module), row.workload)(self, *row.arguments)
        for _ in range(3):
            step()
        return step


def typical_time(step, seconds):
    times, end = [], time.perf_counter() + seconds
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def serve(connection, framework, threads):
    warnings.simplefilter("ignore")
    if framework == "jax":
        os.environ |= {"JAX_PLATFORMS": "cpu", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false"}
        if threads == 1 and hasattr(os, "sched_setaffinity"):  # XLA sizes its pool by this
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    current, ready = None, {}
    while request := connection.recv():
        row, variant, seconds = request
        if row != current:
            current, ready = row, {}
            if framework == "torch":
                importlib.import_module("torch").compiler.reset()
        if variant not in ready:
            peer = Peer(variant)
            ready[variant] = peer, peer.prepare(row)
        peer, step = ready[variant]
        peer.activate()
        connection.send(typical_time(step, seconds))


class Workers:
    """Starts each framework's process when it is first needed."""

    def __init__(self):
        self.connections = {}

    def time(self, row, variant, seconds):
        key = variant.process()
        if key not in self.connections:
            context = multiprocessing.get_context("spawn")
            self.connections[key], theirs = context.Pipe()
            with mock.patch.dict(os.environ, {} if key[0] == "minigrad" else KEEP_FREED_MEMORY):
                context.Process(target=serve, args=(theirs, *key)).start()
            theirs.close()
        time.sleep(0.03)  # until the last framework's threads have stopped spinning
        self.connections[key].send((row, variant, seconds))
        return self.connections[key].recv()

    def close(self):
        for connection in self.connections.values():
            connection.send(None)
