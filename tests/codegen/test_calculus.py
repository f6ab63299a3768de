"""Random pointwise expressions, as compiled C, against Python's reading of the same text, and
their derived gradients against central differences."""

import math
import random
import re
from statistics import NormalDist
from types import SimpleNamespace

import pytest

from dispatch_gen.model.functions import FUNCTIONS
from generator import compile_loops, generate

# Operators that the expressions call: one whose derivative is derived, and one that has its own.
CALLED = """\
- func: blend(Tensor x, Tensor y, Scalar by=0.25) -> Tensor
  pointwise: x * by + y * (1 - by)
- func: decay(Tensor x, Scalar rate) -> Tensor
  pointwise: math.exp(-rate * x * x)
  derivative:
    x: -2 * grad * result * rate * x
"""


def digamma(x):
    """By Euler's sum, whose tail is an integral with two corrections."""
    far = x + 200
    tail = math.log(far) - 1 / (2 * far) - 1 / (12 * far**2) + 1 / (120 * far**4)
    return tail - math.fsum(1 / (x + k) for k in range(200))


NOT_IN_MATH = {
    "abs": abs,
    "round": round,
    "fmax": max,
    "fmin": min,
    "tgamma": math.gamma,
    "digamma": digamma,
    "erfinv": lambda x: NormalDist().inv_cdf((x + 1) / 2) / math.sqrt(2),
    "exp2": lambda x: 2**x,
    "cbrt": lambda x: math.copysign(abs(x) ** (1 / 3), x),
    "fma": lambda x, y, z: x * y + z,
    "ldexp": lambda x, exponent: math.ldexp(x, int(exponent)),
}
IN_PYTHON = {
    "math": SimpleNamespace(**vars(math) | NOT_IN_MATH),
    "blend": lambda x, y, by=0.25: x * by + y * (1 - by),
    "decay": lambda x, rate: math.exp(-rate * x * x),
}

# Each @ is another expression. Those without brackets put precedence to the test.
PATTERNS = [
    *("@ + @", "@ - @", "@ * @", "-@", "(@) * (@)", "@ - (@)", "-(@)", "@ / (2 + (@) ** 2)"),
    *("(@) ** 3 / 8", "(1.5 + math.sin(@)) ** math.cos(@)", "math.pow(1 + math.abs(@), -0.5)"),
    *("(@ if @ < @ else @)", "(@ if not x > y or @ >= 0.3 and y != 1 else @)", "(@ <= x) * @"),
    *("math.sqrt(1 + (@) ** 2)", "math.exp(math.tanh(@))", "math.expm1(math.erf(@))"),
    *("math.log(3 - math.erfc(@))", "math.log1p((@) ** 2)", "math.log2(2 + math.cos(@))"),
    *("math.tan(math.sin(@))", "math.atan2(@, 2 + math.sin(@))"),
    *("math.asin(math.sin(@) / 2)", "math.acos(math.cos(@) / 2)", "math.atan(@)"),
    *("math.sinh(math.sin(@))", "math.cosh(math.cos(@))", "math.atanh(math.sin(@) / 2)"),
    *("math.asinh(@)", "math.acosh(2 + (@) ** 2)", "math.hypot(@, 2 + math.sin(@))"),
    *("math.exp2(math.sin(@))", "math.log10(1 + (@) ** 2)", "math.cbrt(math.sin(@) - 2)"),
    *("math.lgamma(2 + math.sin(@))", "math.tgamma(math.cos(@) / 4 - 1.5)"),
    *("math.digamma(1 + (@) ** 2)", "math.digamma(math.sin(@) / 4 - 2.4)"),
    *("math.fmax(@, @)", "math.fmin(@, @)", "math.copysign(@, y)", "math.fma(@, @, @)"),
    *("math.erfinv(math.sin(@) * 0.9)", "math.ldexp(@, y)", "math.nextafter(2 + math.sin(@), y)"),
    *("math.floor(x) * @", "math.ceil(y) * @", "math.trunc(y) * @", "math.round(x) * @"),
    *("math.fmod(x, 1.5 + y * y) * @", "x % (1.5 + y * y) * @", "x // 0.75 * @"),
    *("blend(@, @)", "blend(y=@, x=@, by=@)", "decay(@, 1 + math.sin(@))"),
]
LEAVES = ("x", "x", "y", "y", "0.7", "math.pi", "-1.3")


def random_expression(generator, pattern, depth):
    def part(_):
        if depth == 0:
            return generator.choice(LEAVES)
        return random_expression(generator, generator.choice(PATTERNS), depth - 1)

    return re.sub("@", part, pattern)


def compile_elements(files):
    """For each operator in the files: a callable that takes float64 elements by name."""

    def bind(loop):
        return lambda **values: loop({name: float(each) for name, each in values.items()})[0]

    return {
        name.removesuffix("__loop_f64"): bind(each) for name, each in compile_loops(files).items()
    }


def entries(name, text):
    """One for each gradient, which then is a loop of its own."""
    entry = (
        "- func: {}(Tensor x, Tensor y) -> Tensor\n  pointwise: {}\n  derivative: {{{}: none}}\n"
    )
    return entry.format(f"{name}x", text, "y") + entry.format(f"{name}y", text, "x")


def test_the_patterns_use_every_function():
    assert set(re.findall(r"math\.(\w+)", " ".join(PATTERNS))) == set(FUNCTIONS)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_values_and_gradients(depth):
    generator = random.Random(depth)
    # The last term gives both tensors a gradient that takes a fused kernel.
    texts = [
        f"{random_expression(generator, each, depth)} + x * x * y * y" for each in PATTERNS * 3
    ]
    files = generate(CALLED + "".join(entries(f"f{i}", text) for i, text in enumerate(texts)))
    elements, step = compile_elements(files), 1e-6

    for index, text in enumerate(texts):
        expected = eval(f"lambda x, y: {text}", dict(IN_PYTHON))
        for _ in range(4):
            x, y = generator.uniform(-2, 2), generator.uniform(-2, 2)
            assert elements[f"f{index}x"](x=x, y=y) == pytest.approx(expected(x, y), 1e-11), text
            for name, dx, dy in (("x", step, 0), ("y", 0, step)):
                slope = (expected(x + dx, y + dy) - expected(x - dx, y - dy)) / (2 * step)
                gradient = elements[f"f{index}{name}_grad_{name}"](grad=-3, x=x, y=y)
                assert gradient == pytest.approx(-3 * slope, 1e-6, 1e-6), f"{name} in {text}"


@pytest.mark.parametrize(
    ("expression", "x", "y", "gradients"),
    [
        ("x ** y", 0, 2, (0, 0)),
        ("x ** y", 0, 0, (0, 0)),
        ("x ** 0 * y * y + x * x", 0, 1, (0, 2)),
        ("math.abs(x) * math.abs(y)", 0, 1, (0, 0)),
        ("math.hypot(x, y)", 0, 0, (0, 0)),
        ("math.hypot(x, y)", 3 * 2.0**1000, 4 * 2.0**1000, (0.6, 0.8)),
        (
            "math.asinh(x) + math.acosh(y)",
            2.0**1000,
            2.0**1000,
            pytest.approx((2.0**-1000,) * 2, abs=0, rel=1e-15),
        ),
        ("math.fmax(x, y)", 1, 1, (0.5, 0.5)),
        ("math.fmax(x, y)", math.nan, 1, (0, 1)),
        ("math.fmin(x, y)", 1, math.nan, (1, 0)),
        ("math.log(x) * y if x > 0 else y", -1, 1, (0, 1)),
    ],
)
def test_gradients_where_differences_cannot_say(expression, x, y, gradients):
    elements = compile_elements(generate(entries("f", expression)))
    assert tuple(elements[f"f{n}_grad_{n}"](grad=1, x=x, y=y) for n in "xy") == gradients


@pytest.mark.parametrize(
    ("expression", "code"),
    [
        ("x + y", "grad"),
        ("y - x", "dp_neg(grad)"),
        ("x * y\n  dtypes: floating", "dp_mul(grad, y)"),
        # mul would round integers to the dtype of grad.
        ("x * y\n  derivative: {y: none}", "my_f_grad_x(grad, y)"),
        ("x / 4 + y", "dp_div_scalar(grad, dp_int(4))"),
        ("math.floor(x) + y", "dp_zeros_like(grad)"),
        ("math.sin(x) + y", "my_f_grad_x(grad, x)"),
    ],
)
def test_a_gradient_gets_a_kernel_only_if_no_one_operator_gives_it(expression, code):
    files = generate(f"- func: f(Tensor x, Tensor y) -> Tensor\n  pointwise: {expression}")
    assert f"input_grads[0] = {code};" in files["ops/my_f.c"]


def test_gradients_that_need_kernels_share_one():
    files = generate("- func: f(Tensor x, Tensor y) -> Tensor\n  pointwise: silu(x) * y")
    assert re.findall(r'\.name = "my::(_\w+)",\n +\.schema', files["ops/my_f.c"]) == [
        "_f_fused_backward"
    ]


@pytest.mark.parametrize(
    ("last_line", "finds_the_maximum"),
    [
        ("exp(s) / sum(exp(s))", False),
        ("s - log(sum(exp(s)))", False),
        ("log(mean(exp(s))) + m", False),
        ("exp(s) / (sum(exp(s)) + 1)", True),
        ("log(sum(exp(s)))", True),
        ("s - sum(s)", True),
        ("exp(s) / sum(exp(s + s))", True),
        ("m", True),
    ],
)
def test_a_maximum_that_cancels_gets_no_gradient(last_line, finds_the_maximum):
    lines = "".join(f"    {each}\n" for each in ("m = amax(x)", "s = x - m", last_line))
    source = generate(f"- func: f(Tensor x) -> Tensor\n  rowwise: |\n{lines}")["ops/my_f.c"]
    assert bool(re.search(r"\bx < amax", source)) == finds_the_maximum
