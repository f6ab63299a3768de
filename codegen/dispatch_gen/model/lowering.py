"""From a term whose kinds may depend on the call, to one in which each part has a C type; see
Note [Kinds]. Where the kind is open, the result has both alternatives and chooses between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from ..read.expression import BITWISE, COMPARISONS
from . import terms
from .kinds import Kind, Kinds, Typing
from .terms import Term, commutes_with_rounding, constant, unbounded

TRUE, FALSE = constant(True), constant(False)


@dataclass(frozen=True)
class Lowered:
    value: Term
    fault: Term | None  # whether it divides an integer by 0

    @property
    def integers(self) -> frozenset[str]:
        """The operands that it reads as integers, where they are."""
        found = (each for root in (self.value, self.fault) if root for each in terms.walk(root))
        return frozenset(str(t.label) for t in found if t.symbol in ("integer", "is integer"))


def for_floats(root: Term, typing: Typing) -> Lowered:
    """With a result that is a float or a truth."""
    lowering = _Lowering(root, typing, has_floats=True)
    value = (lowering.truths if root.is_truth else lowering.floats)[root]
    return Lowered(value, find_fault(value))


def for_several(roots: Sequence[Term], typing: Typing) -> list[tuple[Term | None, Term | None]]:
    """Each as a float, unless it is never one, and as an integer or a truth if it may be one."""
    lowering = _Lowering(terms.group(*roots), typing, has_floats=True)
    return [lowering.forms_of(each) for each in roots]


def for_integers(root: Term) -> Lowered:
    """With integers alone."""
    root = terms.without_casts(root)
    names = frozenset(str(each.label) for each in terms.walk(root) if each.symbol == "operand")
    lowering = _Lowering(root, Typing(always=names), has_floats=False)
    value = (lowering.truths if root.is_truth else lowering.integers)[root]
    return Lowered(value, find_fault(value))


class _Lowering:
    """Gives each term every variant that it might be wanted in. Only the wanted ones get spelt."""

    def __init__(self, root: Term, typing: Typing, has_floats: bool) -> None:
        self.truths: dict[Term, Term] = {}
        self.integers: dict[Term, Term] = {}
        self.floats: dict[Term, Term] = {}
        self._kinds = Kinds(root, typing)
        self._has_floats = has_floats
        for term in terms.walk(root):
            if term.is_truth:
                self.truths[term] = self._truth(term)
                continue
            # That of a float is never chosen.
            is_float = self._kinds.of(term) is None
            self.integers[term] = constant(0) if is_float else self._integer(term)
            self.floats[term] = self._float(term)

    def forms_of(self, term: Term) -> tuple[Term | None, Term | None]:
        if term.is_truth:
            return None, self.truths[term]
        kind = self._kinds.of(term)
        real = None if kind == frozenset() else self.floats[term]
        return real, None if kind is None else self.integers[term]

    def _over(self, numbers: dict[Term, Term], term: Term) -> Term:
        """The same operation, on one variant of its parts."""
        if term.symbol == "roll":
            return _node("roll", numbers[term.parts[0]], self.integers[term.parts[1]])
        parts = tuple((self.truths if each.is_truth else numbers)[each] for each in term.parts)
        return unbounded(term.symbol, term.label, parts)

    def _truth(self, term: Term) -> Term:
        if term.symbol == "either":
            floating, integer = (self.truths[each] for each in term.parts[:2])
            return _by_kind(self._kinds.of(*term.parts[2:]), integer, floating)
        if term.symbol not in COMPARISONS:
            return self._over(self.floats if self._has_floats else self.integers, term)
        if self._has_floats and not self._kinds.compares_integers(term):
            return self._over(self.floats, term)
        exact = self._over(self.integers, term)
        if exact.parts[0] is exact.parts[1]:  # which would draw a compiler's warning
            exact = constant(term.symbol in ("<=", ">=", "=="))
        return _by_kind(self._kinds.of(*term.parts), exact, self._over(self.floats, term))

    def _integer(self, term: Term) -> Term:
        if term.symbol == "operand":
            return terms.make("integer", term.label)
        if term.symbol == "either":
            return self.integers[term.parts[1]]
        if term.symbol == "to":
            whole, real = (
                unbounded("to", term.label, (each[term.parts[0]],))
                for each in (self.integers, self.floats)
            )
            return _by_kind(self._kinds.of(term.parts[0]), whole, real)
        return self._over(self.integers, term)

    def _float(self, term: Term) -> Term:
        symbol, parts = term.symbol, term.parts
        if symbol == "constant":
            return constant(float(term.label))
        if symbol == "neg" and parts[0].symbol == "constant" and term.is_integer:
            return constant(0 - float(parts[0].label))
        if symbol == "cast":
            return self.floats[parts[0]]
        if symbol == "number":
            return _node("cast", self.truths[parts[0]])
        converted = _node("cast", self.integers[term])
        if symbol in (*BITWISE, "**"):  # which only an `integer` expression has
            return converted
        if symbol == "either":
            return _by_kind(self._kinds.of(term), converted, self.floats[parts[0]])
        plain = self._over(self.floats, term)
        if symbol == "math" and term.label == "pow" and self._kinds.needs_integers(parts[1]):
            # An exponent that is too large for a float is rounded to an even one.
            is_odd = _node("truth", _node("&", self.integers[parts[1]], constant(1)))
            signed = unbounded("math", "copysign", (plain, self.floats[parts[0]]))
            return _choose(_by_kind(self._kinds.of(parts[1]), is_odd, FALSE), signed, plain)
        if symbol == "operand" or commutes_with_rounding(term):
            return plain
        return (
            plain
            if self._kinds.is_small(term)
            else _by_kind(self._kinds.of(term), converted, plain)
        )


def _node(symbol: str, *parts: Term) -> Term:
    return unbounded(symbol, "", parts)


def _choose(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition in (TRUE, FALSE) or then is otherwise:
        return then if condition is TRUE else otherwise
    if otherwise is FALSE:
        return condition if then is TRUE else _node("and", condition, then)
    if then is TRUE:
        return _node("or", condition, otherwise)
    return _node("if", condition, then, otherwise)


def _by_kind(kind: Kind, for_integer: Term, for_float: Term) -> Term:
    if kind is None:
        return for_float
    tests = [terms.make("is integer", name) for name in sorted(kind)]
    condition = reduce(lambda a, b: _node("and", a, b), tests) if tests else TRUE
    return _choose(condition, for_integer, for_float)


def find_fault(root: Term) -> Term | None:
    """An alternative that is not taken has none."""
    faults: dict[Term, Term] = {}
    for term in terms.walk(root):
        parts, its = term.parts, [faults[each] for each in term.parts]
        if term.symbol in ("if", "and", "or"):
            then, otherwise = {"if": its[1:], "and": [its[1], FALSE], "or": [FALSE, its[1]]}[
                term.symbol
            ]
            its = [its[0], _choose(parts[0], then, otherwise)]
        elif term.is_integer and terms.is_division(term):
            is_known = parts[1].symbol == "constant"
            is_zero = _node("==", parts[1], constant(0))
            its.append(constant(parts[1].label == 0) if is_known else is_zero)
        found = [each for each in dict.fromkeys(its) if each is not FALSE]
        faults[term] = reduce(lambda a, b: _node("or", a, b), found) if found else FALSE
    return None if faults[root] is FALSE else faults[root]
