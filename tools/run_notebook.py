"""Run examples/batchnorm.ipynb from top to bottom, in an empty folder. An error fails the run.

To store new outputs: make notebook ARGS="--out examples/batchnorm.ipynb"
"""

import argparse
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).resolve().parents[1] / "examples" / "batchnorm.ipynb"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="write it with its new outputs to this file")
    out = parser.parse_args().out
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    with tempfile.TemporaryDirectory() as folder:
        place = {"metadata": {"path": folder}}
        client = NotebookClient(notebook, timeout=None, record_timing=False, resources=place)
        client.execute()
    if out:
        notebook.metadata.language_info = {"name": "python"}  # and not this machine's version
        for cell in notebook.cells:  # progress bars
            if "outputs" in cell:
                cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        nbformat.write(notebook, out)
    print(f"{NOTEBOOK.name}: ran {client.code_cells_executed} cells")


if __name__ == "__main__":
    main()
