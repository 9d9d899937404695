#!/bin/bash
# Build the last commit outside the checkout in some configurations, and test each.
#
#     tools/builds.sh              all of them
#     tools/builds.sh clang asan   only these
#
# It is written for Debian 12 on x86-64. docs/platforms.md lists the packages that it needs.
set -euo pipefail
source "$(dirname "$0")/toolchains.sh"

CONFIGURATIONS=(sdist baseline avx2 oldest newest commands clang portable asan tsan aarch64 macos
    manylinux windows windows-source)
PYTHON=${PYTHON:-python3.11}
NUMERICAL_TESTS=(tests/{engine,nn,test_edge_cases.py,test_process.py})
KERNEL_TESTS=(tests/{kernels,test_fused.py})  # these go through every kernel build by themselves
export OPENBLAS_NUM_THREADS=1

# The configurations. Each runs in a shell of its own, in a fresh copy of the source.

sdist() {
    install sdist "$PYTHON" "$SDIST"
    main_job
    pytest --long
}

baseline() { reuse sdist && MINIGRAD_KERNELS=baseline pytest "${NUMERICAL_TESTS[@]}"; }

avx2() { reuse sdist && MINIGRAD_KERNELS=avx2 pytest "${NUMERICAL_TESTS[@]}"; }

oldest() {  # the least version of every library that pyproject.toml allows
    reuse sdist
    pip install -q --target "$PWD/.oldest" \
        $(grep -E '^(dependencies|lab) =' pyproject.toml | grep -oE '\w+>=[0-9.]+' | tr '>' '=')
    PYTHONPATH=$PWD/.oldest PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest --cases 8
}

newest() {
    linux_python "$NEWEST_PYTHON"
    install newest "$WORK/linux-$NEWEST_PYTHON/bin/python" "git+file://$REPOSITORY@$COMMIT"
    main_job
    pytest --cases 8
}

commands() {  # the README's, and make after a Python as old as macOS's own has had a try
    pip install -q uv
    uv run minigrad lab mnist --steps 1000
    uv run pytest -q tests/engine
    linux_python 3.9
    PATH=$WORK/linux-3.9/bin:$PATH
    python3 -m venv --clear .venv && touch .venv/has-pip
    make demo ARGS="--steps 1000"
    make test ARGS="-q tests/engine"
}

clang() {
    CC=clang pip wheel -q --no-deps --no-cache-dir "$SDIST"
    install clang "$PYTHON" "$PWD"/*.whl
    main_job
    pytest "${KERNEL_TESTS[@]}" "${NUMERICAL_TESTS[@]}"
}

portable() {  # one lane and one thread
    MINIGRAD_PORTABLE=1 compile
    pytest "${KERNEL_TESTS[@]}" "${NUMERICAL_TESTS[@]}"
}

asan() {  # with UBSan
    # The buffer cache rounds sizes up, which would hide an overrun. Let NumPy allocate instead.
    grep -q 'SMALL = ' minigrad/_kernels/buffers.pxi
    sed -i 's/SMALL = [0-9]*/SMALL = 2000000000/' minigrad/_kernels/buffers.pxi
    CC=clang CFLAGS="-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -shared-libsan" \
        compile
    LD_PRELOAD=$(command clang -print-file-name=libclang_rt.asan-x86_64.so) PYTHONMALLOC=malloc \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0 \
        pytest --capture=sys tests/kernels tests/utils/test_random_damage.py
}

tsan() {  # the pool is the same for every instruction set, so this builds only the baseline
    _PYTHON_HOST_PLATFORM=linux-any CC=gcc CFLAGS="-O1 -g1 -fsanitize=thread" compile
    setarch --addr-no-randomize env LD_PRELOAD="$(gcc -print-file-name=libtsan.so)" \
        TSAN_OPTIONS=halt_on_error=1 python -m pytest -q --capture=sys --cases 4 \
        tests/kernels tests/test_process.py -k "not (bad_arguments or real_networks or sizes_of \
        or fork or ctrl_c or memory or import or another_process or beyond)"
}

aarch64() {  # cross-compiled, and run by Debian's arm64 Python under QEMU
    local root=$WORK/arm64
    [ -d "$root" ] || unpack_arm64_python "$root"
    _PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=.cpython-311-aarch64-linux-gnu.so \
        CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
        CFLAGS="-I$root/usr/include/python3.11 -idirafter $root/usr/include" compile
    PYTHONPATH=$root/packages qemu-aarch64 -cpu cortex-a72 -L "$root" "$root/usr/bin/python3.11" \
        -m pytest -q --cases 4 tests/kernels tests/test_edge_cases.py \
        -k "not (bad_arguments or real_networks or sizes_of or twins)"
}

macos() {  # compiled for Apple's chips, but neither linked nor run
    builder "$NEWEST_PYTHON"
    conda clang clang
    PATH=$WORK/builder-$NEWEST_PYTHON/bin:$PATH
    pip install -q --target .macos --platform macosx_14_0_arm64 --only-binary :all: numpy
    CFLAGS=-I.macos/numpy/_core/include python tools/arm64_tiles.py clang "$WORK/clang/bin/clang"
}

manylinux() {
    tools/wheels.sh "linux-$NEWEST_PYTHON"
    pip install -q auditwheel
    auditwheel show wheelhouse/*.whl | tr '\n' ' ' | grep -E 'tag: +"manylinux_2_(1[0-9]|2[0-8])_'
    install manylinux "$WORK/linux-$NEWEST_PYTHON/bin/python" "$PWD"/wheelhouse/*.whl
    main_job
    pytest --cases 8
}

windows() {  # under Wine, in folders whose names have a space and are not ASCII
    local home="$PWD/.Zoë 学生" build
    tools/wheels.sh "windows-$NEWEST_WINDOWS_PYTHON"
    windows_environment "$home/venv"
    wine "$home/venv/Scripts/python.exe" -m pip install -q "$(echo wheelhouse/*.whl)[test]"
    rm -r minigrad minigrad_bn.egg-info
    ln -s "$home/venv/Lib/site-packages/minigrad" .
    for build in $(grep -owE 'avx2|avx512f' /proc/cpuinfo | sort -u | tr -d f) baseline; do
        MINIGRAD_KERNELS=$build wine "$home/venv/Scripts/minigrad.exe" check
    done
    (cd "$home" && wine venv/Scripts/minigrad.exe lab mnist --steps 1000 --out "résultats 1")
    test -s "$home/résultats 1/mnist.png"
    mkdir -m 555 locked
    (wine "$home/venv/Scripts/minigrad.exe" lab mnist --out locked || true) | grep 'cannot write in'
    wine "$home/venv/Scripts/python.exe" -m pytest -q --tb=short --cases 8
}

windows-source() {  # pip brings the compiler, which runs under Wine
    local home="$PWD/.Zoë 学生"
    windows_environment "$home/venv"
    mkdir "$home/source" && tar -xzf "$SDIST" --strip-components 1 -C "$home/source"
    cd "$home/source"
    wine ../venv/Scripts/python.exe -m pip install -q --editable ".[test]"
    wine ../venv/Scripts/minigrad.exe check
    wine ../venv/Scripts/python.exe -m pytest -q --tb=short --cases 4 "${KERNEL_TESTS[@]}"
}

# The steps that they share.

pytest() { python -m pytest -q --tb=short "$@"; }

compile() { python setup.py --quiet build_ext --inplace; }

install() {  # NAME PYTHON SOURCE: install into a new environment, as a user would
    "$2" -m venv --clear "$WORK/$1.venv"
    "$WORK/$1.venv/bin/pip" install -q numpy safetensors pooch tqdm matplotlib graphviz pytest
    echo "Installing $3"
    time "$WORK/$1.venv/bin/pip" install -q --no-cache-dir "$3"
    echo "$COMMIT" > "$WORK/$1.venv/commit"
    reuse "$1"
}

reuse() {  # NAME: from here on, use what that configuration installed, and not the source
    grep -qs "$COMMIT" "$WORK/$1.venv/commit" || { echo "Run $1 first." && return 1; }
    PATH=$WORK/$1.venv/bin:$PATH
    rm -r minigrad minigrad_bn.egg-info
    ln -s "$WORK/$1".venv/lib/python*/site-packages/minigrad .
}

main_job() {
    mkdir .elsewhere
    (cd .elsewhere && minigrad check && minigrad lab mnist --steps 1000 --out . && test -s mnist.png)
}

unpack_arm64_python() {  # FOLDER. It leaves the system's own package lists alone.
    local apt=$PWD/.apt deb
    mkdir -p "$apt"/{lists,archives}/partial && touch "$apt/status"
    local options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$apt" -o Dir::State::status="$apt/status" -o Dir::Cache="$apt")
    apt-get "${options[@]}" update
    apt-get "${options[@]}" install --download-only --no-install-recommends \
        python3.11 libpython3.11-dev libstdc++6
    for deb in "$apt"/archives/*.deb; do dpkg-deb --extract "$deb" "$apt/root"; done
    pip install -q --target "$apt/root/packages" --python-version 3.11 --only-binary :all: \
        --platform manylinux_2_28_aarch64 numpy pytest
    mv "$apt/root" "$1"
}

COMMIT=$(git -C "$REPOSITORY" rev-parse HEAD)
[ $# -gt 0 ] || set -- "${CONFIGURATIONS[@]}"
for name; do
    [[ " ${CONFIGURATIONS[*]} " == *" $name "* ]] || { echo "Choose from: ${CONFIGURATIONS[*]}" && exit 2; }
done

[ -d "$WORK/tools" ] || "$PYTHON" -m venv "$WORK/tools"
PATH=$WORK/tools/bin:$PATH
pip install -q build "setuptools>=77" Cython numpy safetensors pooch tqdm pytest 2> "$WORK/tools.log"
if [ ! -d "$WORK/$COMMIT/dist" ]; then
    mkdir -p "$WORK/$COMMIT"
    git -C "$REPOSITORY" archive "$COMMIT" | tar -x -C "$WORK/$COMMIT"
    python -m build --sdist --no-isolation "$WORK/$COMMIT" >> "$WORK/tools.log" 2>&1
fi
SDIST=$(echo "$WORK/$COMMIT"/dist/*.tar.gz)

failures=0
for name; do
    rm -rf "${WORK:?}/$name" && mkdir "$WORK/$name"
    tar -xzf "$SDIST" --strip-components 1 -C "$WORK/$name"
    start=$SECONDS
    set +e  # inside an `if` or before `||`, bash would ignore the subshell's own `set -e`
    (set -e; cd "$WORK/$name"; "$name") > "$WORK/$name.log" 2>&1
    [ $? = 0 ] && verdict=ok || { verdict="FAILED, see $WORK/$name.log" && failures=1; }
    set -e
    printf '%-14s %4d s  %s  (%s)\n' "$name" $((SECONDS - start)) "$verdict" "$(tail -1 "$WORK/$name.log" | tr -d '\r')"
done
exit $failures
