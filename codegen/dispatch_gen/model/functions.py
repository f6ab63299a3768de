"""The primitives of pointwise expressions, and the rule that differentiates each."""

import math as constants
from collections.abc import Callable, Sequence

from .terms import Term, apply, as_float, choose, constant, logic, math

# From the gradient of a result, that result and its parts: the gradient of each part.
Rule = Callable[..., Sequence[Term]]

ARITHMETIC: dict[str, Rule] = {
    "+": lambda grad, _, x, y: [grad, grad],
    "-": lambda grad, _, x, y: [grad, -grad],
    "*": lambda grad, _, x, y: [grad * y, grad * x],
    "/": lambda grad, _, x, y: [grad / y, -grad * (x / y / y)],
    "//": lambda grad, _, x, y: [constant(0), constant(0)],
    "%": lambda grad, _, x, y: [grad, -grad * apply("//", x, y)],
    "neg": lambda grad, _, x: [-grad],
}


def _is_infinite(x: Term) -> Term:
    return apply("==", math("abs", as_float(x)), constants.inf)


def _erf(grad: Term, _: Term, x: Term) -> list[Term]:
    return [grad * (math("exp", -(x * x)) * (2 / constants.sqrt(constants.pi)))]


def _pow(grad: Term, power: Term, x: Term, y: Term) -> list[Term]:
    if y.symbol == "constant":
        assert not isinstance(y.label, str)
        exponent = y.label
        slope = x * 2 if exponent == 2 else y * math("pow", x, exponent - 1)
        return [grad * slope if exponent else constant(0), constant(0)]
    # A power that has reached 0 outweighs the infinity that it is multiplied by.
    lower = math("pow", x, y - 1)
    has_vanished = logic("and", apply("==", lower, 0), _is_infinite(y))
    at_zero = logic("and", apply("==", x, 0), apply(">=", y, 0))
    at_infinity = logic("and", apply("==", x, constants.inf), apply("<", y, 0))
    return [
        choose(logic("or", apply("==", y, 0), has_vanished), 0, grad * (y * lower)),
        choose(logic("or", at_zero, at_infinity), 0, grad * (power * math("log", x))),
    ]


def _atan2(grad: Term, _: Term, y: Term, x: Term) -> list[Term]:
    """Scaled by the longer side, so that no square overflows or underflows."""
    width, height = math("abs", as_float(x)), math("abs", as_float(y))
    side = choose(apply(">", width, height), width, height)
    square = (x / side) * (x / side) + (y / side) * (y / side)
    sides = width + height  # which is NaN if either is
    is_far = logic("and", apply("==", side, constants.inf), apply("==", sides, sides))
    is_flat = logic("or", apply("==", sides, 0), is_far)
    return [
        choose(is_flat, 0, grad * (each / side) / (square * side)) for each in (x, -as_float(y))
    ]


def _step(*_: Term) -> list[Term]:
    return [constant(0)]


STEPS = ("floor", "ceil", "trunc", "round")

# The functions under `math.`: how many arguments each takes, and its rule.
FUNCTIONS: dict[str, tuple[int, Rule]] = {
    "abs": (1, lambda grad, _, x: [grad * (apply(">", x, 0) - apply("<", x, 0))]),
    "sqrt": (1, lambda grad, root, x: [grad / (root * 2)]),
    "exp": (1, lambda grad, power, x: [grad * power]),
    "expm1": (1, lambda grad, _, x: [grad * math("exp", x)]),
    "log": (1, lambda grad, _, x: [grad / x]),
    "log1p": (1, lambda grad, _, x: [grad / (x + 1)]),
    "log2": (1, lambda grad, _, x: [grad / (x * constants.log(2))]),
    "sin": (1, lambda grad, _, x: [grad * math("cos", x)]),
    "cos": (1, lambda grad, _, x: [-grad * math("sin", x)]),
    "tan": (1, lambda grad, tan, x: [grad * (tan * tan + 1)]),
    "tanh": (1, lambda grad, tanh, x: [grad * (constant(1) - tanh * tanh)]),
    "erf": (1, _erf),
    "erfc": (1, lambda grad, result, x: _erf(-grad, result, x)),
    "pow": (2, _pow),
    "atan2": (2, _atan2),
    "fmod": (2, lambda grad, _, x, y: [grad, -grad * math("trunc", x / y)]),
    **dict.fromkeys(STEPS, (1, _step)),
}
CONSTANTS = {"pi": constants.pi, "e": constants.e, "inf": constants.inf, "nan": constants.nan}
