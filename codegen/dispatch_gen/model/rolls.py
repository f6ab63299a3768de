"""Moves each `roll` down to the operands, so that a kernel only ever loads from other columns."""

from collections import Counter
from functools import cache, reduce

from . import terms
from .rows import LENGTH, Rows
from .terms import Term

MOST_ROLLED_TERMS = 20_000  # each roll can double them

ONE = terms.constant(1)
Shift = frozenset[tuple[Term, int]]  # a sum of multiples, so that opposite rolls cancel


def at_operands(root: Term, rows: Rows) -> Term:
    """Of a lowered term. In the result, `rolled` has an operand and its shift."""
    ranks = {term: rank for rank, term in enumerate(terms.walk(root))}

    @cache
    def visit(term: Term, shift: Shift) -> Term:
        if visit.cache_info().currsize > MOST_ROLLED_TERMS:
            raise terms.TooDeepError
        if shift and not rows.varies(term):
            return visit(term, frozenset())
        if term.symbol == "roll":
            total = Counter(dict(shift))
            total.update(_multiples(term.parts[1]))
            return visit(term.parts[0], frozenset(each for each in total.items() if each[1]))
        if term.parts or not shift:
            parts = tuple([visit(each, shift) for each in term.parts])
            return terms.unbounded(term.symbol, term.label, parts)
        ordered = sorted(shift, key=lambda each: ranks.get(each[0], -1))
        # Within the row's length first, so that no multiple overflows.
        amount = reduce(Term.__add__, (terms.apply("%", each, LENGTH) * n for each, n in ordered))
        return terms.unbounded("rolled", "", (term, amount))

    return visit(root, frozenset())


def _multiples(shift: Term) -> dict[Term, int]:
    if shift.symbol == "constant":
        return {ONE: int(shift.label)}
    if shift.symbol == "neg":
        return {term: -count for term, count in _multiples(shift.parts[0]).items()}
    return {shift: 1}
