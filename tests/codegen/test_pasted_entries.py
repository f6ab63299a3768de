"""Entries as native_functions.yaml has them, with no flag: each works, or is told what to write."""

import os
import re
from pathlib import Path

import pytest

from dispatch_gen.read import pytorch
from generator import assert_compiles, assert_error, generate, run, save

PLAIN = "- func: f(Tensor self, SymInt[1] dim) -> Tensor\n  dispatch:\n    CPU, CUDA: f_any\n"
UNARY = "- func: f(Tensor self) -> Tensor\n  "
OUT = "- func: f.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)\n  "


def test_what_means_nothing_here_changes_no_generated_file():
    pasted = PLAIN.replace("CUDA:", "MPS, CUDA, XPU:") + (
        "    SparseCsrCPU, SparseMeta: native::f_csr\n    NestedTensorHPU, ZeroTensor: abs\n"
        "  variants: function, method\n  tags: [core, pointwise]\n  device_guard: False\n"
        "  python_module: nn\n  cpp_no_default_args: ['dim']\n  precomputed:\n  - dim -> int d\n"
    )
    assert generate(pasted) == generate(PLAIN)


def test_the_non_functional_composite_is_the_explicit_one():
    entry = UNARY + "dispatch: {CompositeExplicitAutograd%s: k}"
    assert generate(entry % "NonFunctional") == generate(entry % "")


def test_a_structured_kernel_is_told_that_no_meta_function_runs():
    files = generate(OUT + "structured: True\n  dispatch: {CPU: k}")
    assert "after no meta function" in re.sub(r"[\s*]+", " ", files["private/my_ops_kernels.h"])


def test_a_body_serves_an_entry_whose_keys_are_all_passed_over():
    entry = UNARY + "pointwise: -self"
    assert generate(entry + "\n  dispatch: {MPS: k}") == generate(entry)


def test_the_advice_to_an_entry_that_delegates_can_be_followed(tmp_path, builtin_headers):
    message = run("--check", save(UNARY + "structured_delegate: f.out")).errors
    lines = re.findall(r"'((?:meta|autogen): .*?)'", message)
    files = generate(UNARY + "\n  ".join([*lines, "dispatch: {CPU: f_out, MPS: f_out_mps}"]))
    assert "my_f_out(" in files["include/my_ops.h"]
    assert_compiles(tmp_path / "out", builtin_headers)


IN_PLACE = "- func: f_.Scalar(Tensor(a!) self) -> Tensor(a!)\n  "
REFUSED = [
    (UNARY + "«structured_delegate»: f.out", "an entry cannot delegate to f.out; in place of this"),
    (
        IN_PLACE + "«structured_delegate»: f.out",
        "an entry cannot delegate to f.out; remove this entry, and add 'f_.Scalar' to",
    ),
    (OUT + "«ufunc_inner_loop»: {Generic: add}", "'ufunc_inner_loop' names loops in PyTorch's C++"),
    (UNARY + "«dispatch»: {MPS: a, QuantizedCPU: b}", "libdispatch has none of these keys; add a"),
    (UNARY + "dispatch: {«SparseCrsCPU»: k}", "unknown dispatch key 'SparseCrsCPU'"),
    (
        UNARY + "dispatch: {CPU: «abs»}",
        "C has taken the name 'abs'; choose another, such as 'abs_k",
    ),
    (
        UNARY + "dispatch: {CPU: «native::k»}",
        "expected a C identifier, but found 'native::k'; C has no namespaces, so write 'k'",
    ),
    (
        UNARY + "dispatch:\n    CompositeExplicitAutograd: a\n"
        "    «CompositeExplicitAutogradNonFunctional»: b",
        "CompositeExplicitAutograd has a kernel already",
    ),
    (
        IN_PLACE + "autogen: «f.Scalar_out»",
        "autogen must name the functional variant, f.Scalar; if that has an entry of its own, move",
    ),
    (
        "- func: f(Tensor x, Tensor[]? xs) -> Tensor\n  dispatch: {}\n  «derivative»: {x: grad}",
        "formulas cannot follow an optional list of tensors",
    ),
    (
        "- func: f(Tensor x) -> (Tensor, Tensor?)\n  dispatch: {}\n  «derivative»: {x: grad}",
        "formulas cannot follow an optional result; say 'result1: none'",
    ),
]


@pytest.mark.parametrize(("marked", "message"), REFUSED)
def test_it_is_told_what_to_write(marked, message):
    assert_error(marked, message)


@pytest.mark.slow
def test_each_of_pytorchs_entries_passes_alone_or_gets_a_remedy():
    if not (path := os.environ.get("NATIVE_FUNCTIONS_YAML")):
        pytest.skip("NATIVE_FUNCTIONS_YAML does not name PyTorch's native_functions.yaml")
    text = Path(path).read_text("utf-8")
    assert set(re.findall(r"^  (\w+):", text, re.M)) - set(pytorch.FIELDS) == {
        *("dispatch", "device_check", "autogen")
    }
    entries = re.split(r"^(?=- func:)", text, flags=re.M)[1:]
    outcomes = [run("--check", save(entry)) for entry in entries]
    assert sum(each.status == 0 for each in outcomes) > 0.75 * len(entries)
    for message in (m for each in outcomes for m in re.findall(": error: (.*)", each.errors)):
        assert re.search("; (add|choose|if|in place|name|remove) |cannot be of type", message)
