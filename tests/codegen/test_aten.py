"""--aten reads PyTorch's own list of operators."""

import os
import re
from pathlib import Path

import pytest

from generator import assert_compiles, assert_error, generate, run, save

ENTRY_COUNT = 2585  # in PyTorch 2.14

IN_PYTORCHS_STYLE = """
- func: scale.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  structured_delegate: scale.out
  tags: [core, pointwise]
  autogen: scale.Tensor_functional
- func: scale.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dispatch:
    CPU, CUDA, MPS: scale
    SparseCsrCPU: native::scale_csr
- func: exp(Tensor self) -> Tensor
  dispatch:
    CompositeExplicitAutogradNonFunctional: scale
- func: record(Tensor self, Stream stream) -> ()
"""


def test_what_only_pytorch_has_is_passed_over(tmp_path, builtin_headers):
    header = generate(IN_PYTORCHS_STYLE, "--aten")["include/at_ops.h"]
    functions = re.findall(r"\bat_\w+(?=\()", header)
    assert functions == ["at_register", "at_scale_Tensor", "at_scale_out", "at_exp_default"]
    assert_compiles(tmp_path / "out", builtin_headers)


def test_a_skipped_entry_is_named_with_its_reason():
    outcome = run("--check", "--aten", save(IN_PYTORCHS_STYLE))
    assert outcome.output == "ops.yaml: 4 entries, of which 1 cannot be emitted\n"
    assert outcome.errors == "skipped record: an argument cannot be of type Stream\n"


def test_the_other_fields_keep_their_meaning():
    entry = "- func: f(Tensor x) -> Tensor\n  variants: method\n  pointwise: "
    assert "return x * x;" in generate(entry + "x * x", "--aten")["ops/at_f_default.c"]
    assert_error(entry + "«y»", "unknown name 'y'", "--aten")
    assert_error(entry + "x\n  «tgas»: core", "unknown field 'tgas'", "--aten")


@pytest.fixture
def native_functions():
    if not (path := os.environ.get("NATIVE_FUNCTIONS_YAML")):
        pytest.skip("NATIVE_FUNCTIONS_YAML does not name PyTorch's native_functions.yaml")
    return Path(path)


@pytest.mark.slow
def test_all_of_pytorchs_entries_are_read(native_functions):
    outcome = run("--check", "--aten", native_functions)
    assert outcome.status == 0, outcome.errors
    assert f": {ENTRY_COUNT} entries" in outcome.output


@pytest.mark.slow
def test_they_compile_but_for_a_few_that_are_named(native_functions, tmp_path, builtin_headers):
    outcome = run("--aten", native_functions, "--output", "out")
    assert outcome.status == 0, outcome.errors
    skipped = re.findall(r"^skipped (\S+): \w", outcome.errors, re.MULTILINE)
    sources = "".join(path.read_text() for path in (tmp_path / "out" / "ops").iterdir())
    emitted = re.findall(r'^    \.name = "at::(.*)",$', sources, re.MULTILINE)
    listed = re.findall(r"^- func: ([\w.]+)", native_functions.read_text("utf-8"), re.MULTILINE)

    assert sorted(emitted + skipped) == sorted(listed)
    assert len(skipped) <= ENTRY_COUNT // 100
    assert_compiles(tmp_path / "out", builtin_headers)
