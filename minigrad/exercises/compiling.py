"""Compiling a student's Cython, with the compiler and the flags of our own kernels."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from minigrad._kernels import kernels
from minigrad.exercises.parts import Hint

NEEDS = ["Cython", "setuptools", *["ziglang"] * (os.name == "nt")]
MOST_LINES = 25  # of a compiler's complaints


def build(file: Path, folder: Path) -> Path:
    """Make the module `kernel` in an empty folder, or raise a Hint with the errors."""
    if missing := [name for name in NEEDS if not importlib.util.find_spec(name)]:
        raise ValueError(
            f"this exercise needs {' and '.join(missing)}. Install minigrad-bn again with its "
            'extra, as in: pip install "./NAME.whl[exercises]", or in a clone ".[exercises]"'
        )
    shutil.copyfile(file, folder / file.name)
    options = "--line-directives", "--module-name", "kernel", "-o", "kernel.c"
    if complaint := _run(folder, "cython", "--fast-fail", *options, "--", file.name):
        excerpt, _, message = complaint.rpartition("-" * 60)
        message = re.sub(r":(\d+):\d+:", r", line \1:", message.strip(), count=1)
        if "Compiler crash" in message:  # pages of Cython's own insides follow
            message = (
                f"{message.partition('Compiler crash')[0]}Cython cannot translate this line. "
                "Does it do arithmetic on a whole view? Take one element at a time, as in v[j]."
            )
        raise Hint(excerpt.rpartition("...\n")[2] + "\n", message)
    if complaint := _run(folder, "minigrad.exercises.compiling"):
        lines = complaint.splitlines()
        if theirs := [line for line in lines if line.startswith((file.name, "lld-link:"))]:
            raise Hint("The C compiler says:\n" + "\n".join(theirs[:MOST_LINES]))
        raise Hint(
            "\n".join(lines[-MOST_LINES:]) + "\n",
            "Cython accepts your file, but no C compiler could build it. On macOS, run "
            "`xcode-select --install`. On Linux, install GCC and Python's headers.",
        )
    return folder / f"kernel{sysconfig.get_config_var('EXT_SUFFIX')}"


def _run(folder: Path, *module: str) -> str:
    """All that a Python module prints, if it fails."""
    command = sys.executable, "-P", "-X", "utf8", "-m", *module
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    printed = done.stdout.decode("utf-8", "replace").replace("\r\n", "\n")
    return (printed or f"{module[0]} failed") if done.returncode else ""


if __name__ == "__main__":  # kernel.c, in this folder, for the vectors that minigrad uses here
    from setuptools import setup

    from minigrad._kernels import toolchain

    flags = toolchain.BUILDS[kernels.build][1]
    setup(
        ext_modules=[toolchain.extension("kernel", Path("kernel.c"), flags)],
        cmdclass={"build_ext": toolchain.Build},
        script_args=["--quiet", "build_ext", "--inplace"],
    )
