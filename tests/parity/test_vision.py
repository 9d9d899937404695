"""Transforms and picture folders agree with torchvision's, and make its random draws."""

import io

import matplotlib.cbook
import numpy as np
import pytest
import torch
import torchvision
from comparison import assert_same, described
from PIL import Image
from test_table import expansions

import minigrad

BOTH = (minigrad, minigrad.vision), (torch, torchvision)
PHOTO = Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
PHOTO = PHOTO.resize((45, 62))
DIGIT = Image.fromarray(minigrad.vision.sources.sample().train_images[0])

MOVES = [
    "T.Pad({2|(1, 3)|[4]|(1, 0, 2, 5)|(-1, 2, 3, -2)}, {0|1})",
    "T.Pad({2|(1, 0, 2, 5)}, 0, '{edge|reflect|symmetric}')",
    "T.CenterCrop({9|10|(11, 20)|[13]|71|(70, 12)|(7, 72)})",
    "T.RandomCrop({20|(5, 28)|28}, {None|4|(1, 2)})",
    "T.RandomCrop({70|(20, 50)}, {None|1}, True, 1)",
    "T.RandomCrop(24, 4, padding_mode='reflect')",
    "T.Random{Horizontal|Vertical}Flip({0.5|0|1})",
    "lambda x: TF.{hflip|vflip}(x)",
    "lambda x: TF.crop(x, {3|-4|60}, {0|-2|20}, 9, 30)",
    "lambda x: TF.crop(x, *T.RandomCrop.get_params(x, (8, 9)))",
    "lambda x: TF.center_crop(TF.pad(x, [3, 1]), [20, 33])",
    "TF.get_image_size",
]
RESAMPLES = [
    "T.Resize({16|[33]|28|(20, 90)|(62, 9)|1}, Mode.{BILINEAR|BICUBIC|NEAREST|NEAREST_EXACT})",
    "T.Resize(30, {0|2|Image.BICUBIC}, max_size={31|99})",
    "T.Resize({13|(100, 31)}, antialias={False|None})",
    "T.RandomResizedCrop({24|(9, 70)}, {(.08, 1)|(.9, 1)|(2, 3)}, {(.75, 4/3)|(2, 3)|(.2, .3)})",
    "lambda x: TF.resized_crop(x, *T.RandomResizedCrop.get_params(x, (0.1, 1), (0.5, 2)), [12])",
    "lambda x: TF.resize(x, [12, 40])",
    "T.RandomRotation({15|(30, 200)}, Mode.{NEAREST|BILINEAR}, {False|True}, {None|(5, 9)}, {0|1})",
    "lambda x: TF.rotate(x, {0|180|-33.3}, Mode.{NEAREST|BILINEAR}, {False|True})",
    "lambda x: TF.rotate(TF.crop(x, 0, 0, 20, 26), {90|-90}, expand={False|True})",
]
COLOURS = [
    "T.Grayscale({1|3})",
    "T.ColorJitter({0|0.4|(1, 3)}, {0|0.5}, {0|2}, {0|0.5|(0.1, 0.2)})",
    "lambda x: TF.adjust_{brightness|contrast|saturation}(x, {0|0.3|1|2.5})",
    "lambda x: TF.adjust_hue(x, {-0.5|-0.1|0|0.3})",
]


def plain(result):
    if isinstance(result, Image.Image):
        return [result.mode, result.getpalette(), np.array(result)]
    return described(result)


def run(framework, vision, code, image, seed=0):
    """The result, and a draw that shows where the stream was left."""
    T = vision.transforms
    framework.manual_seed(seed)
    names = {"T": T, "TF": T.functional, "Mode": T.InterpolationMode, "Image": Image}
    return eval(code, names)(image), framework.rand(1).item()


pytestmark = pytest.mark.filterwarnings("ignore:Anti-alias", "ignore::DeprecationWarning")


@pytest.mark.parametrize("row", MOVES + RESAMPLES + COLOURS)
def test_pictures_and_their_arrays_get_the_same_bits(row):
    modes = ["RGBA", "LA", "P", "1", "F", "I"] if row in MOVES + RESAMPLES[:1] else ["RGBA"]
    for seed, code in enumerate(expansions(row)):
        for picture in PHOTO, DIGIT, *map(PHOTO.convert, modes):
            where = f"{code}, {picture.mode}"
            (ours, after), (theirs, expected) = (run(*f, code, picture, seed) for f in BOTH)
            assert_same([plain(ours), after], [plain(theirs), expected], 1e-12, where)
            if picture.mode in ("L", "RGB", "RGBA") and isinstance(theirs, Image.Image):
                ours, after = run(*BOTH[0], code, np.array(picture), seed)
                assert_same([ours, after], [np.array(theirs), expected], where=where)


@pytest.mark.parametrize("row", MOVES + RESAMPLES + COLOURS)
def test_tensors(row):
    colour, grey = np.array(PHOTO).transpose(2, 0, 1), np.array(DIGIT)[None]
    floats = (colour / 255).astype(np.float32)
    for seed, code in enumerate(expansions(row)):
        for pixels in colour, grey, floats, grey / 255, np.stack([floats, 1 - floats]):
            where = f"{code}, {pixels.dtype} {pixels.shape}"
            (ours, after), (theirs, expected) = (
                run(f, vision, code, f.tensor(pixels), seed) for f, vision in BOTH
            )
            assert after == expected, where
            if row in MOVES:
                assert_same(described(ours), described(theirs), 1e-12, where)
                continue
            ours, theirs = ours.numpy(), theirs.numpy()
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), where
            # A byte may round the other way, and later steps of a jitter magnify that.
            rounding = 2e-5 if pixels.dtype.kind == "f" else 4 if "Jitter" in code else 1
            wrong = (abs(ours.astype(float) - theirs) > rounding).any(-3)
            # So may a rotated point that lies half way between two pixels.
            ties = 2 if "otat" in code and "NEAREST" in code else 0
            assert wrong.sum() <= ties, where


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA", "LA", "P", "1", "F", "I", "CMYK"])
def test_to_tensor(mode):
    ours, theirs = (vision.transforms.ToTensor()(PHOTO.convert(mode)) for _, vision in BOTH)
    assert_same(described(ours), described(theirs), 1e-12)


@pytest.mark.parametrize(
    ("shape", "dtype", "mode"),
    [((c, 5, 7), dtype, None) for c in (1, 2, 3, 4) for dtype in ("u1", "f4", "f8")]
    + [((5, 7), "f4", "F"), ((5, 7), "i4", None), ((3, 5, 7), "u1", "HSV")],
)
def test_to_pil_image(shape, dtype, mode):
    pixels = (np.random.default_rng(0).random(shape) * (1 if "f" in dtype else 256)).astype(dtype)
    for make in (lambda f: f.tensor(pixels)), lambda _: pixels.T:
        assert_same(*(plain(v.transforms.ToPILImage(mode)(make(f))) for f, v in BOTH), 1e-12)


@pytest.mark.parametrize("shape", [(5, 1, 6, 7), (3, 3, 6, 7), (3, 6, 7), (6, 7)])
@pytest.mark.parametrize("options", [{}, {"nrow": 2, "normalize": True}, {"pad_value": 1}])
def test_save_image(shape, options):
    files = io.BytesIO(), io.BytesIO()
    for (framework, vision), file in zip(BOTH, files):
        framework.manual_seed(0)
        images = framework.rand(shape, requires_grad=True) * 2 - 0.5
        vision.utils.save_image(images, file, "png", **options)
    assert files[0].getvalue() == files[1].getvalue()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("pictures")
    names = [
        "b.JPG",
        "a.png",
        "Z.jpeg",
        "in/c.bmp",
        "in-2/d.TIFF",
        "in/in/e.webp",
        "10.png",
        "2.png",
    ]
    modes = ["CMYK", "RGBA", "L", "P", "RGB", "RGB", "1", "LA"]
    for size, folder in enumerate(["dogs", "Cats", "é x"]):
        for i, (name, mode) in enumerate(zip(names, modes)):
            (root / folder / name).parent.mkdir(parents=True, exist_ok=True)
            PHOTO.resize((40 + 150 * size, 300 - 31 * i)).convert(mode).save(root / folder / name)
        (root / folder / "Thumbs.db").write_text("no picture")
    return root


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "steps",
    [
        "T.Resize(20), T.CenterCrop(16), T.ToTensor(), T.Normalize([0.4, 0.5, 0.6], [0.2] * 3)",
        "T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.ColorJitter(1, 1), T.ToTensor()",
        "T.Resize(20), T.Pad(1), T.RandomRotation(9), T.RandomCrop(9), T.Grayscale(), T.ToTensor()",
        "T.RandomRotation(40, expand=True), T.RandomCrop(30), T.ToTensor()",
        "T.Resize(20), T.RandomCrop(16), T.ToTensor(), lambda x: x + torch.rand(1)",
    ],
)
def test_an_epoch_of_a_folder(root, steps, workers):
    outcomes = []
    for framework, vision in BOTH:
        transform = eval(f"T.Compose([{steps}])", {"T": vision.transforms, "torch": framework})
        pictures = vision.datasets.ImageFolder(root, transform)
        framework.manual_seed(3)
        batches = list(framework.utils.data.DataLoader(pictures, 7, True, num_workers=workers))
        facts = [pictures.classes, pictures.class_to_idx, pictures.imgs, pictures.targets]
        outcomes.append(described([facts, batches, framework.rand(1)]))
    assert_same(*outcomes, 1e-12)
