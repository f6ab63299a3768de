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


@pytest.fixture(scope="module")
def compiled_after(tmp_path_factory):
    """Builds with some entries added to ops.yaml, and gives the names of the files compiled."""
    tree = tmp_path_factory.mktemp("rebuild") / "tree"
    build = build_copy_of_library(tree)
    original = (tree / "ops.yaml").read_text()

    def rebuild(entries):
        (tree / "ops.yaml").write_text(original + entries)
        log = run("cmake", "--build", build)
        return set(re.findall(r"Building C object \S*/(\w+)\.c\.o", log))

    return rebuild


@pytest.mark.parametrize(
    ("old", "new", "compiled"),
    [
        ("* 3", "* 3 # a comment", ""),
        ("Thrice.", "Three times self.", "inner"),
        ("+ 7", "- 7", "inlines_further"),
        ("* 9", "/ 9", "calls"),
        ("* 3", "* 4", "inner inlines inlines_further inlines_in_derivative"),
        # Its gradient now takes a fused kernel, which joins the list of operators.
        ("+ 7", "* self", "inlines_further library"),
    ],
)
def test_what_an_edit_compiles(compiled_after, old, new, compiled):
    compiled_after(ADDED)
    assert compiled_after(ADDED.replace(old, new)) == {f"dp_{name}" for name in compiled.split()}
