"""Run examples/batchnorm.ipynb from top to bottom, in an empty folder. An error fails the run."""

import argparse
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).resolve().parents[1] / "examples" / "batchnorm.ipynb"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="write a copy with the outputs to this file")
    out = parser.parse_args().out
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=None, resources={"metadata": {"path": folder}})
        client.execute()
    if out:
        nbformat.write(notebook, out)
    print(f"{NOTEBOOK.name}: ran {client.code_cells_executed} cells")


if __name__ == "__main__":
    main()
