"""One entry of YAML is a whole operator, in the library's own list or in a host's."""

import pytest

from installed import HOSTS, Installed, has_gpu, needed_libraries, run
from project import build_copy_of_library

MISH = """
- func: mish(Tensor self) -> Tensor
  pointwise: self * tanh(softplus(self))
  derivative:
    self: >-
      grad * (tanh(softplus(self))
              + self * sigmoid(self) * (1 - tanh(softplus(self)) * tanh(softplus(self))))
"""

# Input, result and gradient, from torch.nn.functional.mish of PyTorch 2.14 in float64.
PYTORCH = [
    (-30.0, -2.807286890651921e-12, -2.713710660963392e-12),
    (-5.0, -0.033576237730161704, -0.026747498019901936),
    (-1.2, -0.3088357963148626, -0.002008761393529032),
    (-0.5, -0.22074377465173, 0.28951067791351226),
    (0.0, 0.0, 0.6),
    (0.5, 0.3752452113048951, 0.8864243753577272),
    (1.0, 0.8650983882673103, 1.0490362200997922),
    (3.0, 2.9865350049679575, 1.0211069109294435),
    (25.0, 25.0, 1.0),
]
TOLERANCES = {"float64": {"rel": 1e-11, "abs": 0}, "float32": {"rel": 1.3e-6, "abs": 1e-6}}


def assert_computes_mish(host, device="cpu"):
    for dtype, tolerance in TOLERANCES.items():
        lines = run(host, device, dtype, *(str(x) for x, _, _ in PYTORCH)).splitlines()
        for line, (x, *expected) in zip(lines, PYTORCH, strict=True):
            computed = [float(number) for number in line.split()]
            assert computed == pytest.approx(expected, **tolerance), f"at {x} in {dtype}"


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_an_entry_in_ops_yaml_and_a_rebuild_give_a_built_in_operator(tmp_path, device):
    if device == "cuda" and not has_gpu():
        pytest.skip("there is no GPU")
    tree = tmp_path / "tree"
    build = build_copy_of_library(tree, f"-DDISPATCH_CUDA={'ON' if device == 'cuda' else 'OFF'}")
    assert "dp_new_mish" not in run("nm", "--dynamic", build / "lib" / "libdispatch.so.0")

    with (tree / "ops.yaml").open("a") as operators:
        operators.write(MISH.replace("mish", "new_mish"))  # the file has a mish already
    run("cmake", "--build", build)

    installed = Installed.from_build(build, tmp_path)
    host = installed.build_with_pkg_config(HOSTS / "unary.c", tmp_path, "-DOPERATOR=dp_new_mish")
    assert_computes_mish(host, device)


def build_host_with_mish(installed, folder, library, option=""):
    (folder / "my_ops.yaml").write_text(MISH)
    commands = f"""
        target_link_libraries(host PRIVATE libdispatch::{library})
        target_compile_definitions(host PRIVATE MY_OPS OPERATOR=my_mish)
        dispatch_add_ops(host YAML my_ops.yaml NAMESPACE my {option})
    """
    return installed.build_with_cmake(HOSTS / "unary.c", folder, commands)


@pytest.mark.parametrize("library", ["dispatch", "dispatch_static"])
def test_dispatch_add_ops_gives_a_host_an_operator_of_its_own(installed, tmp_path, library):
    host = build_host_with_mish(installed, tmp_path, library, "CPU_ONLY")
    assert_computes_mish(host)
    needed = needed_libraries(host)
    assert ("libdispatch.so.0" in needed) == (library == "dispatch")
    assert "libdispatch_cuda.so" not in needed


@pytest.mark.parametrize("library", ["dispatch", "dispatch_static"])
def test_dispatch_add_ops_builds_cuda_kernels_too(installed, tmp_path, library):
    if not installed.has_cuda:
        pytest.skip("this build has no CUDA backend")
    host = build_host_with_mish(installed, tmp_path, library)
    assert ".nv_fatbin" in run("readelf", "--sections", "--wide", host)
    assert_computes_mish(host)
    if not has_gpu():
        pytest.skip("the CUDA kernels were built and linked, but there is no GPU to run them")
    assert_computes_mish(host, "cuda")
