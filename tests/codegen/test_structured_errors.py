"""Mistakes with stubs, `impl`, `view`, in-place entries and buffers, each at its place."""

import pytest

from generator import assert_compiles, assert_error, generate

STUB = "- stub: s(Tensor(a!) out)\n  dispatch: {CPU: s_cpu, CUDA: s_cuda}\n"
F = "- func: f(Tensor self) -> Tensor\n"
IN_PLACE = "- func: f_(Tensor(a!) self) -> Tensor(a!)\n"
BUFFERED = "- func: f(Tensor self, Tensor(a!) count) -> Tensor\n  dispatch: {CPU: k}\n"


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("- stub: «s(int n)»", "a stub needs its kernels, under 'dispatch'"),
        ("- stub: «s»(int n)\n  dispatch: {}", "a stub needs its kernels, under 'dispatch'"),
        ("- stub: «s»(struct int)\n  dispatch: {CPU: k}", "'int' cannot be the tag of a struct"),
        (
            f"{STUB}- func: f(«int s_stub») -> Tensor\n  impl: i(s)",
            "'s_stub' is the type of its stub",
        ),
        (f"{STUB}  «meta»: m", "unknown field of a stub 'meta'"),
        ("- stub: s(«Tensr» x)\n  dispatch: {CPU: k}", "unknown type 'Tensr'"),
        (
            "- stub: s(«int n»=1)\n  dispatch: {CPU: k}",
            "a stub is called from C, so has no default",
        ),
        ("- stub: s(struct job«,» int n)\n  dispatch: {CPU: k}", "expected ')'"),
        ("- stub: s()\n  dispatch: {«Autograd»: k}", "a stub has a kernel for each backend"),
        (STUB + STUB.replace("s(", "«s»("), "the stub s is defined twice"),
        (f"{F}  «stub»: s()", "'stub' stands alone; start it with '- '"),
        (f"{STUB}{F}  impl: «f_impl»", "expected a function and its stub"),
        (f"{STUB}{F}  impl: f_impl(«z»)", "unknown stub 'z'"),
        (f"{STUB}{F}  impl: «int»(s)", "C has taken the name 'int'"),
        (f"{STUB}{F}  impl: f_impl(«s»)\n  dispatch: {{CUDA: k}}", "CUDA has a kernel already"),
        (f"{STUB}{F}  pointwise: self\n  «impl»: f_impl(s)", "'impl' does not apply to a 'pointw"),
        (
            f"{STUB}{F}  impl: i(s)\n- func: g(int n) -> Tensor\n  impl: «i»(s)",
            "the C name 'i' is used with two signatures",
        ),
        # An entry that uses a broken stub adds no error of its own.
        (f"- stub: s(«Tensr» x)\n  dispatch: {{CPU: k}}\n{F}  impl: i(s)", "unknown type"),
        (f"{F}  «view»: true", "only a built-in kernel can do without a scope"),
        (f"{IN_PLACE}  autogen: «f.out»", "autogen must name the functional variant, f"),
        (f"{IN_PLACE}  autogen: f, «g»", "unknown variant 'g'"),
        (f"{BUFFERED}  autogen: «f.out»", "autogen needs an operator that gives new tensors and"),
        (
            "- func: f(«Tensor(a!)[] all») -> Tensor\n  meta: m\n  dispatch: {CPU: k}",
            "with 'meta', what is written is neither a list nor an out",
        ),
        (
            f"{BUFFERED}  «derivative»: {{self: grad}}",
            "a written buffer has no gradient here; say 'count: none'",
        ),
        (
            "- func: f(Tensor self, Tensor?[] at) -> Tensor\n  dispatch: {CPU: k}\n"
            "  «derivative»: {self: grad}",
            "a list of tensors has no gradient here; say 'at: none'",
        ),
    ],
)
def test_the_error_points_at_its_cause(marked, message):
    assert_error(marked + "\n", message)


def test_a_built_in_view_has_one_aliasing_result():
    marked = f"{F}  «view»: true\n  dispatch: {{CompositeExplicitAutograd: k}}\n"
    assert_error(marked, "'view' needs one result Tensor(a)", "--builtin")


def test_only_the_field_spares_a_view_its_scope():
    entry = (
        "- func: f(Tensor(a) self) -> Tensor(a)\n  dispatch: {CompositeExplicitAutograd: f_view}\n"
    )
    assert "f__view" not in generate(entry, "--builtin")["ops/dp_f.c"]
    assert "f__view" in generate(entry + "  view: true\n", "--builtin")["ops/dp_f.c"]


@pytest.mark.parametrize(
    ("cuda", "is_called"), [("none", False), ("written", True), ("linked", True)]
)
def test_a_cuda_inner_kernel_is_called_only_where_it_is_built(
    cuda, is_called, tmp_path, builtin_headers
):
    files = generate(f"{STUB}{F}  meta: m\n  impl: f_impl(s)\n", "--cuda", cuda)
    assert ("my_kernel_f_impl(out, self, my_kernel_s_cuda)" in files["ops/my_f.c"]) == is_called
    assert_compiles(tmp_path / "out", builtin_headers)
