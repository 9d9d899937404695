"""Each script in lessons/ prints the same under `python` with PyTorch and under `minigrad run`,
and the very same if it is compiled."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minigrad

LESSONS = ["cnn", "characters", "resnet", "frozen_batch_norm", "gradient_penalty"]
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]\d+)?")


def output(folder, *arguments, **variables):
    environment = {**os.environ, **variables, "PYTHONPATH": str(Path(minigrad.__file__).parents[1])}
    command = [sys.executable, *arguments]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "runs plainly" not in result.stderr.replace(
        "runs plainly, not compiled: it has a hook", ""
    )
    return result.stdout


@pytest.mark.parametrize("lesson", LESSONS)
def test_lesson(lesson, tmp_path):
    script = Path(__file__).with_name("lessons") / f"{lesson}.py"
    ours, theirs = output(tmp_path, "-m", "minigrad", "run", script), output(tmp_path, script)
    assert output(tmp_path, "-m", "minigrad", "run", script, COMPILE="1") == ours
    assert NUMBER.sub("#", ours) == NUMBER.sub("#", theirs)
    ours, theirs = (np.array(NUMBER.findall(text), float) for text in (ours, theirs))
    assert len(theirs) > 20
    np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-6)
