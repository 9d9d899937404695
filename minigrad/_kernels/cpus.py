"""How many threads this process should use."""

import ctypes
import math
import os
import sys
from pathlib import Path


def default_threads(root: Path = Path("/")) -> int:
    """OMP_NUM_THREADS if it is set, else the cores that affinity and container quotas allow."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    # A core's two hardware threads share its vector units, so the second would add nothing.
    if sys.platform == "darwin":  # Apple's own chips list their performance cores as level 0
        cores = _sysctl(b"hw.perflevel0.physicalcpu") or _sysctl(b"hw.physicalcpu")
    elif sys.platform == "win32":
        cores = _windows_cores()
    else:
        cores = _linux_cores(root)
    return min([cores or os.cpu_count() or 1, *_quotas(root)])


def _sysctl(name: bytes) -> int:
    """One of macOS's settings, or 0 if it has no such thing."""
    value, size = ctypes.c_int(0), ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
    ctypes.CDLL(None).sysctlbyname(
        name, ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0)
    )
    return value.value


class _Processors(ctypes.Structure):
    """Windows's SYSTEM_LOGICAL_PROCESSOR_INFORMATION: the CPUs in `mask` share something."""

    CORE = 0
    _fields_ = ("mask", ctypes.c_size_t), ("shared", ctypes.c_int), ("more", ctypes.c_uint64 * 2)


def _windows_cores() -> int:
    system, this_process = ctypes.CDLL("kernel32"), ctypes.c_void_p(-1)
    allowed, present, size = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_uint32()
    system.GetProcessAffinityMask(this_process, ctypes.byref(allowed), ctypes.byref(present))
    system.GetLogicalProcessorInformation(None, ctypes.byref(size))
    groups = (_Processors * (size.value // ctypes.sizeof(_Processors)))()
    system.GetLogicalProcessorInformation(groups, ctypes.byref(size))
    return sum(1 for group in groups if group.shared == group.CORE and group.mask & allowed.value)


def _linux_cores(root: Path) -> int:
    """The CPUs of one core all have the same list of siblings."""
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({_read(root / siblings.format(cpu)) or cpu for cpu in cpus})


def _quotas(root: Path) -> list[int]:
    """The CPU limits of this process's control groups and their ancestors (Linux)."""
    mount, quotas = root / "sys/fs/cgroup", []
    groups = [line.split(":", 2)[-1] for line in _read(root / "proc/self/cgroup").splitlines()]
    paths = {Path(group.lstrip("/")) for group in ["", *groups]}
    for path in paths.union(*(path.parents for path in paths)):
        version_1 = [_read(mount / "cpu" / path / f"cpu.cfs_{n}_us") for n in ("quota", "period")]
        for limit in (_read(mount / path / "cpu.max").split(), version_1):
            if len(limit) == 2 and all(number.isdecimal() for number in limit):
                quotas.append(math.ceil(int(limit[0]) / int(limit[1])))
    return quotas


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
