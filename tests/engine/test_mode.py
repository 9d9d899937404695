import pytest

import minigrad
from minigrad import enable_grad, is_grad_enabled, no_grad, set_grad_enabled


def records():
    return (minigrad.ones(1, requires_grad=True) * 2).requires_grad


def test_blocks_nest_and_an_error_restores_the_mode():
    with pytest.raises(KeyError), no_grad():
        with enable_grad():
            assert records()
        assert not records()
        raise KeyError
    assert records()


def test_one_switch_may_be_entered_again():
    switch = no_grad()
    with switch:
        with switch:
            pass
        assert not records()
    assert records()


@pytest.mark.parametrize(
    "decorate",
    [no_grad, no_grad(), minigrad.inference_mode(), lambda f: set_grad_enabled(False)(f)],
)
def test_decorators_switch_only_while_the_function_runs(decorate):
    @decorate
    def steps():
        reply = yield records()
        yield reply, records()

    assert decorate(records)() is False and records()
    running = steps()
    assert next(running) is False and records()
    assert running.send("reply") == ("reply", False) and records()


def test_set_grad_enabled_as_a_call_and_as_a_block():
    set_grad_enabled(False)
    try:
        with set_grad_enabled(True):
            assert records()
        assert not is_grad_enabled()
    finally:
        set_grad_enabled(True)
