"""A file gives the same output however it was saved or typed, or else a message with the cause."""

import codecs
import re

import pytest
import yaml

from dispatch_gen.read.document import LOADER
from generator import OPS_YAML, assert_error, errors_in, generate, run, save

PLAIN = """\
- func: lerp(Tensor self, Tensor end, *, Scalar weight=0.5) -> Tensor
  doc: Größer → 大
  pointwise: self + weight * (end - self)
  autogen: lerp_, lerp.out
- func: first(Tensor self, int[2] dims=[0,1]) -> Tensor
  dispatch:
    CPU: kernel
    CUDA: kernel
  derivative:
    self: grad * 2
- func: second(Tensor self, int[2] dims) -> Tensor
  dispatch:
    CPU: kernel
    CUDA: kernel
  derivative:
    self: grad * 2
"""
ENTRIES = yaml.safe_load(PLAIN)
FIRST_TWO = PLAIN[: PLAIN.index("- func: second")]
SECOND = "func: second(Tensor self, int[2] dims) -> Tensor"


def dumped(entries, **style):
    return yaml.safe_dump(entries, sort_keys=False, **style)


SAVED = {
    "UTF-8 with a BOM": codecs.BOM_UTF8 + PLAIN.encode(),
    "UTF-16, little-endian": codecs.BOM_UTF16_LE + PLAIN.encode("utf-16-le"),
    "UTF-16, big-endian": codecs.BOM_UTF16_BE + PLAIN.encode("utf-16-be"),
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "CR": PLAIN.replace("\n", "\r").encode(),
    "no last newline": PLAIN.rstrip(),
    "blank lines and trailing spaces": PLAIN.replace("\n", " \t\n  \n\n").encode(),
    "comments": "# é: [\n" + PLAIN.replace("\n", " # a: b\n   # 'c\n"),
    "document markers": f"%YAML 1.1\n---\n{PLAIN}...\n",
    "several documents": PLAIN.replace("- func", "---\n- func") + "---\n",
    "indented": "".join(f"   {line}\n" for line in PLAIN.splitlines()).encode(),
    "wide indentation": dumped(ENTRIES, indent=7, allow_unicode=True),
    "single quotes": dumped(ENTRIES, default_style="'"),
    "double quotes and escapes": dumped(ENTRIES, default_style='"'),
    "folded scalars": dumped(ENTRIES, default_style=">", width=20),
    "literal scalars": dumped(ENTRIES, default_style="|"),
    "continued lines": dumped(ENTRIES, width=20),
    "flow style": dumped(ENTRIES, default_flow_style=True),
    "tags": dumped(ENTRIES, canonical=True),
    "fields in another order": dumped([dict(reversed(each.items())) for each in ENTRIES]),
    "more spaces": PLAIN.replace("(", " ( ").replace(",", " , ").replace("=", " = "),
    "fewer spaces": PLAIN.replace(", ", ",").replace(" * ", "*").replace(" -> ", "->"),
    "tabs between words": PLAIN.replace(": ", ":\t").replace("Tensor ", "Tensor\t"),
    "no-break spaces": PLAIN.replace("Tensor ", "Tensor\xa0"),
    "a list of names": PLAIN.replace("lerp_, lerp.out", "[lerp_, lerp.out]"),
    "joined keys": PLAIN.replace("CPU: kernel\n    CUDA", "CPU, CUDA"),
    "an alias": FIRST_TWO.replace("dispatch:", "dispatch: &both")
    + f"- {SECOND}\n  dispatch: *both\n  derivative: {{self: grad * 2}}\n",
    "a merge": FIRST_TWO.replace("- func: first", "- &first\n  func: first")
    + f"- <<: *first\n  {SECOND}\n",
    "a stated namespace": "- namespace: my\n- plugin: libmy.so\n" + PLAIN,
    "qualified names": PLAIN.replace("func: ", "func: my::"),
}


LINES = re.compile(r"all__lines\[\] = \{(.*?)\};", re.DOTALL)


def but_for_lines(*arguments):
    return {name: LINES.sub("", text) for name, text in generate(*arguments).items()}


@pytest.mark.parametrize("how", SAVED)
def test_the_output_is_the_same(how):
    assert but_for_lines(SAVED[how], "--cuda=linked") == but_for_lines(PLAIN, "--cuda=linked")


@pytest.mark.parametrize(
    ("how", "lines"),
    [("CRLF", {1, 5, 11}), ("CR", {1, 5, 11}), ("comments", {2, 10, 22})],
)
def test_the_lines_of_entries_are_those_that_an_editor_shows(how, lines):
    table = LINES.search(generate(SAVED[how])["my_library.c"])[1]
    assert {int(each) for each in re.findall(r"\d+", table)} == lines


def test_the_built_in_file_survives_a_yaml_formatter_and_windows():
    text = OPS_YAML.read_text("utf-8")
    rewritten = dumped(yaml.safe_load(text), default_flow_style=True).replace("\n", "\r\n")
    saved = codecs.BOM_UTF8 + rewritten.encode()
    assert but_for_lines(saved, "--builtin") == but_for_lines(text, "--builtin")


@pytest.mark.parametrize("content", [b"", b"\n", b"# nothing yet\n", b"---\n", b"[]"])
def test_a_file_may_have_no_entries(content):
    assert run(save(content), "--check").output == "ops.yaml: 0 entries\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_places_are_the_same(mark, ending):
    text = "- func: f(Tensr x) -> ()\n\n- func: g(Tensr x) -> ()\n"
    assert errors_in(mark + text.replace("\n", ending).encode()) == errors_in(text)


@pytest.mark.parametrize(
    "marked",
    [
        "- func: f() -> ()\n«\t»doc: text",
        "- func: f() -> ()\n  dispatch:\n«\t»\tCPU: k",
        "- func: f() -> ()\n  dispatch:\n  «\t»CPU: k",
        "- func: f() -> ()\n  dispatch:\n    CPU: k\n«\t»CUDA: k",
        "- func: f() -> ()\n  «\t»doc: text",
        "-«\t»func: f() -> ()",
    ],
)
def test_tabs_are_named_as_the_cause(marked):
    assert_error(marked, "YAML cannot be indented with tabs; use spaces")


@pytest.mark.parametrize(
    "marked",
    [
        "-«\xa0»func: f() -> ()",
        "- func:«\xa0»f() -> ()\n  doc: text",
        "- func: f() -> ()\n«\xa0»\xa0doc: text",
        "- func: f() -> ()\n  dispatch:\n  «\xa0» CPU: k",
    ],
)
def test_no_break_spaces_are_named_as_the_cause(marked):
    assert_error(marked, "this is a no-break space (U+00A0); YAML needs a plain one here")


def test_a_pyyaml_without_libyaml_serves_but_for_tabs_between_words(monkeypatch):
    expected = generate(PLAIN)
    monkeypatch.setattr("dispatch_gen.read.document.LOADER", yaml.BaseLoader)
    assert generate(PLAIN) == expected
    assert_error("- func:«\t»f() -> ()", "a tab cannot stand here; use spaces")


def test_another_encoding_is_named_as_the_cause():
    errors = errors_in(PLAIN.encode("cp1252", "replace"))
    assert errors.startswith("ops.yaml:2:10: error: this is not UTF-8; save the file as UTF-8")


@pytest.mark.parametrize(
    ("encoding", "damage"),
    [("utf-8", b"\xe9"), ("utf-16-le", b"\0\xdc"), ("utf-16-be", b"\xdc\0")],
)
def test_bytes_that_cannot_be_decoded_are_shown_in_their_line(encoding, damage):
    errors = errors_in("\ufeff# 大 ".encode(encoding) + damage + " b\n".encode(encoding))
    assert errors.splitlines()[:3] == [
        f"ops.yaml:1:5: error: this is not {encoding.upper()}; save the file as UTF-8",
        "# 大 \ufffd b",
        "    ^",
    ]


@pytest.mark.parametrize("loader", [LOADER, yaml.BaseLoader])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("lines_before", [0, 20_000])
@pytest.mark.parametrize("control", ["\0", "\x1b", "\x9f", "\uffff"])
def test_a_control_character_is_named(monkeypatch, loader, encoding, lines_before, control):
    monkeypatch.setattr("dispatch_gen.read.document.LOADER", loader)
    text = "# é\n" * lines_before + f"- func: f() -> ()\n  doc: ö{control}b\n"
    message = f"YAML does not allow the character U+{ord(control):04X}"
    assert errors_in(text.encode(encoding)).splitlines()[:3] == [
        f"ops.yaml:{lines_before + 2}:9: error: {message}",
        "  doc: ö b",
        "        ^",
    ]


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("- func: f() «→» ()", "unexpected character '→' in the schema"),
        ("- func: f(int gr«ö»sse) -> ()", "unexpected character 'ö' in the schema"),
        ("- func: f(str mode=«“»a”) -> ()", "unexpected character '“' in the schema"),
    ],
)
def test_a_word_processors_characters_are_shown(marked, message):
    assert_error(marked, message)
