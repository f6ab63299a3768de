"""The compiler vectorises the loops that use the library's own elementary functions."""

import platform
import re

import pytest

from installed import need_programs, run
from project import Project

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86-64 code")

# Each has choices on scalars that a compiler is apt to give up on.
OPERATORS = """\
- func: clamped(Tensor x, Scalar low, Scalar high) -> Tensor
  pointwise: clamp(log(x), min=low, max=high)
  derivative: none
- func: joined(Tensor x, Scalar p) -> Tensor
  pointwise: x ** p if p > 0 and x > 0 else sin(x)
  derivative: none
"""


def loops_by_vectorisation(binary):
    """Whether each loop for AVX2 or AVX-512 is vectorised, of those with FMA, which only those
    functions use."""
    need_programs("objdump")
    listing = run("objdump", "-d", "--no-show-raw-insn", binary)
    loops = re.findall(r"<(\w+__loop_f\d\d_avx\d+)>:\n((?:.+\n)+)", listing)
    return {
        name: bool(re.search(r"vfmadd\d+p[sd]", code)) for name, code in loops if "vfmadd" in code
    }


def test_the_built_in_loops_are_vectorised(build):
    if "CMAKE_BUILD_TYPE:STRING=Release\n" not in (build / "CMakeCache.txt").read_text():
        pytest.skip("this is not a Release build")
    loops = loops_by_vectorisation(build / "lib" / "libdispatch.so.0")
    assert loops.keys() >= {"exp__loop_f32_avx2", "pow_scalar__loop_f64_avx512"}
    scalar = {name.partition("_")[0] for name, is_vectorised in loops.items() if not is_vectorised}
    assert scalar <= {"erfinv", "lgamma"}  # ops-yaml.md says that these may not vectorise


def test_a_hosts_loops_are_vectorised_with_no_build_type(installed, tmp_path):
    project = Project(tmp_path, installed)
    project.write({"ops.yaml": OPERATORS})
    project.build(
        "add_library(ops MODULE)\ndispatch_add_ops(ops YAML ops.yaml NAMESPACE my CPU_ONLY)"
    )
    loops = loops_by_vectorisation(tmp_path / "build" / "libops.so")
    assert list(loops.values()) == [True] * 8, loops
