"""Takes choices on scalars out of a CPU loop, where they spare it some vector math.

A vectorised loop computes both alternatives of a choice, and a compiler unswitches only small
loops. So `x * x if exponent == 2 else x ** exponent` would always take as long as pow."""

from collections.abc import Set
from dataclasses import dataclass

from ..model import terms
from ..model.terms import Term
from .expression import VECTOR_MATH, calls_of

MOST_BRANCHES = 6


@dataclass(frozen=True)
class Branch:
    condition: Term | None  # of scalars alone; the last branch has none
    value: Term


def branches(root: Term, tensors: Set[str]) -> list[Branch]:
    """The first whose condition holds has the value of `root`."""
    found: list[Branch] = []
    while _cost(root) and len(found) < MOST_BRANCHES:
        sides = {
            (each, holds): _given(root, each, holds)
            for each in _uniform(root, tensors)
            for holds in (True, False)
        }
        cheaper = [side for side, value in sides.items() if _cost(value) < _cost(root)]
        if not cheaper:
            break
        condition, holds = min(cheaper, key=lambda side: (_cost(sides[side]), sides[side].size))
        test = condition if holds else terms.unbounded("not", "", (condition,))
        found.append(Branch(test, _with_masks(sides[condition, holds], tensors)))
        root = sides[condition, not holds]
    return [*found, Branch(None, _with_masks(root, tensors))]


def _cost(root: Term) -> int:
    return len(calls_of(root, VECTOR_MATH))


def _with_masks(root: Term, tensors: Set[str]) -> Term:
    """The choices on scalars that stay in a large loop, by masks. GCC vectorises few otherwise."""
    if not _cost(root):
        return root
    varying = _varying(root, tensors)

    def masked(term: Term, parts: tuple[Term, ...]) -> Term | None:
        is_float_choice = term.symbol == "if" and not (term.is_truth or term.is_integer)
        if is_float_choice and term in varying and term.parts[0] not in varying:
            return terms.unbounded("blend", "", parts)
        return None

    return terms.rewrite(root, masked)


def _varying(root: Term, tensors: Set[str]) -> set[Term]:
    """The terms that may differ from one element to the next."""
    found: set[Term] = set()
    for term in terms.walk(root):
        is_element = term.symbol in ("operand", "integer") and term.label in tensors
        if is_element or not found.isdisjoint(term.parts):
            found.add(term)
    return found


def _uniform(root: Term, tensors: Set[str]) -> list[Term]:
    """The conditions of the choices that go the same way for every element."""
    varying = _varying(root, tensors)
    conditions = dict.fromkeys(each.parts[0] for each in terms.walk(root) if each.symbol == "if")
    return [each for each in conditions if each not in varying]


def _given(root: Term, condition: Term, holds: bool) -> Term:
    def chosen(term: Term, parts: tuple[Term, ...]) -> Term | None:
        is_settled = term.symbol == "if" and term.parts[0] is condition
        return parts[1 if holds else 2] if is_settled else None

    return terms.rewrite(root, chosen)
