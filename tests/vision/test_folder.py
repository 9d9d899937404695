import copy
import os
import pickle
import re
import threading

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

import minigrad
from minigrad.utils.data import DataLoader, Subset, default_collate
from minigrad.vision import io, loading
from minigrad.vision import transforms as T
from minigrad.vision.datasets import ImageFolder
from minigrad.vision.utils import save_image

PHOTO = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).resize((150, 170))
FINISH = T.Compose([T.ToTensor(), T.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.4])])


def save(path, picture=PHOTO, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, **options)
    return path


@pytest.fixture
def root(tmp_path):
    for i in range(14):
        picture = PHOTO.crop((0, 0, 150 - i, 140 + 2 * i)).convert(["RGB", "L", "CMYK"][i % 3])
        save(tmp_path / "ab"[i % 2] / f"{i}.jpg", picture)
    return tmp_path


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(loading, "get_num_threads", lambda: 3)


def epoch(dataset, **options):
    minigrad.manual_seed(0)
    batches = [[x.numpy() for x in batch] for batch in DataLoader(dataset, 6, True, **options)]
    return batches, minigrad.rand(1).item()


def assert_same_as_one_by_one(dataset, **options):
    expected = epoch(dataset, collate_fn=lambda examples: default_collate(examples), **options)
    np.testing.assert_equal(epoch(dataset, **options), expected)


def test_only_pictures_are_found(tmp_path):
    pictures = ["Dogs/B.JPG", "Dogs/a.Png", "Dogs/2024/old/c.jpeg", "cats é/x y.webp"]
    for name in [*pictures, "loose.jpg", "Dogs/.ipynb_checkpoints/a-checkpoint.png", ".old/a.png"]:
        save(tmp_path / name)
    strays = [
        ".DS_Store",
        "Dogs/._B.JPG",
        "Dogs/Thumbs.db",
        "Dogs/notes.txt",
        "__MACOSX/Dogs/x.jpg",
    ]
    for name in strays:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"\0\5\x16\7")
    folder = ImageFolder(tmp_path, target_transform=str)
    assert folder.classes == ["Dogs", "cats é"] and folder.targets == [0, 0, 0, 1]
    assert [path for path, _ in folder.imgs] == [str(tmp_path / name) for name in pictures]
    assert [(x.mode, x.size, y) for x, y in folder] == [("RGB", PHOTO.size, y) for y in "0001"]
    assert len(ImageFolder(tmp_path, None, None, str, lambda path: "old" in path[-12:], True)) == 1


def test_what_is_missing_or_left_out_is_named(tmp_path):
    save(tmp_path / "a.jpg")
    with pytest.raises(FileNotFoundError, match="no class folder"):
        ImageFolder(tmp_path)
    save(tmp_path / "cats" / "a.gif")
    with pytest.raises(FileNotFoundError, match="cats: found no valid file"):
        ImageFolder(tmp_path)
    save(tmp_path / "cats" / "b.jpg")
    with pytest.warns(UserWarning, match=r"leaves out 1 picture.*a\.gif"):
        assert len(ImageFolder(tmp_path)) == 1
    with pytest.raises(TypeError, match="with parentheses"):
        ImageFolder(tmp_path, T.ToTensor)


def test_every_way_to_save_grey_reads_the_same(tmp_path):
    grey = PHOTO.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    for mode in "L", "LA", "P", "RGB", "RGBA":
        save(tmp_path / "a" / f"{mode}.png", grey.convert(mode))
    for suffix in "png", "tif", "pgm":
        save(tmp_path / "a" / f"16 bits.{suffix}", deep)
    save(tmp_path / "a" / "cmyk.tif", grey.convert("CMYK"))
    save(tmp_path / "a" / "misnamed.jpg", grey, format="png")
    pictures = [picture for picture, _ in ImageFolder(tmp_path)]
    np.testing.assert_array_equal(pictures, [grey.convert("RGB")] * 10)


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp", "tif", "ppm"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_broken_picture_is_named(root, suffix, three_threads):
    path = save(root / "b" / f"broken.{suffix}")
    whole, threads = path.read_bytes(), threading.active_count()
    folder = ImageFolder(root, T.Compose([T.Resize((9, 9)), FINISH]))
    for content in b"", b"<html>Not found</html>", whole[:20], whole[: len(whole) // 2]:
        path.write_bytes(content)
        for read in (lambda: folder[-1]), (lambda: epoch(folder)), lambda: io.read_image(path):
            with pytest.raises(io.BrokenPicture, match=re.escape(str(path))):
                read()
    assert threading.active_count() == threads


def scribble(picture):
    picture.paste(picture.rotate(90 * minigrad.randint(4, ()).item()))
    return picture


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "steps",
    [
        [T.Resize(40), T.CenterCrop(32), FINISH],
        [T.RandomResizedCrop(20), T.RandomHorizontalFlip(), T.ColorJitter(1, 1, 1, 0.2), FINISH],
        [T.Pad(3), T.RandomRotation(20), T.Resize(30), T.RandomCrop(34, 1, True), FINISH],
        [T.Grayscale(), T.ToTensor(), T.RandomCrop(20), T.RandomVerticalFlip()],
        [T.Resize(30), T.RandomRotation(30, expand=True), T.RandomCrop(20), FINISH],
        [T.Resize(30), scribble, T.RandomCrop(20), FINISH],
        [scribble, T.Resize((8, 8)), np.array],
    ],
)
def test_whole_batches_equal_single_pictures(root, steps, workers, three_threads):
    folder = ImageFolder(root, T.Compose(steps))
    for dataset in folder, folder, Subset(folder, [3, 3, 1]):  # then from memory
        assert_same_as_one_by_one(dataset, num_workers=workers)


def test_pictures_are_remembered_until_something_changes(root, monkeypatch):
    resize = T.Resize((8, 8))
    folder = ImageFolder(root, T.Compose([resize, FINISH]))
    first = epoch(folder)
    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", lambda _: pytest.fail("decoded again"))
        np.testing.assert_equal(epoch(folder), first)
    os.utime(save(root / "a" / "0.jpg", PHOTO.rotate(90)), (0, 0))
    assert_same_as_one_by_one(folder)
    resize.size = 9, 9
    assert_same_as_one_by_one(folder)
    folder.samples = folder.samples[5:]
    for same in folder, copy.deepcopy(folder), pickle.loads(pickle.dumps(folder)):
        assert_same_as_one_by_one(same)
    folder.loader = lambda path: PHOTO
    assert_same_as_one_by_one(folder)


def test_memory_is_bounded(root, monkeypatch):
    monkeypatch.setattr(loading, "MEMORY", 150_000)
    folder = ImageFolder(root, T.Compose([T.Resize((100, 100)), FINISH]))
    assert_same_as_one_by_one(folder)
    assert len(folder._batches.pictures.remembered) == 3


def test_a_batch_of_mixed_sizes_names_its_files(root):
    with pytest.raises(RuntimeError, match=r"one shape.*\.jpg gives.*Resize"):
        epoch(ImageFolder(root, T.ToTensor()))


def test_read_image(tmp_path):
    rgba = PHOTO.convert("RGBA")
    path = save(tmp_path / "a.png", rgba)
    modes = {"UNCHANGED": "RGBA", "GRAY": "L", "gray_alpha": "LA", io.ImageReadMode.RGB: "RGB"}
    for mode, name in modes.items():
        image = io.read_image(path, mode)
        assert image.dtype == minigrad.uint8
        assert np.array_equal(image.permute(1, 2, 0).numpy(), np.atleast_3d(rgba.convert(name)))
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was on its side
    path = str(save(tmp_path / "a.jpg", exif=exif))
    upright = io.read_image(path, apply_exif_orientation=True).numpy()
    assert np.array_equal(upright, np.rot90(io.read_image(path).numpy(), -1, (1, 2)))
    assert io.read_image(save(tmp_path / "a.gif")).shape == (3, 170, 150)
    with pytest.raises(FileNotFoundError, match="absent.png"):
        io.read_image(tmp_path / "absent.png")


def test_save_image_rounds_and_clips(tmp_path):
    save_image(minigrad.tensor([[-1, 0.25, 0.999, 7]]), tmp_path / "a.png")
    assert io.read_image(tmp_path / "a.png").tolist() == [[[0, 64, 255, 255]]] * 3
