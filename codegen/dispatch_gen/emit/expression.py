"""A lowered term as C statements."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from ..model import terms
from ..model.spelling import free_name
from ..model.terms import Term
from ..read.expression import BITWISE

# C's precedence, from the loosest.
CHOICE, LOGIC, COMPARISON, SUM, PRODUCT, PREFIX, ATOM = range(7)
BINARY = (
    {"and": ("&&", LOGIC), "or": ("||", LOGIC)}
    | {symbol: (symbol, COMPARISON) for symbol in ("<", "<=", ">", ">=", "==", "!=")}
    | {"+": ("+", SUM), "-": ("-", SUM), "*": ("*", PRODUCT), "/": ("/", PRODUCT)}
)
# In <libdispatch/internal/arithmetic.h>, for doubles and with `_i64` for integers.
HELPERS = {"//": "dp_quotient", "%": "dp_modulo", "**": "dp_power"}
HELPERS |= {"<<": "dp_shift_left", ">>": "dp_shift_right"}
C_FUNCTIONS = {"abs": "fabs", "round": "nearbyint"}
C_FUNCTIONS |= {
    name: f"dp_libm_{name}" for name in ("fmax", "fmin", "ldexp", "lgamma", "digamma", "erfinv")
}
# What the CPU takes from <libdispatch/internal/math.h>, and not from the C library.
TRIGONOMETRY = ("sin", "cos", "tan")
VECTOR_MATH = (
    *TRIGONOMETRY,
    *("exp", "expm1", "log", "log1p", "log2", "tanh", "erf", "erfc", "pow", "atan2"),
    *("exp2", "log10", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "hypot"),
    "exp_nonpositive",
)
LONGEST_VALUE = 400  # in characters, so that no compiler finds it nested too deep
INTEGER_FUNCTIONS = {"fabs": "dp_magnitude", "fmod": "dp_fmod_i64"}


@dataclass(frozen=True)
class Compute:
    name: str  # the member of dp_number
    c_type: str

    @property
    def wide_simd(self) -> str:
        """The pragma of a loop within a loop over blocks. There Clang loads each constant anew for
        each step, and a step of 64 bytes shares those loads among narrower vectors."""
        return f"#pragma omp simd simdlen({16 if self is F32 else 8})"


F32, F64, I64 = Compute("f32", "float"), Compute("f64", "double"), Compute("i64", "int64_t")


@cache
def calls_of(root: Term, functions: tuple[str, ...]) -> tuple[Term, ...]:
    return tuple(t for t in terms.walk(root) if t.symbol == "math" and t.label in functions)


def statements(root: Term, compute: Compute, leaves: Mapping[Term, str], mode: str) -> list[str]:
    """Returns the term's value."""
    lines, (text,) = definitions([root], compute, leaves, mode, ())
    return [*lines, f"return {text};"]


def definitions(
    roots: Sequence[Term],
    compute: Compute,
    leaves: Mapping[Term, str],
    mode: str,
    taken: Collection[str],
) -> tuple[list[str], list[str]]:
    """Some declarations, and after them the value of each root. What is shared gets a variable, and
    so does a function under a choice: a loop vectorises only if it calls its functions
    unconditionally. `mode` is the dp_math_mode, and is empty where the functions are the C
    library's or CUDA's."""
    *order, whole = terms.walk(terms.group(*roots))
    uses = Counter(part for term in (*order, whole) for part in term.parts)
    has_choice = any(term.symbol in ("if", "and", "or") for term in order)
    spelt: dict[Term, tuple[str, int]] = {}
    lines: list[str] = []
    for term in order:
        if term in leaves:
            spelt[term] = leaves[term], ATOM
            continue
        is_integer = (term.parts[0] if term.symbol == "truth" else term).is_integer
        its = I64 if is_integer else compute
        parts = [spelt[part] for part in term.parts]
        spelt[term] = _convert(term, parts, compute) or _spell(term, parts, its, mode)
        is_hoisted = term.symbol == "math" and has_choice and not term.is_integer
        is_hoisted = (is_hoisted or len(spelt[term][0]) > LONGEST_VALUE) and term not in roots
        if term.parts and term.symbol != "narrow" and (uses[term] > 1 or is_hoisted):
            name = free_name(f"t{len(lines)}", [*leaves.values(), *taken, mode])
            lines.append(
                f"const {'bool' if term.is_truth else its.c_type} {name} = {spelt[term][0]};"
            )
            spelt[term] = name, ATOM
    return lines, [spelt[each][0] for each in roots]


def _convert(term: Term, parts: list[tuple[str, int]], compute: Compute) -> tuple[str, int] | None:
    """The terms that only a fused plan has."""
    texts = [text if precedence >= PREFIX else f"({text})" for text, precedence in parts]
    if term.symbol == "narrow":
        return f"(int32_t){texts[0]}", PREFIX
    if operator := {"narrow //": "/", "narrow %": "%"}.get(term.symbol):
        return f"(int64_t)((uint32_t){texts[0]} {operator} (uint32_t){texts[1]})", PREFIX
    if term.symbol == "exact product":
        return f"__{compute.c_type[0]}mul_rn({parts[0][0]}, {parts[1][0]})", ATOM
    if term.symbol != "to":
        return None
    if not term.is_integer:
        value = texts[0] if compute is F32 or term.label == "float64" else f"(float){texts[0]}"
        if function := {"float16": "dp_round_f16", "bfloat16": "dp_round_bf16"}.get(
            str(term.label)
        ):
            value = f"{function}({value})"
        return f"({compute.c_type}){value}", PREFIX
    if not term.parts[0].is_integer:
        suffix = f"_{compute.name}" * (term.label != "int64")
        texts = [f"dp_truncate{suffix}({parts[0][0]})"]
    return f"(int64_t)({term.label}_t){texts[0]}", PREFIX


def _spell(
    term: Term, parts: list[tuple[str, int]], compute: Compute, mode: str
) -> tuple[str, int]:
    def part(index: int, at_least: int) -> str:
        text, precedence = parts[index]
        return text if precedence >= at_least else f"({text})"

    if term.symbol == "constant":
        assert not isinstance(term.label, str)
        text = _number(term.label, compute)
        return text, PREFIX if text.startswith(("-", "(")) else ATOM
    if term.symbol == "math" and mode and term.label in VECTOR_MATH:
        arguments = ", ".join([*(text for text, _ in parts), mode])
        return f"dp_math_{term.label}_{compute.name}({arguments})", ATOM
    if term.symbol in ("blend", "select"):
        arguments = ", ".join([text for text, _ in parts] + [mode] * (term.symbol == "select"))
        return f"dp_math_{term.symbol}_{compute.name}({arguments})", ATOM
    if term.symbol == "math":
        name = C_FUNCTIONS.get(str(term.label), str(term.label))
        name = {F32: f"{name}f", F64: name, I64: INTEGER_FUNCTIONS.get(name, "")}[compute]
        return f"{name}({', '.join(text for text, _ in parts)})", ATOM
    if helper := HELPERS.get(term.symbol):
        text = f"{helper}{'_i64' * (compute is I64)}({parts[0][0]}, {parts[1][0]})"
        return (f"(float){text}", PREFIX) if compute is F32 else (text, ATOM)
    if term.symbol in BITWISE:
        return f"({part(0, PREFIX)} {term.symbol} {part(1, PREFIX)})", ATOM
    if term.symbol == "if":
        return f"{part(0, LOGIC)} ? {part(1, LOGIC)} : {part(2, CHOICE)}", CHOICE
    if term.symbol == "truth":
        return f"{part(0, SUM)} != {_number(0, compute)}", COMPARISON
    cast = f"({compute.c_type})"
    if prefix := {"neg": "-", "not": "!", "number": cast, "cast": cast}.get(term.symbol):
        return prefix + part(0, ATOM), PREFIX
    symbol, precedence = BINARY[term.symbol]
    left = precedence if precedence >= SUM else precedence + 1
    return f"{part(0, left)} {symbol} {part(1, precedence + 1)}", precedence


def _number(value: bool | int | float, compute: Compute) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if compute is I64:
        return f"INT64_C({value})" if abs(value) > 1 else str(value)
    real = float(value)
    if not math.isfinite(real):
        return f"({compute.c_type})({repr(real).upper().replace('INF', 'INFINITY')})"
    if compute is F64:
        return repr(real)
    return f"{real!r}f" if real == 0 or 1e-37 < abs(real) < 1e38 else f"(float){real!r}"
