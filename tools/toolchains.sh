# Where the other scripts get their Pythons, compilers and Wine. They source this file.
# Each function installs its tool under $WORK the first time. They need micromamba.

REPOSITORY=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
WORK=${WORK:-${TMPDIR:-/tmp}/minigrad-builds-$UID}
mkdir -p "$WORK"
WORK=$(cd "$WORK" && pwd)
NEWEST_PYTHON=3.15 NEWEST_WINDOWS_PYTHON=3.14  # that conda-forge has
ZIG=$(grep -m1 -o 'ziglang[^;]*' "$REPOSITORY/pyproject.toml")
export WORK PIP_DISABLE_PIP_VERSION_CHECK=1 ZIG_GLOBAL_CACHE_DIR=$WORK/zig-cache

once() {  # FOLDER COMMAND...: a folder that an interrupted command left half made does not count
    [ ! -e "$1.done" ] || return 0
    rm -rf --one-file-system "$1" && "${@:2}" >&2 && touch "$1.done"
}

conda() {  # NAME ARGUMENTS...: packages of conda-forge, in $WORK/NAME
    once "$WORK/$1" micromamba create -y -q -p "$WORK/$1" -c conda-forge "${@:2}"
}

linux_python() { conda "linux-$1" "python=$1" pip; }  # VERSION

windows_python() { conda "windows-$1" --platform win-64 "python=$1" pip; }  # VERSION

builder() {  # VERSION: an environment with what pyproject.toml asks for a build, and Zig
    linux_python "$1"
    once "$WORK/builder-$1" "$WORK/linux-$1/bin/python" -m venv "$WORK/builder-$1"
    "$WORK/builder-$1/bin/pip" install -q setuptools Cython numpy "$ZIG" 2> "$WORK/pip.log"
}

windows_packages() {  # VERSION COMMAND ARGUMENTS...: pip, choosing the wheels for Windows
    "$WORK/builder-$1/bin/pip" "$2" -q --platform win_amd64 --only-binary :all: "${@:3}"
}

# Debian 12's Wine 8 lacks functions that Python, safetensors and Zig call. Debian 13 has Wine 10.
# It gets a folder of its own, which takes root, debootstrap and bubblewrap.
install_wine() {
    once "$WORK/debian-13" \
        debootstrap --variant=minbase --include=wine,wine64 trixie "$WORK/debian-13"
    once "$WORK/wine" "$REPOSITORY/tools/wine" winecfg -v win11
}

wine() { : | "$REPOSITORY/tools/wine" "$@" 2>&1 | cat; }  # Python under Wine needs pipes, not files

windows_environment() {  # FOLDER: a virtual environment whose pip finds all that minigrad needs
    local version=$NEWEST_WINDOWS_PYTHON downloads=$WORK/windows-downloads
    install_wine
    windows_python "$version"
    builder "$version"
    windows_packages "$version" download -d "$downloads" numpy safetensors pooch tqdm colorama \
        matplotlib graphviz ipython nbformat pandas pytest tzdata setuptools Cython "$ZIG" \
        2> "$WORK/pip.log"
    wine "$WORK/windows-$version/python.exe" -m venv --clear "$1"
    printf '[global]\nno-index = true\nfind-links = Z:%s\n' "$downloads" > "$1/pip.ini"
}
