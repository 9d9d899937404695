"""Compile the kernels: one Cython source, once for each instruction set and dtype.

`python setup.py build_ext --inplace --only avx2_float32` compiles one of those builds.
MINIGRAD_PORTABLE=1 builds plain C for any compiler, with one lane and one thread.
The compiler and its flags are in minigrad/_kernels/toolchain.py.
"""

import os
import runpy
from pathlib import Path
from types import SimpleNamespace

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.errors import CompileError, OptionError

KERNELS = Path("minigrad/_kernels")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}
toolchain = SimpleNamespace(**runpy.run_path(str(KERNELS / "toolchain.py")))


def extension(name: str, made_from: str, flags: list[str], **macros: object) -> Extension:
    module = toolchain.extension(
        f"minigrad._kernels.{name}", KERNELS / f"{name}.c", flags, **macros
    )
    module.depends = [path.as_posix() for path in (KERNELS / made_from, *KERNELS.glob("*.h"))]
    return module


def loops(build: str, bits: int) -> Extension:
    name = f"{build}_float{bits}"
    # Each build includes the same C from a file of its own, to get its own object file.
    source = KERNELS / f"{name}.c"
    if not source.exists():
        source.write_text(f'#define PyInit_loops PyInit_{name}\n#include "loops.c"\n')
    vector_bytes, flags = toolchain.BUILDS[build]
    return extension(name, "loops.c", flags, REAL_BITS=bits, VECTOR_BYTES=vector_bytes)


class BuildKernels(toolchain.Build):
    user_options = [*toolchain.Build.user_options, ("only=", None, "one build, as avx2_float32")]
    only = None

    def finalize_options(self) -> None:
        if self.only:
            *builds, runtime = self.distribution.ext_modules
            by_name = {build.name.rpartition(".")[2]: build for build in builds}
            chosen = [by_name[name] for name in by_name if self.only in (name, name.split("_")[0])]
            if not chosen:
                raise OptionError(f"--only takes one of {', '.join(by_name)}, or its first word")
            self.distribution.ext_modules = [*chosen, runtime]
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def run(self) -> None:
        try:
            super().run()
        except CompileError as error:
            if not toolchain.WINDOWS or toolchain.PORTABLE:
                raise
            raise CompileError(
                "Zig could not compile the kernels. Install a wheel of minigrad-bn instead, or set "
                "MINIGRAD_PORTABLE=1 (in PowerShell: $env:MINIGRAD_PORTABLE=1) and try again. That "
                "needs Visual Studio's C compiler, and gives kernels that are several times slower."
            ) from error


cythonize([(KERNELS / "*.pyx").as_posix()], compiler_directives=DIRECTIVES)
builds = [loops(build, bits) for build in toolchain.BUILDS for bits in (32, 64)]
settings = {"THREADS": int(not toolchain.PORTABLE), "BUILDS": len(toolchain.BUILDS)}
setup(
    ext_modules=[*builds, extension("runtime", "runtime.c", [], **settings)],
    cmdclass={"build_ext": BuildKernels},
)
