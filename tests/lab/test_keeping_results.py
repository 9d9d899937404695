"""An earlier result survives a lesser run, and a disk that fills."""

import dataclasses
import os
import re
import subprocess
import sys

import pytest

from minigrad import lab
from minigrad.commands import main as cli
from minigrad.lab import experiments, runner
from minigrad.lab.experiments import inference
from minigrad.lab.folders import FULL_MNIST, SAMPLE, Conditions
from minigrad.lab.result import Result
from minigrad.vision import sources

FULL = Conditions(FULL_MNIST, False, None)
ON_SAMPLE, FASHION = FULL._replace(data=SAMPLE), FULL._replace(data=f"Fashion-{FULL_MNIST}")
QUICK, SHORT = FULL._replace(quick=True), FULL._replace(steps=5)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def result(small_data):
    return lab.run("scale-invariance", data=small_data)


@pytest.fixture
def brief_lab(monkeypatch, small_data, tmp_path):
    """The command, with two short experiments and no drawing."""
    monkeypatch.setattr(experiments, "NAMES", ("scale-invariance", "inference"))
    monkeypatch.setattr(inference, "STEPS", 2)
    monkeypatch.setattr(Result, "png", None)
    return lambda *words: cli.main(["lab", "--data", str(small_data), f"--out={tmp_path}", *words])


def test_the_names_of_the_data_sets(digits):
    assert SAMPLE == digits.description == sources.sample().description
    full = sources._digits("MNIST", (range(60_000), 0), (range(10_000), 0), is_sample=False)
    assert full.description == FULL_MNIST


@pytest.mark.parametrize(
    ("old", "new", "subfolder"),
    [
        (FULL, QUICK, "mnist-60000-10000-quick"),
        (FULL, SHORT, "mnist-60000-10000-steps-5"),
        (FULL, ON_SAMPLE, "mnist-sample-10000-2000"),
        (FULL, FASHION, "fashion-mnist-60000-10000"),
        (FASHION, FULL, "mnist-60000-10000"),
        (ON_SAMPLE, QUICK, "mnist-60000-10000-quick"),
        (FULL, FULL, ""),
        (SHORT, SHORT, ""),
        (SHORT, FULL, ""),
        (QUICK, ON_SAMPLE, ""),
        (ON_SAMPLE, FULL, ""),
    ],
)
def test_which_result_replaces_which(result, tmp_path, old, new, subfolder):
    for seed, conditions in enumerate([old, new]):
        each = dataclasses.replace(result, seed=seed, **conditions._asdict())
        each.png = bytes([seed])
        paths = each.save(tmp_path)
    assert {path.parent for path in paths} == {tmp_path / subfolder}
    assert Result.load(paths[0]).conditions == new
    kept = Result.load(tmp_path / paths[0].name)
    assert (tmp_path / paths[1].name).read_bytes() == bytes([kept.seed]) == bytes([not subfolder])


@pytest.mark.parametrize("lesser", ["--quick", "--steps=1"])
def test_the_index_and_the_tuned_settings_are_kept(brief_lab, tmp_path, capsys, lesser):
    assert brief_lab("all", "--tune") == 0
    before = contents(tmp_path)
    assert brief_lab("all", "--tune", lesser) == 0
    [subfolder] = filter(os.path.isdir, tmp_path.iterdir())
    assert contents(tmp_path) == before and contents(subfolder).keys() == before.keys()
    assert {"index.html", "tuned.json"} <= before.keys()
    assert str(subfolder / "index.html") in capsys.readouterr().out


def test_an_interrupted_second_run_leaves_every_result_in_the_index(
    brief_lab, tmp_path, monkeypatch
):
    def interrupt(bench):
        raise KeyboardInterrupt

    assert brief_lab("all") == 0
    monkeypatch.setattr(inference, "run", interrupt)
    assert brief_lab("all") == 130
    assert '<section id="inference">' in (tmp_path / "index.html").read_text("utf-8")


def test_a_disk_that_fills_leaves_the_earlier_result_whole(result, tmp_path):
    resource = pytest.importorskip("resource")
    result.save(tmp_path)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    later = dataclasses.replace(result, seed=1)
    later.png = bytes(2**26 + 1)  # the numbers fit, and the figure does not
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**26, limits[1]))
    try:
        with pytest.raises(OSError, match="could not save .*png"):
            later.save(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_a_caveat_names_the_data_that_the_settings_were_tuned_on(small_data, monkeypatch):
    stored = lab.run("inference", data=small_data, steps=1).caveat
    assert "1 steps" in stored and "tuned on full MNIST" in stored
    monkeypatch.setattr(runner.sources, "load", lambda *_: sources.sample())
    monkeypatch.setattr(inference, "STEPS", 1)
    monkeypatch.setattr(inference, "__package__", "")  # as a user's copy has it
    own = lab.run(inference).caveat
    assert own == f"This run tuned its settings on its own data ({SAMPLE})."


def test_the_locale_changes_nothing(small_data, tmp_path):
    out = tmp_path / "Zoë 結果"
    words = ["lab", "scale-invariance", "--data", small_data, "--out", out]
    python = [sys.executable, "-X", "warn_default_encoding", "-m", "minigrad"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*python, *words], capture_output=True, env=env, check=True)
    assert str(out / "scale-invariance.json") in done.stdout.decode("utf-8")
    assert not re.search(rb"minigrad.(lab|probe|utils|vision).*EncodingWarning", done.stderr)
