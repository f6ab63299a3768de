"""Programs outside the checkout, built against the installed library in each way that it offers."""

import os
import re
import shutil
from pathlib import Path

import pytest

from installed import (
    FIRST_OUTPUT,
    FIRST_PROGRAM,
    HOSTS,
    STRICT,
    attempt,
    has_gpu,
    need_programs,
    needed_libraries,
    run,
)

CXX_OUTPUT = """\
shape: 2x3
dimensions of a scalar: 0
tensors in an empty list: 0
a list holds its tensors: 1
gradient: 2 4 6
recorded without grad: 0
recorded after that: 1
"""


def linking(target):
    return f"target_link_libraries(host PRIVATE {target})"


@pytest.fixture(params=["pkg-config", "cmake"])
def build_host(request, installed, tmp_path):
    def build(source, static=False):
        if request.param == "pkg-config":
            standard = "-std=c++11" if source.suffix == ".cpp" else "-std=c11"
            return installed.build_with_pkg_config(source, tmp_path, standard, static=static)
        target = "libdispatch::dispatch_static" if static else "libdispatch::dispatch"
        return installed.build_with_cmake(source, tmp_path, linking(target))

    return build


def test_a_c_host(build_host):
    host = build_host(FIRST_PROGRAM)
    assert run(host) == FIRST_OUTPUT
    assert "libdispatch.so.0" in needed_libraries(host)


def test_a_cxx_host(build_host):
    assert run(build_host(HOSTS / "host.cpp")) == CXX_OUTPUT


def test_an_optimised_cxx20_host(installed, tmp_path):
    host = installed.build_with_pkg_config(HOSTS / "host.cpp", tmp_path, "-std=c++20", "-O2")
    assert run(host) == CXX_OUTPUT


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize(
    ("compiler", "standard", "source", "output"),
    [
        pytest.param("clang", "-std=c11", FIRST_PROGRAM, FIRST_OUTPUT, id="c"),
        pytest.param("clang++", "-std=c++11", HOSTS / "host.cpp", CXX_OUTPUT, id="c++"),
    ],
)
def test_a_host_built_by_clang(installed, tmp_path, compiler, standard, source, output, static):
    need_programs(compiler)
    host = installed.build_with_pkg_config(
        source, tmp_path, standard, "-O2", static=static, compiler=compiler
    )
    assert run(host) == output


def test_a_static_host_has_its_kernels_without_whole_archive(build_host):
    host = build_host(FIRST_PROGRAM, static=True)
    assert run(host) == FIRST_OUTPUT
    assert "libdispatch.so.0" not in needed_libraries(host)


def test_a_static_host_without_the_backend_is_told_what_to_link(installed, tmp_path):
    host = installed.build_with_pkg_config(HOSTS / "on_cuda.c", tmp_path, static=True)
    within_reach = f"{installed.lib}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    result = attempt(host, LD_LIBRARY_PATH=within_reach)
    assert result.returncode == 1
    assert "libdispatch::cuda_static" in result.stderr


@pytest.mark.parametrize(
    "targets", ["libdispatch::dispatch", "libdispatch::dispatch_static libdispatch::cuda_static"]
)
def test_a_host_reaches_the_cuda_backend(installed, tmp_path, targets):
    if not installed.has_cuda:
        pytest.skip("this build has no CUDA backend")
    result = attempt(installed.build_with_cmake(HOSTS / "on_cuda.c", tmp_path, linking(targets)))
    if has_gpu():
        assert result.stdout == "6\n", result.stderr
    else:  # the proof that the backend ran is that the message comes from CUDA
        assert "cudaError" in result.stderr


def test_cuda_is_loaded_only_when_it_is_asked_for(installed, tmp_path):
    def files_loaded_by(source):
        log = attempt(installed.build_with_pkg_config(source, tmp_path), LD_DEBUG="files").stderr
        return {Path(name).name for name in re.findall(r"file=(\S+)", log)}

    assert "libdispatch_cuda.so" in files_loaded_by(HOSTS / "on_cuda.c")
    loaded = files_loaded_by(FIRST_PROGRAM)
    assert "libdispatch.so.0" in loaded
    assert [name for name in loaded if name.startswith(("libdispatch_cuda", "libcu"))] == []


def test_a_host_opens_the_library_and_calls_by_name(installed, tmp_path):
    flags = ["-std=c11", *STRICT, *installed.pkg_config("--cflags")]
    run("cc", *flags, HOSTS / "by_name.c", "-ldl", "-o", "host", cwd=tmp_path)
    assert "libdispatch.so.0" not in needed_libraries(tmp_path / "host")
    assert run(tmp_path / "host", installed.lib / "libdispatch.so.0") == "21 42 63\n"


@pytest.mark.parametrize(
    "call",
    [
        *("dp_add(t, t)", "dp_add_(t, t)", "dp_add_out(t, t, t)", "dp_backward(t)"),
        *("dp_item(t, 0)", "dp_carry(t, t)", "dp_synchronize(dp_cpu())", "dp_stream_query(0, 0)"),
    ],
)
def test_an_unused_result_warns(installed, tmp_path, call):
    (tmp_path / "host.c").write_text(
        f"#include <libdispatch/libdispatch.h>\nvoid use(dp_tensor *t) {{ {call}; }}\n"
    )
    result = attempt("cc", *installed.pkg_config("--cflags"), "-c", "host.c", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "[-Wunused-result]" in result.stderr


def test_kernels_compiled_for_another_abi_version_do_not_link(installed, tmp_path):
    headers = shutil.copytree(installed.prefix / "include", tmp_path / "include")
    base = headers / "libdispatch" / "kernel" / "compiler.h"
    base.write_text(re.sub(r"(define DP_ABI_VERSION) \d+", r"\1 9999", base.read_text()))
    (tmp_path / "host.c").write_text("#include <libdispatch/kernel.h>\nint main(void) {}\n")
    result = attempt("cc", f"-I{headers}", "host.c", *installed.pkg_config("--libs"), cwd=tmp_path)
    assert result.returncode != 0
    assert "dp_thread_of_abi_version_9999" in result.stderr


def test_the_header_leaves_a_hosts_names_and_warnings_alone(installed, tmp_path):
    (tmp_path / "host.cpp").write_text("#include <libdispatch/libdispatch.h>\nint dp[100];\n")
    flags = ("-Wcast-qual", "-Werror", "-fsyntax-only", *installed.pkg_config("--cflags"))
    run("c++", *flags, "host.cpp", cwd=tmp_path)


def test_a_module_in_cxx_that_has_lists_can_be_unloaded(installed, tmp_path):
    (tmp_path / "module.cpp").write_text(
        "#include <libdispatch/libdispatch.h>\n"
        "dp_tensor *square(int side) { return dp_ones(DP_INTS(side, side)); }\n"
    )
    run("c++", *installed.pkg_config("--cflags"), "-fPIC", "-shared", "module.cpp", cwd=tmp_path)
    kinds = {line.split()[-2] for line in run("nm", "--dynamic", tmp_path / "a.out").splitlines()}
    assert "T" in kinds
    assert "u" not in kinds  # the loader never unloads a module that has a unique symbol
