"""A pointwise expression as a graph. Equal terms are one object, so shared work is plain."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce

MOST_DEPTH = 2000  # which leaves room for the gradient of the deepest expression
TESTS = ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not", "truth", "is integer", "flag")
REDUCTIONS = ("sum", "mean", "amax", "amin")
SELECTING = ("amax", "amin", "roll", "rolled", "spread", "per row", "detach")  # no arithmetic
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
    to        a number as the dtype named by `label`
    index     the element's position along dimension `label`, and `size` that dimension's size
    uniform   the random number of the draw that `label` numbers
    sum       of a number along the row, and likewise the other REDUCTIONS
    roll      of a number along the row, by a shift
    detach    a number that has no gradient
    length    of the row
    extent    the last size of the operand named by `label`, or 0 if it is absent
    ones      the bits that `~` flips in the operand named by `label`: 1 for a bool, or else -1
    group     of several roots, so that they share their work

    Only lowering makes these, after which an `operand` is a float:

    integer     the operand named by `label`, as one
    is integer  whether that operand is one

    Only a fused plan has these:

    rolled   an operand, index or draw, and the shift that it is loaded with
    spread   a number as a value of each element, and `per row` as one of each row
    narrow   an integer that fits in 32 bits
    flag     a truth that was computed earlier, named by `label`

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
    is_closed = symbol in KEEPING_INTEGERS or symbol in SELECTING or symbol in ("sum", "narrow")
    return is_closed or (symbol == "math" and label in ("abs", "fmod"))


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
    typed_like = (
        parts[0]
        if is_call or symbol in ("spread", "per row")
        else parts[1]
        if symbol == "if"
        else None
    )
    is_truth = typed_like.is_truth if typed_like else symbol in TESTS or isinstance(label, bool)
    if keeps_integers(symbol, label):
        is_integer = all(part.is_integer or part.is_truth for part in parts)
    else:
        is_integer = symbol in ("integer", "number", "extent", "ones") or isinstance(label, int)
        is_integer |= symbol == "to" and "int" in str(label)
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


def reduction(name: str, value: Term) -> Term:
    return make(name, parts=(as_number(value),))


def roll(value: Term, shift: Term) -> Term:
    return make("roll", parts=(as_number(value), shift))


def invert(value: Term) -> Term:
    """`~` of a number. Whether that is a bool is known only at run time, and a sum of bools may
    exceed 1."""
    ones = _ones_of(value)
    if ones.symbol != "constant" or ones.label == 1:
        value = choose(logic("and", apply(">", ones, 0), value), ones, value)
    return apply("^", value, ones)


def _ones_of(value: Term) -> Term:
    found = list(walk(as_number(value), stop=lambda term: term.is_truth))
    if any(t.symbol in ("constant", "index", "size", "sum", "to") for t in found if not t.is_truth):
        return constant(-1)
    leaves = [make("ones", each.label) for each in found if each.symbol == "operand"]
    return reduce(lambda a, b: apply("|", a, b), leaves) if leaves else constant(1)


def group(*roots: Term) -> Term:
    return unbounded("group", "", roots)


def commutes_with_rounding(term: Term) -> bool:
    """Whether it only selects among its numbers, or their opposites, or 0."""
    is_masked = term.symbol == "*" and any(part.symbol == "number" for part in term.parts)
    selects = term.symbol in ("if", *SELECTING) or (term.symbol, term.label) == ("math", "abs")
    return is_masked or selects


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
    def replacement(term: Term, _: tuple[Term, ...]) -> Term | None:
        if term.symbol == "ones" and (value := values.get(operand(str(term.label)))):
            return _ones_of(value)
        return values.get(term)

    return _rebuild(root, replacement)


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


def walk(
    root: Term, stop: Callable[[Term], bool] | None = None, beyond: Container[Term] = ()
) -> Iterator[Term]:
    """Each term once, after its parts. It leaves out the parts of a term at which it is to `stop`,
    and the terms that it is `beyond`, with their parts."""

    def parts_of(term: Term) -> Iterator[Term]:
        return iter(() if stop and stop(term) else term.parts)

    seen, path = {root}, [(root, parts_of(root))]
    while path:
        part = next((each for each in path[-1][1] if each not in seen and each not in beyond), None)
        if part is None:
            yield path.pop()[0]
        else:
            seen.add(part)
            path.append((part, parts_of(part)))
