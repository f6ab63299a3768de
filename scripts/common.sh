# What the scripts share. Sourcing this moves to the root of the checkout.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# NVIDIA's installer leaves nvcc off the path.
PATH=$PATH:/usr/local/cuda/bin

heading() {
    if [[ -t 1 ]]; then printf '\n\033[1m== %s\033[0m\n' "$*"; else printf '\n== %s\n' "$*"; fi
}

die() {
    echo "scripts/${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "scripts/${0##*/}"
}

have() {
    command -v "$1" >/dev/null
}

have_nvcc() {
    have "${CUDACXX:-nvcc}"
}

have_gpu() {
    have nvidia-smi && [[ $(nvidia-smi --list-gpus 2>/dev/null) == GPU* ]]
}

# Building the CUDA backend takes a while, and is worth it only where it can run.
preset_for_this_machine() {
    if have_gpu; then echo default; else echo cpu; fi
}

# Runs CMake's configure step. Shows its warnings, and whether the CUDA backend is built.
configure() {
    cmake "$@" | sed -n 's/^-- libdispatch: /libdispatch is built /p'
}

# Installs what the library needs in order to build, and the Debian packages that are named.
need_packages() {
    local wanted=(gcc g++ libc6-dev cmake ninja-build libopenblas-dev libyaml-dev python3
        python3-yaml "$@")
    if ! have apt-get || ! have dpkg-query; then
        echo "Packages are installed only on Debian and Ubuntu. Going on as if this system had its"
        echo "equivalents of: ${wanted[*]}"
        return
    fi

    local package missing=()
    for package in "${wanted[@]}"; do
        [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == \
            installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    heading "Installing missing packages: ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    if ((EUID != 0)); then
        have sudo || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    # One broken source makes the update fail, while the others may well have the packages.
    "${apt[@]}" update || true
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null ||
        die "could not install: ${missing[*]}"
}

# Installs the pinned Python tools into build/venv.
need_python_tools() {
    cmp --silent requirements-dev.txt build/venv/requirements-dev.txt && return
    need_packages python3-venv
    heading "Installing the Python tools into build/venv"
    python3 -m venv --clear build/venv
    build/venv/bin/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
    cp requirements-dev.txt build/venv/
}

# Configures a preset with everything in it, and with warnings as errors.
configure_for_development() {
    need_packages libcmocka-dev zlib1g-dev
    configure --preset "$1" \
        -DDISPATCH_WERROR=ON -DDISPATCH_BUILD_TESTS=ON -DDISPATCH_BUILD_EXAMPLES=ON
}

# Prints the folder that holds the `include` and `lib` of a Python's torch. pip keeps them in the
# package, and conda in the environment.
torch_prefix_of() {
    local prefix
    while read -r prefix; do
        [[ -f $prefix/include/ATen/ATen.h && -f $prefix/lib/libtorch_cpu.so ]] &&
            echo "$prefix" && return
    done < <("$1" -c 'import importlib.util, sys
print(*importlib.util.find_spec("torch").submodule_search_locations, sys.prefix, sep="\n")' \
        2>/dev/null)
    return 1
}

# Exports TORCH_PYTHON and sets torch_prefix, or leaves both empty if no Python has torch.
find_torch() {
    if [[ -n ${TORCH_PYTHON:-} ]]; then
        torch_prefix=$(torch_prefix_of "$TORCH_PYTHON") ||
            die "TORCH_PYTHON is '$TORCH_PYTHON', which is not a Python that has torch"
        return
    fi
    local python
    for python in "$PWD/build/torch/bin/python" python3; do
        if torch_prefix=$(torch_prefix_of "$python"); then
            export TORCH_PYTHON=$python
            return
        fi
    done
}

# As find_torch, but installs torch into build/torch if there is none, and micromamba can.
find_or_install_torch() {
    find_torch
    if [[ -z $torch_prefix ]] && have micromamba; then
        heading "Installing PyTorch into build/torch"
        micromamba create --quiet --yes --prefix "$PWD/build/torch" --channel conda-forge \
            'pytorch-cpu=2.14'
        find_torch
    fi
}
