import dataclasses
import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import minigrad
from minigrad import lab, nn
from minigrad.lab import experiments, runner
from minigrad.lab.experiments import covariate_shift, inference, regularization, whitening
from minigrad.vision import sources


def test_every_file_is_listed():
    files = {path.stem for path in Path(experiments.__file__).parent.glob("[a-z]*.py")}
    assert files == {name.replace("-", "_") for name in lab.NAMES}


def test_settings_from_other_data_are_used_with_a_caveat(digits, monkeypatch):
    clothes = dataclasses.replace(digits, is_sample=False)
    monkeypatch.setattr(sources, "load", lambda *_: clothes)
    monkeypatch.setattr(runner, "FULL_SIZE", (10_000, 2_000))
    monkeypatch.setattr(experiments.load("smoothness"), "STEPS", 1)
    monkeypatch.setattr(runner, "SAMPLE", "")
    stored = {"mnist": {"smoothness": {"plain": {"rate": 0.5}}}}
    monkeypatch.setattr(runner, "stored_settings", lambda: stored)
    result = lab.run("smoothness", dataset="fashion-mnist")
    assert result.tuned == {"plain": {"rate": 0.5}} and "tuned on full MNIST" in result.caveat

    stored["fashion-mnist"] = {"smoothness": {"plain": {"rate": 0.2}}}
    result = lab.run("smoothness", dataset="fashion-mnist")
    assert result.tuned == {"plain": {"rate": 0.2}} and not result.caveat


@pytest.mark.parametrize("name", ["scale-invariance", "bias-drift", "feature-scaling"])
def test_claims_that_follow_from_algebra_are_supported(name, small_data):
    assert lab.run(name, data=small_data, steps=50).verdict == "Supported"


def test_bn_learns_while_the_papers_plain_network_is_still_at_chance(small_data):
    result = lab.run("mnist", data=small_data, steps=300, quick=True)
    assert result.numbers["paper, BN"]["final"][0] > 70
    assert result.numbers["paper, plain"]["final"][0] < 25


def test_a_copied_experiment_tunes_itself_and_shows_in_a_notebook(small_data, tmp_path):
    copy = shutil.copy(experiments.load("placement").__file__, tmp_path)
    spec = importlib.util.spec_from_file_location("placement", copy)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.CLAIM = "<script>x < y</script>"
    result = lab.run(module, data=small_data, steps=2, quick=True)
    assert set(result.searches) == set(result.tuned) != set()
    assert "&lt;script&gt;x &lt; y" in result._repr_html_()
    assert all(axes.get_xlabel() for axes in result.figure().axes)


def test_a_result_with_diverged_runs_saves_as_strict_json_and_reads_back(small_data, tmp_path):
    result = lab.run("speedup", data=small_data, steps=1, quick=True)
    result.numbers["arms"]["plain x5"]["loss"] = [[float("nan")]]
    path, _ = result.save(tmp_path)
    record = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert record["numbers"]["arms"]["plain x5"]["loss"] == [[None]]
    assert repr(lab.Result.load(path)) == repr(result)


def test_grouped_batch_norm_normalises_each_group_by_itself():
    x = minigrad.randn(12, lab.WIDTH)
    y = regularization.GroupedBatchNorm(4)(x).detach().numpy()
    for first in range(3):
        group = x.numpy()[first::3]
        expected = (group - group.mean(0)) / np.sqrt(group.var(0) + 1e-5)
        np.testing.assert_allclose(y[first::3], expected, atol=1e-4)


def test_own_statistics_are_what_bn_uses_in_training(bench):
    model = lab.mlp(nn.BatchNorm1d(lab.WIDTH), nn.ReLU(), seed=0)
    lab.train(bench, model, 50, 0.3)
    own = inference.own_statistics(model, bench.test, 4)
    model.train()
    scores = np.concatenate([model(x).detach().numpy() for x, _ in bench.test.in_order(4)])
    assert own == lab.accuracy(scores, bench.test)


def test_whitening_leaves_unit_covariance():
    random = np.random.default_rng(0)
    x = (random.normal(size=(500, 5)) @ random.normal(size=(5, 5)) + 3).astype(np.float32)
    white = whitening.whitened(x, 0)(minigrad.tensor(x)).numpy()
    np.testing.assert_allclose(np.cov(white, rowvar=False), np.eye(5), atol=1e-3)


def test_no_step_means_no_shift_and_measuring_leaves_the_model_alone(bench):
    model = lab.mlp(nn.BatchNorm1d(lab.WIDTH), nn.Sigmoid(), seed=0)
    x, y = bench.train.tensors(slice(60))
    nn.functional.cross_entropy(model(x), y).backward()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    assert covariate_shift.shifts(model, x, y, 0.0, seed=0) == pytest.approx([0, 0], abs=1e-4)
    assert min(covariate_shift.shifts(model, x, y, 1.0, seed=0)) > 1e-3
    assert all(minigrad.equal(before[name], value) for name, value in model.state_dict().items())
