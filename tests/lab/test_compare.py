import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas
import pytest
from PIL import Image

import minigrad
from minigrad import lab, nn, optim
from minigrad.lab import comparison
from minigrad.utils.data import TensorDataset
from minigrad.vision import datasets

EXAMPLES = Path(__file__).parents[2] / "examples"
WINES = pandas.read_csv(EXAMPLES / "wine.csv")
X, Y = WINES.drop(columns="cultivar"), WINES["cultivar"]
CODES = Y.map({"A": 1, "B": 2, "C": 3}).to_numpy()


def arms(outputs=3, inputs=13):
    return {
        "BN": lambda: nn.Sequential(nn.BatchNorm1d(inputs), nn.Linear(inputs, outputs)),
        "plain": lambda: nn.Linear(inputs, outputs),
    }


def compare(arms, data, **options):
    return lab.compare(arms, data, **{"steps": 20, "rates": [0.1]} | options)


def finals(result):
    return {arm: runs.final.tolist() for arm, runs in result.runs.items()}


@pytest.fixture(scope="module")
def on_frames():
    return compare(arms(), (X, Y))


def test_a_table_with_text_labels_gets_the_usual_result(on_frames, tmp_path):
    assert on_frames.verdict == "Supported" and repr(on_frames).startswith("BN beats plain.")
    assert "142 + 36, 3 classes ('A', 'B', 'C')" in on_frames.data
    assert set(on_frames.searches) == {"BN", "plain"} and on_frames.checks[1].margin == 5
    numbers, figure = on_frames.save(tmp_path)
    assert figure.name == "bn-vs-plain.png"
    loaded = lab.Result.load(numbers)
    assert repr(loaded) == repr(on_frames) and len(loaded.figure().axes) == 3


TENSORS = minigrad.tensor(X.to_numpy()), minigrad.tensor(CODES)
FORMS = {
    "arrays, with classes from 1": (X.to_numpy(), CODES),
    "classes as floats in a column": (X.to_numpy(), CODES[:, None].astype(float)),
    "lists": (X.to_numpy().tolist(), Y.tolist()),
    "categories, nullable columns": (X.convert_dtypes(), Y.astype("category").to_frame()),
    "tensors": TENSORS,
    "a Dataset": TensorDataset(*TENSORS),
    "a list of pairs": list(zip(X.to_numpy(), Y)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_data_gives_the_same_result(on_frames, form):
    assert finals(compare(arms(), FORMS[form])) == finals(on_frames)


def test_a_given_test_set_is_matched_by_column_and_never_tuned_on():
    train, test = (X[::2], Y[::2]), (X[1::2], Y[1::2])
    usual = compare(arms(), train, test=test)
    assert "89 + 89" in usual.data
    assert finals(compare(arms(), train, test=(test[0].iloc[:, ::-1], test[1]))) == finals(usual)
    assert compare(arms(), train, test=(test[0] * 0, test[1])).searches == usual.searches


def test_equal_arms_draw_level_and_the_callers_random_numbers_go_on(capsys):
    minigrad.manual_seed(5)
    before = minigrad.get_rng_state()
    result = compare({"a": arms()["BN"], "b": arms()["BN"]}, (X, Y))
    assert result.answer == "a draws level with b." and finals(result)["a"] == finals(result)["b"]
    assert minigrad.equal(before, minigrad.get_rng_state())
    assert "b: trained on seed 2" in capsys.readouterr().err


def test_regression_with_a_chosen_optimizer_loss_and_length():
    x = np.random.default_rng(0).normal(size=(200, 2))
    models = {
        "curved": lambda: nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 1)),
        "straight": lambda: nn.Sequential(nn.Linear(2, 1), nn.Flatten(0)),
    }
    options = {"optimizer": partial(optim.Adam, eps=1e-6), "loss": nn.MSELoss(), "batch_size": 40}
    result = compare(models, (x, abs(x[:, 0])), steps=None, epochs=10, **options)
    assert result.answer == "curved beats straight." and "regression" in result.data
    assert "Adam on MSELoss for 40 steps" in result.method
    assert result.runs["curved"].last("test_loss").max() < 0.05 and result.figure().axes


def test_the_search_goes_down_until_unscaled_regression_stops_diverging():
    result = compare(arms(1), (X, X["alcohol"].to_numpy() * X["proline"].to_numpy()), steps=40)
    assert not any(run.diverged for run in result.runs["plain"])


@pytest.mark.parametrize(("last", "loss"), [(nn.Identity, None), (nn.Sigmoid, nn.BCELoss())])
def test_one_output_for_two_classes(last, loss):
    def model():
        return nn.Sequential(arms(1)["BN"](), last())

    result = compare({"a": model, "b": model}, (X, Y == "A"), loss=loss, steps=60)
    assert np.median(result.runs["a"].final) > 90


def test_whole_numbers_reach_an_embedding():
    def model():
        return nn.Sequential(nn.Embedding(4, 3), nn.Flatten(), nn.Linear(6, 4))

    words = np.random.default_rng(0).integers(4, size=(100, 2))
    assert compare({"a": model, "b": model}, (words, words[:, 0])).runs["a"].final.min() > 90


def test_models_that_learn_nothing_get_no_verdict():
    result = compare(arms(), (X * 0, Y))
    assert result.verdict == "No verdict" and "constant guess" in result.answer


def test_a_data_set_by_name_reaches_each_model_in_its_own_shape(small_data, monkeypatch):
    monkeypatch.setenv("MINIGRAD_DATA", str(small_data))
    models = {
        "CNN": lambda: nn.Sequential(nn.Conv2d(1, 4, 7, 7), nn.Flatten(), nn.Linear(64, 10)),
        "MLP": lambda: nn.Linear(784, 10),
    }
    result = compare(models, "mnist", steps=10)
    assert "500 + 100" in result.data and all(min(each) > 30 for each in finals(result).values())


def write_pictures(root, sizes, count=15):
    for name, colour in {"grüne": (0, 200, 0), "red $1 $2": (200, 0, 0)}.items():
        (root / name).mkdir(parents=True)
        for index in range(count):
            Image.new("RGB", sizes[index % len(sizes)], colour).save(root / name / f"{index}.png")
    return root


@pytest.mark.parametrize(
    ("sizes", "shape"),
    [([(8, 6)], (3, 6, 8)), ([(8, 6), (5, 5)], (3, 32, 32)), ([(99, 70)], (3, 32, 32))],
)
def test_a_folder_of_pictures(tmp_path, sizes, shape):
    def model():
        return nn.Sequential(nn.Conv2d(3, 2, shape[1:]), nn.Flatten())

    result = compare({"a": model, "b": model}, write_pictures(tmp_path, sizes), steps=5)
    assert "24 + 6, 2 classes ('grüne'" in result.data and min(finals(result)["a"]) == 100


def test_pictures_that_are_split_already_or_come_as_a_dataset(tmp_path):
    train, test = (write_pictures(tmp_path / name, [(2, 2)]) for name in ("train", "val"))
    models = {"$a$ \\frac": lambda: nn.Linear(12, 2), "_b <i>": lambda: nn.Linear(12, 2)}
    result = compare(models, str(tmp_path), steps=5)
    assert "30 + 30" in result.data and "<i>" not in result._repr_html_()
    assert len(result.figure().axes[0].get_legend().get_texts()) == 2
    again = compare(models, datasets.ImageFolder(train), test=datasets.ImageFolder(test), steps=5)
    assert finals(again) == finals(result)


SHARED = nn.Linear(13, 3)
HOLE = WINES.index != 7
BAD = {
    "'nan' in row 7, column 'ash'": {"data": (X.assign(ash=X["ash"].where(HOLE)), Y)},
    "'nan' in row 7, column 'hue'": {
        "data": (X.assign(hue=X["hue"].where(HOLE)).convert_dtypes(), Y)
    },
    "column 'name': inputs must be numbers": {"data": (X.assign(name="Barolo"), Y)},
    "'1e\\+300' in row 0": {"data": (np.full((178, 13), 1e300), Y)},
    "label in row 7 of data is missing": {"data": (X, Y.where(HOLE))},
    "label in row 1 of data is missing": {"data": (X, ["A", float("nan")] * 89)},
    "178 inputs but 177 labels": {"data": (X, Y[1:])},
    "different orders": {"data": (X, Y[::-1])},
    "among the inputs": {"data": (X, X["magnesium"])},
    "every training label is 'A'": {"data": (X[:50], Y[:50])},
    "at least 20 training": {"data": (X[::20], Y[::20])},
    "has no inputs": {"data": (X[:0], Y[:0])},
    "must be a pair": {"data": WINES},
    "pandas.read_csv": {"data": EXAMPLES / "wine.csv"},
    "example 1 has the shape": {"data": [(np.zeros(n + 1), n) for n in range(30)]},
    "example 0 of data is not a pair": {"data": TensorDataset(TENSORS[0])},
    "4 classes.* only 3 outputs": {"data": (X, Y.where(WINES.index > 3, "a"))},
    "have fractions": {"data": (X, CODES / 2)},
    "labels of shape \\(2,\\)": {"data": (X, np.c_[CODES, CODES])},
    "no training example has the label 'C'": {"data": (X[:130], Y[:130]), "test": (X, Y)},
    "columns \\['ash'\\]": {"test": (X.drop(columns="ash"), Y)},
    "text of shape .* but numbers": {"test": (X, CODES)},
    "for regression pass loss": {"arms": arms(1), "data": (X, CODES)},
    "'BN' cannot take examples of shape \\(13,\\)": {"arms": arms(inputs=12)},
    "as many outputs": {"arms": arms() | {"wide": arms(4)["BN"]}},
    "at least two arms": {"arms": {"one": arms()["BN"]}},
    "makes a new model": {"arms": arms() | {"made": SHARED}},
    "reuses a layer": {"arms": arms() | {"old": lambda: nn.Sequential(SHARED)}},
    "cannot train with this loss": {"loss": nn.CrossEntropyLoss(reduction="none")},
    "must make an optimizer": {"optimizer": "adam"},
    "steps or epochs": {"epochs": 1},
    "batch_size must be at least 1": {"batch_size": 0},
    "rates must be positive": {"rates": [0]},
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_is_refused_before_any_training(cause, monkeypatch):
    monkeypatch.setattr(comparison, "train", lambda *_, **__: pytest.fail("it trained"))
    with pytest.raises((ValueError, TypeError), match=cause):
        compare(**{"arms": arms(), "data": (X, Y)} | BAD[cause])


@pytest.mark.parametrize("name", ["compare_on_a_table.py", "compare_on_pictures.py"])
def test_the_examples_run(name, tmp_path, monkeypatch, capsys):
    real = lab.compare
    brief = {"steps": 3, "epochs": None, "rates": [0.01]}
    monkeypatch.setattr(lab, "compare", lambda *args, **options: real(*args, **options | brief))
    monkeypatch.setattr("sys.argv", [name])
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / name))
    assert "Verdict: " in capsys.readouterr().out and list(tmp_path.glob("results/bn-*.png"))
