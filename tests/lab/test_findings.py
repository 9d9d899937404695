from math import inf, nan

import numpy as np
import pytest

from minigrad import lab
from minigrad.lab import intervals, runner

WOBBLE = np.array([-0.01, 0, 0.01])


@pytest.mark.parametrize(
    ("chance", "freedom", "table"),
    [(0.05, 1, 12.706), (0.01, 2, 9.925), (0.05, 5, 2.571), (0.025, 9, 2.685), (0.05, 100, 1.984)],
)
def test_students_t_agrees_with_the_printed_tables(chance, freedom, table):
    assert intervals.student(chance, freedom) == pytest.approx(table, abs=1e-3)


def test_adding_seeds_keeps_the_error_rate_on_arms_that_differ_only_by_chance():
    def misses(seeds):
        low, _, high = intervals.interval(seeds)
        return low > 0 or high < 0

    differences = np.random.default_rng(0).normal(size=(4000, 10))
    wrong = np.mean([any(misses(row[:n]) for n in intervals.LOOKS) for row in differences])
    assert sum(intervals.LOOKS.values()) == pytest.approx(0.05) and 0.035 < wrong < 0.05


@pytest.mark.parametrize(
    ("lead", "beats", "keeps_up", "relation"),
    [
        (1 + WOBBLE, True, True, "beats"),
        (0.3 + WOBBLE, None, True, "is at least a little ahead of"),
        (0.1 + WOBBLE, False, True, "draws level with"),  # clear, but too small to count
        (-0.3 + WOBBLE, False, None, "is at least a little behind"),
        (-1 + WOBBLE, False, False, "loses to"),
        (0.2 + 5 * WOBBLE, None, True, "does no worse than"),
        (-0.2 + 5 * WOBBLE, False, None, "does no better than"),
        (100 * WOBBLE, None, None, "cannot be told from"),  # no evidence is not "no difference"
    ],
)
def test_the_interval_is_set_against_the_margin(lead, beats, keeps_up, relation):
    theirs = np.array([50, 90, 70])  # pairing takes out what the seeds share
    check = lab.beats("", theirs + lead, theirs, margin=0.3)
    assert (check.holds, check.relation) == (beats, relation)
    assert lab.beats("", theirs - lead, theirs, margin=0.3, lower=True).holds is beats
    assert lab.keeps_up("", theirs + lead, theirs).holds is keeps_up


@pytest.mark.parametrize(("factor", "holds"), [(1.5, True), (2, None), (3, False)])
def test_a_ratio_is_set_against_a_factor(factor, holds):
    ours = np.array([1, 100, 0.01])
    assert lab.beats("", ours, ours * (2 + WOBBLE), lower=True, factor=factor).holds is holds


@pytest.mark.parametrize(
    ("ours", "theirs", "holds"),
    [
        (2, 1, True),  # exact numbers
        (1, 1, False),
        (1, nan, True),
        ([2], [1], None),  # one seed
        ([[2, 2.1, 2.2]], [[1, 1, 1]], None),  # still one seed
        ([2, 2, 2], [nan, nan, nan], None),  # a coin falls heads three times too often
        ([2] * 10, [nan] * 10, True),
        ([2] * 9 + [nan], [1] * 10, True),
        ([2] * 8 + [nan] * 2, [1] * 10, None),
        ([-inf] * 10, [1] * 10, False),
    ],
)
def test_exact_numbers_single_seeds_and_diverged_runs(ours, theirs, holds):
    assert lab.beats("", ours, theirs).holds is holds


def test_seeds_are_added_only_where_a_check_is_open_and_nothing_trains_twice(bench):
    trained = []

    def arm(bench, name, accuracy):
        def trial(each):
            trained.append((name, each.seed))
            return lab.Run(None, [1], [accuracy(each.seed)])

        return lab.runs(bench, name, trial)

    def experiment(bench):
        base = arm(bench, "base", lambda seed: 50)
        others = [
            arm(bench, "clear", lambda seed: 90 + seed % 2),
            arm(bench, "noisy", lambda seed: 60 + 4 * (seed % 2)),
            arm(bench, "tied", lambda seed: 50 + bench.margin + (-1) ** seed),
        ]
        return lab.Findings("", [lab.beats("", other, base) for other in others], [], {}, {})

    checks = runner.settle(experiment, bench).checks
    assert [(check.holds, check.seeds) for check in checks] == [(True, 3), (True, 6), (None, 10)]
    assert len(trained) == len(set(trained)) == 10 + 3 + 6 + 10


def test_bare_numbers_add_seeds_to_every_arm_even_if_a_name_recurs(bench):
    def experiment(bench):
        a = lab.runs(bench, "arm", lambda each: lab.Run(None, [1], [10 + 4 * (each.seed % 2)]))
        b = lab.runs(bench, "arm", lambda each: lab.Run(None, [1], [0]))
        return lab.Findings("", [lab.beats("", a.final, b.final)], [], {}, {})

    [check] = runner.settle(experiment, bench).checks
    assert (check.holds, check.seeds, check.gain) == (True, 6, 12)


def test_spread_hides_no_seed():
    assert lab.spread([1, 2, 6], ".0f") == "3 [1, 6]"
    assert lab.spread([1, inf, 3], ".0f", "never") == "2 [1, 3], 1 never"
    assert lab.spread([nan]) == "diverged"


def test_a_sweep_counts_the_values_that_train():
    def arm(*rungs):
        return [lab.Runs(lab.Run(None, [1], [final]) for final in seeds) for seeds in rungs]

    arms = {"a": arm([95, 95], [98, 98], [96, 97]), "b": arm([10, 10], [96, 96], [94, 94, 99])}
    sweep = lab.Sweep([1, 2, 3], arms)
    assert (sweep.span("a"), sweep.span("b")) == ("1 to 3", "only 2")
    assert sweep.wider("", "a", "b").holds and sweep.wider("", "a", "a").holds is False


@pytest.mark.parametrize(
    ("holds", "setup", "verdict"),
    [
        ([True, True, True], True, "Supported"),
        ([False, True, False], True, "Not supported"),
        ([None, True, None], True, "Too close to call"),
        ([True, True, False], True, "Holds with a; fails with b"),
        ([True, None, False], True, "Fails with b; too close to call with a"),
        ([True, True, True], False, "No verdict"),
        ([True, True, True], None, "No verdict"),
    ],
)
def test_the_verdict_names_the_parts_and_needs_a_sound_setup(holds, setup, verdict):
    checks = [lab.Check("", each, "", part=f"with {part}") for each, part in zip(holds, "aab")]
    checks.append(lab.Check("", setup, "", setup=True))
    assert lab.Findings("", checks, [], {}, {}).verdict == verdict
