"""A composite's body is checked against the schemas, and becomes a kernel."""

import re

import pytest

from dispatch_gen.check.plain import FUNCTIONS
from generator import CHECKOUT, assert_compiles, assert_error, errors_in, generate

MANUAL = (CHECKOUT / "docs" / "composites.md").read_text("utf-8")
ARGUMENTS = "Tensor x, Tensor? w, Tensor(a!) state, Tensor[] xs, int n, float p, int[] dims"


def entry(body, results="Tensor"):
    lines = "".join(f"    {line}\n" for line in body.split("; "))
    return f"- func: f({ARGUMENTS}) -> {results}\n  composite: |\n{lines}"


def kernel_of(content):
    source = generate(content)["ops/my_f.c"]
    body = re.search(r"^static .*?__on_Composite.*?\{\n(.*?)\n\}", source, re.DOTALL | re.MULTILINE)
    return [line.strip() for line in body[1].splitlines()]


# A body, with `; ` between its lines, and the message.
MISTAKES = [
    ("«y» + 1", "unknown name 'y'"),
    ("x.«reshap»(dims)", "unknown operator 'reshap'; did you mean 'reshape'?"),
    ("x.view(x.«shap»)", "unknown attribute 'shap'; did you mean 'shape'?"),
    ("x.max(0).«value»", "unknown result 'value'; did you mean 'values'?"),
    ("x.max(0)[«2»]", "this is outside (Tensor, Tensor)"),
    ("x * n.«shape»", "n is int, which has no attributes"),
    ("x * «w».dim()", "w may be None; test it with 'is None' first"),
    ("«x + w»", "this does not fit add.Tensor"),
    ("«n + 1»", "the result must be Tensor, but this is int"),
    ("«x.max(0)»", "the result must be Tensor, but this is (Tensor, Tensor)"),
    ("y = «x + 1»", "the last line must be the result"),
    ("«y» = x + 1; x", "y is never used"),
    ("«y» = x + 1; y = x + 2; y", "y is assigned again before it is used"),
    ("«x + 1»; x", "this value is not used"),
    ("a, b, c = «x.max(0)»; a", "expected 3 values here, but found (Tensor, Tensor)"),
    ("a, b = «x»; a", "expected 2 values here, but found Tensor"),
    ("«x.add_(1)»", "this may write to x; declare that as written, or clone it"),
    ("«x.contiguous()[0].zero_()»", "this may write to x"),
    ("«(state if n > 0 else xs[0]).zero_()»", "this may write to xs"),
    ("«state» = n; x", "expected Tensor here, but found int"),
    ("«x if n else -x»", "expected bool here, but found int"),
    ("y = «-x if n > 0 else n»; y", "one alternative is Tensor and the other is int"),
    ("x * («w is not None and w > 0»)", "expected bool here, but found Tensor"),
    ("x.view(«dims - [1]»)", "a list has no '-'"),
    ("x.view(«dims + xs»)", "'+' does not apply to int[] and Tensor[]"),
    ("x.view(«dims + n»)", "expected a list here, but found int"),
    ("x.view(dims[«p»:])", "expected int? here, but found float"),
    ("x.view(«[dims]»)", "a list holds numbers or tensors, but this has int[]"),
    ("x[«xs[0]»]", "a tensor's index is an int, a slice, None or '...', but this is Tensor"),
    ("x[..., 0, «...»]", "an index has at most one '...'"),
    ("x * («p ^ 2»)", "'^' is for the bits of ints; for a power, write '**'"),
    ("x * («n @ n»)", "'@' multiplies tensors"),
    ("x * math.«sqr»(p)", "unknown function 'sqr'; did you mean 'sqrt'?"),
    ("x * «math.pow(p)»", "math.pow takes 2 by position"),
    ("x.view(«range()»)", "range takes 1 to 3 by position"),
    ("cat([x for «a, b» in xs])", "expected 1 name here"),
    ("cat([x for a in «n»])", "expected a list here, but found int"),
    ("cat([a for a in xs]) + «a»", "unknown name 'a'"),
    ("«check(n > 0)»; x", "check takes a condition and a message"),
    ("check(«x > 0», 'no'); x", "expected bool here, but found Tensor"),
    ("check(n > 0, «n»); x", "a message is a string, but this is int"),
    ("check(n > 0, f'x is {«x»}'); x", "a message cannot show Tensor; show its shape"),
    ("check(n > 0, f'n is «{»n'); x", "expected a value in braces; write '{{' for one"),
    ("check(n > 0, f'{«m»}'); x", "unknown name 'm'"),
    ("gelu(x, approximate=«f'{n}'»)", "an f-string is only for the message"),
]

# An entry's other lines, and the message.
MISFITS = [
    ("composite: x\n  «meta»: m", "'meta' does not apply to a 'composite' entry"),
    ("composite: x\n  «pointwise»: x", "'pointwise' does not apply to a 'composite' entry"),
    ("composite: x\n  dispatch: {«CompositeExplicitAutograd»: k}", "'composite' makes this kernel"),
    ("pointwise: x * x\n  replaces: x * «y»", "unknown name 'y'"),
    ("pointwise: x * x\n  replaces: [x * x, «x.dim()»]", "the result must be Tensor, but this is"),
]


@pytest.mark.parametrize(("marked", "message"), MISTAKES)
def test_a_body_is_refused(marked, message):
    assert_error(entry(marked), message)


@pytest.mark.parametrize(("fields", "message"), MISFITS)
def test_a_field_is_refused(fields, message):
    assert_error(f"- func: f(Tensor x) -> Tensor\n  {fields}", message)


def test_every_result_must_be_given():
    assert_error(entry("a = x", "(Tensor a, «Tensor b»)"), "the body never assigns the result b")
    assert_error(entry("«x, x, x»", "(Tensor, Tensor)"), "expected 2 values here")
    assert_error(entry("«state + 1»", "Tensor(a!)"), "the result is state itself")


def test_each_call_is_a_line_under_the_name_of_its_local():
    assert kernel_of(entry("h = linear(x, x, w); h if n == 0 else h.gelu()")) == [
        "dp_tensor *h = dp_linear(x, x, w);",
        "if (!h) return NULL;",
        "if (n == 0) return h;",
        "return dp_gelu(h);",
    ]


@pytest.mark.parametrize(
    ("fields", "key"),
    [("", "Implicit"), ("derivative: none", "Explicit"), ("derivative: {x: -grad}", "Explicit")],
)
def test_a_derivative_decides_the_key(fields, key):
    source = generate(f"- func: f(Tensor x) -> Tensor\n  composite: -x\n  {fields}")["ops/my_f.c"]
    assert set(re.findall(r"DP_KEY_COMPOSITE_(\w+)_AUTOGRAD", source)) == {key.upper()}


def test_an_operator_of_the_file_hides_a_function():
    own = "- func: len(int[] dims) -> Tensor\n"
    assert "my_len(dims)" in kernel_of(own + entry("len(dims) * aten.len(dims)"))[0]


def test_names_that_c_has_taken_and_unused_values_compile(tmp_path, builtin_headers):
    bodies = [
        "int = -x; frame = dims[0]; t1 = int * frame; sqrt = t1 + 1; dp_add = sqrt; dp_add + t1",
        "_ = -x if n > 0 else x; a, b = (-x, n * 2) if p > 0 else (x, 1); c, d = xs; a",
        "a = -0.5; true = n; x * -a * true * len([1 for _ in dims])",
        "i = [i for i in dims]; i_ = [i for i in i]; x.view([i for i in i_])",
    ]
    generate("".join(entry(b).replace("f(", f"f{at}(", 1) for at, b in enumerate(bodies)))
    assert_compiles(tmp_path / "out", builtin_headers)


def test_a_long_chain_does_not_grow_exponentially():
    assert len("".join(kernel_of(entry("x" + ".maximum(2)" * 40)))) < 100_000
    formula = "- func: f(Tensor x) -> Tensor\n  composite: x\n  derivative:\n    x: "
    assert "this is too long" in errors_in(formula + "grad" + ".maximum(2)" * 40)
    assert "this is too long" in errors_in(entry("a = x; " + "a = a, a; " * 100 + "a"))


def test_the_manual_compiles_and_names_every_function(tmp_path, builtin_headers):
    generate("".join(re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)))
    assert_compiles(tmp_path / "out", builtin_headers)
    assert set(FUNCTIONS) - set(re.findall(r"`(\w+)[`(]", MANUAL)) == set()
