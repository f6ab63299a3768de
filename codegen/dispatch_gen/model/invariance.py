"""Finds that a result does not depend on a term, as a softmax does not on the maximum that it
subtracts. The term's gradient would be 0 but for rounding, and would cost a kernel more passes."""

from collections.abc import Callable, Sequence

from . import terms
from .terms import Term

# How a term changes when m is added to the one in question: (a, b) stands for `term * exp(b * m) +
# a * m`, where a or b is 0. None stands for any other way.
Change = tuple[int, int] | None
FIXED = (0, 0)


def is_invariant(roots: Sequence[Term], shifted: Term, is_plain: Callable[[Term], bool]) -> bool:
    """`is_plain` tells whether a call has the true derivative of its value."""
    changes: dict[Term, Change] = {shifted: (1, 0)}
    for term in terms.walk(terms.group(*roots), beyond=[shifted]):
        parts = [changes[each] for each in term.parts]
        if all(each == FIXED for each in parts):
            changes[term] = FIXED
        elif term.symbol == "call":
            changes[term] = parts[0] if is_plain(term) else None
        else:
            known = [each for each in parts if each]
            changes[term] = _change(term, known) if len(known) == len(parts) else None
    return all(changes[each] == FIXED for each in roots)


def _change(term: Term, parts: list[tuple[int, int]]) -> Change:
    name = term.label if term.symbol == "math" else term.symbol
    (a, b), (other_a, other_b) = parts[0], parts[-1]
    sign = -1 if name in ("-", "/") else 1
    if name in ("cast", "mean", "amax", "amin") or (name == "sum" and not a):
        return a, b
    if name == "neg":
        return -a, b
    if name in ("+", "-") and b == other_b:
        return a + sign * other_a, b
    if name in ("*", "/") and not (a or other_a):
        return 0, b + sign * other_b
    if (name == "exp" and not b) or (name == "log" and not a):
        return b, a
    return parts[1] if name == "if" and parts[0] == FIXED and parts[1] == parts[2] else None
