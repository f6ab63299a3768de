"""The shapes of the CPU's loops with vector math. tests/extension checks what they compute."""

import re

import pytest

from generator import generate


def float_functions(expression):
    """The body of each function of one float32 element, by what follows `f32` in its name."""
    files = generate(f"- func: f(Tensor x, Scalar p) -> Tensor\n  pointwise: {expression}\n")
    pattern = r"DP_INLINE \w+ (?:my_)?f__f32(\w*)\(.*?\) {\n(.*?)\n}"
    return dict(re.findall(pattern, "".join(files.values()), re.S))


@pytest.mark.parametrize(
    "expression", ["x * x if p == 2 else x ** p", "1 + (x ** p if p != 2 else x * x)"]
)
def test_a_choice_on_a_scalar_gets_a_loop_without_the_function(expression):
    functions = float_functions(expression)
    assert "x * x" in functions["_0"]
    assert "dp_math_" not in functions["_0"]
    assert "dp_math_pow_f32" in functions[""]


def test_a_choice_on_an_element_stays_in_the_loop():
    assert float_functions("x * x if x == 2 else x ** p").keys() == {""}


def test_each_nested_function_has_a_pass():
    functions = float_functions("tanh(log1p(exp(x)))")
    called = {name: re.findall(r"dp_math_(\w+)_f32", body) for name, body in functions.items()}
    assert called == {"_pass0": ["exp"], "_pass1": ["log1p"], "": ["tanh"]}
