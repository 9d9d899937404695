"""The distribution's name, and the kernel builds that this installation has."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

import minigrad
from minigrad._kernels import supported_builds

ROOT = Path(__file__).parents[1]
THE_OTHER_PROJECT = re.compile(r"""(install|uv add)( +-\S+)* +["']?minigrad(?![-\w/])|minigrad\[""")


def test_no_requirement_is_pypis_minigrad():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project = settings["project"]
    lists = *project["optional-dependencies"].values(), *settings["dependency-groups"].values()
    needs = [project["name"], *project["dependencies"], *(need for each in lists for need in each)]
    assert "minigrad" not in {re.match(r"[\w-]+", need)[0].lower() for need in needs}


def test_no_page_or_message_leads_to_pypis_minigrad():
    files = *ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.*")
    for path in *files, *Path(minigrad.__file__).parent.rglob("*.py"):
        text = path.read_text("utf-8").replace("uninstall", "")
        assert not THE_OTHER_PROJECT.search(text), path


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_every_compiled_build_that_linux_says_the_cpu_can_run_is_offered():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    for build, needs in ("avx2", {"avx2", "fma"}), ("avx512", {"avx512f", "avx512dq"}):
        compiled = any(Path(minigrad.__file__).parent.glob(f"_kernels/{build}_float32.*.so"))
        if compiled and needs <= flags:
            assert build in supported_builds()
        else:
            assert build not in supported_builds()
