"""Integers that are known to fit in 32 bits. Those compare, divide and convert in vectors on every
processor, which int64 does not."""

from functools import cache

from ..read.expression import COMPARISONS
from . import terms
from .terms import Term

Range = tuple[int, int]

INT32, INT64 = (-(2**31), 2**31 - 1), (-(2**63), 2**63 - 1)
OF_DTYPE = {"uint8": (0, 255), "int8": (-128, 127), "int16": (-(2**15), 2**15 - 1), "int32": INT32}


def is_narrow(term: Term) -> bool:
    if not term.is_integer:
        return False
    low, high = _range_of(term)
    return INT32[0] <= low and high <= INT32[1]


@cache
def _range_of(term: Term) -> Range:
    low, high = _unwrapped_range(term)
    return (low, high) if INT64[0] <= low and high <= INT64[1] else INT64


def _unwrapped_range(term: Term) -> Range:
    symbol = term.symbol
    if symbol == "constant":
        return int(term.label), int(term.label)
    if symbol in ("index", "size", "number"):  # the engine refuses a larger dimension
        return 0, 1 if symbol == "number" else INT32[1]
    if symbol == "to":
        return OF_DTYPE.get(str(term.label), INT64)
    if symbol in terms.REDUCTIONS or not term.parts:
        return INT64
    first, *others = map(_range_of, terms.numbers_in(term))
    if symbol in ("rolled", "spread", "per row"):
        return first
    if symbol == "neg":
        return -first[1], -first[0]
    if symbol in ("+", "-", "*", "if"):
        ends = [{"+": a + b, "-": a - b, "*": a * b}.get(symbol) for a in first for b in others[0]]
        known = [each for each in ends if each is not None] or [*first, *others[0]]
        return min(known), max(known)
    if symbol == "&" and (tops := [high for low, high in (first, *others) if low >= 0]):
        return 0, min(tops)
    if symbol == "%" and others[0][0] >= 0:
        return 0, others[0][1]
    if symbol in ("//", ">>") and others[0][0] >= 0:
        return min(first[0], 0), max(first[1], 0)
    return INT64


def narrowed(term: Term, parts: tuple[Term, ...]) -> Term | None:
    """`term` over other parts of the same values, in 32 bits, or None if that gains nothing."""
    if not term.parts or not all(map(is_narrow, term.parts)):
        return None
    narrow = tuple(terms.unbounded("narrow", "", (each,)) for each in parts)
    if term.symbol in (*COMPARISONS, "cast"):
        return terms.unbounded(term.symbol, term.label, narrow)
    if (
        term.symbol in ("//", "%")
        and _range_of(term.parts[0])[0] >= 0 < _range_of(term.parts[1])[0]
    ):
        return terms.unbounded(f"narrow {term.symbol}", 0, narrow)
    return None
