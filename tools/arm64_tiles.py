"""Compile the kernels for macOS on arm64, and check that the tile's sums stay in registers.

`tools/builds.sh macos` runs it. It compiles with Zig, and with each Clang that its arguments name.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import ziglang

HEADERS = Path(ziglang.__file__).parent / "lib/libc/include/any-darwin-any"
ZIG = f"{sys.executable} -m ziglang cc -target aarch64-macos"
CLANG = f"{{}} --target=arm64-apple-macos11 -nostdlibinc -isystem {HEADERS}"
LARGEST_TILE = 24  # sums: 6 rows of 4 vectors


def assembly(compiler):
    """Of each dtype's kernels, with setup.py's own flags."""
    settings = {
        "CC": compiler,
        "CFLAGS": f"-S -w {os.environ.get('CFLAGS', '')}",
        "LDSHARED": "true",
    }
    settings["_PYTHON_HOST_PLATFORM"] = "macosx-11.0-arm64"
    with tempfile.TemporaryDirectory() as folder:
        command = sys.executable, "setup.py", "-q", "build_ext", "-t", folder, "-b", folder
        subprocess.run(command, env=os.environ | settings, check=True)
        return {path.stem: path.read_text() for path in sorted(Path(folder).rglob("baseline*.o"))}


def tile_loops(text):
    """The instructions of each innermost loop that multiplies and adds, in the tiles' function."""
    function = re.search(r"(?ms)^\w*multiply_strip:.*?\.cfi_endproc", text)[0]
    for label, block in re.findall(r"(?ms)^(LBB\w+):(.*?)(?=^LBB|\Z)", function):
        loop = re.match(rf"(?s)(.*)\b{label}\b", re.sub(r";.*", "", block))
        if loop and "fmla" in loop[1]:
            yield [line.strip() for line in loop[1].splitlines() if line.strip()]


def spills(loop):
    """Any store, or a load of a vector from the stack."""
    return [line for line in loop if re.match(r"st|ld\w+\s+[qdsv]\d.*\[(sp|x29)", line)]


def main():
    passed = True
    for name, compiler in [("zig", ZIG), *((cc, CLANG.format(cc)) for cc in sys.argv[1:])]:
        builds = assembly(compiler)
        passed &= len(builds) == 2
        for build, text in builds.items():
            loops = list(tile_loops(text))
            sums = sorted(sum(line.startswith("fmla") for line in loop) for loop in loops)
            spilled = sum(len(spills(loop)) for loop in loops)
            print(f"{name}, {build}: loops of {sums} multiply-adds, {spilled} spills")
            passed &= LARGEST_TILE in sums and not spilled
    print("The sums stay in registers" if passed else "FAILED")
    return not passed


if __name__ == "__main__":
    sys.exit(main())
