"""CPU loops that take a shortcut through each block of small arguments; see Note [Vector math]."""

from dataclasses import dataclass
from functools import reduce

from ..model import terms
from ..model.terms import Term
from ..model.variant import Variant
from .expression import TRIGONOMETRY, VECTOR_MATH, Compute, calls_of
from .text import block, call

# Each is spelt with the name of the compute type after it.
LIMITS = {kind: terms.make("limit", f"dp_math_small_{kind}_max") for kind in ("angle", "exponent")}


@dataclass(frozen=True)
class Shortcut:
    kind: str  # "angle" or "exponent", as <libdispatch/internal/math.h> spells its flags and limits
    is_large: Term  # whether an element has an argument that exceeds its limit, or is NaN


def find(root: Term) -> Shortcut | None:
    """Angles vectorise only by their shortcut. That of exponents merely saves time, and is worth a
    second loop only if the exponents are cheap and exp is most of the work."""
    if angles := _arguments(root, TRIGONOMETRY):
        return Shortcut("angle", _any_is_large(angles, LIMITS["angle"]))
    exponents = _arguments(root, ("exp",))
    is_nested = any(calls_of(each, VECTOR_MATH) for each in exponents)
    if len(calls_of(root, VECTOR_MATH)) == len(exponents) > 0 and not is_nested:
        return Shortcut("exponent", _any_is_large(exponents, LIMITS["exponent"]))
    return None


def _arguments(root: Term, functions: tuple[str, ...]) -> list[Term]:
    return list(dict.fromkeys(each.parts[0] for each in calls_of(root, functions)))


def _any_is_large(arguments: list[Term], limit: Term) -> Term:
    sizes = (terms.unbounded("math", "abs", (each,)) for each in arguments)
    are_small = (terms.unbounded("<=", "", (each, limit)) for each in sizes)
    all_are_small = reduce(lambda a, b: terms.unbounded("and", "", (a, b)), are_small)
    return terms.unbounded("not", "", (all_are_small,))


def loop(
    variant: Variant, compute: Compute, shortcut: Shortcut, element: str, passed: list[str]
) -> list[str]:
    """A block is searched before it is computed, since the output may be an input."""
    count, out, i, mode, start, end, found = map(
        variant.local, ("count", "out", "i", "mode", "start", "end", "has_large")
    )
    small = f"{mode} | DP_MATH_SMALL_{shortcut.kind.upper()}S"

    def header(stop: str) -> str:
        return f"for (int64_t {i} = {start}; {i} < {stop}; {i}++)"

    def attempt(stop: str) -> list[str]:
        search = block(header(stop), [f"{found} |= {call(f'{element}_is_large', *passed, small)};"])
        quickly = block(header(stop), [f"{out}[{i}] = {call(element, *passed, small)};"])
        return [
            f"int {found} = 0;",
            f"#pragma omp simd reduction(| : {found})",
            *search,
            *block(f"if (!{found})", [compute.wide_simd, *quickly, "continue;"]),
        ]

    whole = f"{start} + DP_MATH_BLOCK"
    lines = [f"const int64_t {end} = dp_min_i64({whole}, {count});"]
    if shortcut.kind == "angle":
        lines += attempt(end)
    else:  # no code is spent on a remainder, or on processors without FMA
        is_worthwhile = f"({mode} & DP_MATH_FMA) && {end} == {whole}"
        lines += [*block(f"if ({is_worthwhile})", attempt(whole)), "#pragma omp simd"]
    lines.append(f"{header(end)} {out}[{i}] = {call(element, *passed, mode)};")
    return block(f"for (int64_t {start} = 0; {start} < {count}; {start} += DP_MATH_BLOCK)", lines)
