"""Which terms are integers.

Note [Kinds]
Integers that meet only integers are computed in int64, and any other number in the call's floating
compute type. Whether a tensor or a Scalar is an integer is known only at run time. So the kind of a
term is the set of operands that must all be integers for it to be one, or None if it never is.
"""

import math
from dataclasses import dataclass

from . import terms
from .terms import Term, commutes_with_rounding

Kind = frozenset[str] | None

EXACT_IN_FLOAT32 = 2**24


@dataclass(frozen=True)
class Typing:
    """What is known of the operands. Those that it does not name are floats."""

    always: frozenset[str] = frozenset()  # integers
    sometimes: frozenset[str] = frozenset()
    not_all: frozenset[str] | None = None  # of these, at least one is a float


class Kinds:
    """Of each term under a root."""

    def __init__(self, root: Term, typing: Typing) -> None:
        self._typing = typing
        self._kinds: dict[Term, Kind] = {}
        self._bounds: dict[Term, float] = {}  # on the magnitude of an integer
        self._plain: set[Term] = set()
        for term in terms.walk(root):
            self._kinds[term] = self._find_kind(term)
            self._bounds[term] = self._find_bound(term)
            if self._is_plain(term):
                self._plain.add(term)

    def of(self, *meeting: Term) -> Kind:
        """The kind that these terms have together."""
        joined = frozenset[str]()
        for term in meeting:
            if (kind := self._kinds[term]) is None:
                return None
            joined |= kind
        not_all = self._typing.not_all
        return None if not_all is not None and joined >= not_all else joined

    def is_small(self, term: Term) -> bool:
        """Whether it is an integer that floats compute exactly, and in loops that vectorise."""
        return self._bounds[term] < EXACT_IN_FLOAT32

    def needs_integers(self, term: Term) -> bool:
        return self.of(term) is not None and not self.is_small(term)

    def compares_integers(self, comparison: Term) -> bool:
        """Rounding keeps an operand on its side of a small integer, so floats can compare those."""
        a, b = comparison.parts
        is_safe = {a, b} <= self._plain and (a is b or self.is_small(a) or self.is_small(b))
        return self.of(a, b) is not None and not is_safe

    def _find_kind(self, term: Term) -> Kind:
        if term.symbol == "operand":
            name = str(term.label)
            if name in self._typing.always:
                return frozenset()
            return frozenset([name]) if name in self._typing.sometimes else None
        if term.is_integer:
            return frozenset()
        if term.symbol == "call":
            return self.of(term.parts[0])
        if term.symbol == "either":
            return self.of(*term.parts[1:])
        is_closed = terms.keeps_integers(term.symbol, term.label) and not term.is_truth
        return self.of(*terms.numbers_in(term)) if is_closed else None

    def _find_bound(self, term: Term) -> float:
        if not term.is_integer:
            return math.inf
        if term.symbol in ("constant", "number"):
            return abs(float(term.label)) if term.symbol == "constant" else 1
        bounds = [self._bounds[each] for each in terms.numbers_in(term)]
        if term.symbol in ("+", "-", "neg"):
            return sum(bounds)
        if term.symbol == "*":
            return math.prod(max(each, 1) for each in bounds)
        return max(bounds) if term.symbol == "if" or term.label == "abs" else math.inf

    def _is_plain(self, term: Term) -> bool:
        """Whether its rounded value takes no arithmetic on integers."""
        if commutes_with_rounding(term):
            return self._plain.issuperset(terms.numbers_in(term))
        return term.symbol == "operand" or self.is_small(term)
