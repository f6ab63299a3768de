"""The `aliases` field. In an error, «these» mark the place."""

import re
from pathlib import Path

import pytest

from generator import assert_compiles, assert_error, generate, run, save

F = "- func: f.Tensor(Tensor self) -> Tensor\n  pointwise: -self\n  autogen: f_.Tensor, f.out\n  "
IN_PLACE = "- func: f_(Tensor(a!) self) -> Tensor(a!)\n  autogen: f, f.out\n  "


def originals(files):
    """By the name of each alias."""
    pattern = r'\.name = "my::(\S+)",[^}]*?Another name for `my::(\S+)`'
    return dict(re.findall(pattern, "".join(files.values())))


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (F + "aliases: g", {"g.Tensor": "f.Tensor", "g_.Tensor": "f_.Tensor", "g.out": "f.out"}),
        (IN_PLACE + "aliases: [g]", {"g": "f", "g_": "f_", "g.out": "f.out"}),
        (F + "aliases: {f_.Tensor: __if__}", {"__if__": "f_.Tensor"}),
        (F + "aliases: {f.out: [a.b, a_b, ab]}", dict.fromkeys(["a.b", "a_b", "ab"], "f.out")),
        ("- {func: f() -> (), aliases: g}", {"g": "f"}),
    ],
)
def test_each_variant_gets_its_names(entry, expected, builtin_headers):
    assert originals(generate(entry)) == expected
    assert_compiles(Path("out"), builtin_headers)


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        (F + "aliases: «g.Tensor»", "a name for every variant has no overload"),
        (IN_PLACE + "aliases: «g_»", "a name for every variant has no overload, and does not end"),
        (F + "aliases: g, «g»", "'g' is given twice"),
        (F + "aliases: {«f.Tensr»: g}", "unknown variant 'f.Tensr'; did you mean 'f.Tensor'?"),
        (F + "aliases: {f.Tensor: «g-h»}", "expected an operator's name"),
        (F + "aliases: {f.Tensor: «g_»}", "a name that ends in '_' works in place, and f.Tensor"),
        (F + "aliases: {f.Tensor: «f.out»}", "f.out is defined twice"),
        (F + "aliases: {f.Tensor: «g»}\n- func: g() -> ()", "g is defined twice"),
        (F + "aliases: «[»]", "expected at least one name"),
        (
            F + "aliases: g, «h_»\n- {func: k(Tensor x) -> Tensor, composite: g(x)}",
            "a name for every variant",
        ),
    ],
)
def test_it_is_refused(marked, message):
    assert_error(marked, message)


@pytest.mark.parametrize("body", ["composite: {0}(x).{0}_()", "pointwise: {0}(x) + 1"])
def test_an_expression_calls_the_original(body):
    def source(name):
        files = generate(f"{F}aliases: g\n- func: h(Tensor x) -> Tensor\n  {body.format(name)}")
        return re.sub(r"\.fingerprint = .*", "", files["ops/my_h.c"])

    assert source("g") == source("f")


def test_a_selective_build_takes_an_alias_for_its_entry():
    files = generate(F + "aliases: g\n- func: h() -> ()", "--only", "g_.Tensor")
    listed = re.findall(r"&my_operator_(\w+?)(?:__as_\w+)?,", files["my_library.c"])
    assert sorted(listed) == ["f", "f", "f_", "f_", "f_out", "f_out"]


def test_the_reference_lists_them_under_the_original():
    assert run(save(F + "aliases: g"), "--reference", "operators.md").status == 0
    assert Path("operators.md").read_text().endswith("Aliases: `g.Tensor`, `g_.Tensor`, `g.out`.\n")
