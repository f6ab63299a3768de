"""A pointwise expression as a graph. Equal terms are one object, so shared work is plain."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

MOST_DEPTH = 400
TESTS = ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not", "truth", "is integer")
KEEPING_INTEGERS = ("+", "-", "*", "//", "%", "**", "neg", "&", "|", "^", "<<", ">>", "if")


class TooDeepError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Term:
    """`symbol` is an operator of the language, or one of:

    operand   named by `label`
    constant  whose value is `label`
    math      the function of <math.h> named by `label`
    if        of a condition and two alternatives
    number    1 or 0, from a truth
    truth     whether a number is other than 0
    text      a str argument, or a string, whose value is `label`
    absent    an optional argument that is None
    settled   a test of those two, whose truth is `label`
    call      of the operator named by `label`: its inlined value, and then its arguments
    either    of an operator with two expressions: the floating one, the integer one, and then the
              arguments, whose kinds choose between them
    cast      a number as a float

    Only lowering makes these, after which an `operand` is a float:

    integer     the operand named by `label`, as one
    is integer  whether that operand is one

    Only the CPU's loops have these:

    blend   an `if` between floats that is computed with a mask, on a condition of scalars
    select  the same, on a condition of elements
    buffer  the result of an earlier pass
    limit   the constant of <libdispatch/internal/math.h> named by `label`
    """

    symbol: str
    label: str | bool | int | float
    parts: tuple["Term", ...]
    is_truth: bool
    is_integer: bool  # whatever its operands are
    depth: int
    size: int  # as a tree

    def __add__(self, other: "Term | float") -> "Term":
        return apply("+", self, other)

    def __sub__(self, other: "Term | float") -> "Term":
        return apply("-", self, other)

    def __mul__(self, other: "Term | float") -> "Term":
        return apply("*", self, other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return apply("/", self, other)

    def __neg__(self) -> "Term":
        return apply("neg", self)


def keeps_integers(symbol: str, label: str | bool | int | float) -> bool:
    """Whether it gives an integer, when the numbers among its parts are integers."""
    return symbol in KEEPING_INTEGERS or (symbol == "math" and label in ("abs", "fmod"))


def is_division(term: Term) -> bool:
    """Of those that keep integers."""
    return term.symbol in ("//", "%") or (term.symbol == "math" and term.label == "fmod")


def numbers_in(term: Term) -> list[Term]:
    return [part for part in term.parts if not part.is_truth]


@lru_cache(maxsize=None, typed=True)
def _intern(symbol: str, label: str | bool | int | float, parts: tuple[Term, ...], _: str) -> Term:
    depth = 1 + max((part.depth for part in parts), default=0)
    # A call has the type of its value, and a choice that of its alternatives.
    is_call = symbol in ("call", "either")
    typed_like = parts[0] if is_call else parts[1] if symbol == "if" else None
    is_truth = typed_like.is_truth if typed_like else symbol in TESTS or isinstance(label, bool)
    if keeps_integers(symbol, label):
        is_integer = all(part.is_integer or part.is_truth for part in parts)
    else:
        is_integer = symbol in ("integer", "number") or isinstance(label, int)
    sizes = [part.size for part in parts]
    # Differentiation goes through either a call's value or its arguments, which that may not use.
    size = 1 + (max(sizes[0], sum(sizes[1:])) if symbol == "call" else sum(sizes))
    size = sizes[0] if symbol in ("either", "cast") else size
    return Term(symbol, label, parts, is_truth, is_integer and not is_truth, depth, size)


def unbounded(symbol: str, label: str | bool | int | float, parts: tuple[Term, ...]) -> Term:
    """For a term that nothing will recurse into."""
    return _intern(symbol, label, parts, repr(label))  # which tells 0.0 from -0.0


def make(symbol: str, label: str | bool | int | float = "", parts: tuple[Term, ...] = ()) -> Term:
    term = unbounded(symbol, label, parts)
    if term.depth > MOST_DEPTH:
        raise TooDeepError
    return term


def operand(name: str) -> Term:
    return make("operand", name)


def constant(value: bool | int | float) -> Term:
    return make("constant", value)


def text(value: str) -> Term:
    return make("text", value)


def settled(truth: bool) -> Term:
    return make("settled", truth)


ABSENT = make("absent")


def is_setting(term: Term) -> bool:
    return term.symbol in ("text", "absent")


def as_number(value: Term | float) -> Term:
    if not isinstance(value, Term):
        return constant(value)
    if value.is_truth and value.symbol in ("constant", "settled"):
        return constant(int(value.label))
    return make("number", parts=(value,)) if value.is_truth else value


def as_float(value: Term) -> Term:
    return value if value.symbol == "cast" else make("cast", parts=(as_number(value),))


def as_truth(term: Term) -> Term:
    if term.symbol == "number":
        return term.parts[0]
    if term.symbol == "settled":
        return constant(term.label is True)
    return term if term.is_truth else make("truth", parts=(term,))


def apply(symbol: str, *values: Term | float) -> Term:
    """Arithmetic or a comparison."""
    return make(symbol, parts=tuple(map(as_number, values)))


def logic(symbol: str, *terms: Term) -> Term:
    return make(symbol, parts=tuple(map(as_truth, terms)))


def math(name: str, *values: Term | float) -> Term:
    return make("math", name, tuple(map(as_number, values)))


def choose(condition: Term, then: Term | float, otherwise: Term | float) -> Term:
    if (
        isinstance(then, Term)
        and isinstance(otherwise, Term)
        and then.is_truth == otherwise.is_truth
    ):
        return make("if", parts=(as_truth(condition), then, otherwise))
    return make("if", parts=(as_truth(condition), as_number(then), as_number(otherwise)))


def _rebuild(root: Term, replacement: Callable[[Term, tuple[Term, ...]], Term | None]) -> Term:
    done: dict[Term, Term] = {}

    def visit(term: Term) -> Term:
        if term not in done:
            parts = tuple([visit(part) for part in term.parts])
            done[term] = replacement(term, parts) or make(term.symbol, term.label, parts)
        return done[term]

    return visit(root)


def rewrite(root: Term, replacement: Callable[[Term, tuple[Term, ...]], Term | None]) -> Term:
    """Of a lowered term, however deep. `replacement` gets each term and its rewritten parts."""
    done: dict[Term, Term] = {}
    for term in walk(root):
        parts = tuple(done[each] for each in term.parts)
        done[term] = replacement(term, parts) or unbounded(term.symbol, term.label, parts)
    return done[root]


def substitute(root: Term, values: Mapping[Term, Term]) -> Term:
    return _rebuild(root, lambda term, _: values.get(term))


def inline_calls(
    root: Term, keeping: Callable[[Term, tuple[Term, ...]], Term | None] = lambda *_: None
) -> Term:
    """`keeping` gets each call and its inlined arguments, and may give a term to stand for it."""

    def simplify(term: Term, parts: tuple[Term, ...]) -> Term | None:
        if term.symbol == "call":
            return keeping(term, parts[1:]) or parts[0]
        if term.symbol == "truth" and parts[0].symbol == "number":
            return parts[0].parts[0]
        return None

    return _rebuild(root, simplify)


def without_casts(root: Term) -> Term:
    return _rebuild(root, lambda term, parts: parts[0] if term.symbol == "cast" else None)


def as_written(root: Term) -> Term:
    """With its calls inlined, and nothing of the kinds that those give their arguments."""
    stripped = ("call", "either", "cast")
    return inline_calls(
        _rebuild(root, lambda term, parts: parts[0] if term.symbol in stripped else None)
    )


def walk(root: Term) -> Iterator[Term]:
    """Each term once, after its parts."""
    seen, path = {root}, [(root, iter(root.parts))]
    while path:
        part = next((each for each in path[-1][1] if each not in seen), None)
        if part is None:
            yield path.pop()[0]
        else:
            seen.add(part)
            path.append((part, iter(part.parts)))
