"""The manual's code runs, its excerpts and links hold, and its reference is complete."""

import ast
import inspect
import json
import os
import pkgutil
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import minigrad
from minigrad.engine import Aliased

ROOT = Path(__file__).parents[1]
RUNNER = ROOT / "tools" / "run_page.py"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
blocks = runpy.run_path(RUNNER)["blocks"]


def pages_with(condition):
    pages = [page for page in PAGES if any(map(condition, blocks(page)))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def python(*args):
    package = {"PYTHONPATH": str(Path(minigrad.__file__).parents[1])}
    command = [sys.executable, *args]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | package)


@pages_with(lambda block: block.language == "python" and not block.source)
def test_the_code_runs_and_prints_what_the_page_shows(page):
    if re.search(r"graph.*\.save\(", page.read_text("utf-8")) and not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    result = python(RUNNER, page)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nx = 1\n```\n\n```python\nx / 0\n```\n", 'page.md", line 6'),
        ("```python\nprint(1 + 1)\n```\n\n```text\n3\n```\n", "but the code prints\n2"),
    ],
)
def test_a_wrong_page_fails(tmp_path, text, complaint):
    (tmp_path / "page.md").write_text(text)
    result = python(RUNNER, tmp_path / "page.md")
    assert result.returncode == 1 and complaint in result.stderr


@pages_with(lambda block: block.source)
def test_excerpts_stand_in_their_files(page):
    """A line of "..." marks a cut."""
    for block in filter(lambda block: block.source, blocks(page)):
        rest = " ".join((ROOT / block.source).read_text("utf-8").split())
        for part in re.split(r"(?m)^ *\.\.\.$", block.code):
            _, found, rest = rest.partition(" ".join(part.split()))
            assert found, f"{page.name}:{block.line} quotes what {block.source} lacks:\n{part}"


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor and target.suffix == ".md":
            titles = re.findall(r"(?m)^#+ (.*)", prose(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], link


# The reference has a section for each of these, and names their members in its tables' last column.

NAMESPACES = [
    "minigrad",
    "minigrad.Tensor",
    "minigrad.autograd",
    "minigrad.nn",
    "minigrad.nn.Module",
    "minigrad.nn.functional",
    "minigrad.nn.init",
    "minigrad.nn.utils",
    "minigrad.optim",
    "minigrad.optim.lr_scheduler",
    "minigrad.optim.swa_utils",
    "minigrad.utils.data",
    "minigrad.vision.datasets",
    "minigrad.vision.sources",
    "minigrad.vision.transforms",
    "minigrad.vision.transforms.functional",
    "minigrad.vision.io",
    "minigrad.vision.utils",
    "minigrad.probe",
    "minigrad.lab",
]
INTERNAL = {*dir(Aliased), "Array", "Transform", "on_whole_batch", "check_made", "PictureFile"}


def public_names(namespace):
    def is_its_own(value):
        home = getattr(value, "__module__", None)
        if inspect.isclass(namespace):
            return True
        if hasattr(namespace, "__path__"):  # a package gathers its names from elsewhere
            return not inspect.ismodule(value) and home not in ("typing", "__future__")
        if namespace is minigrad.nn.functional and inspect.isfunction(value):
            return True
        return home == namespace.__name__

    names = {name for name in dir(namespace) if not name.startswith("_")} - INTERNAL
    return {name for name in names if is_its_own(getattr(namespace, name))}


@pytest.mark.parametrize("title", NAMESPACES)
def test_the_reference_is_complete_and_true(title):
    namespace, text = pkgutil.resolve_name(title), (ROOT / "docs/api.md").read_text("utf-8")
    section = text.split(f"# `{title}`\n")[1].split("\n#")[0]
    cells = " ".join(re.findall(r"(?m)\|([^|]*)\|$", section))
    entries = re.findall(r"`(\w+)(\([^`]*\))?`", cells)
    listed = {name for name, _ in entries}
    assert not public_names(namespace) - listed, "docs/api.md lacks these"
    assert not {name for name in listed if not hasattr(namespace, name)}, "these do not exist"
    for name, arguments in filter(all, entries):
        shown = ast.parse(f"def f{arguments}: pass").body[0].args
        real = inspect.signature(getattr(namespace, name)).parameters
        names = [argument.arg for argument in shown.args]
        assert names == [each for each in real if each != "self"][: len(names)], name
        keywords = zip([argument.arg for argument in shown.kwonlyargs], shown.kw_defaults)
        for each, default in (*zip(names[::-1], shown.defaults[::-1]), *keywords):
            assert real[each].default == ast.literal_eval(default), (name, each)


def test_the_gradient_example_finds_its_planted_mistake(tmp_path):
    example = ROOT / "examples" / "check_gradients.py"
    printed = python(example).stdout
    assert printed.count(": True\n") == 3 and "The op at fault is Normalize" in printed
    fixed = (
        example.read_text()
        .replace(") / std  # it lacks", "")
        .replace("x_hat).mean(0)\n", "x_hat).mean(0)) / std\n")
    )
    (tmp_path / "fixed.py").write_text(fixed)
    assert python(tmp_path / "fixed.py").stdout.endswith("Normalize: True\n")


def test_the_notebook_is_stored_with_the_outputs_of_one_run_from_the_top():
    cells = json.loads((ROOT / "examples" / "batchnorm.ipynb").read_bytes())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    kinds = {output["output_type"] for cell in code for output in cell["outputs"]}
    assert "execute_result" in kinds and "error" not in kinds
