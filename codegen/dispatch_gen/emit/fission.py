"""Splits a CPU loop with nested vector math into passes over a block.

In `tanh(log1p(exp(x)))` every operation waits for the one before, and the chain is too long for the
processor to start on the next vector meanwhile. A pass for each function takes half the time."""

from dataclasses import dataclass
from functools import cache

from ..model import terms
from ..model.terms import Term
from ..model.variant import Variant
from .expression import VECTOR_MATH, Compute, calls_of
from .text import block, call

MOST_BUFFERS = 3  # which are on the stack


@dataclass(frozen=True)
class Pass:
    value: Term
    buffers: tuple[Term, ...]  # what stands for the results of the passes before it


@cache
def passes(root: Term) -> tuple[Pass, ...]:
    """The last gives the value of `root`. The others give the calls that other calls wait for."""
    arguments = (part for each in calls_of(root, VECTOR_MATH) for part in each.parts)
    awaited = {each for argument in arguments for each in calls_of(argument, VECTOR_MATH)}
    found: list[Pass] = []
    buffers: list[Term] = []

    def buffered(term: Term, parts: tuple[Term, ...]) -> Term | None:
        if term not in awaited or len(buffers) == MOST_BUFFERS:
            return None
        found.append(Pass(terms.unbounded(term.symbol, term.label, parts), tuple(buffers)))
        buffers.append(terms.make("buffer", f"pass{len(buffers)}"))
        return buffers[-1]

    last = terms.rewrite(root, buffered)
    return (*found, Pass(last, tuple(buffers)))


def loop(variant: Variant, compute: Compute, functions: list[str], passed: list[str]) -> list[str]:
    """`functions` has one for each pass, which takes the buffers before it, and then the mode."""
    count, out, i, mode, start, end = map(
        variant.local, ("count", "out", "i", "mode", "start", "end")
    )
    buffers = [variant.local(f"pass{n}") for n in range(len(functions) - 1)]
    elements = [f"{each}[{i} - {start}]" for each in buffers]
    lines = [
        f"const int64_t {end} = dp_min_i64({start} + DP_MATH_BLOCK, {count});",
        *(f"{compute.c_type} {each}[DP_MATH_BLOCK];" for each in buffers),
    ]
    header = f"for (int64_t {i} = {start}; {i} < {end}; {i}++)"
    for n, result in enumerate([*elements, f"{out}[{i}]"]):
        value = call(functions[n], *passed, *elements[:n], mode)
        lines += [compute.wide_simd, *block(header, [f"{result} = {value};"])]
    return block(f"for (int64_t {start} = 0; {start} < {count}; {start} += DP_MATH_BLOCK)", lines)
