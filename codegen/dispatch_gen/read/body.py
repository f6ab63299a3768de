"""The body of a `composite`, `pointwise` or `rowwise` entry: one expression, or lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..diagnostics import InputError
from ..source import Span
from .expression import KEYWORDS, Expression, Name, Operation, parse_expression, walk

MOST_LINES = 200

_NAME = r"[A-Za-z_]\w*"
ASSIGNMENT = re.compile(
    rf"(?P<targets>{_NAME}(?:\s*,\s*{_NAME})*)\s*(?P<symbol>\*\*|//|<<|>>|[-+*/%&|^])?=(?!=)",
    re.ASCII,
)
EFFECT = re.compile(r"^check\w*\(|\w_\(")  # a check, or a call in place
STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
COMMENT = re.compile(rf"{STRING}|(?P<comment>#.*)")
PIECE = re.compile(rf"{STRING}|\w+|[=!<>]=|\S|\n")
# A line that ends with one of these goes on.
UNFINISHED = frozenset((*KEYWORDS, *"+-*/%@&|^~<>=,", "==", "!=", "<=", ">="))


@dataclass(frozen=True)
class Line:
    """`a = value`, `a, b = value`, or a bare value. `a += b` is read as `a = a + b`."""

    targets: tuple[Span, ...]
    value: Expression


Body = tuple[Line, ...]


def expressions_in(body: Body) -> Iterator[Expression]:
    return (each for line in body for each in walk(line.value))


def parse_body(written: Span) -> Body:
    span = _without_comments(written)
    lines = list(_lines(span))
    if not any(ASSIGNMENT.match(each.value) or EFFECT.search(each.value) for each in lines):
        try:  # as one expression, in which a line break is only a space
            return (Line((), parse_expression(span, may_be_tuple=True)),)
        except InputError as error:
            if len(lines) < 2 or not error.message.startswith("expected the end"):
                raise
    return tuple(map(_parse_line, lines))


def _without_comments(span: Span) -> Span:
    hidden = frozenset(
        index
        for match in COMMENT.finditer(span.scalar)
        if match["comment"]
        for index in range(*match.span())
    )
    return span.hiding(hidden) if hidden else span


def _lines(span: Span) -> Iterator[Span]:
    """As in Python, a line goes on within brackets. It also goes on after an operator, and where
    the next is indented further than the first."""
    text, depth, count = span.value, 0, 0
    start: int | None = None
    end, margin, is_broken, last = 0, None, False, ""
    for piece in PIECE.finditer(text):
        if piece[0] == "\n":
            is_broken = True
            continue
        if start is None or is_broken:
            column = piece.start() - text.rfind("\n", 0, piece.start())
            margin = margin or column
            if start is not None and depth <= 0 and last not in UNFINISHED and column <= margin:
                yield span.part(start, end)
                start, count = None, count + 1
        if count == MOST_LINES:
            raise InputError(span.part(*piece.span()), f"a body has at most {MOST_LINES} lines")
        start = piece.start() if start is None else start
        depth += (piece[0] in "([{") - (piece[0] in ")]}")
        end, is_broken, last = piece.end(), False, piece[0]
    if start is not None:
        yield span.part(start, end)


def _parse_line(span: Span) -> Line:
    match = ASSIGNMENT.match(span.value)
    names = re.finditer(r"\w+", match["targets"] if match else "")
    targets = tuple(span.part(*each.span()) for each in names)
    for target in targets:
        if target.value in (*KEYWORDS, "True", "False", "None"):
            raise InputError(target, f"'{target.value}' cannot be assigned to")
    rest = span.part(match.end() if match else 0, len(span.value))
    try:
        value = parse_expression(rest, may_be_tuple=True)
    except InputError as error:
        if "\n" not in span.scalar.strip() and error.message.startswith("expected the end"):
            error.message += "; start a body of several lines with '|'"
        raise
    if match and match["symbol"]:
        if targets[1:]:
            raise InputError(targets[1], f"'{match['symbol']}=' takes one name")
        value = Operation(span, match["symbol"], (Name(targets[0], targets[0].value), value))
    return Line(targets, value)
