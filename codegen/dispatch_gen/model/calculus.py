"""Differentiation of pointwise expressions."""

from collections.abc import Callable
from functools import cache

from .functions import ARITHMETIC, FUNCTIONS, Rule
from .terms import Term, choose, constant


def differentiate(
    root: Term, variable: Term, grad: Term, rule_of: Callable[[str], Rule | None]
) -> Term:
    """The gradient of `variable`, given that of `root`. A called operator with a rule of its own is
    differentiated by it, so one that was written for stability serves its callers too."""
    zero = constant(0)

    @cache
    def varies(term: Term) -> bool:
        return term is variable or (not term.is_truth and any(map(varies, term.parts)))

    @cache
    def pull_back(term: Term, seed: Term) -> Term:
        if seed is zero or not varies(term):
            return zero
        if term is variable:
            return seed
        if term.symbol == "if":
            # Choosing last keeps a NaN in the other alternative out of the gradient.
            condition, then, otherwise = term.parts
            return choose(condition, pull_back(then, seed), pull_back(otherwise, seed))
        if term.symbol in ("either", "cast"):  # what varies is a float
            return pull_back(term.parts[0], seed)
        if term.symbol == "call":
            parts, rule = term.parts[1:], rule_of(str(term.label))
            if not rule:
                return pull_back(term.parts[0], seed)
        else:
            parts = term.parts
            rule = ARITHMETIC.get(term.symbol) or FUNCTIONS[str(term.label)][1]
        total = zero
        for part, its_seed in zip(parts, rule(seed, term, *parts), strict=True):
            if (share := pull_back(part, its_seed)) is not zero:
                total = share if total is zero else total + share
        return total

    return pull_back(root, grad)
