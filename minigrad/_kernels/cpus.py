"""How many threads this process should use."""

import math
import os
from pathlib import Path


def default_threads(root: Path = Path("/")) -> int:
    """OMP_NUM_THREADS if it is set, else the CPUs that affinity and container quotas allow."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cpus or 1, *_quotas(root)])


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
