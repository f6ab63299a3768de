"""Takes choices on scalars out of a CPU loop, where they spare it some vector math.

A vectorised loop computes both alternatives of a choice, and a compiler unswitches only small
loops. So `x * x if exponent == 2 else x ** exponent` would always take as long as pow."""

from dataclasses import dataclass
from functools import cache

from ..model import terms
from ..model.terms import Term
from .expression import VECTOR_MATH, calls_of

MOST_BRANCHES = 6


@dataclass(frozen=True)
class Branch:
    condition: Term | None  # of scalars alone; the last branch has none
    value: Term


@cache
def branches(root: Term, tensors: frozenset[str], always_masks: bool = False) -> tuple[Branch, ...]:
    """The first whose condition holds has the value of `root`."""

    def masked(value: Term) -> Term:
        return _with_masks(value, tensors) if always_masks or _cost(value) else value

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
        found.append(Branch(test, masked(sides[condition, holds])))
        root = sides[condition, not holds]
    return (*found, Branch(None, masked(root)))


def _cost(root: Term) -> int:
    return len(calls_of(root, VECTOR_MATH))


def _with_masks(root: Term, tensors: frozenset[str]) -> Term:
    """Makes the choices that involve scalars by masks; see Note [Choices and masks]."""

    def choose(condition: Term, then: Term, otherwise: Term, is_result: bool) -> Term:
        if not _varies(condition, tensors):
            return terms.unbounded("blend", "", (condition, then, otherwise))
        if not joins_scalars(condition):
            may_be_fixed = not (_varies(then, tensors) and _varies(otherwise, tensors))
            symbol = "select" if may_be_fixed and not is_result else "if"
            return terms.unbounded(symbol, "", (condition, then, otherwise))
        first, last = condition.parts[0], condition.parts[-1]
        if condition.symbol == "not":
            return choose(first, otherwise, then, is_result)
        rest = choose(last, then, otherwise, is_result)
        then, otherwise = (rest, otherwise) if condition.symbol == "and" else (then, rest)
        return choose(first, then, otherwise, is_result)

    def joins_scalars(condition: Term) -> bool:
        return condition.symbol in ("and", "or", "not") and any(
            not _varies(each, tensors) or joins_scalars(each) for each in condition.parts
        )

    def masked(term: Term, parts: tuple[Term, ...]) -> Term | None:
        is_float_choice = term.symbol == "if" and not (term.is_truth or term.is_integer)
        if not (is_float_choice and _varies(term, tensors)):
            return None
        condition, then, otherwise = parts
        return choose(condition, then, otherwise, is_result=term is root)

    return terms.rewrite(root, masked)


@cache
def _varies(root: Term, tensors: frozenset[str]) -> bool:
    """Whether it may differ from one element to the next."""
    operands = (each for each in terms.walk(root) if each.symbol in ("operand", "integer", "flag"))
    return any(each.label in tensors for each in operands)


def _uniform(root: Term, tensors: frozenset[str]) -> list[Term]:
    """The conditions of the choices that go the same way for every element."""
    conditions = dict.fromkeys(each.parts[0] for each in terms.walk(root) if each.symbol == "if")
    return [each for each in conditions if not _varies(each, tensors)]


def _given(root: Term, condition: Term, holds: bool) -> Term:
    def chosen(term: Term, parts: tuple[Term, ...]) -> Term | None:
        is_settled = term.symbol == "if" and term.parts[0] is condition
        return parts[1 if holds else 2] if is_settled else None

    return terms.rewrite(root, chosen)
