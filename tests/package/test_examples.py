"""The examples, built as a user builds them: against an installed copy."""

import re
import shutil

import pytest

from installed import CHECKOUT, attempt, run

EXAMPLES = CHECKOUT / "examples"


def build_project(source, installed, folder):
    options = (f"-DCMAKE_PREFIX_PATH={installed.prefix}", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror")
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder)
    return folder


def kernels_in(trace, operator):
    return set(re.findall(rf"{operator} -> DispatchKey::\w+ -> (\w+)", trace))


@pytest.fixture(scope="module")
def custom_op(installed, tmp_path_factory):
    return build_project(EXAMPLES / "custom_op", installed, tmp_path_factory.mktemp("custom_op"))


@pytest.fixture(scope="module")
def custom_backend(installed, tmp_path_factory):
    return build_project(EXAMPLES / "custom_backend", installed, tmp_path_factory.mktemp("backend"))


@pytest.fixture(scope="module")
def linear(installed, tmp_path_factory):
    return installed.build_with_pkg_config(EXAMPLES / "linear.c", tmp_path_factory.mktemp("linear"))


def test_the_mode_counts_flops(installed, tmp_path):
    product = 2 * 1024 * 4096 * 16384  # the first layer's input needs no gradient
    output = run(installed.build_with_pkg_config(EXAMPLES / "flops.c", tmp_path))
    assert output == f"forward: {2 * product} FLOPs\nbackward: {3 * product} FLOPs\n"


def test_the_graph_convolution_runs_the_same_under_every_tool(installed, tmp_path):
    gcn = installed.build_with_pkg_config(EXAMPLES / "gcn.c", tmp_path)
    tools = {"DISPATCH_TRACE": 2, "DISPATCH_PROFILE": 1, "DISPATCH_CHECK": "nan,cpu,sync,leaks"}
    result = attempt(gcn, **tools)
    assert (result.returncode, result.stdout) == (0, run(gcn))
    assert "mm_sparse_dense_cpu" in kernels_in(result.stderr, "aten::mm")
    assert "self=float32[4000, 4000]@cpu sparse" in result.stderr
    assert re.findall("^libdispatch: (.*)", result.stderr, re.M) == [
        "check leaks: 0 tensors are alive"
    ]


def test_the_custom_operators_pass_their_tests(custom_op):
    assert run(custom_op / "test_my_ops").endswith("\n0 failures\n")


def test_vector_add_is_timed_beside_add(custom_op):
    assert re.search(r"^cpu +4194304 +\d+ +\d+ +[\d.]+$", run(custom_op / "time_vector_add"), re.M)


def test_dispatchctl_takes_a_plugin(custom_op, installed):
    tool = installed.prefix / "bin" / "dispatchctl"
    text = run(tool, "--plugin", "libmy_plugin.so", "show", "mish", cwd=custom_op)
    assert text.startswith("my::mish(Tensor self) -> Tensor\nmy_ops.yaml:2\n\nA smooth activation.")


def test_a_file_reroutes_a_program_that_knows_nothing_of_it(custom_op, linear):
    result = attempt(linear, DISPATCH_OPS=custom_op / "use_tiled_mm.yaml", DISPATCH_TRACE=1)
    assert kernels_in(result.stderr, "aten::mm") in ({"tiled_mm_cpu"}, {"tiled_mm_cuda"})
    assert result.stdout == run(linear)


def test_the_file_that_built_a_plugin_loads_it_until_it_is_edited(custom_op, linear):
    text = "- plugin: libmy_plugin.so\n" + (EXAMPLES / "custom_op" / "my_ops.yaml").read_text()
    (file := custom_op / "same.yaml").write_text(text)
    assert "libdispatch:" not in attempt(linear, DISPATCH_OPS=file).stderr
    file.write_text(text.replace("softplus(self)", "exp(self)"))
    result = attempt(linear, DISPATCH_OPS=file)
    assert f"DISPATCH_OPS is not applied: {file}:5:3: this entry is not the one" in result.stderr
    assert result.stdout == run(linear)


def test_a_setuid_program_ignores_the_variable(linear, tmp_path):
    """Setgid is as good as setuid to the loader, and leaves the program's libraries readable."""
    program = shutil.copy(linear, tmp_path / "privileged")
    assert "DISPATCH_OPS is not applied" in attempt(program, DISPATCH_OPS="absent.yaml").stderr
    try:
        shutil.chown(program, group=65534)
    except PermissionError:
        pytest.skip("giving a file away takes root")
    program.chmod(0o2755)
    if "AT_SECURE" in attempt(program, LD_SHOW_AUXV=1).stdout:  # which it too would ignore
        pytest.skip("this system does not heed the setgid bit here")
    result = attempt(program, DISPATCH_OPS="absent.yaml")
    if "error while loading shared libraries" in result.stderr:
        pytest.skip("a library is found only through LD_LIBRARY_PATH, which it ignores too")
    assert (result.returncode, "DISPATCH_OPS" in result.stderr) == (0, False)


def test_the_custom_backend_trains_as_the_cpu_does(custom_backend, data):
    def train(device, **variables):
        options = ("--data", data, "--epochs", "3", "--device", device)
        result = attempt(custom_backend / "mlp", *options, **variables)
        return re.findall(r"loss ([\d.]+)|accuracy: ([\d.]+)", result.stdout), result.stderr

    figures, trace = train(
        "privateuseone", DISPATCH_OPS=custom_backend / "toy.yaml", DISPATCH_TRACE=1
    )
    assert figures == train("cpu")[0]
    assert figures[-1] == ("", "100.0")
    assert "aten::addmm -> DispatchKey::PrivateUse1 -> toy_run_on_cpu" in trace
    assert kernels_in(trace, "aten::relu") == {"relu_autograd", "toy_relu"}
    assert "no backend is registered" in train("privateuseone")[1]


def test_the_guide_works_as_it_is_written(installed, tmp_path):
    guide = (CHECKOUT / "docs" / "guide.md").read_text()
    files = re.findall(r"^`([\w.]+)`[^\n]*:\n\n```\w+\n(.*?)^```", guide, re.M | re.S)
    for name, text in files:
        (tmp_path / name).write_text(text)
    (expected,) = re.findall(r"^It prints:\n\n```\n(.*?)^```", guide, re.M | re.S)
    assert run(build_project(tmp_path, installed, tmp_path / "build") / "hello") == expected
