"""Imports run one way, down the table of docs/architecture.md."""

import ast
import graphlib
import re
from pathlib import Path

import minigrad

PACKAGE = Path(minigrad.__file__).parent
PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
LAYERS = re.findall(r"(?m)^\| `(\w+)/` \|", PAGE)


def module_name(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in PACKAGE.rglob("*.py")}


def imports(node):
    """Of minigrad's modules, inside functions too, but not those for annotations alone."""
    if isinstance(node, ast.ImportFrom):
        for name in (f"{node.module}.{alias.name}" for alias in node.names):
            yield name if name in MODULES else node.module
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


GRAPH = {
    name: set(imports(ast.parse(path.read_bytes()))) & MODULES.keys()
    for name, path in MODULES.items()
}


def test_the_table_lists_every_folder():
    assert set(LAYERS) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert {path.name for path in PACKAGE.glob("*.py")} == {"__init__.py", "__main__.py"}


def test_no_layer_imports_one_above_it():
    def depth(module):
        """The package's own __init__ gathers the layers from vision down."""
        layer = [*module.split("."), "vision"][1]
        return -1 if layer == "__main__" else LAYERS.index(layer)

    assert not [(a, b) for a in GRAPH for b in GRAPH[a] if depth(b) < depth(a)]


def test_no_import_goes_round_in_a_circle():
    # The lab's experiments are written as a user's are, against the lab that lists them.
    graph = {name: used for name, used in GRAPH.items() if ".experiments." not in name}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)
