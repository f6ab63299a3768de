"""The primitives of pointwise expressions, and the rule that differentiates each."""

import math as constants
from collections.abc import Callable, Sequence

from .terms import Term, apply, as_float, choose, constant, logic, math, rewrite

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


def _sign(x: Term) -> Term:
    return apply(">", x, 0) - apply("<", x, 0)


def _one_less_square(x: Term) -> Term:
    """Near 1 it is in factors, which do not cancel. Their derivatives would cancel near 0, and at 1
    would multiply an infinite gradient by 0."""
    x, size = as_float(x), math("abs", as_float(x))
    in_factors = logic("and", apply(">", size, 0.5), apply("!=", size, 1))
    return choose(in_factors, (constant(1) - x) * (x + 1), constant(1) - x * x)


def _acosh(grad: Term, _: Term, x: Term) -> list[Term]:
    """Long before the square of x overflows, the 1 beside it is lost."""
    size, root = math("abs", as_float(x)), math("sqrt", constant(0) - _one_less_square(x))
    return [grad / choose(apply(">", size, 1e9), size, root)]


def _hypot(grad: Term, length: Term, *sides: Term) -> list[Term]:
    """At the origin it is 0, as that of abs is."""
    return [choose(apply("==", length, 0), 0, grad * (each / length)) for each in sides]


def _extreme(comparison: str) -> Rule:
    """The gradient goes to the argument that is chosen. Equal arguments each get half."""

    def rule(grad: Term, _: Term, x: Term, y: Term) -> list[Term]:
        x, y = as_float(x), as_float(y)
        is_first = logic("or", apply(comparison, x, y), apply("!=", y, y))
        shares = choose(is_first, grad, 0), choose(is_first, 0, grad)
        return [choose(apply("==", x, y), grad / 2, each) for each in shares]

    return rule


def _trigamma(x: Term) -> Term:
    """The derivative of digamma, in elementary functions, so that it has derivatives too.

    A negative x is reflected. Ten steps of the recurrence then reach a number at which the
    asymptotic series, whose coefficients are the Bernoulli numbers, is good to the last digit."""
    x = as_float(x)
    is_negative = apply("<", x, 0)
    start = choose(is_negative, constant(1) - x, x)
    *steps, last = (constant(1) / (start + k if k else start) for k in range(11))
    series = constant(-3617 / 510)
    for bernoulli in (7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6):
        series = series * (last * last) + bernoulli
    total = ((series * last + 0.5) * last + 1) * last
    for step in reversed(steps):
        total = total + step * step
    pole = constant(constants.pi) / math("sin", (x - math("round", x)) * constants.pi)
    return choose(is_negative, pole * pole - total, total)


def _step(*_: Term) -> list[Term]:
    return [constant(0)]


STEPS = ("floor", "ceil", "trunc", "round")

# The functions under `math.`: how many arguments each takes, and its rule.
FUNCTIONS: dict[str, tuple[int, Rule]] = {
    "abs": (1, lambda grad, _, x: [grad * _sign(x)]),
    "sqrt": (1, lambda grad, root, x: [grad / (root * 2)]),
    "cbrt": (1, lambda grad, root, x: [grad / (root * root * 3)]),
    "exp": (1, lambda grad, power, x: [grad * power]),
    "exp2": (1, lambda grad, power, x: [grad * (power * constants.log(2))]),
    "expm1": (1, lambda grad, _, x: [grad * math("exp", x)]),
    "log": (1, lambda grad, _, x: [grad / x]),
    "log1p": (1, lambda grad, _, x: [grad / (x + 1)]),
    "log2": (1, lambda grad, _, x: [grad / (x * constants.log(2))]),
    "log10": (1, lambda grad, _, x: [grad / (x * constants.log(10))]),
    "sin": (1, lambda grad, _, x: [grad * math("cos", x)]),
    "cos": (1, lambda grad, _, x: [-grad * math("sin", x)]),
    "tan": (1, lambda grad, tan, x: [grad * (tan * tan + 1)]),
    "asin": (1, lambda grad, _, x: [grad / math("sqrt", _one_less_square(x))]),
    "acos": (1, lambda grad, _, x: [-grad / math("sqrt", _one_less_square(x))]),
    "atan": (1, lambda grad, _, x: [grad / (as_float(x) * as_float(x) + 1)]),
    "sinh": (1, lambda grad, _, x: [grad * math("cosh", x)]),
    "cosh": (1, lambda grad, _, x: [grad * math("sinh", x)]),
    "tanh": (1, lambda grad, tanh, x: [grad * (constant(1) - tanh * tanh)]),
    "asinh": (1, lambda grad, _, x: [grad / math("hypot", x, 1)]),
    "acosh": (1, _acosh),
    "atanh": (1, lambda grad, _, x: [grad / _one_less_square(x)]),
    "erf": (1, _erf),
    "erfc": (1, lambda grad, result, x: _erf(-grad, result, x)),
    "erfinv": (1, lambda grad, x, _: [grad * (math("exp", x * x) * (constants.pi**0.5 / 2))]),
    "tgamma": (1, lambda grad, gamma, x: [grad * (gamma * math("digamma", x))]),
    "lgamma": (1, lambda grad, _, x: [grad * math("digamma", x)]),
    "digamma": (1, lambda grad, _, x: [grad * _trigamma(x)]),
    "pow": (2, _pow),
    "atan2": (2, _atan2),
    "fmod": (2, lambda grad, _, x, y: [grad, -grad * math("trunc", x / y)]),
    "hypot": (2, _hypot),
    "copysign": (2, lambda grad, _, x, y: [grad * math("copysign", 1, y) * _sign(x), constant(0)]),
    "fmax": (2, _extreme(">")),
    "fmin": (2, _extreme("<")),
    "nextafter": (2, lambda grad, _, x, y: [choose(apply("==", x, y), 0, grad), constant(0)]),
    "ldexp": (2, lambda grad, _, x, exponent: [math("ldexp", grad, exponent), constant(0)]),
    "fma": (3, lambda grad, _, x, y, z: [grad * y, grad * x, grad]),
    **dict.fromkeys(STEPS, (1, _step)),
}
CONSTANTS = {"pi": constants.pi, "e": constants.e, "inf": constants.inf, "nan": constants.nan}


def costs_much(term: Term) -> bool:
    """Whether it takes much longer than a load and a store."""
    is_function = term.symbol == "math" and term.label not in ("abs", "copysign", *STEPS)
    return is_function or term.symbol in ("/", "//", "%")


def _cbrt(x: Term) -> Term:
    """A step of Newton's method makes up for the rounding of the exponent."""
    size = math("abs", x)
    root = math("pow", size, 1 / 3)
    is_exact = logic("or", apply("==", x, 0), _is_infinite(x))
    return math("copysign", choose(is_exact, root, (root * 2 + size / (root * root)) / 3), x)


def _tgamma(x: Term) -> Term:
    """Below 0 it has the sign of sin(pi x), and at a negative integer it is NaN."""
    floor = math("floor", x)
    between_poles = choose(apply("==", apply("%", floor, 2), 0), 1, -1)
    of_negative = choose(apply("==", floor, x), constants.nan, between_poles)
    sign = choose(apply("<", x, 0), of_negative, math("copysign", 1, x))
    return sign * math("exp", math("lgamma", x))


def _ldexp(x: Term, exponent: Term) -> Term:
    """In three factors, since the power alone may overflow where the result does not."""
    third = math("trunc", exponent / 3)
    factor = math("exp2", third)
    return x * factor * factor * math("exp2", math("trunc", exponent) - third * 2)


# Any other function has a built-in operator of its name, which second derivatives call.
STAND_INS: dict[str, Callable[..., Term]] = {
    "cbrt": _cbrt,
    "tgamma": _tgamma,
    "ldexp": _ldexp,
    "fma": lambda x, y, z: x * y + z,
}


def with_stand_ins(root: Term) -> Term:
    """The same value, to rounding, from only those functions that are operators too."""

    def replacement(term: Term, parts: tuple[Term, ...]) -> Term | None:
        stand_in = STAND_INS.get(str(term.label)) if term.symbol == "math" else None
        return stand_in(*map(as_float, parts)) if stand_in else None

    return rewrite(root, replacement)
