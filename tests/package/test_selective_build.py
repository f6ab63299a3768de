"""DISPATCH_OPERATORS gives a library with those operators, and the ones that they need."""

import pytest

from installed import HOSTS, Installed, attempt, run
from project import build_copy_of_library, failure_of

pytestmark = pytest.mark.slow

HOST = """\
#include <libdispatch/libdispatch.h>
#include <stdio.h>

int main(void) {
    DP_SCOPE;
    dp_tensor *input = dp_from_data((float[]){1, 2, -3, -4}, DP_F32, DP_INTS(2, 2));
    dp_tensor *weight = dp_require_grad(dp_from_data((float[]){5, 6}, DP_F32, DP_INTS(1, 2)));
    dp_tensor *loss = dp_sum(dp_relu(dp_linear(input, weight, DP_NONE)));
    float numbers[3];
    if (dp_backward(loss) != DP_OK || dp_to_data(loss, numbers, DP_F32, 1) != DP_OK ||
        dp_to_data(dp_grad(weight), numbers + 1, DP_F32, 2) != DP_OK)
        return puts(dp_error_message()) < 0;
    printf("%g %g %g\\n", numbers[0], numbers[1], numbers[2]);

    const bool is_refused = !dp_tanh(input) && dp_error_code() == DP_ERROR_UNSUPPORTED;
    puts(is_refused ? dp_error_message() : "tanh ran");
    for (int i = 0; dp_op_at(i); i++) puts(dp_op_name(dp_op_at(i)));
}
"""


@pytest.fixture(scope="module")
def selective_build(tmp_path_factory):
    tree = tmp_path_factory.mktemp("selective") / "tree"
    return build_copy_of_library(tree, "-DDISPATCH_OPERATORS=linear;relu;aten::sum")


@pytest.mark.parametrize("static", [False, True])
def test_the_chosen_operators_train_and_the_rest_say_what_to_add(selective_build, tmp_path, static):
    installed = Installed.from_build(selective_build, tmp_path)
    (tmp_path / "host.c").write_text(HOST)
    host = installed.build_with_pkg_config(tmp_path / "host.c", tmp_path, static=static)
    numbers, refusal, *names = run(host).splitlines()

    assert numbers == "17 1 2"
    assert refusal == "aten::tanh was left out of this build; add it to DISPATCH_OPERATORS"
    known = {name.removeprefix("aten::") for name in names}
    assert known >= {"linear", "addmm", "mm", "t", "relu_", "sum", "sum.dim_IntList"}
    assert not known & {"tanh", "argmax", "mean", "log_softmax.int", "cross_entropy_loss"}


def test_the_kernels_of_the_rest_are_not_in_the_library(selective_build):
    symbols = run("nm", selective_build / "lib" / "libdispatch.so.0").split()
    assert "dp_kernel_gemm_cpu" in symbols
    assert "dp_kernel_softmax_cpu" not in symbols


def test_it_takes_the_list_that_a_run_has_written(installed, tmp_path):
    source, used = HOSTS / "scenes.c", tmp_path / "used.txt"
    full = installed.build_with_pkg_config(source, tmp_path)
    expected = attempt(full, "train", DISPATCH_USED_OPS=used, DISPATCH_TRACE=1).stderr

    build = build_copy_of_library(tmp_path / "tree", f"-DDISPATCH_USED_OPS={used}")
    small = Installed.from_build(build, tmp_path).build_with_pkg_config(source, tmp_path)
    result = attempt(small, "train", DISPATCH_TRACE=1)
    assert (result.returncode, result.stderr) == (0, expected)
    assert "was left out of this build" in attempt(small, "nan").stderr


def test_a_file_that_is_no_such_list_stops_cmake(selective_build, tmp_path):
    options = ("-DDISPATCH_CUDA=OFF", "-DDISPATCH_USED_OPS=README.md")
    message = failure_of("cmake", "-S", selective_build.parent, "-B", tmp_path, *options)
    assert "README.md, which is no list of built-in operators" in message


def test_an_unknown_operator_stops_cmake(selective_build, tmp_path):
    options = ("-DDISPATCH_CUDA=OFF", "-DDISPATCH_OPERATORS=linaer")
    result = attempt("cmake", "-S", selective_build.parent, "-B", tmp_path, "-G", "Ninja", *options)
    assert result.returncode != 0
    assert "ops.yaml has no operator 'linaer'; did you mean 'linear'?" in result.stderr
