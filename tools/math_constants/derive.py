"""Derives the constants and the polynomials of the vector math, and prints them as a C header.

usage: python3 tools/math_constants/derive.py >include/libdispatch/internal/math_constants.h
"""

from collections.abc import Iterator
from dataclasses import dataclass

from mpmath import mp, mpf

from fit import Function, fit, rounded

OPENING = """\
/* The constants and the polynomials of <libdispatch/internal/math.h>, which includes this file.
 * Written by tools/math_constants/derive.py. Do not edit.
 *
 * A polynomial's error is that of the whole function, relative and in units of 2^-24 or 2^-53, if
 * the arithmetic were exact. */
// clang-format off"""


@dataclass(frozen=True)
class Format:
    name: str
    c_type: str
    digits: int  # significant bits
    max_exponent: int

    def either(self, for_float: float, for_double: float) -> mpf:
        return mpf(for_float if self is F32 else for_double)

    def literal(self, value: mpf) -> str:
        exact = float(rounded(value, self.digits))
        return f"{exact:#.9g}f" if self is F32 else repr(exact)


F32, F64 = Format("f32", "float", 24, 128), Format("f64", "double", 53, 1024)


def constant(real: Format, name: str, value: mpf) -> str:
    return f"static const {real.c_type} dp_math_{name}_{real.name} = {real.literal(value)};"


def pieces(real: Format, name: str, value: mpf, *widths: int) -> Iterator[str]:
    """Numbers that add up to `value`: one of each width in bits, and then the rest."""
    for index, width in enumerate((*widths, real.digits)):
        piece = rounded(value, width)
        yield constant(real, f"{name}_{index}", piece)
        value -= piece


def constants(real: Format) -> Iterator[str]:
    least_normal = 2 - real.max_exponent
    # The largest arguments whose results are finite and subnormal; "f" rounds to the floor.
    for name, exponent in (("exp_max", real.max_exponent), ("exp_max_subnormal", least_normal)):
        yield constant(real, name, mp.fmul(exponent, +mp.ln2, prec=real.digits, rounding="f"))
    yield constant(real, "exp_min", (least_normal - real.digits) * mp.ln2)
    yield constant(real, "erf_max", erf_max(real))
    yield constant(real, "erfc_max", erfc_max(real))
    yield constant(real, "erfc_pivot", erfc_pivot(real))
    yield constant(real, "small_angle_max", real.either(2**18, 2**23))
    yield constant(real, "small_exponent_max", mp.floor(-least_normal * mp.ln2))
    yield constant(real, "log2_e", 1 / mp.ln2)
    yield constant(real, "sqrt_half", mp.sqrt(0.5))
    yield constant(real, "two_over_pi", 2 / mp.pi)
    # In the next two, the first piece times any exponent is exact.
    yield from pieces(real, "ln2", +mp.ln2, real.digits - real.max_exponent.bit_length())
    yield from pieces(real, "log10_2", mp.log10(2), real.digits - real.max_exponent.bit_length())
    yield from pieces(real, "log10_e", 1 / mp.ln10, real.digits)
    yield from pieces(real, "half_pi", mp.pi / 2, real.digits, real.digits)
    if real is F64:
        # These times a count of quarter turns are exact without FMA.
        yield from pieces(real, "short_half_pi", mp.pi / 2, 30, 30, 30)
        yield from pieces(real, "two_thirds", mpf(2) / 3, real.digits)


@dataclass(frozen=True)
class Approximation:
    name: str
    meaning: str
    function: Function
    weight: Function  # what turns the polynomial's error into the relative error of the result
    interval: tuple[mpf, mpf]
    count: mpf  # of coefficients
    is_scaled: bool = False  # by a further argument, which the compiler folds into the coefficients


def erf_max(real: Format) -> mpf:
    """Past this, erf rounds to 1."""
    return real.either(4.125, 6.125)


def erfc_max(real: Format) -> mpf:
    """Past this, e^(-x^2) rounds to 0."""
    return real.either(10.25, 27.375)


def erfc_pivot(real: Format) -> mpf:
    return real.either(2, 4)


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def exponentials(real: Format) -> Iterator[Approximation]:
    reach = mpf(0.505)  # over a half, since the nearest integer is found only roughly
    yield Approximation(
        "exp",
        "e^x = 1 + x + x^2 P(x)",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.expm1(r),
        (-reach * mp.ln2, reach * mp.ln2),
        real.either(5, 10),
        is_scaled=True,
    )
    if real is F64:
        yield Approximation(
            "powf_exp2",
            "2^x = 1 + x P(x), for a float32 result",
            lambda r: mp.expm1(r * mp.ln2) / r,
            lambda r: r / 2**r,
            (-reach, reach),
            mpf(6),
        )


def logarithms(real: Format) -> Iterator[Approximation]:
    """Of m = (1 + s) / (1 - s), between the square roots of 1/2 and 2."""
    interval = (mpf(0), mpf(0.1716) ** 2)

    def log(s: mpf) -> mpf:
        return 2 * mp.atanh(s)

    yield Approximation(
        "log",
        "log m = 2s + s^3 P(s^2)",
        of_square(lambda s: (log(s) - 2 * s) / s**3),
        of_square(lambda s: s**3 / log(s)),
        interval,
        real.either(3, 7),
    )
    if real is F64:
        yield Approximation(
            "pow_log",
            "log m = 2s + 2/3 s^3 + s^5 P(s^2)",
            of_square(lambda s: (log(s) - 2 * s - 2 * s**3 / 3) / s**5),
            of_square(lambda s: s**5 / log(s)),
            interval,
            mpf(7),
        )
        yield Approximation(
            "powf_log2",
            "log2 m = s P(s^2), for a float32 result",
            of_square(lambda s: log(s) / mp.ln2 / s),
            of_square(lambda s: s * mp.ln2 / log(s)),
            interval,
            mpf(5),
        )


def trigonometry(real: Format) -> Iterator[Approximation]:
    interval = (mpf(0), (real.either(0.56, 0.505) * mp.pi / 2) ** 2)
    yield Approximation(
        "sin",
        "sin x = x + x^3 P(x^2)",
        of_square(lambda r: (mp.sin(r) - r) / r**3),
        of_square(lambda r: r**3 / mp.sin(r)),
        interval,
        real.either(3, 6),
    )
    yield Approximation(
        "cos",
        "cos x = 1 + x^2 P(x^2)",
        of_square(lambda r: (mp.cos(r) - 1) / r**2),
        of_square(lambda r: r**2 / mp.cos(r)),
        interval,
        real.either(4, 7),
    )
    yield Approximation(
        "atan",
        "atan x = x + x^3 P(x^2)",
        of_square(lambda q: (mp.atan(q) - q) / q**3),
        of_square(lambda q: q**3 / mp.atan(q)),
        (mpf(0), mpf(1)),
        real.either(8, 19),
    )


def error_functions(real: Format) -> Iterator[Approximation]:
    # Where erfc is below this, the error of its root is no longer small beside the root.
    floor = mpf(2) ** -real.digits
    yield Approximation(
        "erf",
        "erfc x = (1 - (x + x P(x)) / 8)^8",
        lambda a: 8 * (1 - mp.root(mp.erfc(a), 8)) / a - 1,
        lambda a: a * mp.root(max(mp.erfc(a), floor), 8) ** 7 / mp.erf(a),
        (mpf(0), erf_max(real)),
        real.either(8, 24),
    )
    pivot, largest = erfc_pivot(real), erfc_max(real)

    def scaled(centred: mpf) -> mpf:
        a = pivot * (0.5 + centred) / (0.5 - centred)
        return mp.erfc(a) * mp.exp(a * a) * (1 + 2 * a)

    yield Approximation(
        "erfc",
        "erfc x = e^(-x^2) (1 + t P(t - 1/2)) / (1 + 2x), where t = x / (x + pivot)",
        lambda centred: (scaled(centred) - 1) / (centred + 0.5),
        lambda centred: (centred + 0.5) / scaled(centred),
        (mpf(-0.5), largest / (largest + pivot) - 0.5),
        real.either(9, 21),
    )


def evaluation(real: Format, coefficients: list[str]) -> Iterator[str]:
    """Horner's rule. A long polynomial takes its higher terms in pairs, which halves the chain of
    operations that wait for one another."""

    def fma(*operands: str) -> str:
        return f"dp_math_fma_{real.name}({', '.join(operands)}, mode)"

    single = len(coefficients) if len(coefficients) < 6 else 1 if real is F32 else 2
    steps = [("x", each) for each in coefficients[:single]]
    for low in range(single, len(coefficients), 2):
        pair = coefficients[low : low + 2]
        steps.append(("square", fma(pair[1], "x", pair[0]) if pair[1:] else pair[0]))
    if single < len(coefficients):
        yield f"const {real.c_type} square = x * x;"
    yield f"{real.c_type} sum = {steps.pop()[1]};"
    for factor, addend in reversed(steps):
        yield f"sum = {fma('sum', factor, addend)};"
    yield "return sum;"


def polynomial(real: Format, each: Approximation) -> Iterator[str]:
    found = fit(each.function, each.weight, each.interval, int(each.count), real.digits)
    error = found.error * 2 ** (F32 if each.name.startswith("powf") else real).digits
    name = f"dp_math_{each.name}_polynomial_{real.name}"
    yield f"/* {each.meaning}. Error: {float(error):.2g}. */"
    scale = f"{real.c_type} scale, " * each.is_scaled
    yield f"DP_INLINE {real.c_type} {name}({real.c_type} x, {scale}dp_math_mode mode) {{"
    literals = [real.literal(value) + " * scale" * each.is_scaled for value in found.coefficients]
    yield from (f"    {line}" for line in evaluation(real, literals))
    yield "}"


def header() -> Iterator[str]:
    yield OPENING
    for real in (F32, F64):
        yield from ("", *constants(real))
        for family in (exponentials, logarithms, trigonometry, error_functions):
            for each in family(real):
                yield from ("", *polynomial(real, each))
    yield "// clang-format on"


if __name__ == "__main__":
    mp.prec = 300
    print(*header(), sep="\n")
