import pytest

import minigrad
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
    minigrad.rand(1)  # leaves half of a 64-bit number for the next draw
    generator = minigrad.Generator().set_state(minigrad.get_rng_state())
    assert minigrad.rand(5, generator=generator).equal(minigrad.rand(5))
    assert generator.get_state().equal(minigrad.get_rng_state())


@pytest.mark.parametrize("size, byte", [(63, 1), (64, 0), (64, 255)])
def test_bytes_that_are_no_state_change_nothing(size, byte):
    generator = minigrad.Generator()
    before = generator.get_state()
    with pytest.raises(RuntimeError, match="64 bytes"):
        generator.set_state(minigrad.full((size,), byte, dtype=minigrad.uint8))
    assert generator.get_state().equal(before)
