"""Saving and loading under a limit on the address space."""

import subprocess
import sys

import pytest

import minigrad

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")

SCRIPT = """
import io, resource, sys, numpy as np, minigrad
path, room, action = sys.argv[1:]
big = minigrad.from_numpy(np.ones((4000, 4000), np.float32))  # 64 MB
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + int(room) * 2**20,) * 2)
try:
    exec(action)
    print("works")
except MemoryError:
    print("MemoryError")
"""


@pytest.mark.parametrize(
    ("megabytes", "action", "outcome"),
    [
        (20, "minigrad.save(big.T, path)", "MemoryError"),
        (20, "minigrad.save(big, io.BytesIO())", "MemoryError"),
        (20, "minigrad.save('x' * 9_000_000, path)", "MemoryError"),
        (20, "minigrad.load(path)", "MemoryError"),
        (20, "minigrad.load(open(path, 'rb'))", "MemoryError"),
        (20, "minigrad.save(big, path)", "MemoryError"),
        (100, "minigrad.load(path)", "MemoryError"),
        (150, "minigrad.load(open(path, 'rb'))", "MemoryError"),
        (135, "minigrad.save(big, path)", "works"),
        (135, "with open(path, 'wb') as file: minigrad.save(big, file)", "works"),
        (135, "minigrad.load(path)", "works"),
        (200, "minigrad.load(open(path, 'rb'))", "works"),
    ],
)
def test_too_little_room_is_a_memory_error(tmp_path, megabytes, action, outcome):
    path = tmp_path / "a.pt"
    minigrad.save(minigrad.ones(4000, 4000), path)
    command = [sys.executable, "-c", SCRIPT, path, str(megabytes), action]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout.strip(), result.stderr) == (0, outcome, "")
    assert minigrad.load(path).numpy().all() and list(tmp_path.iterdir()) == [path]
    path.unlink()
