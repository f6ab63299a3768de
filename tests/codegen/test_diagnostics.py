"""How errors are shown: where, with what advice, and all in one run."""

import re

import pytest

from generator import assert_error, errors_in, run, save

ENTRY = "- func: f(Tensor self) -> Tensor\n"


def test_an_error_looks_like_a_compilers():
    assert errors_in(ENTRY + "  dispatch:\n    Cuda: f_cuda\n") == (
        "ops.yaml:3:5: error: unknown dispatch key 'Cuda'; did you mean 'CUDA'?\n"
        "    Cuda: f_cuda\n"
        "    ^~~~\n"
        "1 error\n"
    )


def test_a_repetition_points_to_the_first_too():
    assert errors_in(ENTRY + ENTRY).splitlines() == [
        "ops.yaml:2:9: error: f is defined twice; give one of them an overload name",
        ENTRY.rstrip(),
        "        ^",
        "ops.yaml:1:9: note: the first is here",
        ENTRY.rstrip(),
        "        ^",
        "1 error",
    ]


@pytest.mark.parametrize(
    "field",
    [
        "pointwise: self + «slef»",
        "pointwise:    self    +   «slef»   # slef",
        "pointwise: 'self + «slef»'",
        'pointwise: "self\\t+ \\x31 + «slef»"',
        'pointwise: "self +\\n\\n\\n «slef»"',
        "pointwise: &name !!str self + «slef»",
        "pointwise: self\n    + self\n\n    + «slef»",
        "pointwise:\n    self + «slef»",
        "pointwise: >- # self + slef\n    self\n    + «slef»",
        "pointwise: |\n\n\n\n    «slef» + self",
        "pointwise: self +\n\n\n\n\n\n\n\n\n\n\n\n    «slef»",
        "pointwise: &name # self\n    self + «slef»",
        "pointwise: self\t+\t«slef»",
        "derivative: {self: none}\n  doc: é\n  pointwise: self + «slef»",
    ],
)
def test_the_caret_finds_a_word_however_its_value_is_written(field):
    assert_error(f"{ENTRY}  {field}\n", "unknown name 'slef'; did you mean 'self'?")


def test_columns_count_characters():
    entry = "- {doc: größer, func: f(«Tensr» self) -> Tensor}"
    assert_error(entry, "unknown type 'Tensr'; did you mean 'Tensor'?")


def test_a_long_line_is_cut_around_the_error():
    errors = errors_in(f"{ENTRY}  pointwise: {'self + ' * 100}slef{' + self' * 100}\n")
    heading, excerpt, caret, _ = errors.splitlines()
    assert heading.startswith("ops.yaml:2:714: ")
    assert len(excerpt) <= 200
    assert excerpt[caret.index("^") : len(caret)] == "slef"


def test_one_run_reports_every_entry_in_the_files_order():
    errors = errors_in("""
        - func: a(Tensor self) -> Tensor
          pointwise: slef
        - func: b(Tensr self) -> Tensor
          dco: text
          dispatch:
            Cpu: b_cpu
            CUDA: 1st
        - func: c(int x=True, float y="s") -> ()
        - just text
        - func: d(Tensor self, Tensor other) -> Tensor
          dispatch: {CPU: d_cpu}
          derivative:
            self: grda
            other: 2
    """)
    lines = re.findall(r"^ops\.yaml:(\d+):\d+: error", errors, re.MULTILINE)
    assert list(map(int, lines)) == [2, 3, 4, 6, 7, 8, 8, 9, 13, 14]
    assert errors.endswith("\n10 errors\n")


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ("- func: g(«Tensr» self) -> Tensor\n  pointwise: self", "unknown type"),
        ("- func: g(Tensor self) -> Tensor\n  «pointwize»: self", "unknown field"),
        ("- func: g(Tensor self) -> Tensor\n  pointwise: «slef»", "unknown name"),
    ],
)
def test_an_error_is_not_repeated_by_what_depends_on_it(broken, message):
    assert_error(f"{ENTRY}  pointwise: g(self)\n{broken}\n", message)


def test_what_an_alias_repeats_is_wrong_once():
    entries = f"{ENTRY}  dispatch: &shared {{«Cpu»: k}}\n- func: g() -> ()\n  dispatch: *shared\n"
    assert_error(entries, "unknown dispatch key")


def test_control_characters_do_not_reach_the_terminal():
    errors = errors_in(ENTRY + '  meta: "a\\e[2Jb"\n')
    assert "expected a C identifier, but found 'a [2Jb'" in errors


def test_nothing_is_written_after_an_error(tmp_path):
    outcome = run(save(ENTRY + "- func: g(\n"), "--output", "out")
    assert outcome.status == 1
    assert not (tmp_path / "out").exists()
