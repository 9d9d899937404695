"""Running PyTorch code unchanged: `torch` stands for minigrad, `torchvision` for its vision."""

import importlib
import os
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, cast

_ROOTS = {"torch": "minigrad", "torchvision": "minigrad.vision"}
_VERSIONS = {"torch": "2.13.0", "torchvision": "0.28.0"}  # those that minigrad matches

# PyTorch's inner modules that scripts import from. Here their names are in the package above.
_INNER = re.compile(
    r"torch\.nn\.(parameter|modules(\.[a-z]+)?|utils\.clip_grad)"
    r"|torch\.optim\.(optimizer|sgd|adagrad|rmsprop|adadelta|adam|adamw)"
    r"|torch\.autograd\.(function|grad_mode|variable)"
    r"|torchvision\.(datasets\.mnist|transforms\.transforms)"
)


def as_torch() -> None:
    """From now on, `import torch` and `import torchvision` give minigrad. Call it first."""
    if any(isinstance(finder, _Importer) for finder in sys.meta_path):
        return
    if loaded := [name for name in _ROOTS if name in sys.modules]:
        raise RuntimeError(
            f"The real {loaded[0]} is already imported. Restart Python or the notebook's kernel, "
            "and call minigrad.as_torch() before importing it"
        )
    sys.meta_path.insert(0, _Importer())
    # A process that multiprocessing spawns inherits sys.path, but not the importer.
    sys.path.insert(0, os.path.join(os.path.dirname(__file__), "stubs"))


def outside(name: str) -> str:
    return f"{name} is outside the subset of PyTorch that minigrad implements"


def _counterpart(name: str) -> Any:
    """minigrad's module or namespace for a module of PyTorch's, or None."""
    if name in _ROOTS:
        return importlib.import_module(_ROOTS[name])
    if name == "torch.multiprocessing":
        return importlib.import_module("multiprocessing")
    parent_name, _, last = name.rpartition(".")
    parent = _counterpart(parent_name)
    if _INNER.fullmatch(name):
        return parent
    child = getattr(parent, last, None)
    is_our_module = isinstance(child, ModuleType) and child.__name__.startswith("minigrad")
    return child if is_our_module or isinstance(child, SimpleNamespace) else None


class _Importer:
    """Makes each torch module a thin front that looks its names up in minigrad's."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _ROOTS:
            return None
        if _counterpart(name) is None:
            # Given no `name=`, `from torch import x` shows this message instead of its own.
            raise ModuleNotFoundError(outside(name))
        return ModuleSpec(name, cast(Any, self), is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return ModuleType(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        ours = _counterpart(module.__name__)

        def look_up(attribute: str) -> Any:
            name = f"{module.__name__}.{attribute}"
            if _counterpart(name) is not None:
                return importlib.import_module(name)
            if attribute == "__file__" or not hasattr(ours, attribute):
                raise AttributeError(outside(name))
            setattr(module, attribute, getattr(ours, attribute))  # found directly next time
            return getattr(ours, attribute)

        public = [name for name in dir(ours) if name[0] != "_" and name != "random"]  # not Python's
        vars(module).update(__getattr__=look_up, __dir__=lambda: dir(ours), __all__=public)
        if module.__name__ in _VERSIONS:
            vars(module)["__version__"] = _VERSIONS[module.__name__]
        if module.__name__ == "torch.nn.modules.batchnorm":  # how scripts find every BN layer
            vars(module)["_BatchNorm"] = _counterpart("torch.nn").normalization.BatchNorm
