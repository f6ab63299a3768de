# Finds or installs PyTorch: the peer in tests and in the benchmark, and the source of
# native_functions.yaml.
# shellcheck shell=bash

readonly TORCH_RELEASE=2.14

# Prints the folder of a package that a Python has, without the seconds that importing torch takes.
package_folder() {
    "$1" -c 'import importlib.util, sys
print(importlib.util.find_spec(sys.argv[1]).submodule_search_locations[0])' "$2" 2>/dev/null
}

# Prints the folder that holds the `include` and `lib` of a Python's torch. pip keeps them in the
# package, and conda in the environment.
torch_prefix_of() {
    local package prefix
    package=$(package_folder "$1" torch) || return
    for prefix in "$package" "$("$1" -c 'import sys; print(sys.prefix)')"; do
        [[ -f $prefix/include/ATen/ATen.h && -f $prefix/lib/libtorch_cpu.so ]] &&
            echo "$prefix" && return
    done
    return 1
}

has_torch_release() {
    grep -qs "^__version__ = .$TORCH_RELEASE\." "$(package_folder "$1" torch)/version.py"
}

# Sets TORCH_PYTHON and torch_prefix, or leaves both empty. The user's choice may be any release.
find_torch() {
    local python
    for python in "$PWD/build/torch/bin/python" python3; do
        if [[ -z ${TORCH_PYTHON:-} ]] && has_torch_release "$python"; then
            export TORCH_PYTHON=$python
        fi
    done
    torch_prefix=
    # shellcheck disable=SC2034 # the scripts read it
    [[ -z ${TORCH_PYTHON:-} ]] || torch_prefix=$(torch_prefix_of "$TORCH_PYTHON") ||
        die "TORCH_PYTHON is '$TORCH_PYTHON', which is not a Python that has torch and its headers"
}

# conda-forge has a build without CUDA, which takes a third of the room of pip's. With a GPU, the
# tests need pip's.
install_torch() {
    heading "Installing PyTorch $TORCH_RELEASE into build/torch (or set TORCH_PYTHON)"
    rm -rf build/torch
    if have micromamba && ! have_gpu; then
        micromamba create --quiet --yes --prefix "$PWD/build/torch" --channel conda-forge \
            "pytorch-cpu=$TORCH_RELEASE"
    else
        new_venv build/torch
        build/torch/bin/pip install --quiet --disable-pip-version-check "torch==$TORCH_RELEASE.*"
    fi
}

need_torch() {
    find_torch
    [[ -z $torch_prefix ]] || return 0
    install_torch
    find_torch
    [[ -n $torch_prefix ]] || die "build/torch has no PyTorch $TORCH_RELEASE, though it was installed"
}

# Exports NATIVE_FUNCTIONS_YAML, for the tests that read PyTorch's own list of operators.
need_native_functions() {
    need_torch
    local file=packaged/ATen/native/native_functions.yaml
    : "${NATIVE_FUNCTIONS_YAML:=$(package_folder "$TORCH_PYTHON" torchgen)/$file}"
    [[ -f $NATIVE_FUNCTIONS_YAML ]] ||
        die "NATIVE_FUNCTIONS_YAML is '$NATIVE_FUNCTIONS_YAML', which is not a file"
    export NATIVE_FUNCTIONS_YAML
}

# Whether a Python's PyTorch can use the GPU.
torch_has_cuda() {
    "$1" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'
}

# Makes build/peers, a Python with PyTorch and requirements-peers.txt. It borrows the packages of
# TORCH_PYTHON, which may be the user's own, and installs nothing there.
need_peers() {
    need_torch
    local packages wanted
    packages=$(dirname "$(package_folder "$TORCH_PYTHON" torch)")
    wanted=$(echo "$packages" && cat requirements-peers.txt)
    [[ -f build/peers/installed && $(<build/peers/installed) == "$wanted" ]] && return
    heading "Installing what the tests use beside PyTorch into build/peers"
    "$TORCH_PYTHON" -m venv --clear build/peers
    echo "$packages" >"$(dirname "$(package_folder build/peers/bin/python pip)")/torch.pth"
    build/peers/bin/pip install --quiet --disable-pip-version-check \
        --requirement requirements-peers.txt
    echo "$wanted" >build/peers/installed
}
