"""How many threads each system gets by default. Each test stands in for its system's answers."""

import ctypes
import os
import struct
import sys
from types import SimpleNamespace

import pytest

from minigrad._kernels.cpus import default_threads

V2, V1 = "sys/fs/cgroup/{}cpu.max", "sys/fs/cgroup/cpu/{}cpu.cfs_{}_us"
SIBLINGS = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
TWO_A_CORE = {SIBLINGS.format(n): f"{n % 8},{n % 8 + 8}\n" for n in range(16)}
HYBRID = {SIBLINGS.format(n): f"{n & ~1}-{n | 1}\n" if n < 8 else f"{n}\n" for n in range(16)}


@pytest.mark.parametrize(
    "files, asked, expected",
    [
        ({}, "", 16),
        (TWO_A_CORE, "", 8),
        (TWO_A_CORE, "16", 16),
        (HYBRID, "", 12),
        ({}, "3", 3),
        ({}, " 4,2", 4),
        ({}, "0", 16),
        ({}, "many", 16),
        ({V2.format(""): "100000 100000\n"}, "", 1),
        ({V2.format(""): "100000 100000\n"}, "5", 5),
        ({V2.format(""): "250000 100000\n"}, "", 3),
        ({V2.format(""): "6400000 100000\n"}, "", 16),
        ({V2.format(""): "max 100000\n"}, "", 16),
        ({"proc/self/cgroup": "0::/a/b\n", V2.format("a/"): "200000 100000\n"}, "", 2),
        ({V1.format("", "quota"): "50000\n", V1.format("", "period"): "100000\n"}, "", 1),
        ({V1.format("", "quota"): "-1\n", V1.format("", "period"): "100000\n"}, "", 16),
    ],
)
def test_linux_with_16_cpus(tmp_path, monkeypatch, files, asked, expected):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert default_threads(tmp_path) == expected


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({b"hw.perflevel0.physicalcpu": 4, b"hw.physicalcpu": 10}, 4),
        ({b"hw.physicalcpu": 6}, 6),
    ],
)
def test_a_mac_uses_its_performance_cores(tmp_path, monkeypatch, settings, expected):
    def sysctlbyname(name, value, *_):
        if name in settings:
            ctypes.memmove(value, struct.pack("i", settings[name]), 4)

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(sysctlbyname=sysctlbyname))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert default_threads(tmp_path) == expected


@pytest.mark.parametrize("allowed, expected", [(0xFFF, 8), (0b0111, 2), (0b1_0000_0011, 2)])
def test_windows_counts_the_cores_that_it_may_use(tmp_path, monkeypatch, allowed, expected):
    cores = [(0b11 << 2 * n, 0) for n in range(4)] + [(1 << n, 0) for n in range(8, 12)]
    caches_and_package = [(0b11, 2), (0xFFF, 2), (0xFFF, 3)]
    table = b"".join(struct.pack("Qi20x", *entry) for entry in cores + caches_and_package)

    def information(target, size):
        ctypes.memmove(size, struct.pack("I", len(table)), 4)
        if target is not None:
            ctypes.memmove(target, table, len(table))

    def affinity(_process, mask, _present):
        ctypes.memmove(mask, struct.pack("Q", allowed), 8)

    system = SimpleNamespace(
        GetLogicalProcessorInformation=information, GetProcessAffinityMask=affinity
    )
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(ctypes, "CDLL", lambda _: system)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert default_threads(tmp_path) == expected
