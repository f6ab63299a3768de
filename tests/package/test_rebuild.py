"""A change to one entry of ops.yaml compiles that operator again, and those that inline it."""

import re

import pytest

from installed import run
from project import build_copy_of_library

pytestmark = pytest.mark.slow

ADDED = """
- func: inner(Tensor self) -> Tensor
  doc: Thrice.
  pointwise: self * 3
- func: inlines(Tensor self) -> Tensor
  pointwise: inner(self) + 5
- func: inlines_further(Tensor self) -> Tensor
  pointwise: inlines(self) + 7
- func: inlines_in_derivative(Tensor self) -> Tensor
  pointwise: self
  derivative: {self: inner(grad)}
- func: calls(Tensor self) -> Tensor
  dispatch: {}
  derivative: {self: inner(grad) * 9}
"""
# Each is made on top of those before it, and is followed by the names of the files it compiles.
EDITS = [
    ("* 3", "* 3 # a comment", ""),
    ("Thrice.", "Three times self.", "inner"),
    ("+ 7", "- 7", "inlines_further"),
    ("* 9", "/ 9", "calls"),
    ("* 3", "* 4", "inner inlines inlines_further inlines_in_derivative"),
    # Its gradient now takes a fused kernel, which joins the list of operators.
    ("- 7", "* self", "inlines_further library"),
]


def test_what_each_edit_compiles(tmp_path):
    build = build_copy_of_library(tmp_path / "tree")
    file = tmp_path / "tree" / "ops.yaml"
    original = file.read_text()

    def compiled_with(entries):
        file.write_text(original + entries)
        return set(re.findall(r"Building C object \S*/(\w+)\.c\.o", run("cmake", "--build", build)))

    entries = ADDED
    compiled_with(entries)
    for old, new, names in EDITS:
        assert old in entries
        entries = entries.replace(old, new)
        assert compiled_with(entries) == {f"dp_{name}" for name in names.split()}, f"after {new}"
