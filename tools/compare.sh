#!/bin/bash
# Build the working tree in several ways, and time its training steps in turns.
#
#     tools/compare.sh compilers    GCC, Debian's Clang, the newest Clang and Zig's
#     tools/compare.sh windows      GCC on Linux, and the Windows wheel under Wine
#
# Further arguments go to benchmarks.compare, as in --rows SGD --builds avx2. What has been built
# is kept until the package changes, so `--rows none` only builds.
set -euo pipefail
source "$(dirname "$0")/toolchains.sh"
cd "$REPOSITORY"

version=$NEWEST_WINDOWS_PYTHON  # the same on both systems
builder "$version"
python=$WORK/builder-$version/bin/python
sources() { git ls-files -z --cached --others --exclude-standard minigrad setup.py pyproject.toml; }
builds=$WORK/compare-$(sources | xargs -0 cat | sha256sum | cut -c 1-12)

compile() {  # FOLDER CC
    mkdir -p "$1" && sources | xargs -0 cp --parents -t "$1" README.md LICENSE
    (cd "$1" && CC=$2 LDSHARED="gcc -shared" "$python" setup.py -q build_ext --inplace)
}

install_wheel() {  # FOLDER
    windows_environment "$1" &&
        WHEELHOUSE=$1/wheelhouse tools/wheels.sh "windows-$version" &&
        wine "$1/Scripts/python.exe" -m pip install -q "$1"/wheelhouse/*.whl
}

rivals=()
linux() {  # NAME CC
    once "$builds/$1" compile "$builds/$1" "$2"
    rivals+=("$1=env 'PYTHONPATH=$builds/$1' '$python'")
}

case ${1:-} in
compilers)
    conda clang clang
    linux gcc gcc
    linux clang clang
    linux new-clang "$WORK/clang/bin/clang --no-default-config --target=x86_64-linux-gnu"
    linux zig "$python -m ziglang cc -target x86_64-linux-gnu"
    ;;
windows)
    linux gcc gcc
    once "$builds/wine" install_wheel "$builds/wine"
    rivals+=("wine=env -u PYTHONPATH tools/wine '$builds/wine/Scripts/python.exe'")
    ;;
*) echo "Choose from: compilers windows" && exit 2 ;;
esac
PYTHONPATH=$builds/gcc:$REPOSITORY "$python" -P -m benchmarks.compare "${rivals[@]}" "${@:2}" 2>&1 | cat
