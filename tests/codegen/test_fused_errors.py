"""Mistakes in rowwise bodies, and in pointwise bodies of several lines."""

import re

import pytest

from generator import CHECKOUT, assert_compiles, assert_error, errors_in, generate

ONE = "f(Tensor x, Tensor y, float a, int n) -> Tensor"
TWO = "f(Tensor x, Tensor y) -> (Tensor p, Tensor q)"


def entry(schema, field, *lines):
    return f"- func: {schema}\n  {field}: |\n" + "".join(f"    {each}\n" for each in lines)


@pytest.mark.parametrize(
    ("field", "line", "message"),
    [
        ("pointwise", "x - «sum»(x)", "sum needs the row; make the entry 'rowwise'"),
        ("pointwise", "«roll»(x, 1)", "roll needs the row"),
        ("rowwise", "«sum(x, 0)»", "write sum(x); it works along the last dimension"),
        ("rowwise", "«x.mean(dim=-1)»", "write mean(x); it works along the last dimension"),
        ("rowwise", "«roll(x)»", "write roll(x, shift)"),
        ("rowwise", "roll(x, «y»)", "a shift is the same for every row"),
        ("rowwise", "roll(x, «size(-1) / 2»)", "a shift is the same for every row"),
        ("rowwise", "x - «max»(x)", "max is not pointwise or rowwise, so it cannot be called here"),
        ("rowwise", "«summ»(x)", "unknown operator 'summ'; did you mean 'sum'?"),
        ("rowwise", "x.«shape»", "a rowwise expression sees elements, with no attributes"),
        ("rowwise", "«x @ y»", "a rowwise expression has only numbers"),
        ("pointwise", "index(«n»)", "the dimension must be an integer literal"),
        ("pointwise", "size(«8»)", "a tensor has at most 8 dimensions"),
        ("pointwise", "«uniform(x)»", "write uniform()"),
        ("pointwise", "«x << a»", "'<<' takes only integers"),
        ("pointwise", "«x / 2 & 1»", "'&' takes only integers"),
        ("pointwise", "«~a» + x", "'~' takes only integers"),
        ("pointwise", "«x, y»", "expected 1 value here, but found 2"),
    ],
)
def test_an_expression_is_refused(field, line, message):
    assert_error(entry(ONE, field, line), message)


@pytest.mark.parametrize(
    ("schema", "lines", "message"),
    [
        (ONE, ["«x + 1»", "t = x", "t"], "only the last line can be bare"),
        (ONE, ["t = «u»  # a comment", "u = x", "t"], "unknown name 'u'"),
        (ONE, ["«math» = x", "x"], "'math' cannot be assigned to"),
        ("f(Tensor x) -> «Tensor»", ["t = x"], "the body never assigns result; a lone result is"),
        ("f(Tensor x) -> (Tensor p, «Tensor q»)", ["p = x"], "the body never assigns q"),
        ("f_(«Tensor(a!) x», Tensor(b!) y) -> ()", ["y = x"], "the body never assigns x"),
        (TWO, ["p = x", "«y»"], "p has been assigned, so this value has nowhere to go"),
        (TWO, ["«x»"], "expected 2 values here, but found 1; assign each result by its name"),
        ("f_(Tensor(a!) x, Tensor(a!) y) -> «Tensor(a!)»", ["y, x"], "several arguments are"),
        ("f_(Tensor! x, Tensor! y) -> «Tensor!»", ["y, x"], "this does not say which argument"),
        ("«f»(Tensor x) -> ()", ["x"], "a rowwise operator gives or writes 1 to 8 tensors"),
        ("«f»(Tensor? x) -> Tensor", ["1"], "a rowwise operator takes 1 to 12 tensors"),
        ("f(«Tensor[] x») -> Tensor", ["x"], "a rowwise operator takes only Tensor, Scalar"),
        ("f(Tensor x, «Tensor(a!)? y») -> Tensor", ["x"], "a tensor of a rowwise operator is"),
        ("f(Tensor x, Tensor? w) -> Tensor", ["x * «w»"], "w may be None; test it"),
    ],
)
def test_a_body_is_refused(schema, lines, message):
    assert_error(entry(schema, "rowwise", *lines), message)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("pointwise: x\n  «rowwise»: x", "'rowwise' does not apply to a 'pointwise' entry"),
        ("rowwise: x\n  «meta»: f_meta", "'meta' does not apply to a 'rowwise' entry"),
        ("«pointwise»: {floating: x, integer: index(0)}", "with an 'integer' expression, an entry"),
        ("rowwise: x\n  derivative: {x: grad * «uniform()»}", "a derivative cannot draw"),
        ("rowwise: x\n  derivative: {«x»: grad * (y & 1)}", "the body takes no bits of y"),
        ("rowwise: sum(x > y)\n  «derivative»: {x: grad}", "the result is an integer"),
        (
            "rowwise:\n    t = x\n    «u» = t",
            "expected the end of the expression, but found 'u'; st",
        ),
    ],
)
def test_a_field_is_refused(fields, message):
    assert_error(f"- func: {ONE}\n  {fields}", message)


@pytest.mark.parametrize(
    ("field", "callee", "call", "reason"),
    [
        ("pointwise", "g(Tensor x) -> Tensor", "g(x)", "it needs the row"),
        ("rowwise", "g(Tensor x, float e) -> Tensor", "g(x, y)", "e is a number, so it cannot"),
        ("rowwise", "g_(Tensor(a!) x) -> Tensor(a!)", "g_(x)", "gives one new tensor can be"),
    ],
)
def test_a_call_is_refused(field, callee, call, reason):
    assert reason in errors_in(entry(callee, "rowwise", "x - mean(x)") + entry(ONE, field, call))


def test_rolls_that_multiply_are_refused_quickly():
    lines = [f"x = x + roll(x, {3**power})" for power in range(30)]
    assert "counting each roll of one" in errors_in(entry(ONE, "rowwise", *lines, "x"))


def test_locals_that_are_used_twice_are_computed_once():
    files = generate(entry(ONE, "rowwise", *["x = tanh(x * x + y)"] * 60, "x - mean(x)"))
    assert len(files["ops/my_f.c"]) < 1_000_000


def test_the_manuals_examples_compile(tmp_path, builtin_headers):
    manual = (CHECKOUT / "docs" / "fused.md").read_text("utf-8")
    generate("".join(re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)))
    assert_compiles(tmp_path / "out", builtin_headers)


def test_arguments_may_have_the_names_that_generated_code_uses(tmp_path, builtin_headers):
    first = ["tile", "row", "rows", "i", "mode", "columns", "uniforms"]
    second = ["results", "tensors", "v3", "t0", "index3", "team", "e"]
    arguments = ", ".join([*(f"Tensor {each}" for each in first), *(f"float {n}" for n in second)])
    body = f"t = tanh({' * '.join(first + second)}) * index(-1)", "t / sum(t * t)"
    generate(entry(f"f({arguments}) -> Tensor", "rowwise", *body))
    assert_compiles(tmp_path / "out", builtin_headers)
