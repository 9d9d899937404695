"""Where in the user's program an op is being run, read from the call stack."""

import linecache
import os
import sys
import traceback
from typing import NamedTuple

from minigrad.engine import Op
from minigrad.nn.module import Module

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Origin(NamedTuple):
    line: str  # the innermost one that is not minigrad's
    layer: str  # the innermost module's path in the outermost, if any
    backward_of: str  # the op whose backward is running, if any

    def name(self, op: Op) -> str:
        layer = f" in layer {self.layer!r}" if self.layer else ""
        within = f" within the backward of {self.backward_of}" if self.backward_of else ""
        return op.name() + within + layer


def origin() -> Origin:
    line, backward_of, modules = "", "", []
    for frame, number in traceback.walk_stack(sys._getframe()):
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        if not line and not file.startswith(PACKAGE):
            source = linecache.getline(file, number).strip()
            line = f'\n  File "{file}", line {number}, in {function}\n    {source}'.rstrip()
        owner = frame.f_locals.get("self") if function in ("__call__", "backward") else None
        if isinstance(owner, Op):
            backward_of = owner.name()
        elif isinstance(owner, Module):
            modules.append(owner)
    named = modules[-1].named_modules() if modules else ()
    return Origin(line, next((path for path, m in named if m is modules[0]), ""), backward_of)
