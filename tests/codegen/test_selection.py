"""--only keeps the operators that are named, and those that they need."""

import re
from pathlib import Path

import pytest

from generator import CHECKOUT, assert_compiles, cc, generate, run, save

OPERATORS = """
- func: a(Tensor self) -> Tensor
  autogen: a_
- func: a.other(Tensor self) -> Tensor
- func: b(Tensor self, int n=1) -> Tensor
- func: c(Tensor self) -> Tensor
  meta: c_meta
  dispatch: {CUDA: c_cuda}
  derivative: {self: d(grad)}
- func: d(Tensor self) -> Tensor
  pointwise: e(self)
- func: e(Tensor self) -> Tensor
  pointwise: self
- func: count(Tensor self) -> int
  internal: true
- stub: inner(Tensor self)
  dispatch: {CPU: inner_cpu}
- func: f(Tensor self) -> ()
  impl: f_impl(inner)
- func: g(Tensor self) -> Tensor
  composite: e(self).a_()
  derivative: {self: d(grad)}
"""

KERNELS = """
#include "my_ops_kernels.h"

#define CALL_B(x) my_b_ex(x, 2)
static dp_tensor *__attribute__((noinline)) helper(const dp_tensor *x) { return CALL_B(x); }
static dp_status (*const volatile counters[])(const dp_tensor *, int64_t *) = {my_count};

dp_tensor *a(const dp_tensor *self) { return self ? helper(self) : NULL; }
dp_tensor *a_other(const dp_tensor *self) { return dp_clone(self); }
dp_status c_meta(dp_spec *out, const dp_tensor *self) { return dp_status_of(my_a_other(self)); }
dp_status c_cuda(dp_tensor *out, const dp_tensor *self) { return counters[0](self, NULL); }
dp_status f_impl(const dp_tensor *self, inner_stub *kernel) { return kernel(my_e(self)); }
dp_status inner_cpu(const dp_tensor *self) { return dp_status_of(my_b(self)); }
"""


@pytest.fixture
def select(builtin_headers):
    """Compiles some C against the operators' headers, and generates those that are named."""

    def generate_only(names, source=KERNELS, flags=("-ffunction-sections", "-fdata-sections")):
        generate(OPERATORS)
        Path("kernels.c").write_text(source)
        folders = (CHECKOUT / "include", builtin_headers, "out/include", "out/private")
        cc("-c", "-O1", *flags, *(f"-I{each}" for each in folders), "kernels.c")
        return generate(OPERATORS, "--only", names, "--objects", "kernels.o")

    return generate_only


def kept_in(files):
    names = re.findall(r"extern DP_HIDDEN dp_op my_operator_(\w+);", files["my_library.c"])
    return " ".join(sorted(name for name in names if not name.endswith("_")))


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        ("b", "b"),
        ("b, my::e", "b e"),
        ("b, my::_gone", "b"),  # an internal operator, in a list from an earlier release
        ("a.other", "a_other"),
        ("a", "a a_other b"),  # every overload, and what a helper's macro calls
        ("a_", "a b"),
        ("d", "d"),  # what is inlined is not called
        ("c", "a_other c count d"),  # through its meta function, a table and its formula
        ("f", "b e f"),  # through its shared implementation and its inner kernel
        ("g", "a b d e g"),  # through its body and its formula
    ],
)
def test_what_is_kept(select, names, kept):
    assert kept_in(select(names)) == kept


def test_an_object_without_a_section_for_each_function_counts_as_a_whole(select):
    assert kept_in(select("a.other", flags=())) == "a_other b count e"


def test_what_an_exported_function_calls_is_always_kept(select):
    source = """
        #include "my_ops.h"
        void *exported(void) { return my_d(NULL); }
        __attribute__((visibility("hidden"))) void *unused(void) { return my_e(NULL); }
    """
    assert kept_in(select("b", source)) == "b d"


def test_the_files_do_not_depend_on_the_objects(select):
    listed = run(save(OPERATORS), "--list", "--only", "c").output.split()
    assert sorted(select("c")) == sorted(listed)


def test_the_rest_keep_their_declarations_and_fail_with_a_message(
    select, tmp_path, builtin_headers
):
    everything, files = generate(OPERATORS), select("b")
    assert files["include/my_ops.h"] == everything["include/my_ops.h"]
    assert "my::a_ was left out of this build" in files["my_left_out.c"]
    assert "my_operator_a" not in files["my_library.c"]
    assert_compiles(tmp_path / "out", builtin_headers)


def test_a_file_that_is_no_object_is_an_error():
    Path("kernels.c").write_text(KERNELS)
    outcome = run(save(OPERATORS), "--check", "--only", "b", "--objects", "kernels.c")
    assert outcome.status == 1
    assert "kernels.c" in outcome.errors


def test_an_unknown_name_is_an_error():
    outcome = run(save(OPERATORS), "--check", "--only", "b,cuont")
    assert outcome.status == 1
    assert "ops.yaml has no operator 'cuont'; did you mean 'count'?" in outcome.errors
