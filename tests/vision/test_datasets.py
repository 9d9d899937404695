import numpy as np
import pytest

import minigrad
from minigrad.utils.data import DataLoader, Subset, default_collate
from minigrad.vision import datasets
from minigrad.vision import transforms as T

STANDARD = T.Compose([T.ToTensor(), T.Normalize((0.1307,), (0.3081,))])
AUGMENTED = T.Compose(
    [T.Pad(1), T.RandomCrop(28, 2), T.RandomHorizontalFlip(), T.ColorJitter(0.3, 0.3), STANDARD]
)
RESAMPLED = T.Compose([T.RandomRotation(20), T.Resize(32), T.Grayscale(3), STANDARD])


@pytest.fixture
def root(tmp_path, digits, clothes, write_idx):
    write_idx(tmp_path / "MNIST" / "raw", digits)
    write_idx(tmp_path / "FashionMNIST" / "raw", clothes)
    return tmp_path


def epoch(dataset, **options):
    minigrad.manual_seed(0)
    return list(DataLoader(dataset, batch_size=8, shuffle=True, **options))


def assert_same_as_one_by_one(batches, dataset):
    expected = epoch(dataset, collate_fn=lambda examples: default_collate(examples))
    for batch, other in zip(batches, expected, strict=True):
        for a, b in zip(batch, other, strict=True):
            assert a.dtype == b.dtype and np.array_equal(a.numpy(), b.numpy())


def test_attributes_and_examples(root, digits, clothes):
    train, fashion = datasets.MNIST(root), datasets.FashionMNIST(str(root), train=False)
    assert (train.data.dtype, train.targets.dtype) == (minigrad.uint8, minigrad.int64)
    assert np.array_equal(train.data.numpy(), digits["train"][0])
    assert np.array_equal(fashion.data.numpy(), clothes["test"][0])
    assert fashion.class_to_idx["Sneaker"] == 7 and "datapoints: 11" in repr(fashion)
    assert train.train_data is train.data and fashion.test_labels is fashion.targets
    image, label = train[minigrad.tensor(0)]
    assert image.dtype == np.uint8 and image.shape == (28, 28) and type(label) is int
    image[:] = 0
    assert np.array_equal(train[0][0], digits["train"][0][0])
    assert len(list(train)) == 37


def test_missing_files_raise_what_torchvision_does(tmp_path):
    with pytest.raises(RuntimeError, match="download=True"):
        datasets.MNIST(tmp_path)


@pytest.mark.parametrize("transform", [T.ToTensor(), STANDARD, AUGMENTED, RESAMPLED])
@pytest.mark.parametrize("wrap", [lambda d: d, lambda d: Subset(d, range(3, 30, 2))])
def test_whole_batches_equal_single_images(root, monkeypatch, transform, wrap):
    dataset = wrap(datasets.MNIST(root, transform=transform))
    with monkeypatch.context() as patch:
        patch.setattr(datasets.MNIST, "__getitem__", lambda *_: pytest.fail("fetched one image"))
        batches = epoch(dataset)
    assert_same_as_one_by_one(batches, dataset)


def test_what_users_change_is_never_bypassed(root):
    class Inverted(datasets.MNIST):
        def __getitem__(self, index):
            image, label = super().__getitem__(index)
            return 1 - image, label

    class Doubled(T.ToTensor):
        def __call__(self, image):
            return 2 * super().__call__(image)

    filtered, relabelled, rescaled = (datasets.MNIST(root, transform=STANDARD) for _ in range(3))
    keep = filtered.targets < 5
    filtered.data, filtered.targets = filtered.data[keep], filtered.targets[keep]
    relabelled.targets = [1] * 37
    rescaled.data = rescaled.data.float() / 2
    for dataset in [
        Inverted(root, transform=T.ToTensor()),
        Subset(Inverted(root, transform=T.ToTensor()), [4, 2]),
        datasets.MNIST(root),
        datasets.MNIST(root, transform=Doubled()),
        datasets.MNIST(root, transform=T.Compose([STANDARD, T.Lambda(lambda x: x.view(-1))])),
        datasets.MNIST(root, transform=T.Compose([T.ToTensor(), T.RandomHorizontalFlip()])),
        datasets.MNIST(root, transform=STANDARD, target_transform=lambda y: y % 2),
        filtered,
        relabelled,
        rescaled,
    ]:
        assert_same_as_one_by_one(epoch(dataset), dataset)
