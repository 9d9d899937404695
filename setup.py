"""Compile the kernels: one Cython source, once for each instruction set and dtype.

MINIGRAD_PORTABLE=1 builds plain C for any compiler, with one lane and one thread.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

KERNELS = Path("minigrad/_kernels")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}
PLATFORM = sysconfig.get_platform()
WINDOWS = PLATFORM.startswith("win")
PORTABLE = os.environ.get("MINIGRAD_PORTABLE") == "1"

# name: (bytes in a vector, compiler flags)
BUILDS = {"baseline": (0 if PORTABLE else 16, [])}
if PLATFORM.endswith(("x86_64", "amd64")) and not PORTABLE:
    BUILDS["avx2"] = (32, ["-mavx2", "-mfma"])
    BUILDS["avx512"] = (64, ["-mavx512f", "-mavx512dq", "-mfma", "-mprefer-vector-width=512"])

# Nothing here reorders arithmetic: the flags only let loops with sqrt or a branch vectorise.
GNU_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
GNU_FLAGS += ["-fno-wrapv", "-ffp-contract=fast"]
GNU_FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]  # tiles need inlining
if WINDOWS or "zig" in os.environ.get("CC", ""):
    GNU_FLAGS += ["-Xclang", "-O3", "-fomit-frame-pointer"]  # Zig reads a plain -O3 as -O2
GNU_FLAGS += shlex.split(os.environ.get("CFLAGS", ""))  # the user's come last, and so win


def extension(name: str, source: Path, flags: list[str], **macros: object) -> Extension:
    macros["NPY_NO_DEPRECATED_API"] = "NPY_2_0_API_VERSION"
    return Extension(
        f"minigrad._kernels.{name}",
        [source.as_posix()],
        include_dirs=[KERNELS.as_posix(), numpy.get_include()],
        depends=[path.as_posix() for path in KERNELS.glob("*.[ch]")],
        define_macros=[(key, str(value)) for key, value in macros.items()],
        extra_compile_args=[] if WINDOWS and PORTABLE else GNU_FLAGS + flags,
    )


def loops(build: str, bits: int) -> Extension:
    name = f"{build}_float{bits}"
    # Each build includes the same C from a file of its own, to get its own object file.
    source = KERNELS / f"{name}.c"
    if not source.exists():
        source.write_text(f'#define PyInit_loops PyInit_{name}\n#include "loops.c"\n')
    vector_bytes, flags = BUILDS[build]
    return extension(name, source, flags, REAL_BITS=bits, VECTOR_BYTES=vector_bytes)


class ParallelBuild(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()


class ZigBuild(ParallelBuild):
    """MSVC has no vector types. pip brings Zig, which holds a Clang and needs no Visual Studio."""

    def build_extension(self, ext: Extension) -> None:
        part, library = (Path(self.build_temp, ext.name + suffix) for suffix in (".obj", ".dll"))
        output = Path(self.get_ext_fullpath(ext.name))
        for folder in part.parent, output.parent:
            folder.mkdir(parents=True, exist_ok=True)
        flags = ["-DNDEBUG", "-DMS_WIN64="]  # older Pythons define the second only for MSVC
        flags += [f"-D{name}={value}" for name, value in ext.define_macros] + ext.extra_compile_args
        flags += [f"-I{folder}" for folder in ext.include_dirs + self.include_dirs]
        self.zig(*flags, "-c", *ext.sources, "-o", part)
        # Linking without those flags lets all builds share one C runtime, which Zig has to compile.
        flags = [f"-L{folder}" for folder in self.library_dirs if os.path.isdir(folder)]
        flags += ["-shared", "-O3", "-s", "-lpython{}{}".format(*sys.version_info)]
        self.zig(part, *flags, "-o", library)
        self.copy_file(str(library), str(output))

    def zig(self, *arguments: str | Path) -> None:
        target = "aarch64-windows-gnu" if PLATFORM.endswith("arm64") else "x86_64-windows-gnu"
        if subprocess.call([sys.executable, "-m", "ziglang", "cc", "-target", target, *arguments]):
            raise CompileError(
                "Zig could not compile the kernels. Install a wheel of minigrad-bn instead, or set "
                "MINIGRAD_PORTABLE=1 (in PowerShell: $env:MINIGRAD_PORTABLE=1) and try again. That "
                "needs Visual Studio's C compiler, and gives kernels that are several times slower."
            )


cythonize([(KERNELS / "*.pyx").as_posix()], compiler_directives=DIRECTIVES)
runtime = extension(
    "runtime", KERNELS / "runtime.c", [], THREADS=int(not PORTABLE), BUILDS=len(BUILDS)
)
setup(
    ext_modules=[loops(build, bits) for build in BUILDS for bits in (32, 64)] + [runtime],
    cmdclass={"build_ext": ZigBuild if WINDOWS and not PORTABLE else ParallelBuild},
)
