"""Written kernels are compiled to be fast, and the host's other files as the host says."""

import json
import re
from pathlib import Path

import pytest

from project import Project

LOOP_FLAGS = {"-fopenmp-simd", "-fno-math-errno", "-ffp-contract=off", "-fwrapv"}
KERNELS = ("direct.c", "indirect.c", "in_folder.cpp", "conditional.c", "late.c")
FILES = {
    "ops.yaml": "- func: cube(Tensor self) -> Tensor\n  pointwise: self ** 3\n",
    "host.c": '#include "my_ops.h"\n#include "cycle.h"\n// #include "my_ops_kernels.h"\n',
    "cycle.h": '#include "cycle.h"\n',
    "direct.c": '\ufeff#include "my_ops_kernels.h" // größe [\r\n',
    "indirect.c": '#include <math.h> // a; b [\n#include "headers/shared.h"\n',
    "in_folder.cpp": "#  include <shared.h>\n",
    "headers/shared.h": "#include <libdispatch/kernel.h>\n",
    "conditional.c": "#include <libdispatch/kernel/cpu.h>\n",
    "late.c": '#include "my_ops_override.h"\n',
}
COMMANDS = """\
enable_language(CXX)
add_executable(host host.c direct.c indirect.c in_folder.cpp $<$<BOOL:1>:conditional.c>)
dispatch_add_ops(host YAML ops.yaml NAMESPACE my CPU_ONLY)
target_sources(host PRIVATE late.c)
target_include_directories(host PRIVATE headers)
"""


@pytest.fixture
def flags_of(installed, tmp_path):
    project = Project(tmp_path / "a folder with spaces", installed)
    project.write(FILES)

    def configure(build_type, more=""):
        options = (f"-DCMAKE_BUILD_TYPE={build_type}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        project.configure(COMMANDS + more, "-G", "Ninja", *options)
        entries = json.loads((project.folder / "build" / "compile_commands.json").read_text())
        return {Path(each["file"]).name: each["command"].split() for each in entries}

    return configure


def level(flags):
    return ["", *(each for each in flags if re.fullmatch(r"-O\w*", each))][-1]


@pytest.mark.parametrize(
    ("build_type", "of_host", "of_kernels", "of_generated"),
    [
        ("", "", "-O3", "-O3"),
        ("Release", "-O3", "-O3", "-O3"),
        ("RelWithDebInfo", "-O2", "-O3", "-O2"),
        ("Debug", "", "", ""),
        ("MinSizeRel", "-Os", "-Os", "-Os"),
    ],
)
def test_only_kernels_get_the_flags(flags_of, build_type, of_host, of_kernels, of_generated):
    flags = flags_of(build_type)
    assert (level(flags["host.c"]), level(flags["my_cube.c"])) == (of_host, of_generated)
    assert LOOP_FLAGS.isdisjoint(flags["host.c"])
    for name in KERNELS:
        assert level(flags[name]) == of_kernels, name
        assert LOOP_FLAGS.issubset(flags[name]), name


def test_the_hosts_own_level_stands(flags_of):
    flags = flags_of("", "target_compile_options(host PRIVATE -O2)")
    assert level(flags["direct.c"]) == "-O2"
    assert "-ftree-vectorize" in flags["direct.c"]
    flags = flags_of("", "set_source_files_properties(direct.c PROPERTIES COMPILE_OPTIONS -O0)")
    assert (level(flags["direct.c"]), level(flags["late.c"])) == ("-O0", "-O3")


def test_a_target_without_generated_operators_can_ask(flags_of):
    more = "add_library(other MODULE by_hand.c)\ndispatch_optimize_kernels(other)"
    write = 'file(WRITE ${PROJECT_SOURCE_DIR}/by_hand.c "#include <libdispatch/kernel.h>")\n'
    assert level(flags_of("", write + more)["by_hand.c"]) == "-O3"


def test_pkg_config_has_them_apart_from_the_hosts_flags(installed):
    assert {"-O3", *LOOP_FLAGS} <= set(installed.pkg_config("--variable=kernel_cflags"))
    assert LOOP_FLAGS.isdisjoint(installed.pkg_config("--cflags"))
