"""Reverse-mode differentiation of terms.

A gradient travels with its guard: the conditions under which the term that it has reached was
used. The guard is applied last, by a choice and never by a product, so a NaN in an alternative
that was not taken does not reach a gradient."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import takewhile

from ..read.entries import FLOATS
from ..read.expression import BITWISE
from . import terms
from .functions import ARITHMETIC, FUNCTIONS, Rule
from .invariance import is_invariant
from .rows import LENGTH, Rows
from .terms import REDUCTIONS, Term, choose, constant
from .variant import BUILTIN

ZERO = constant(0)

Guard = tuple[tuple[Term, bool], ...]  # each condition and its truth, from the outermost


@dataclass(frozen=True)
class Share:
    """Part of a term's gradient."""

    value: Term
    guard: Guard = ()
    is_per_element: bool = False  # and so to be summed, if the term does not vary along the row


def differentiate(
    seeds: Iterable[tuple[Term, Share]],
    variables: Sequence[Term],
    rule_of: Callable[[str], Rule | None],
    rows: Rows,
    within_rows: Guard = (),
) -> list[Term]:
    """The gradient of each variable, given those of some terms. A called operator with a rule of
    its own is differentiated by it, so one that was written for stability serves its callers.
    `within_rows` guards what passes back through a reduction."""
    shares = defaultdict[Term, list[Share]](list)
    for root, share in seeds:
        shares[root].append(share)
    order = list(terms.walk(terms.group(*shares)))
    reaching = set(variables)
    roots = list(shares)

    def is_plain(call: Term) -> bool:
        return str(call.label).startswith(f"{BUILTIN.name}::") or not rule_of(str(call.label))

    for term in order:
        if _is_flat(term) or reaching.isdisjoint(term.parts):
            continue
        if term.symbol not in ("amax", "amin") or not is_invariant(roots, term, is_plain):
            reaching.add(term)
    for term in reversed(order):
        if term.parts and term in reaching and shares[term]:
            gradient = _collect(term, shares[term], rows)
            is_per_element = rows.varies(term) or term.symbol in REDUCTIONS
            for part, share in _pull_back(term, gradient, rule_of, rows, within_rows):
                if share.value is not ZERO and part in reaching:
                    shares[part].append(replace(share, is_per_element=is_per_element))
    return [_add_up(shares[each]) for each in variables]


def _is_flat(term: Term) -> bool:
    is_whole = term.is_integer or term.symbol in BITWISE
    return term.is_truth or is_whole or term.symbol == "detach"


def _pull_back(
    term: Term, share: Share, rule_of: Callable[[str], Rule | None], rows: Rows, within_rows: Guard
) -> list[tuple[Term, Share]]:
    symbol, parts, grad, guard = term.symbol, term.parts, share.value, share.guard
    if symbol == "if":
        return [
            (parts[2 - holds], Share(grad, (*guard, (parts[0], holds)))) for holds in (True, False)
        ]
    if symbol in REDUCTIONS:
        guard = (*guard, *within_rows)
    if symbol in ("sum", "mean"):
        return [(parts[0], Share(grad / LENGTH if symbol == "mean" else grad, guard))]
    if symbol in ("amax", "amin"):  # elements that tie share the gradient, and a NaN goes to all
        is_beaten = terms.apply("<" if symbol == "amax" else ">", parts[0], term)
        ties = terms.reduction("sum", terms.as_float(terms.logic("not", is_beaten)))
        value = choose(terms.apply("!=", term, term), term, grad / ties)
        return [(parts[0], Share(value, (*guard, (is_beaten, False))))]
    if symbol == "roll":

        def back(rolled: Term) -> Term:
            return terms.roll(rolled, -parts[1]) if rows.varies(rolled) else rolled

        moved = tuple((terms.as_truth(back(each)), holds) for each, holds in guard)
        return [(parts[0], Share(back(grad), moved))]
    rule = rule_of(str(term.label)) if symbol == "call" else None
    if not rule and symbol in ("call", "either", "cast", "to"):
        assert symbol != "to" or term.label in FLOATS
        return [(parts[0], share)]
    parts = parts[1:] if rule else parts
    rule = rule or ARITHMETIC.get(symbol) or FUNCTIONS[str(term.label)][1]
    return [(p, Share(v, guard)) for p, v in zip(parts, rule(grad, term, *parts), strict=True)]


def _collect(term: Term, shares: list[Share], rows: Rows) -> Share:
    summed = [each for each in shares if each.is_per_element]
    if not summed or not rows.is_rowwise or rows.varies(term):
        return _merge(shares)
    by_guard = defaultdict[Guard, list[Share]](list)
    for each in summed:
        outer = tuple(takewhile(lambda test: not rows.varies(test[0]), each.guard))
        by_guard[outer].append(Share(each.value, each.guard[len(outer) :]))
    totals = [each for each in shares if not each.is_per_element]
    for outer, inner in by_guard.items():
        if reached := _reached(inner):
            count = terms.reduction("sum", terms.as_float(reached))
            outer = (*outer, (terms.as_truth(count), True))
        totals.append(Share(rows.total(_add_up(inner)), outer))
    return _merge(totals)


def _merge(shares: list[Share]) -> Share:
    tests = zip(*(each.guard for each in shares), strict=False)
    common = tuple(each[0] for each in takewhile(lambda each: len(set(each)) == 1, tests))
    rest = [Share(each.value, each.guard[len(common) :]) for each in shares]
    reached = _reached(rest)
    return Share(_add_up(rest), (*common, (reached, True)) if reached else common)


def _sides(shares: list[Share]) -> dict[Term, tuple[list[Share], list[Share]]]:
    """By their first condition: those for which it holds, and those for which it does not."""
    sides = defaultdict[Term, tuple[list[Share], list[Share]]](lambda: ([], []))
    for each in (each for each in shares if each.guard):
        (condition, holds), *rest = each.guard
        sides[condition][not holds].append(Share(each.value, tuple(rest)))
    return sides


def _add_up(shares: list[Share]) -> Term:
    values = [each.value for each in shares if not each.guard]
    values += [choose(test, *map(_add_up, both)) for test, both in _sides(shares).items()]
    return reduce(Term.__add__, values) if values else ZERO


def _reached(shares: list[Share]) -> Term | None:
    """Whether any of the guards holds, or None if one always does."""
    if not all(each.guard for each in shares):
        return None
    ways = []
    for condition, both in _sides(shares).items():
        tests = (condition, terms.logic("not", condition))
        inner = [(test, _reached(side)) for test, side in zip(tests, both, strict=True) if side]
        if len(inner) == 2 and not any(rest for _, rest in inner):
            return None
        ways += [terms.logic("and", test, rest) if rest else test for test, rest in inner]
    return reduce(lambda a, b: terms.logic("or", a, b), ways)
