#!/bin/bash
# Build wheels for x86-64 Windows and Linux, on Linux. Zig compiles both.
#
#     tools/wheels.sh                            for the newest Python of each system
#     tools/wheels.sh windows-3.12 linux-3.12    for these
#
# They go into wheelhouse/, or $WHEELHOUSE.
set -euo pipefail
source "$(dirname "$0")/toolchains.sh"
WHEELHOUSE=$(realpath "${WHEELHOUSE:-$REPOSITORY/wheelhouse}")

bdist_wheel() { "$PYTHON" -W ignore setup.py -q bdist_wheel -d "$WHEELHOUSE" "$@"; }

linux() {  # against glibc 2.28, as NumPy's wheels are
    local cc="$PYTHON -m ziglang cc -target x86_64-linux-gnu.2.28"
    CC=$cc LDSHARED="$cc -shared -s" bdist_wheel --plat-name manylinux_2_28_x86_64
}

windows() {  # VERSION. setup.py is told that it runs on Windows, and given that system's headers.
    local python=$WORK/windows-$1 numpy=$WORK/windows-$1-numpy
    windows_python "$1"
    once "$numpy" windows_packages "$1" install --target "$numpy" numpy
    printf '[build_ext]\nlibrary_dirs=%s\n' "$python/libs" > windows.cfg
    _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.cp${1/./}-win_amd64.pyd \
        DIST_EXTRA_CONFIG=windows.cfg CFLAGS="'-I$python/include' '-I$numpy/numpy/_core/include'" \
        bdist_wheel
}

[ $# -gt 0 ] || set -- "windows-$NEWEST_WINDOWS_PYTHON" "linux-$NEWEST_PYTHON"
for wheel; do
    [[ $wheel =~ ^(windows|linux)-3\.[0-9]+$ ]] || { echo "Name wheels like windows-3.12" && exit 2; }
done
for wheel; do
    system=${wheel%-*} version=${wheel#*-}
    builder "$version"
    PYTHON=$WORK/builder-$version/bin/python
    # A copy, so that nothing compiled for this machine gets in.
    copy=$WORK/wheel-$wheel
    rm -rf "$copy" && mkdir "$copy"
    tar -cC "$REPOSITORY" --exclude '*.c' --exclude '*.so' --exclude '*.pyd' \
        minigrad setup.py pyproject.toml README.md LICENSE | tar -xC "$copy"
    (cd "$copy"; "$system" "$version")
done
ls "$WHEELHOUSE"/*.whl
