"""`minigrad.compile`: record a call, and replay it as straight-line code.

Read tape, program and backward, which are the idea; then fusion, which makes a tape shorter; then
guards and compiled, which decide when a replay is right. docs/compile.md is the guide.
"""

from minigrad.compiler.compiled import compile
