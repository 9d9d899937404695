"""Threads, forks, signals and memory."""

import hashlib
import multiprocessing
import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import minigrad
from minigrad import nn, optim
from minigrad._kernels.runtime import log_jobs
from minigrad.nn import functional as F

PATIENCE = 600  # seconds after which a child counts as hung
WITH_THIS_FILE = f"import runpy, signal; globals().update(runpy.run_path({__file__!r}))\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def network(dropout=0.0):
    """Large enough for its kernels to use the pool."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 8, 3, stride=2), nn.Flatten(), nn.Dropout(dropout)),
        *(nn.Linear(72, 600), nn.BatchNorm1d(600), nn.Sigmoid(), nn.Linear(600, 10)),
    )


def step(model, optimizer, x):
    optimizer.zero_grad()
    F.cross_entropy(model(x), minigrad.arange(len(x)) % 10).backward()
    optimizer.step()


def fingerprint(model, x, steps=3):
    """The bits of the model after some training."""
    optimizer = optim.Adam(model.parameters())
    for _ in range(steps):
        step(model, optimizer, x)
    state = b"".join(value.numpy().tobytes() for value in model.state_dict().values())
    return hashlib.sha256(state).hexdigest()


def train(threads, seed=0):
    minigrad.set_num_threads(threads)
    minigrad.manual_seed(seed)
    return fingerprint(network(dropout=0.2), minigrad.randn(40, 1, 16, 16))


def run(code, **variables):
    options = {"capture_output": True, "text": True, "timeout": PATIENCE}
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_the_same_seed_gives_the_same_bits_at_any_thread_count(build):
    assert len({train(threads) for threads in (1, 2, 3, 8, 64, 2)}) == 1
    assert train(2, seed=1) != train(2)


def test_the_same_seed_gives_the_same_bits_in_another_process():
    assert run(WITH_THIS_FILE + "print(train(3))", PYTHONHASHSEED="7") == train(2)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children_work_after_threaded_kernels():
    expected = train(2)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(train, [2, 3, 1]).get(PATIENCE) == [expected] * 3
    assert train(2) == expected


@posix
def test_a_fork_while_another_thread_is_inside_a_kernel():
    code = """
expected, x = train(2), minigrad.ones(600, 600)
def multiply():
    while True:
        x @ x
threading.Thread(target=multiply, daemon=True).start()
for _ in range(3):
    if (child := os.fork()) == 0:
        signal.alarm(PATIENCE)
        os._exit(train(2) != expected)
    print(os.waitpid(child, 0)[1], end="")
"""
    assert run(WITH_THIS_FILE + code) == "000"


def test_python_threads_train_separate_models_at_once():
    def jobs():
        minigrad.manual_seed(0)
        return [network() for _ in range(4)], [minigrad.randn(n, 1, 16, 16) for n in range(20, 24)]

    minigrad.set_num_threads(3)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fingerprint, *jobs())) == list(map(fingerprint, *jobs()))


def test_the_thread_count_may_change_while_kernels_run():
    x = minigrad.randn(200, 200)
    expected = x @ x
    with ThreadPoolExecutor(1) as pool:
        products = pool.map(lambda _: (x @ x).equal(expected), range(200))
        for number, same in enumerate(products):
            minigrad.set_num_threads(1 + number % 5)
            assert same


@pytest.mark.parametrize("threads", [2, 16])
def test_a_long_job_has_several_pieces_a_thread_and_a_short_one_is_not_cut(threads):
    minigrad.set_num_threads(threads)
    if minigrad.get_num_threads() == 1:
        pytest.skip("a portable build has one thread")
    inputs = minigrad.ones(4_000_000), minigrad.ones(4000)
    log_jobs(jobs := [])
    for x in inputs:
        x.sigmoid()
    log_jobs(None)
    assert jobs[0][0] >= 4 * threads and jobs[1][0] == 1


def test_modes_are_per_thread():
    x, inside, done = minigrad.ones(2, requires_grad=True), threading.Event(), threading.Event()

    def other():
        with minigrad.no_grad(), minigrad.naive():
            inside.set()
            done.wait(PATIENCE)
            return x.sigmoid().grad_fn

    with ThreadPoolExecutor(1) as pool:
        theirs = pool.submit(other)
        inside.wait(PATIENCE)
        ours = x.sigmoid().grad_fn
        done.set()
    assert theirs.result() is None and ours.name() == "Sigmoid"


def test_numpy_products_between_kernels():
    minigrad.set_num_threads(2)
    x = minigrad.randn(300, 300, dtype=minigrad.float64)
    for _ in range(5):
        assert np.allclose((x @ x).numpy(), x.numpy() @ x.numpy())


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_import_respects_affinity_and_omp_num_threads():
    minigrad.set_num_threads(5)  # a portable build stays at 1
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    code += "import minigrad; print(minigrad.get_num_threads())"
    assert run(code, OMP_NUM_THREADS="") == "1"
    assert run(code, OMP_NUM_THREADS="5") == str(minigrad.get_num_threads())


def test_import_is_light_and_leaves_subnormals_alone():
    code = """
import sys, numpy as np, minigrad
for dtype in minigrad.float32, minigrad.float64:
    minigrad.ones(300, 300, dtype=dtype).sigmoid()
    assert np.finfo(dtype).tiny / dtype.type(2) > 0
assert sys.float_info.min / 2 > 0
print({"matplotlib", "pooch", "safetensors", "tqdm", "torch", "graphviz"} & set(sys.modules))
"""
    assert run(code) == "set()"


CTRL_C_AFTER_A_STEP = """
def step_once(self):
    optim.Optimizer.step = plain_step
    threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
plain_step, optim.Optimizer.step = optim.Optimizer.step, step_once
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


@posix
def test_kernels_still_work_after_ctrl_c():
    code = f"""
expected = train(2)
{CTRL_C_AFTER_A_STEP}
try:
    fingerprint(network(), minigrad.randn(40, 1, 16, 16), steps=2000)
except KeyboardInterrupt:
    print(train(2) == expected, minigrad.is_grad_enabled())
"""
    assert run(WITH_THIS_FILE + code) == "True True"


@posix
def test_ctrl_c_ends_the_main_job_with_one_line(tmp_path):
    code = f"""
from minigrad.commands.main import main
sys.stderr = sys.stdout
print(main(["lab", "mnist", "--out", {str(tmp_path)!r}]))
"""
    output = run(WITH_THIS_FILE + CTRL_C_AFTER_A_STEP + code)
    assert output.endswith("minigrad: interrupted\n130") and "Traceback" not in output


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def growth_over(steps):
    model = nn.Sequential(nn.Linear(30, 40), nn.BatchNorm1d(40), nn.Sigmoid(), nn.Linear(40, 10))
    optimizer, x = optim.SGD(model.parameters(), 0.1, 0.9), minigrad.randn(20, 30)

    def traced_after(steps):
        for _ in range(steps):
            step(model, optimizer, x)
        return tracemalloc.get_traced_memory()[0]

    traced_after(300)
    tracemalloc.start()
    before = traced_after(300)
    return traced_after(steps) - before


@pytest.mark.parametrize("steps", [1000, pytest.param(100_000, marks=pytest.mark.long)])
def test_memory_stays_flat_over_many_steps(steps):
    """In a process of its own, so that what other tests left in the caches does not count."""
    growth = int(run(WITH_THIS_FILE + f"import gc; gc.disable(); print(growth_over({steps}))"))
    assert growth < 8000  # the least leak, a pointer a step, would be that in 1,000 steps


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_hundreds_of_batch_sizes():
    code = """
import gc; gc.disable()
model = nn.Sequential(nn.Linear(8, 4000), nn.BatchNorm1d(4000), nn.ReLU(), nn.Linear(4000, 10))
optimizer, x = optim.SGD(model.parameters(), 0.01), minigrad.randn(302, 8)
start = resident_bytes()
step(model, optimizer, x)
largest = resident_bytes() - start
for size in np.random.default_rng(0).permutation(range(2, 302)):
    step(model, optimizer, x[:size])
print((resident_bytes() - start) / largest)
"""
    assert float(run(WITH_THIS_FILE + code)) < 2  # keeping every size would come to 150


def stretched(*shape):
    return minigrad.ones(()).expand(*shape)


@pytest.mark.parametrize(
    "impossible",
    [
        lambda: minigrad.zeros(2**25, 2**25),
        lambda: minigrad.zeros(2**40, 2**40),
        lambda: minigrad.randn(2**62),
        lambda: nn.Linear(2**25, 2**25),
        lambda: stretched(2**25, 1) @ stretched(1, 2**25),
        lambda: stretched(2**25, 1) + stretched(1, 2**25),
        lambda: stretched(2**25, 2**25).relu(),
        lambda: F.batch_norm(stretched(2**48, 4), None, None, training=True),
        lambda: F.conv2d(minigrad.ones(1, 1, 4, 4), minigrad.ones(1, 1, 3, 3), padding=2**30),
    ],
)
def test_an_impossible_allocation_is_a_memory_error(impossible):
    with pytest.raises(MemoryError):
        impossible()
    assert (minigrad.ones(50, 50) @ minigrad.ones(50, 50)).mean().item() == 50


def sparse_zeros(*shape):
    """Pages that are never written take no memory."""
    try:
        return np.zeros(shape, np.float32)
    except MemoryError:
        pytest.skip("this machine does not lend 9 GB of addresses")


def test_offsets_beyond_2_to_the_31(build):
    far = sparse_zeros(3, 2**30 + 16)[:, :20]
    far[...] = np.arange(60).reshape(3, 20)
    x, near = minigrad.from_numpy(far), minigrad.tensor(far)
    for function in (lambda x: x @ x.T, lambda x: x.T @ x, lambda x: x.T.contiguous(), F.relu):
        assert function(x).equal(function(near))


@pytest.mark.long
def test_tensors_beyond_2_to_the_31_elements():
    rows, columns = 2**21 + 2, 1024
    x = minigrad.from_numpy(sparse_zeros(rows, columns))
    x[-1] = minigrad.arange(1.0, columns + 1)
    last, total = x[-1].clone(), columns * (columns + 1) / 2
    assert x.sum(0).equal(last) and x.sum().item() == total
    assert F.linear(x, minigrad.ones(1, columns))[-2:].tolist() == [[0], [total]]
    assert (x.T @ x[:, :1]).flatten().equal(last)
    assert x.relu()[-1].equal(last) and (x * 2)[-1].equal(last * 2)
    normalised = F.batch_norm(x, None, None, training=True, eps=0)[-1].clone()
    assert normalised.allclose(minigrad.full((columns,), (rows - 1) ** 0.5))
    assert F.max_pool2d(x.view(-1, 1, 2, columns), (2, 64))[-1].flatten().equal(last[63::64])
