"""`minigrad run lesson.ipynb`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import minigrad
from minigrad.commands.notebook import run_notebook


def code(source, *tags):
    cell = {"cell_type": "code", "metadata": {"tags": tags}, "outputs": [], "execution_count": None}
    return cell | {"source": source.splitlines(keepends=True)}


def notebook(*cells, **metadata):
    cells = [code(cell) if isinstance(cell, str) else cell for cell in cells]
    content = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 2}
    return json.dumps(content, ensure_ascii=False, indent=1).encode()


TEXT = {"cell_type": "markdown", "metadata": {}, "source": "# Lesson 1"}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "course").mkdir()
    root = str(Path(minigrad.__file__).parents[1])

    def run(content, name="lesson.ipynb", command=("-m", "minigrad")):
        (tmp_path / "course" / name).write_bytes(content)
        return subprocess.run(
            [sys.executable, *command, "run", f"course/{name}"],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": root, "MPLBACKEND": "TkAgg"},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )

    return run


def test_cells_show_what_they_print_and_their_last_values(run, tmp_path):
    (tmp_path / "course" / "beside.py").write_text("value = 3")
    (tmp_path / "course" / "code.py").write_text("print('not the standard module')")
    (tmp_path / "course" / "names.txt").write_text("emma")
    result = run(
        notebook(
            TEXT,
            "import torch, beside\nprint(__name__, beside.value, open('names.txt').read(), '∇')",
            "x = torch.ones(2, 2)\nx",
            "x + 1;",
            "",
            "print('before')\n!echo shell {beside.value}\ndisplay(x.sum())",
            "%%capture\nprint('hidden')",
            code("print('skipped')", "skip-execution"),
            "import asyncio, pickle\nclass A: pass\npickle.dumps(A())\nawait asyncio.sleep(0, 7)",
            "%time y = 5",
            "%%time\ny + 1",
        )
    )
    assert (result.stderr, result.returncode) == ("", 0)
    assert result.stdout.count("Wall time") == 2
    assert [line for line in result.stdout.splitlines() if "time" not in line] == [
        *("__main__ 3 emma ∇", "tensor([[1., 1.],", "        [1., 1.]])"),
        *("before", "shell 3", "tensor(4.)", "7", "6"),
    ]


def test_plots_open_no_window(run):
    plot = "plt.figure(figsize=(2, 1), dpi=50); plt.plot([1, 2]);"
    result = run(
        notebook(
            f"import matplotlib.pyplot as plt\n{plot}plt.show()",
            f"%matplotlib inline\n%config InlineBackend.figure_format = 'retina'\n{plot}",
            f"%matplotlib notebook\n{plot}",
            "'inline' in plt.get_backend(), plt.get_fignums()",
        )
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == "<Figure size 100x50 with 1 Axes>\n" * 3 + "(True, [])\n"


@pytest.mark.parametrize(
    "cell, shown",
    [
        ("import torch\ntorch.ones(2).fft()", ["In[2], line 2", "Tensor.fft is outside"]),
        ("x = = 1", ["SyntaxError"]),
        ("%%time\n1 / 0", ["ZeroDivisionError"]),
        ("%%capture\n1 / 0", ["ZeroDivisionError"]),
        ("%no_such_magic", ["no_such_magic"]),
        ("%run missing.py", ["missing.py"]),
    ],
)
def test_the_first_cell_that_fails_ends_the_run(run, cell, shown):
    result = run(notebook(TEXT, "print('first')", cell, "print('never')"))
    assert result.returncode == 1 and "first" in result.stdout and "never" not in result.stdout
    assert all(text in result.stderr for text in shown) and "\x1b" not in result.stderr
    assert result.stderr.endswith("lesson.ipynb stopped at In[2], its cell 3\n")


def test_a_cell_may_be_meant_to_fail_or_ask_to_exit(run):
    result = run(notebook(code("1 / 0", "raises-exception"), "import sys; sys.exit(7)", "'never'"))
    assert (result.stdout, result.returncode) == ("", 7) and "ZeroDivisionError" in result.stderr
    assert result.stderr.endswith("In[2], cell 2, asked to exit\n")


VERSION_3 = {
    "metadata": {"name": ""},
    "nbformat": 3,
    "nbformat_minor": 0,
    "worksheets": [
        {"cells": [{"cell_type": "code", "input": ["'é'"], "language": "python", "outputs": []}]}
    ],
}


@pytest.mark.parametrize(
    "name, content",
    [
        ("LESSON.IPYNB", notebook("'é'").decode().replace("\n", "\r\n").encode("utf-16")),
        ("lesson.ipynb.txt", b"\xef\xbb\xbf" + notebook("'é'")),
        ("old.ipynb", json.dumps(VERSION_3).encode()),
    ],
    ids=["UTF-16", "BOM", "version 3"],
)
def test_notebooks_as_people_save_them(run, name, content):
    result = run(content, name)
    assert (result.stdout, result.stderr, result.returncode) == ("'é'\n", "", 0)


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "damaged.*line 1"),
        (notebook("1")[:-30], r"damaged.*line \d\d"),
        (b"<!DOCTYPE html>", "not a notebook"),
        (b"[]", "not a notebook"),
        (b"{}", "not a notebook"),
        (notebook("1").replace(b'"nbformat": 4', b'"nbformat": 9'), "version 9"),
        (notebook("1").replace(b'"source"', b'"sauce"'), "damaged.*source"),
        (notebook("1").replace(b'"code"', b'"cod"'), "cell 1 has the type 'cod'"),
        (notebook(TEXT, " \n"), "no code to run"),
        (notebook("x <- 1", kernelspec={"name": "ir", "language": "R"}), "in R, not in Python"),
        (notebook("1", language_info={"name": "julia"}), "in julia"),
    ],
    ids=range(11),
)
def test_what_cannot_run_gets_its_name_and_the_cause(content, cause):
    with pytest.raises(SystemExit, match=f"lesson.ipynb .*{cause}"):
        run_notebook("lesson.ipynb", content, print)


def test_without_ipython_it_says_what_to_install(run):
    start = (
        "import sys; sys.modules['IPython'] = None; import minigrad.commands.main as m; m.main()"
    )
    result = run(notebook("1"), command=("-c", start))
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert "pip install ipython nbformat" in result.stderr
