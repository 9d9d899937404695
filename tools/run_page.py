"""Run the Python blocks of a Markdown page in order, in an empty folder and without the network.

A `text` block straight after one is what it must print, where "..." stands for anything. A block
under `<!-- from PATH -->` is an excerpt of that file, and is not run. The folder `data` holds the
MNIST sample. Blocks that need PyTorch run only with --with-torch.
"""

import argparse
import contextlib
import doctest
import io
import os
import re
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

FENCE = re.compile(
    r"(?:<!-- from (?P<source>\S+) -->\s*)?^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```$"
    r"(?:(?=\s*```text\n(?P<output>.*?)^ *```$))?",
    re.DOTALL | re.MULTILINE,
)


class Block(NamedTuple):
    line: int
    language: str
    code: str
    source: str | None  # the file that it quotes
    output: str | None
    needs_torch: bool


def blocks(page: Path) -> list[Block]:
    text, found = page.read_text("utf-8"), []
    for match in FENCE.finditer(text):
        code = textwrap.dedent(match["code"])
        stands_in = any("as_torch(" in each for each in (code, *(block.code for block in found)))
        uses_torch = bool(re.search(r"^[^#\n]*(import torch|from torch|\btorch\.)", code, re.M))
        needs_torch = match["language"] == "python" and uses_torch and not stands_in
        line = text.count("\n", 0, match.start("code"))
        found.append(
            Block(line, match["language"], code, *match.group("source", "output"), needs_torch)
        )
    return found


def refuse_network(event: str, arguments: Any) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("a page's code must run without the network")


def run(page: Path, with_torch: bool) -> None:
    flags, namespace = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE, {"__name__": "__main__"}
    for block in blocks(page):
        if block.language != "python" or block.source or (block.needs_torch and not with_torch):
            continue
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile("\n" * block.line + block.code, page, "exec"), namespace)
        got = printed.getvalue()
        if block.output and not doctest.OutputChecker().check_output(block.output, got, flags):
            sys.exit(f"{page}:{block.line} shows\n{block.output}but the code prints\n{got}")


def main() -> None:
    from minigrad.vision.sources import SAMPLE

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("--with-torch", action="store_true")
    args = parser.parse_args()
    page = args.page.resolve()
    sys.addaudithook(refuse_network)
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # Windows keeps open files
    with scratch as folder, contextlib.chdir(folder):
        sys.path.insert(0, folder)
        Path("data/MNIST").mkdir(parents=True)
        shutil.copy(SAMPLE, "data/MNIST/mnist.npz")
        os.environ["MINIGRAD_DATA"] = os.path.abspath("data")
        run(page, args.with_torch)


if __name__ == "__main__":
    main()
