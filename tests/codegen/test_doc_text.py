"""Whatever `doc` holds, it is only text in the generated comments and strings."""

import ctypes
import json
import re

import pytest

from generator import STRICT, assert_compiles, cc, generate

DOCS = [
    "ends a comment */ int broken = ; /* and opens one",
    "*/*/*/ /*/ // **/",
    "quotes \" and ' and a last backslash \\",
    "a line that a backslash would join " + "x" * 55 + " \\ " + "y" * 90,
    "%s %n %d 100% \\n \\x41 \\0",
    "trigraphs ??/ ??) ???= ??/",
    "größer → 大 🙂 ä1",
    "right-to-left \u202e override, a bell \a and an escape \x1b[0m",
    "#endif #include <nothing>",
    "{0} {name} $ $$ \\1 \\g<0>",
    "unbalanced ) } ( { , " * 12 + "end",
    "w" * 300,
    "longer than ISO C promises for a string " * 120 + "end",
]


@pytest.fixture
def files():
    entries = [{"func": f"f{index}() -> ()", "doc": doc} for index, doc in enumerate(DOCS)]
    return generate(json.dumps(entries, ensure_ascii=False))


def test_the_output_compiles_without_warnings(files, tmp_path, builtin_headers):
    assert_compiles(tmp_path / "out", builtin_headers)


def test_each_string_holds_its_text_exactly(files, tmp_path):
    sources = [files[f"ops/my_f{index}.c"] for index in range(len(DOCS))]
    literals = [re.search(r"\.doc = (.*?),\n    \.", each, re.DOTALL)[1] for each in sources]
    (tmp_path / "docs.c").write_text(f"const char *docs[] = {{{', '.join(literals)}}};\n")
    cc(*STRICT, "-shared", "-fPIC", "docs.c", "-o", "docs.so")
    compiled = (ctypes.c_char_p * len(DOCS)).in_dll(ctypes.CDLL(tmp_path / "docs.so"), "docs")
    assert [each.decode() for each in compiled] == DOCS


def test_the_header_has_each_text_as_a_comment_above_its_function(files):
    def visible(text):
        return [each for each in text if each.isprintable() and not each.isspace()]

    for index, doc in enumerate(DOCS):
        pattern = (
            rf"/\* my::f{index}\(\) -> \(\)(.*?)\*/\nDP_API DP_MUST_USE dp_status my_f{index}\("
        )
        comment = re.search(pattern, files["include/my_ops.h"], re.DOTALL)[1]
        assert visible(comment.replace("\n * ", "")) == visible(doc)


def test_a_string_default_is_only_text_too(tmp_path, builtin_headers):
    generate("""- func: f(str mode="*/ /* ??/ \\\\ \\" %s é") -> ()""")
    assert_compiles(tmp_path / "out", builtin_headers)
