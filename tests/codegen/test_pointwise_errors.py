"""What is refused in a pointwise entry. «These» mark the place."""

import pytest

from generator import assert_error

ENTRY = "- func: f(Tensor self, Scalar alpha=1) -> Tensor\n  pointwise: "

EXPRESSIONS = [
    ("self +«»", "expected a value, but the expression ends"),
    ("(self«»", "expected ')', but the expression ends"),
    ("self «self»", "expected the end of the expression, but found 'self'"),
    ("self «$» 2", "unexpected character '$' in the expression"),
    ("self > 0 «&&» self < 1", "an expression has no '&&'; write 'and'"),
    ("self != 0 or «!»alpha", "an expression has no '!'; write 'not'"),
    ("«self ^ 2»", "'^' is exclusive or; for a power write '**'"),
    ("«bitwise_or(self, 1)»", "this does not fit bitwise_or.Tensor(Tensor self, Tensor other) ->"),
    ("«gelu(self, approximate='fast')»", "this does not fit gelu(Tensor self, *, str approximate"),
    ("«self[0]»", "a pointwise expression has only numbers"),
    ("{«float»: self}", "unknown kind of dtype 'float'; did you mean 'floating'?"),
    ("self if alpha«»", "expected 'else', but the expression ends"),
    ("0 < self «<» 1", "comparisons do not chain; join them with 'and'"),
    ("self + «9223372036854775808»", "this number does not fit in 64 bits"),
    ("self + «'one'»", "a pointwise expression has only numbers"),
    ("«self is None»", "only an optional argument can be None"),
    ("self.«numel»", "a pointwise expression sees elements, with no attributes"),
    ("«grad»", "unknown name 'grad'"),
    ("math.«pie»", "unknown constant 'pie'; did you mean 'pi'?"),
    ("math.«sqr»(self)", "unknown function 'sqr'; did you mean 'sqrt'?"),
    ("«math.pow(self)»", "math.pow takes 2 by position"),
    ("«sigmod»(self)", "unknown operator 'sigmod'; did you mean 'sigmoid'?"),
    ("«mm»(self, self)", "mm is not pointwise, so it cannot be called here"),
    ("«relu(self, 1)»", "this does not fit relu(Tensor self) -> Tensor: it takes 1 by position"),
    ("1 + «f(self)»", "f would be defined in terms of itself"),
    ("g(self)\n- func: g(Tensor x) -> Tensor\n  pointwise: «f(x)»", "f would be defined in terms"),
]

FIELDS = [
    ("self\n  dtypes: «float»", "unknown dtype 'float'; did you mean 'float"),
    ("self\n  coefficients: «self»", "unknown scalar argument 'self'; expected alpha"),
    ("self\n  «device_check»: NoCheck", "'device_check' does not apply to a 'pointwise' entry"),
    ("self\n  dispatch: {«CompositeExplicitAutograd»: k}", "a 'pointwise' entry cannot be a comp"),
    ("self\n  derivative: {self: «reslt»}", "unknown name 'reslt'; did you mean 'result'?"),
    ("self > 0\n  «derivative»: {self: grad}", "the result is bool, so it has no gradient"),
]

SCHEMAS = [
    ("f(Tensor x) -> «int»", "a pointwise operator gives only new tensors"),
    ("f(Tensor(a) x) -> «Tensor(a)»", "a pointwise operator gives only new tensors"),
    ("f(Tensor x, «int[] y») -> Tensor", "a pointwise operator takes only Tensor, Scalar"),
    ("f(Tensor x, «str mode») -> Tensor", "the expression compares mode with no string"),
    ("«f»(Tensor x, int? a, int? b, int? c, int? d, int? e) -> Tensor", "str and optional argum"),
    ("«f»(Scalar x) -> Tensor", "a pointwise operator takes 1 to 12 tensors"),
]


@pytest.mark.parametrize(("marked", "message"), EXPRESSIONS + FIELDS)
def test_the_expression_or_a_field_is_refused(marked, message):
    assert_error(ENTRY + marked, message)


@pytest.mark.parametrize(("marked", "message"), SCHEMAS)
def test_the_schema_is_refused(marked, message):
    assert_error(f"- func: {marked}\n  pointwise: x", message)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("pointwise: x + «y»", "y may be None; test it with 'is None' first"),
        ("«pointwise»: {floating: x, integer: x > 0}", "one expression is a test, so the other"),
        ("«pointwise»: {integer: x / 2}", "this needs floats, and so a 'floating' expression"),
        ("pointwise: {integer: x}\n  «derivative»: {x: grad}", "the result is an integer, so it"),
        ("«check»: f_check", "'check' applies only to a 'pointwise' or 'rowwise' entry"),
    ],
)
def test_cases_and_kinds_are_refused(fields, message):
    assert_error(f"- func: f(Tensor x, Scalar? y) -> Tensor\n  {fields}", message)


def test_a_function_that_is_no_operator_points_to_math():
    marked = "- func: f(Tensor x) -> Tensor\n  pointwise: «erfc»(x)"
    assert_error(marked, "no operator is named erfc; use math.erfc", "--builtin")


def test_the_only_result_cannot_be_marked_constant():
    marked = "- func: f(Tensor x) -> Tensor y\n  pointwise: x\n  «derivative»: {y: none}"
    assert_error(marked, "nothing has a gradient; say 'derivative: none'")
