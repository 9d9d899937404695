import itertools
import math

import numpy as np
import pytest

from minigrad import lab, nn


def numbered(count):
    """Examples whose labels say which they are."""
    return lab.Examples(np.zeros((count, 28, 28), np.uint8), np.arange(count))


def order(examples, size, seed, count):
    batches = itertools.islice(examples.shuffled(size, seed), count // size)
    return [label for _, y in batches for label in y.tolist()]


def test_each_epoch_has_every_example_once_in_an_order_set_by_the_seed_alone():
    seen = order(numbered(10), 4, seed=1, count=60)
    assert all(sorted(seen[i : i + 10]) == list(range(10)) for i in range(0, 60, 10))
    assert seen == order(numbered(10), 30, seed=1, count=60)
    assert seen != order(numbered(10), 4, seed=2, count=60)


@pytest.mark.parametrize(
    ("binary", "pixels"), [(False, [0, 127, 128, 255]), (True, [0, 0, 255, 255])]
)
def test_pixels(binary, pixels):
    images = np.zeros((1, 28, 28), np.uint8)
    images[0, 0, :4] = 0, 127, 128, 255
    x, _ = lab.Examples(images, np.zeros(1), binary).tensors()
    assert x.numpy().dtype == np.float32
    np.testing.assert_allclose(x.numpy()[0, :4] * 255, pixels, rtol=1e-6)


def test_validation_splits_the_training_set_and_drops_the_test_set():
    split = lab.Bench(numbered(60), numbered(1000)).validation()
    assert len(split.test) == 12
    assert (split.test.labels % 2).mean() == 0.5  # both of MNIST's groups of writers
    assert sorted([*split.train.labels, *split.test.labels]) == list(range(60))


def test_a_thinned_set_is_fixed_and_follows_no_pattern_of_the_file():
    rows = numbered(6000).thinned(100).labels
    assert len(set(rows)) == 100 and 0.3 < (rows % 2).mean() < 0.7 and rows.max() > 5000
    assert np.array_equal(rows, numbered(6000).thinned(100).labels)


def test_arms_share_their_initial_weights():
    def weights(*hidden, seed):
        layers = [m for m in lab.mlp(*hidden, seed=seed) if isinstance(m, nn.Linear)]
        return np.concatenate([layer.weight.detach().numpy().ravel() for layer in layers])

    plain = weights(nn.ReLU(), seed=3)
    assert np.array_equal(plain, weights(nn.BatchNorm1d(lab.WIDTH), nn.Sigmoid(), seed=3))
    assert not np.array_equal(plain, weights(nn.ReLU(), seed=4))


def test_training_learns_and_repeats_exactly(bench):
    def run(points):
        model = lab.mlp(nn.BatchNorm1d(lab.WIDTH), nn.ReLU(), nn.Dropout(0.1), seed=0)
        return lab.train(bench, model, 100, 0.3, points=points)

    often, once = run(3), run(1)
    assert often.steps == [34, 67, 100]
    assert often.accuracy[-1] > 80 and often.loss[-1] < often.loss[0] / 2
    # Testing along the way must not change what is learned.
    assert np.array_equal(lab.predict(often.model, bench.test), lab.predict(once.model, bench.test))


def test_a_diverged_run_is_a_result(bench):
    run = lab.train(bench, lab.mlp(nn.ReLU(), seed=0, gain=100), 40, 1e6, points=4)
    assert run.diverged and math.isnan(run.loss[-1])
    assert len(run.accuracy) == 4 and run.accuracy[-1] < 20


def test_steps_until_an_accuracy():
    runs = lab.Runs(lab.Run(None, [1, 2, 3], curve) for curve in ([50, 90, 80], [50, 60, 70]))
    assert runs.until(90, "steps").tolist() == [2, math.inf]
    assert runs.until(np.array([50, 65]), "steps").tolist() == [1, 3]
