"""The manual's code blocks that need PyTorch."""

import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
RUNNER = ROOT / "tools" / "run_page.py"


def test_pages_with_pytorch_in_them():
    blocks = runpy.run_path(RUNNER)["blocks"]
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    pages = [page for page in pages if any(block.needs_torch for block in blocks(page))]
    assert pages
    for page in pages:
        subprocess.run([sys.executable, RUNNER, page, "--with-torch"], check=True)
