"""dispatch_add_ops() from an installed copy, for each kind of target."""

import pytest

from installed import run
from project import Project

OPERATORS = """\
- func: cube(Tensor self) -> Tensor
  pointwise: self ** 3 + math.erfc(20 * self) # 0, by way of libm
- func: twice(Tensor self) -> Tensor
  dispatch:
    CPU: twice_cpu
  derivative:
    self: grad * 2
"""

KERNELS = """\
#include "my_ops_kernels.h"

dp_tensor *twice_cpu(const dp_tensor *self) {
    return dp_add(self, self);
}
"""

HOST = """\
#include <libdispatch/libdispatch.h>
#include <stdio.h>
%(includes)s

static dp_tensor *by_name(const char *name, const dp_tensor *self) {
    dp_value argument = dp_tensor_value(self), result = dp_tensor_value(NULL);
    return dp_call(dp_find(name), &argument, 1, &result, 1) == DP_OK ? result.tensor : NULL;
}

int main(void) {
    DP_SCOPE;
    dp_tensor *x = dp_require_grad(dp_full(DP_INTS(), dp_float(2))), *y = NULL;
    double value, slope;
    if (%(start)s != DP_OK || dp_backward(y = %(call)s) != DP_OK ||
        dp_item(y, &value) != DP_OK || dp_item(dp_grad(x), &slope) != DP_OK)
        return puts(dp_error_message()) < 0;
    printf("%%g %%g\\n", value, slope);
}
"""
LINKED_HOST = HOST % {
    "includes": '#include "my_ops.h"',
    "start": "my_register()",
    "call": 'my_twice(by_name("my::cube", x))',
}
LOADING_HOST = HOST % {
    "includes": "",
    "start": 'dp_load_plugin("./libops.so")',
    "call": 'by_name("my::twice", by_name("my::cube", x))',
}
EXPECTED = "16 24\n"

ADD_OPS = "dispatch_add_ops({} YAML ops.yaml NAMESPACE my CPU_ONLY)\n"
EXECUTABLE = "add_executable(host host.c kernels.c)\n" + ADD_OPS.format("host")


def library(kind, links="ops"):
    return (
        f"add_library(ops {kind} kernels.c)\n{ADD_OPS.format('ops')}"
        f"add_executable(host host.c)\ntarget_link_libraries(host {links})\n"
    )


PLUGIN = library("MODULE", links="libdispatch::dispatch")


@pytest.fixture
def project(installed, tmp_path):
    project = Project(tmp_path / "a folder with spaces", installed)
    project.write({"ops.yaml": OPERATORS, "kernels.c": KERNELS, "host.c": LINKED_HOST})
    return project


TARGETS = {
    "a static library": library("STATIC"),
    "a shared library with hidden symbols": "set(CMAKE_C_VISIBILITY_PRESET hidden)\n"
    + library("SHARED"),
    "a shared library optimised when linking": "set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)\n"
    + library("SHARED"),
    "an object library": library("OBJECT"),
    "a static library over the static libdispatch": library("STATIC")
    + "target_link_libraries(ops PUBLIC libdispatch::dispatch_static)",
}


@pytest.mark.parametrize("kind", TARGETS)
def test_a_library_passes_its_operators_on(project, kind):
    project.build(TARGETS[kind])
    assert project.run("host") == EXPECTED
    assert ("libdispatch.so.0" in project.loaded_by("host")) == ("_static" not in TARGETS[kind])


@pytest.fixture
def project_with_cuda(project):
    if not project.installed.has_cuda:
        pytest.skip("this build has no CUDA backend")
    return project


def test_an_archive_with_cuda_kernels_links_in_a_folder_without_cuda(project_with_cuda):
    project = project_with_cuda
    archive = "add_library(ops STATIC ../kernels.c)\n"
    add_ops = "dispatch_add_ops(ops YAML ../ops.yaml NAMESPACE my)"
    project.write({"ops/CMakeLists.txt": archive + add_ops})
    host = "add_executable(host host.c)\ntarget_link_libraries(host ops)"
    project.build(f"add_subdirectory(ops)\n{host}")
    assert ".nv_fatbin" in run("readelf", "--sections", "--wide", project.folder / "build" / "host")
    assert project.run("host") == EXPECTED


def test_a_call_from_a_function_needs_cuda_to_be_enabled_outside_it(project_with_cuda):
    project = project_with_cuda
    commands = f"function(add_host)\n{EXECUTABLE.replace(' CPU_ONLY', '')}endfunction()\nadd_host()"
    assert "Call enable_language(CUDA) in" in project.failure_of_configure(commands)
    project.build(f"enable_language(CUDA)\n{commands}")
    assert project.run("host") == EXPECTED


def test_a_module_is_a_plugin(project):
    project.write({"host.c": LOADING_HOST})
    project.build(PLUGIN)
    assert project.run("host") == EXPECTED


@pytest.mark.parametrize(
    "generator", ["Ninja", pytest.param("Unix Makefiles", marks=pytest.mark.slow)]
)
def test_an_executable_follows_its_file_through_edits(project, generator):
    project.build(EXECUTABLE, "-G", generator)
    assert project.run("host") == EXPECTED

    project.write({"ops.yaml": OPERATORS.replace("self ** 3", "sefl")})
    assert "ops.yaml:2:14: error: unknown name 'sefl'" in project.failure_of_rebuild()

    added = "- func: square(Tensor self) -> Tensor\n  pointwise: self * self\n"
    project.write({"ops.yaml": OPERATORS.replace("self ** 3", "square(self)") + added})
    project.rebuild()
    assert project.run("host") == "8 8\n"


def test_a_target_takes_several_files_and_may_be_in_another_folder(project):
    call = 'other_cube(my_twice(by_name("my::cube", x)))'
    includes = '#include "my_ops.h"\n#include "other_ops.h"'
    project.write(
        {
            "host.c": HOST % {"includes": includes, "start": "my_register()", "call": call},
            "more/ops.yaml": "- func: cube(Tensor self) -> Tensor\n  pointwise: -self\n",
            "more/CMakeLists.txt": ADD_OPS.format("host").replace(" my ", " other "),
        }
    )
    project.build(EXECUTABLE + "add_subdirectory(more)")
    assert project.run("host") == "-16 -24\n"


@pytest.mark.parametrize("kind", ["executable", "SHARED", "MODULE"])
def test_a_misspelt_kernel_or_meta_function_fails_the_build(project, kind):
    entry = "- {func: f() -> Tensor, meta: missing_meta, dispatch: {CPU: missing_cpu}}\n"
    project.write({"ops.yaml": OPERATORS + entry})
    alone = f"add_library(ops {kind} kernels.c)\n{ADD_OPS.format('ops')}"
    project.configure(EXECUTABLE if kind == "executable" else alone)
    failure = project.failure_of_rebuild()
    assert "my_kernel_missing_meta" in failure
    assert "my_kernel_missing_cpu" in failure


def test_a_wrong_signature_fails_the_build(project):
    project.write({"kernels.c": KERNELS.replace("const dp_tensor *self", "dp_tensor *self, int n")})
    project.configure(EXECUTABLE)
    assert "conflicting types for 'twice_cpu'" in project.failure_of_rebuild()


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("dispatch_add_ops(host YAML ops.yaml)", "usage: dispatch_add_ops(<target> YAML <file>"),
        (ADD_OPS.format("nothing"), "usage: dispatch_add_ops"),
        (ADD_OPS.format("host").replace("ops.yaml", "no.yaml"), "no.yaml: No such file"),
        (ADD_OPS.format("host").replace(" my ", " aten "), "'aten' is the built-in operators'"),
        (ADD_OPS.format("host") * 2, "host has the namespace my already"),
        ("add_library(ops INTERFACE)\n" + ADD_OPS.format("ops"), "ops compiles nothing"),
        (
            "add_library(ops MODULE)\n"
            + ADD_OPS.format("ops")
            + ADD_OPS.format("ops").replace(" my ", " other "),
            "ops is a plugin, which holds one YAML file",
        ),
    ],
)
def test_a_wrong_call_stops_cmake_with_the_cause(project, commands, message):
    assert message in project.failure_of_configure(f"add_executable(host host.c)\n{commands}")
