"""The compiler has vectorised the loops that use the library's own elementary functions."""

import platform
import re

import pytest

from installed import need_programs, run


def test_each_generated_loop_with_vector_math_has_packed_instructions(build):
    if "CMAKE_BUILD_TYPE:STRING=Release\n" not in (build / "CMakeCache.txt").read_text():
        pytest.skip("this is not a Release build")
    if platform.machine() != "x86_64":
        pytest.skip("it reads x86-64 instructions")
    need_programs("objdump")
    listing = run("objdump", "-d", "--no-show-raw-insn", build / "lib" / "libdispatch.so.0")
    loops = re.findall(r"<(\w+__loop_f\d\d_avx\d+)>:\n((?:.+\n)+)", listing)
    # Only those functions use FMA.
    fused = {name: code for name, code in loops if "vfmadd" in code}
    assert fused.keys() >= {"exp__loop_f32_avx2", "pow_scalar__loop_f64_avx512"}
    assert [name for name, code in fused.items() if not re.search(r"vfmadd\d+p[sd]", code)] == []
