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
    sed -n '2,/^$/s/^# \?//p' "scripts/${0##*/}"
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

# Where nothing runs, one architecture will do: tests/cuda compiles what differs for the oldest.
cuda_preset() {
    if have_gpu; then echo cuda; else echo cuda-no-gpu; fi
}

# Runs CMake's configure step. Shows its warnings, and whether the CUDA backend is built.
configure() {
    cmake "$@" | sed -n 's/^-- libdispatch: /libdispatch is built /p'
}

# Installs what the library needs in order to build, and the Debian packages that are named.
need_packages() {
    local wanted=(gcc g++ libc6-dev cmake ninja-build libyaml-dev libjansson-dev zlib1g-dev
        python3 python3-yaml "$@")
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

# Takes a folder, and then apt-get's arguments. This apt keeps its lists and its cache in the folder,
# and knows of no installed package.
private_apt() {
    mkdir -p "$1"/{lists,archives}/partial
    apt-get -qq -o Dir::State="$1" -o Dir::State::status=/dev/null -o Dir::Cache="$1" \
        -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

new_venv() {
    need_packages python3-venv ca-certificates
    python3 -m venv --clear "$1"
}

# Installs the pinned Python tools into build/venv.
need_python_tools() {
    cmp --silent requirements-dev.txt build/venv/requirements-dev.txt && return
    heading "Installing the Python tools into build/venv"
    new_venv build/venv
    build/venv/bin/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
    cp requirements-dev.txt build/venv/
}

# Configures a preset with everything in it. Further arguments are CMake's.
configure_for_development() {
    need_packages libcmocka-dev libpcre2-dev libturbojpeg0-dev libexif-dev zlib1g-dev locales ccache
    # With paths taken from the checkout, the presets cpu and cuda compile their C only once.
    local launcher=""
    if have ccache; then launcher="env;CCACHE_BASEDIR=$PWD;ccache"; fi
    configure --preset "$@" -DDISPATCH_BUILD_TESTS=ON -DDISPATCH_BUILD_EXAMPLES=ON \
        -DCMAKE_{C,CUDA}_COMPILER_LAUNCHER="$launcher" --no-warn-unused-cli
}
