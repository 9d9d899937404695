"""How Cython's C is compiled: for the kernels by setup.py, and for a student's by `minigrad check`.

setup.py runs this file before there is a minigrad to import, so it imports none of it.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import numpy
from setuptools import Extension
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

PLATFORM = sysconfig.get_platform()
WINDOWS = PLATFORM.startswith("win")
SYSTEM_DLLS = "ucrtbase", "kernel32", "ntdll"  # of Windows
PORTABLE = os.environ.get("MINIGRAD_PORTABLE") == "1"

# name: (bytes in a vector, compiler flags)
BUILDS: dict[str, tuple[int, list[str]]] = {"baseline": (0 if PORTABLE else 16, [])}
if PLATFORM.endswith(("x86_64", "amd64")) and not PORTABLE:
    BUILDS["avx2"] = (32, ["-mavx2", "-mfma"])
    BUILDS["avx512"] = (64, ["-mavx512f", "-mavx512dq", "-mfma", "-mprefer-vector-width=512"])

# Nothing here reorders arithmetic: the flags only let loops with sqrt or a branch vectorise.
GNU_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
GNU_FLAGS += ["-fno-wrapv", "-ffp-contract=fast"]
GNU_FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]  # tiles need inlining
if "zig" in os.environ.get("CC", ""):
    GNU_FLAGS += ["-Xclang", "-O3", "-fomit-frame-pointer"]  # `zig cc` reads a plain -O3 as -O2
GNU_FLAGS += shlex.split(os.environ.get("CFLAGS", ""))  # the user's come last, and so win


def extension(name: str, source: Path, flags: Sequence[str] = (), **macros: object) -> Extension:
    macros["NPY_NO_DEPRECATED_API"] = "NPY_2_0_API_VERSION"
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[source.parent.as_posix(), numpy.get_include()],
        define_macros=[(key, str(value)) for key, value in macros.items()],
        extra_compile_args=[] if WINDOWS and PORTABLE else [*GNU_FLAGS, *flags],
    )


class ZigBuild(build_ext):  # type: ignore[misc]
    """For Windows, where MSVC has no vector types. pip brings Zig, which holds Clang and LLD.

    This calls those two directly. `zig cc` would first compile a C runtime that the kernels do
    not need, into a cache that it cannot lock under Wine, where this build is tested.
    """

    def build_extensions(self) -> None:
        import ziglang

        self.home, self.temp = Path(ziglang.__file__).parent, Path(self.build_temp)
        self.temp.mkdir(parents=True, exist_ok=True)
        cpu, machine = ("aarch64", "arm64") if "arm64" in PLATFORM else ("x86_64", "i386:x86-64")
        self.clang: list[str | Path] = [
            "clang",
            f"--target={cpu}-windows-gnu",
            "-nostdinc",
            "-DNDEBUG",
        ]
        self.clang += ["-DMS_WIN64="]  # older Pythons define it only for MSVC
        # Clang would merge a sin and a cos into sincos, which Windows lacks.
        self.clang += ["-fno-builtin-sin", "-fno-builtin-sinf"]
        for headers in "lib/include", "lib/libc/include/any-windows-any":
            self.clang += ["-isystem", self.home / headers]
        # The linker needs a list of the functions to take from each of the system's DLLs.
        lists = self.home / "lib/libc/mingw"
        source, listed = lists / "lib-common/ucrtbase.def.in", self.temp / "ucrtbase.def"
        flags = "-E", "-P", "-w", "-xc", f"-I{lists / 'def-include'}"
        self.zig(*self.clang, *flags, source, "-o", listed)
        (self.temp / "kernel32.def").write_text("EXPORTS SwitchToThread")
        (self.temp / "ntdll.def").write_text("EXPORTS __chkstk")  # it grows the stack
        for name in SYSTEM_DLLS:
            files = "-d", self.temp / f"{name}.def", "-l", self.temp / f"{name}.lib"
            self.zig("dlltool", "-m", machine, "-D", f"{name}.dll", *files)
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        part, output = self.temp / f"{ext.name}.obj", Path(self.get_ext_fullpath(ext.name))
        output.parent.mkdir(parents=True, exist_ok=True)
        flags = [f"-D{name}={value}" for name, value in ext.define_macros] + ext.extra_compile_args
        flags += [f"-I{folder}" for folder in ext.include_dirs + self.include_dirs]
        self.zig(*self.clang, *flags, "-c", *ext.sources, "-o", part)
        flags = ["-dll", "-noentry", "-noimplib", "-alternatename:___chkstk_ms=__chkstk"]
        flags += ["-alternatename:vsnprintf=PyOS_vsnprintf"]  # memoryviews call it; no DLL has it
        flags += [f"-libpath:{folder}" for folder in (self.temp, *self.library_dirs)]
        libraries = [
            f"{name}.lib" for name in (*SYSTEM_DLLS, "python{}{}".format(*sys.version_info))
        ]
        self.zig("lld-link", *flags, part, *libraries, f"-out:{output}")

    def zig(self, *arguments: str | Path) -> None:
        if subprocess.call([sys.executable, "-m", "ziglang", *arguments]):
            raise CompileError("Zig's compiler or linker failed")


Build = ZigBuild if WINDOWS and not PORTABLE else build_ext
