import numpy as np
import pytest

from minigrad import lab
from minigrad.vision import sources


@pytest.fixture(scope="session")
def digits():
    return sources.sample()


@pytest.fixture
def bench(digits):
    train = lab.Examples(digits.train_images, digits.train_labels).thinned(1200)
    return lab.Bench(train, lab.Examples(digits.test_images, digits.test_labels).thinned(200))


@pytest.fixture(scope="session")
def small_data(digits, tmp_path_factory):
    """A folder with 500 + 100 real digits, in Keras's form."""
    folder = tmp_path_factory.mktemp("digits")
    train = lab.Examples(digits.train_images, digits.train_labels).thinned(500)
    test = lab.Examples(digits.test_images, digits.test_labels).thinned(100)
    arrays = {"x_train": train.images, "x_test": test.images}
    np.savez(folder / "mnist.npz", **arrays, y_train=train.labels, y_test=test.labels)
    return folder
