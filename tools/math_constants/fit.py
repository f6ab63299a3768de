"""Near-minimax polynomials whose coefficients are floating-point numbers."""

from collections.abc import Callable
from dataclasses import dataclass

from mpmath import mp, mpf

Function = Callable[[mpf], mpf]

NODE_COUNT = 96
LAWSON_STEPS = 6


@dataclass(frozen=True)
class Polynomial:
    coefficients: list[mpf]  # from the constant term up
    error: mpf  # the largest at any node, after weighting


def rounded(value: mpf, digits: int) -> mpf:
    """To the nearest number of so many significant bits."""
    with mp.workprec(digits):
        return +value


def fit(
    function: Function, weight: Function, interval: tuple[mpf, mpf], count: int, digits: int
) -> Polynomial:
    """Keeps `weight(x) * (polynomial(x) - function(x))` small, with `count` coefficients.

    This is Lawson's algorithm: least squares at Chebyshev nodes, repeated with more weight on the
    nodes whose error was large. The coefficients are then rounded from the constant term up, and
    those still unrounded make up for each rounding."""
    low, high = interval
    angles = (mpf(2 * k + 1) / (2 * NODE_COUNT) for k in range(NODE_COUNT))
    nodes = [(low + high + (high - low) * mp.cospi(angle)) / 2 for angle in angles]
    values, weights = [function(x) for x in nodes], [abs(weight(x)) for x in nodes]
    powers = [[x**k for x in nodes] for k in range(2 * count - 1)]
    rows = list(zip(*powers[:count], strict=True))

    def errors_of(coefficients: list[mpf]) -> list[mpf]:
        cases = zip(rows, values, weights, strict=True)
        return [its * abs(mp.fdot(row, coefficients) - value) for row, value, its in cases]

    emphasis = [each**2 for each in weights]
    for _ in range(LAWSON_STEPS):
        errors = errors_of(_least_squares(powers, values, emphasis, mp.prec))
        largest = max(errors)
        emphasis = [its * error / largest for its, error in zip(emphasis, errors, strict=True)]
    coefficients = _least_squares(powers, values, emphasis, digits)
    return Polynomial(coefficients, max(errors_of(coefficients)))


def _least_squares(
    powers: list[list[mpf]], values: list[mpf], emphasis: list[mpf], digits: int
) -> list[mpf]:
    """Solves the normal equations, eliminating from the highest power down. The substitution then
    starts at the constant term, and rounds each coefficient before the next one uses it."""
    count = (len(powers) + 1) // 2
    moments = [mp.fdot(emphasis, each) for each in powers]
    weighted = [its * value for its, value in zip(emphasis, values, strict=True)]
    rows = [moments[k : 2 * k + 1] for k in range(count)]  # the lower triangle
    sides = [mp.fdot(weighted, each) for each in powers[:count]]
    for last in reversed(range(count)):
        for k in range(last):
            factor = rows[last][k] / rows[last][last]
            rows[k] = [each - factor * rows[last][j] for j, each in enumerate(rows[k])]
            sides[k] -= factor * sides[last]
    found: list[mpf] = []
    for k in range(count):
        found.append(rounded((sides[k] - mp.fdot(rows[k][:k], found)) / rows[k][k], digits))
    return found
