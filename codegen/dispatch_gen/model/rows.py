"""What a term varies with, and which pass can compute it; see Note [Passes]."""

from enum import IntEnum

from . import terms
from .terms import REDUCTIONS, Term

LENGTH = terms.make("length", 0)  # of a row
OPERANDS = ("operand", "integer")


class Level(IntEnum):
    UNIFORM = 0  # one value for the whole call
    ROW = 1
    ELEMENT = 2


class Rows:
    """Of the terms of one case. In a pointwise entry nothing is at the level of a row."""

    def __init__(
        self, is_rowwise: bool, tensors: frozenset[str], per_row: frozenset[str] = frozenset()
    ) -> None:
        """`per_row` has those of the tensors whose last size is always 1."""
        self.is_rowwise = is_rowwise
        self._tensors = tensors
        self._per_row = per_row
        self._known: dict[Term, tuple[Level, int]] = {}

    def level(self, term: Term) -> Level:
        return self._of(term)[0]

    def varies(self, term: Term) -> bool:
        return self.level(term) is Level.ELEMENT

    def ready(self, term: Term) -> int:
        """The first pass in which all the totals that it uses are known. That pass is even."""
        return self._of(term)[1]

    def _of(self, root: Term) -> tuple[Level, int]:
        for term in () if root in self._known else terms.walk(root, beyond=self._known):
            self._known[term] = self._find(term)
        return self._known[root]

    def _find(self, term: Term) -> tuple[Level, int]:
        parts = term.parts[:1] if term.symbol in ("call", "either") else term.parts
        ready = max((self._known[each][1] for each in parts), default=0)
        if term.symbol in REDUCTIONS:
            return Level.ROW, ready + 2
        if term.symbol in OPERANDS and term.label in self._tensors:
            return Level.ROW if term.label in self._per_row else Level.ELEMENT, 0
        if term.symbol == "index" and self.is_rowwise and int(term.label) < -1:
            return Level.ROW, 0
        if term.symbol == "per row":
            return Level.ROW, ready
        if term.symbol in ("index", "uniform", "spread"):
            return Level.ELEMENT, ready
        return max((self._known[each][0] for each in parts), default=Level.UNIFORM), ready

    def total(self, term: Term) -> Term:
        """Its sum along the row. What does not vary is taken out of the sum, which often lets the
        sum be computed a pass sooner."""
        if not self.varies(term):
            return term * LENGTH
        varying, wrap = self._split(term)
        whole = terms.reduction("sum", varying)
        if varying.symbol in ("+", "-") and self.ready(varying) > 0:
            apart = terms.apply(varying.symbol, *map(self.total, varying.parts))
            whole = apart if self.ready(apart) < self.ready(whole) else whole
        for symbol, factor in wrap:
            whole = terms.apply(symbol, whole, factor)
        return whole

    def _split(self, term: Term) -> tuple[Term, list[tuple[str, Term]]]:
        """A term that varies, and what to multiply and divide it by, in turn."""
        if term.symbol == "neg":
            varying, wrap = self._split(term.parts[0])
            return varying, [*wrap, ("*", terms.constant(-1))]
        if term.symbol not in ("*", "/"):
            return term, []
        a, b = term.parts
        if term.symbol == "*" and not self.varies(a):
            a, b = b, a
        if not self.varies(a):
            return term, []
        varying, wrap = self._split(a)
        if not self.varies(b):
            return varying, [*wrap, (term.symbol, b)]
        other, more = self._split(b) if term.symbol == "*" else (b, [])
        return terms.apply(term.symbol, varying, other), wrap + more


def outside_reductions(root: Term) -> list[Term]:
    """The leaves that it reads other than through a row's totals."""
    found = terms.walk(root, stop=lambda term: term.symbol in REDUCTIONS)
    return [each for each in found if not each.parts]
