import argparse
import dataclasses
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from minigrad import lab
from minigrad.commands import lab as command
from minigrad.lab import experiments, runner

FINDINGS_TOOL = Path(__file__).parents[2] / "tools" / "findings.py"


def minigrad_lab(*words):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args([str(word) for word in words]))


@pytest.fixture(scope="module")
def everything(small_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    assert minigrad_lab("all", "--quick", "--steps", 2, "--data", small_data, "--out", out) == 0
    return out


@pytest.mark.parametrize("name", lab.NAMES)
def test_all_runs_each_experiment_on_its_stored_settings(everything, name):
    result = lab.Result.load(everything / f"{name}.json")
    assert result.checks and not result.searches
    assert result.tuned == runner.stored_settings()["mnist"].get(name, {})
    assert result.tuned.keys() == runner.stored_settings()["fashion-mnist"].get(name, {}).keys()
    assert result.answer and result.answer != result.summary
    assert "Quick run" in " ".join(repr(result).split()) and "500 + 100" in repr(result)
    assert (everything / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_index_is_self_contained(everything):
    page = (everything / "index.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:src|href)="([^",]*)', page)
    assert links == [f"#{name}" for name in lab.NAMES] + ["data:image/png;base64"] * len(lab.NAMES)
    assert "Quick run" in page and "have finished" not in page


def findings(*words):
    runpy.run_path(FINDINGS_TOOL)["main"]([str(word) for word in words])


def test_the_findings_page_refuses_a_quick_run(everything, tmp_path, capsys):
    with pytest.raises(SystemExit):
        findings(everything, everything, "--root", tmp_path)
    assert "Quick run" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_findings_page_and_the_readme_get_every_verdict(everything, tmp_path, monkeypatch):
    def load(path, load=lab.Result.load):
        result = dataclasses.replace(load(path), caveat="")
        result.png = path.with_suffix(".png").read_bytes()  # not to draw it again
        return result

    monkeypatch.setattr(lab.Result, "load", load)
    (tmp_path / "README.md").write_text("head\n<!-- verdicts -->\nstale\n<!-- verdicts -->\nfoot")
    findings(everything, everything, everything, "--root", tmp_path)
    readme, page = ((tmp_path / f).read_text("utf-8") for f in ("README.md", "docs/findings.md"))
    assert readme.startswith("head") and readme.endswith("foot") and "stale" not in readme
    assert "0 go from holding to failing" in page
    for name in lab.NAMES:
        result = load(everything / f"{name}.json")
        assert re.search(rf"#{name}\) \|.*\| {result.verdict} \| {result.verdict} \|", readme)
        assert f"**{result.answer}** {result.summary}" in page
        assert (tmp_path / "docs" / "figures" / f"{name}.png").exists()


def test_an_interrupted_run_keeps_what_it_finished(small_data, tmp_path, monkeypatch):
    def interrupt(bench):
        raise KeyboardInterrupt

    monkeypatch.setattr(experiments.load(lab.NAMES[1]), "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        minigrad_lab("all", "--quick", "--steps", 2, "--data", small_data, "--out", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"mnist.json", "mnist.png", "index.html"}
    assert f"Only 1 of {len(lab.NAMES)}" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_without_matplotlib_there_is_still_a_table(small_data, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert (
        minigrad_lab("mnist", "--quick", "--steps", 2, "--data", small_data, "--out", tmp_path) == 0
    )
    printed = capsys.readouterr().out
    assert "test accuracy" in printed and "pip install matplotlib" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["mnist.json"]


def test_tune_searches_again_and_writes_what_it_found(small_data, tmp_path):
    for name in "inference", "smoothness":
        minigrad_lab(name, "--tune", "--steps", 2, "--data", small_data, "--out", tmp_path)
    tuned = json.loads((tmp_path / "tuned.json").read_bytes())["mnist"]
    for name in "inference", "smoothness":
        result = lab.Result.load(tmp_path / f"{name}.json")
        assert result.searches and tuned[name] == result.tuned


def test_list(capsys):
    assert minigrad_lab("--list") == 0
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names == [*lab.NAMES, "all"]


@pytest.mark.parametrize(
    ("words", "error", "message"),
    [
        (["--steps", 0], ValueError, "steps must be at least 1"),
        (["--seed", -1], ValueError, "seed must be from 0"),
        (["--data", "nowhere"], OSError, "nowhere"),
        (["--out", __file__], OSError, "test_command.py"),
    ],
)
def test_bad_options_are_refused(words, error, message, tmp_path):
    with pytest.raises(error, match=message):
        minigrad_lab("mnist", "--out", tmp_path, *words)


def test_importing_the_command_loads_nothing_heavy():
    code = "import sys, minigrad.commands.lab; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "tqdm", "pooch", "safetensors"} & set(loaded)


OWN = """
from minigrad import lab, nn
from neighbour import WIDTH

ARMS = {"wide": lambda: lab.mlp(nn.ReLU(), depth=1), "thin": lambda: nn.Linear(784, WIDTH)}
"""


@pytest.fixture
def own_file(tmp_path):
    def write(text):
        (tmp_path / "neighbour.py").write_text("WIDTH = 10")
        (tmp_path / "my file.py").write_text(OWN + text)
        return tmp_path / "my file.py"

    return write


def test_a_file_with_a_run_is_an_experiment(own_file, small_data, tmp_path):
    path = own_file("def run(bench):\n    return lab.compare(ARMS, bench)")
    assert minigrad_lab(path, "--quick", "--steps", 5, "--data", small_data, "--out", tmp_path) == 0
    result = lab.Result.load(tmp_path / "my file.json")
    assert result.answer.startswith("wide ") and result.settings["steps"] == 5
    assert (tmp_path / "my file.png").exists()


def test_a_script_has_each_of_its_comparisons_saved(own_file, small_data, tmp_path, monkeypatch):
    monkeypatch.setenv("MINIGRAD_DATA", str(small_data))
    monkeypatch.setattr(lab.Result, "png", None)
    path = own_file("for seed in 0, 10:\n    lab.compare(ARMS, 'mnist', steps=1, seed=seed)")
    assert minigrad_lab(path, "--out", tmp_path / "out") == 0
    assert {p.name for p in tmp_path.glob("out/*")} == {"wide-vs-thin.json", "wide-vs-thin-2.json"}
    with pytest.raises(ValueError, match="no run.* for --quick"):
        minigrad_lab(path, "--quick", "--out", tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"), [("", "neither defines run"), ("def run(bench): pass", "must return")]
)
def test_a_file_that_is_no_experiment_is_refused(own_file, small_data, tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        minigrad_lab(own_file(text), "--out", tmp_path)
