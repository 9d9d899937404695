import pytest

from minigrad import lab


def scoring(accuracy):
    """A trial that trains nothing."""
    return lambda bench, **settings: lab.Run(None, [1], [accuracy(bench, **settings)])


def test_the_search_finds_the_best_of_the_grid_without_the_test_set(bench):
    def accuracy(seen, rate, std):
        assert len(seen.train) + len(seen.test) == len(bench.train)
        return 90 - abs(rate - 1) - abs(std - 30)

    found = lab.tune(bench, "arm", scoring(accuracy), [0.3, 1, 3], std=[10, 20, 30])
    assert found == bench.tuned["arm"] == {"rate": 1, "std": 30}
    assert len(bench.searches["arm"]) == 9


@pytest.mark.parametrize("best", [0.003, 0.3, 30])
def test_the_search_goes_below_between_and_above_its_first_rates(bench, best):
    trial = scoring(lambda _, rate: -max(rate / best, best / rate))
    assert lab.tune(bench, "arm", trial, [0.1, 1]) == {"rate": best}


def test_the_search_ends_when_nothing_learns(bench):
    lab.tune(bench, "arm", scoring(lambda _, rate: 10), [1])
    assert [tried["rate"] for tried in bench.searches["arm"]] == [1, 0.3, 3]


def test_a_rate_that_wins_once_and_then_diverges_is_not_chosen(bench):
    scores = {0.3: [90], 1: [95] * 3, 3: [96, 10, 96], 10: [10]}
    trial = scoring(lambda _, rate: scores[rate].pop(0))
    assert lab.tune(bench, "arm", trial, [0.3, 1]) == {"rate": 1}


def test_stored_settings_are_used_on_every_seed_without_a_search(bench):
    bench.tuned["arm"] = {"rate": 70}
    runs = lab.tuned_runs(bench, "arm", scoring(lambda each, rate: rate + each.seed))
    assert runs.final.tolist() == [70, 71, 72]
    assert not bench.searches
