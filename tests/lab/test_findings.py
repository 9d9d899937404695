from math import inf, nan

import pytest

from minigrad import lab


@pytest.mark.parametrize(
    ("ours", "theirs", "lower", "holds"),
    [
        ([3, 4], [1, 2], False, True),
        ([3, 4], [1, 2], True, False),
        ([2, 9], [1, 2], False, False),  # a higher mean is not enough
        ([1, 2], [3, inf], True, True),
        ([inf], [inf], True, False),
        ([1, 2], [3, nan], True, True),
        ([1, nan], [3, 4], True, False),
        ([5, nan], [3, 4], False, False),
    ],
)
def test_beats(ours, theirs, lower, holds):
    assert lab.beats("", ours, theirs, lower=lower).holds is holds


def test_keeps_up():
    assert lab.keeps_up("", [97.0, 97.2], [97.3, 97.3]).holds
    assert not lab.keeps_up("", [96.8, 97.0], [97.3, 97.3]).holds


def test_spread_hides_no_seed():
    assert lab.spread([1, 2, 6], ".0f") == "3 [1, 6]"
    assert lab.spread([1, inf, 3], ".0f", "never") == "2 [1, 3], 1 never"
    assert lab.spread([nan]) == "diverged"


def test_a_value_of_a_sweep_trains_only_if_every_seed_does():
    def arm(*rungs):
        return [lab.Runs(lab.Run(None, [1], [final]) for final in seeds) for seeds in rungs]

    arms = {"a": arm([95, 95], [98, 98], [96, 97]), "b": arm([10, 10], [96, 96], [99, 94])}
    sweep = lab.Sweep([1, 2, 3], arms)
    assert (sweep.span("a"), sweep.span("b")) == ("1 to 3", "only 2")
    assert sweep.wider("", "a", "b").holds and not sweep.wider("", "a", "a").holds


@pytest.mark.parametrize(
    ("holds", "verdict"),
    [
        ([True, True], "Supported"),
        ([True, False], "Partly supported"),
        ([False, False], "Not supported at this scale"),
    ],
)
def test_verdict(holds, verdict):
    checks = [lab.Check("", each, "") for each in holds]
    assert lab.Findings("", checks, [], {}, {}).verdict == verdict
