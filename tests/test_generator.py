import importlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import minigrad
from minigrad._kernels import supported_builds
from minigrad.utils.data import DataLoader


def test_a_loaders_own_generator_resumes(tmp_path):
    first, second = (
        DataLoader(range(21), 21, shuffle=True, generator=minigrad.Generator().manual_seed(seed))
        for seed in (1, 2)
    )
    list(first)
    minigrad.save(first.generator.get_state(), tmp_path / "state")
    assert second.generator.set_state(minigrad.load(tmp_path / "state")) is second.generator
    assert next(iter(first)).tolist() == next(iter(second)).tolist()


def test_a_generator_takes_the_default_streams_state():
    minigrad.manual_seed(3)
    minigrad.randn(1)  # leaves half of a pair for the next draw
    generator = minigrad.Generator().set_state(minigrad.get_rng_state())
    assert minigrad.randn(5, generator=generator).equal(minigrad.randn(5))
    assert generator.get_state().equal(minigrad.get_rng_state())


@pytest.mark.parametrize("size, byte", [(63, 1), (5056, 0), (5056, 255)])
def test_bytes_that_are_no_state_change_nothing(size, byte):
    generator = minigrad.Generator()
    before = generator.get_state()
    with pytest.raises(RuntimeError, match="bytes"):
        generator.set_state(minigrad.full((size,), byte, dtype=minigrad.uint8))
    assert generator.get_state().equal(before)


def test_the_state_in_a_version_1_checkpoint_gives_a_repeatable_stream():
    states = minigrad.load(Path(__file__).parent / "utils/version_1_random.safetensors")

    def draws(state):
        minigrad.set_rng_state(state)
        return minigrad.rand(4).tolist()

    assert draws(states[0]) == draws(states[0]) != draws(states[1])


@pytest.mark.parametrize("build", supported_builds())
@pytest.mark.parametrize("dtype, tolerance", [("float32", 1e-6), ("float64", 1e-14)])
def test_the_kernels_agree_with_numpys_twister_and_the_formulas(build, dtype, tolerance):
    kernel, count = importlib.import_module(f"minigrad._kernels.{build}_{dtype}"), 16 * 4001
    bits = np.random.RandomState(7).randint(0, 2**32, 2 * count, np.uint64)
    fine = (bits[::2] << 32 | bits[1::2]) % 2**53 / 2**53
    uniform = fine if dtype == "float64" else bits[:count] % 2**24 / 2**24
    assert (kernel.random_uniform(kernel.seeded_twister(7), (count,), 0, 1) == uniform).all()
    mask = kernel.random_mask(kernel.seeded_twister(7), (count,), 0.3, 2)
    assert (mask == 2 * (fine < 0.3)).all()
    u, v = uniform.reshape(-1, 2, 8).swapaxes(0, 1)
    points = np.sqrt(-2 * np.log1p(-u)) * np.exp(2j * np.pi * v)
    normal = kernel.random_normal(kernel.seeded_twister(7), (count,), 0, 1, False)
    expected = np.stack([points.real, points.imag], 1).ravel()
    np.testing.assert_allclose(normal, expected, rtol=0, atol=tolerance)


def test_a_loaders_workers_leave_other_threads_the_default_stream():
    class Peeking:
        def __len__(self):
            return 1

        def __getitem__(self, index):
            with ThreadPoolExecutor() as pool:
                return minigrad.initial_seed(), pool.submit(minigrad.initial_seed).result()

    minigrad.manual_seed(4)
    [(own, other)] = DataLoader(Peeking(), None, num_workers=1)
    assert other == 4 != own
