"""A host that fetches the library from git, and builds it as a part of itself.

A build takes a while, so the one here is also the build by clang, and that with no optional part.
"""

import json
import shutil

import pytest

from installed import (
    CHECKOUT,
    FIRST_OUTPUT,
    FIRST_PROGRAM,
    HOSTS,
    STRICT,
    Installed,
    need_programs,
    needed_libraries,
    run,
)
from project import Project, failure_of

pytestmark = pytest.mark.slow

LISTS = """\
cmake_minimum_required(VERSION 3.22)
project(host C CXX)

include(FetchContent)
FetchContent_Declare(libdispatch GIT_REPOSITORY "{url}" GIT_TAG main)
FetchContent_MakeAvailable(libdispatch)

add_compile_options({strict})
foreach(library dispatch dispatch_static)
    add_executable(twice_${{library}} twice.c)
    target_link_libraries(twice_${{library}} PRIVATE libdispatch::${{library}})
    dispatch_add_ops(twice_${{library}} YAML ops.yaml NAMESPACE my)
endforeach()
add_executable(cxx "{hosts}/host.cpp")
add_executable(left_out "{hosts}/left_out.c")
add_executable(job EXCLUDE_FROM_ALL "{hosts}/job.c")
foreach(program cxx left_out job)
    target_link_libraries(${{program}} PRIVATE libdispatch::dispatch)
endforeach()
"""
TWICE = """\
#include "my_ops.h"

int main(void) {
    DP_SCOPE;
    dp_tensor *x = dp_require_grad(dp_from_data((float[]){1, 3}, DP_F32, DP_INTS(2)));
    if (dp_backward(dp_sum(my_twice_squared(x))) != DP_OK) return 1;
    dp_print(dp_grad(x));
}
"""
OPS = "- func: twice_squared(Tensor self) -> Tensor\n  pointwise: 2 * self * self\n"
WITHOUT_MPI = "this libdispatch was built without MPI"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """Its repository holds the checkout as it is now, with what is not yet committed."""
    need_programs("git", "clang", "clang++")
    folder = tmp_path_factory.mktemp("host")
    repository = tmp_path_factory.mktemp("git") / "libdispatch"
    shutil.copytree(CHECKOUT, repository, ignore=shutil.ignore_patterns("build", ".*"))
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=The library")

    lists = LISTS.format(url=repository.as_uri(), hosts=HOSTS, strict=" ".join(STRICT))
    for name, text in {"CMakeLists.txt": lists, "twice.c": TWICE, "ops.yaml": OPS}.items():
        (folder / name).write_text(text)
    return folder


def configure(host, name, *options):
    left_out = [f"-DDISPATCH_{part}=OFF" for part in ("CUDA", "YAML", "JSON", "MPI")]
    command = ("cmake", "-B", name, "-G", "Ninja", *left_out, *options)
    run(*command, cwd=host, CC="clang", CXX="clang++")
    return host / name


@pytest.fixture(scope="module")
def built(host):
    quickly = ("-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS_DEBUG=", "-DDISPATCH_UNITY=C")
    folder = configure(host, "build", *quickly, "-DDISPATCH_WERROR=ON")
    run("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def bare(built, tmp_path_factory):
    return Installed.from_build(built, tmp_path_factory.mktemp("bare"))


@pytest.mark.parametrize("library", ["dispatch", "dispatch_static"])
def test_a_host_adds_an_operator(built, library):
    program = built / f"twice_{library}"
    assert run(program) == "tensor([4, 12], dtype=float32)\n"
    assert ("libdispatch.so.0" in needed_libraries(program)) == (library == "dispatch")


def test_a_cxx_host(built):
    assert "gradient: 2 4 6\n" in run(built / "cxx")


def test_the_host_gets_no_examples_and_no_packages(built):
    assert [path.name for path in built.glob("_deps/*-build/bin/*")] == ["dispatchctl"]
    assert list(built.rglob("CPack*")) == []


def test_a_host_with_no_build_type_keeps_none_and_gets_an_optimised_library(host):
    folder = configure(host, "untyped", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    entries = json.loads((folder / "compile_commands.json").read_text())

    def is_optimised(part):
        return {" -O" in entry["command"] for entry in entries if part in entry["file"]}

    assert is_optimised("/src/cpu/") == is_optimised("/src/dispatch/") == {True}
    assert is_optimised("/twice.c") == {False}


@pytest.mark.parametrize("static", [False, True])
def test_a_gcc_host_links_the_library_that_clang_built(bare, tmp_path, static):
    need_programs("gcc")
    assert "clang" in run("readelf", "--string-dump=.comment", bare.lib / "libdispatch.so.0")
    host = bare.build_with_pkg_config(FIRST_PROGRAM, tmp_path, static=static, compiler="gcc")
    assert run(host) == FIRST_OUTPUT


def test_the_parts_that_are_left_out_say_so_when_called(built):
    cuda, yaml, safetensors, afterwards = run(built / "left_out").splitlines()
    assert "this libdispatch was built without CUDA" in cuda
    assert yaml == "dp_load_ops: this libdispatch was built without libyaml"
    assert safetensors == "dp_safetensors_load: this libdispatch was built without Jansson"
    assert afterwards == "tensor(3, dtype=float32)"


def test_their_libraries_are_not_linked(bare):
    linked = [
        *needed_libraries(bare.lib / "libdispatch.so.0"),
        *bare.pkg_config("--libs", "--static"),
    ]
    optional = ("yaml", "jansson", "libz.", "-lz", "mpi")
    assert [name for name in linked if any(each in name for each in optional)] == []


def test_the_collectives_header_says_that_mpi_is_left_out(built, bare):
    assert WITHOUT_MPI in failure_of("cmake", "--build", built, "--target", "job")
    flags = ("-fsyntax-only", *bare.pkg_config("--cflags"))
    assert WITHOUT_MPI in failure_of("cc", *flags, HOSTS / "job.c")


@pytest.mark.parametrize("part", ["cuda", "collectives"])
def test_find_package_says_which_component_is_left_out(bare, tmp_path, part):
    commands = f"find_package(libdispatch REQUIRED COMPONENTS {part})"
    assert f"built without its {part} component" in Project(tmp_path, bare).failure_of_configure(
        commands
    )
