"""The C in the README and the docs compiles, and runs without an error.

Other tests run the guide's project and the collectives' job, and check ops-yaml.md's prototypes.
"""

import re
import sys

import pytest

from installed import CHECKOUT, HOSTS, run

ELSEWHERE = {"adding-operators.md", "collectives.md", "guide.md", "operators.md", "ops-yaml.md"}
PAGES = [page for page in sorted(CHECKOUT.glob("docs/*.md")) if page.name not in ELSEWHERE]
FUNCTION = re.compile(r"^\w[^=;\n]*\([^;{]*\) \{\n.*?^\}\n", re.M | re.S)
LENIENT = [
    f"-Wno-unused-{each}" for each in ("result", "variable", "but-set-variable", "parameter")
]


def blocks_in(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def program_of(page, device):
    """A page's functions come first. Then each fragment runs in a scene of its own."""
    blocks = blocks_in(page, "c")
    lines = ['#include "manual.h"', *(each for block in blocks for each in FUNCTION.findall(block))]
    calls = []
    for index, block in enumerate(blocks):
        scene = f"set_the_scene({device}, {int(page.name == 'autograd.md')});"
        statements = FUNCTION.sub("", block)
        lines.append(f"static dp_status fragment{index}(void) {{ DP_SCOPE; {scene}")
        lines.append(f"{{\n{statements}}} return dp_error_code(); }}")
        calls.append(f'if (fragment{index}()) return printf("{index}: %s", dp_error_message());')
    return "\n".join([*lines, "int main(void) {", *calls, "}\n"])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_in(page, "c")], ids=lambda page: page.name
)
def test_the_fragments_of_a_page(installed, tmp_path, request, page):
    needs_gpu = page.name == "streams.md"
    source = tmp_path / "page.c"
    source.write_text(program_of(page, "dp_cuda(0)" if needs_gpu else "dp_cpu()"))
    host = installed.build_with_pkg_config(source, tmp_path, f"-I{HOSTS}", *LENIENT)
    if page.name == "programs.md":
        run(sys.executable, CHECKOUT / "tests" / "programs" / "assembled.py", tmp_path)
    if needs_gpu:
        request.getfixturevalue("gpu")
    run(host, cwd=tmp_path)


def test_the_readmes_program_prints_what_its_comment_says(installed, tmp_path):
    (program,) = blocks_in(CHECKOUT / "README.md", "c")
    (tmp_path / "first.c").write_text(program)
    output = run(installed.build_with_pkg_config(tmp_path / "first.c", tmp_path))
    assert f"/* {output.strip()} */" in program


def test_the_page_on_adding_operators_quotes_the_sources():
    page = CHECKOUT / "docs" / "adding-operators.md"
    files = [CHECKOUT / "ops.yaml", *CHECKOUT.glob("src/*/scan.c*"), *CHECKOUT.glob("src/*/scan/*")]
    sources = "".join(file.read_text("utf-8") for file in files)
    blocks = [block for language in ("yaml", "c", "cuda") for block in blocks_in(page, language)]
    assert blocks
    assert [block for block in blocks if block not in sources] == []


def test_each_engine_is_in_the_header_that_the_page_names():
    text = (CHECKOUT / "docs" / "adding-operators.md").read_text("utf-8")
    rows = re.findall(r"^\| [^|]+ \| (`[^|]+`) \| `([\w/]+\.c?u?h)` \|$", text, re.M)
    assert rows
    for names, path in rows:
        is_installed = path.startswith(("kernel/", "internal/"))
        header = CHECKOUT / ("include/libdispatch" if is_installed else "src") / path
        assert set(re.findall(r"\w+", names)) <= set(re.findall(r"\w+", header.read_text())), path


def test_each_note_that_is_cited_exists():
    tops = ("codegen", "collectives", "docs", "include", "src", "tests")
    suffixes = (".c", ".h", ".inc", ".cu", ".cuh", ".py", ".md")
    files = [
        path for top in tops for path in (CHECKOUT / top).rglob("*") if path.suffix in suffixes
    ]
    text = "".join(file.read_text("utf-8") for file in files)
    cited = set(re.findall(r"Note \[([\w' +-]+)\]", text))
    assert "PDL" in cited
    assert cited - set(re.findall(r"^(?:/\* | \* )?Note \[(.+)\]$", text, re.M)) == set()
