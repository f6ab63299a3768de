"""--only keeps the operators that are named, and those that they need."""

from pathlib import Path

import pytest

from generator import assert_compiles, generate, run, save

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
"""

KERNELS = """
#define CALL_B(x) \\
    my_b_ex(x, 2)
dp_tensor *my_e(const dp_tensor *self);
static dp_tensor *helper(const dp_tensor *x) { return CALL_B(x); }

dp_tensor *a(const dp_tensor *self) {
    /* not my_c(self) } */
    puts("nor my_d(self) }"); // nor my_e(self)
    return self ? helper(self) : NULL;
}
dp_tensor *a_other(const dp_tensor *self) { return dp_clone(self); }

namespace {
template <typename T> dp_status launch(const dp_tensor *x) { return my_count(x, nullptr); }
}
extern "C" {
dp_status c_cuda(dp_tensor *out, const dp_tensor *self) { return launch<float>(self); }
dp_status c_meta(dp_spec *out, const dp_tensor *self) { return check(my_a_other(self)); }
}
"""


def select(names):
    Path("kernels.cu").write_text(KERNELS)
    return generate(OPERATORS, "--only", names, "--sources", "kernels.cu")


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        ("b", "b"),
        ("b, my::e", "b e"),
        ("a.other", "a_other"),
        ("a", "a a_other b"),  # every overload, and what a helper's macro calls
        ("a_", "a b"),
        ("d", "d"),  # what is inlined is not called
        ("c", "a_other c count d"),  # through its meta function, its kernel and its formula
    ],
)
def test_what_is_kept(names, kept):
    sources = [path for path in select(names) if path.startswith("ops/")]
    assert sorted(sources) == [f"ops/my_{name}.c" for name in kept.split()]


def test_what_a_function_of_the_library_calls_is_always_kept():
    Path("library.c").write_text(
        "void dp_public(void) { static int calls; calls++; my_d(NULL); }\n"
        "static void dp_unused(void) { my_e(NULL); }\n"
    )
    files = generate(OPERATORS, "--only", "b", "--sources", "library.c")
    assert [path for path in files if path.startswith("ops/")] == ["ops/my_b.c", "ops/my_d.c"]


def test_the_rest_keep_their_declarations_and_fail_with_a_message(tmp_path, builtin_headers):
    everything, files = generate(OPERATORS), select("b")
    assert files["include/my_ops.h"] == everything["include/my_ops.h"]
    assert "my::a_ was left out of this build" in files["my_left_out.c"]
    assert "my_operator_a" not in files["my_library.c"]
    assert_compiles(tmp_path / "out", builtin_headers)


def test_an_unknown_name_is_an_error():
    outcome = run(save(OPERATORS), "--check", "--only", "b,cuont")
    assert outcome.status == 1
    assert "ops.yaml has no operator 'cuont'; did you mean 'count'?" in outcome.errors
