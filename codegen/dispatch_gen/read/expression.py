"""The expressions of bodies and of derivatives: a small part of Python's."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from ..diagnostics import InputError
from ..source import Span
from .tokens import EXPRESSION_TOKEN, Tokens, unescape

MOST_NESTING = 50
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
BITWISE = {"|": 0, "^": 1, "&": 2, "<<": 3, ">>": 3}  # and how tightly each binds
KEYWORDS = ("if", "else", "and", "or", "not", "is")
FROM_C = {"&&": "and", "||": "or", "!": "not", "?": "a if condition else b"}
TRUTHS = {"true": True, "false": False}
MODULES = ("math", "aten")
# The operations on lists, tuples and whole tensors, which mean nothing for one element.
WHOLE_SYMBOLS = ("[]", "()", "item", "slice", "...", "star", "for", "in", ".", "@", "format")
FORMAT_PIECE = re.compile(r"\{(?P<value>[^{}]+)\}|(?P<text>(?:[^{}]|\{\{|\}\})+)|[{}]")


@dataclass(frozen=True)
class Value:
    span: Span
    value: bool | int | float | str | None


@dataclass(frozen=True)
class Name:
    span: Span
    name: str
    attribute: Span | None = None  # `sizes` in `self.sizes`


@dataclass(frozen=True)
class Call:
    """A method's receiver is the first argument: `x.f(y)` is `f(x, y)`."""

    span: Span
    callee: Name
    arguments: tuple["Expression", ...]
    keywords: tuple[tuple[Span, "Expression"], ...] = ()


@dataclass(frozen=True)
class Operation:
    """`symbol` is as written, but for "neg", "is None", and these, with their operands:

    "if"        the condition, and the two alternatives
    "[]", "()"  the items of a list, or of a tuple
    "item"      what is indexed, and the index, which is a tuple if there are several
    "slice"     an index's start, stop and step; one that is left out is None
    "star"      a list whose items stand in its place
    "for"       a comprehension's item, and then its clauses: each is an "if" with only a
                condition, or an "in" with a tuple of names and their source
    "."         a value other than a bare name, and the name of its attribute as a string
    "format"    the pieces of an f-string
    """

    span: Span
    symbol: str
    operands: tuple["Expression", ...]


Expression = Value | Name | Call | Operation


def walk(expression: Expression) -> Iterator[Expression]:
    pending = [expression]
    while pending:
        yield (each := pending.pop())
        if isinstance(each, Operation):
            pending += reversed(each.operands)
        elif isinstance(each, Call):
            pending += reversed([*each.arguments, *(value for _, value in each.keywords)])


def parse_expression(span: Span, may_be_tuple: bool = False) -> Expression:
    if habit := re.match(r"""[^"']*?(&&|\|\||!(?!=)|\?)""", span.value):
        message = f"an expression has no '{habit[1]}'; write '{FROM_C[habit[1]]}'"
        raise InputError(span.part(*habit.span(1)), message)
    tokens = Tokens(span, "expression", EXPRESSION_TOKEN)
    parser = _Parser(tokens)
    expression = parser.tuple_or_one() if may_be_tuple else parser.conditional()
    tokens.expect_end()
    return expression


def _pieces(quoted: Span) -> Iterator[Expression]:
    """Of an f-string."""
    inside = quoted.part(1, len(quoted.value) - 1)
    for piece in FORMAT_PIECE.finditer(inside.value):
        where = inside.part(*piece.span())
        if piece["value"]:
            yield parse_expression(inside.part(*piece.span("value")))
        elif piece["text"]:
            yield Value(where, unescape(piece["text"]).replace("{{", "{").replace("}}", "}"))
        else:
            raise InputError(where, f"expected a value in braces; write '{piece[0] * 2}' for one")


def with_truths(expression: Expression, taken: Container[str]) -> Expression:
    """Reads `true` and `false` as C++ does, unless something has taken those names."""
    if isinstance(expression, Name) and expression.name in TRUTHS and expression.name not in taken:
        return (
            expression if expression.attribute else Value(expression.span, TRUTHS[expression.name])
        )
    if isinstance(expression, Operation):
        operands = [with_truths(each, taken) for each in expression.operands]
        return replace(expression, operands=tuple(operands))
    if isinstance(expression, Call):
        arguments = [with_truths(each, taken) for each in expression.arguments]
        keywords = [(name, with_truths(each, taken)) for name, each in expression.keywords]
        return replace(expression, arguments=tuple(arguments), keywords=tuple(keywords))
    return expression


class _Parser:
    """One method for each level of precedence, from the loosest."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._nesting = 0

    def tuple_or_one(self) -> Expression:
        tokens = self._tokens
        first, items = tokens.here(), [self.conditional()]
        if tokens.peek().text != ",":
            return items[0]
        while tokens.accept(",") and tokens.peek().text not in (")", ""):
            items.append(self.conditional())
        return self._operation(first, "()", *items)

    def conditional(self) -> Expression:
        first = self._tokens.here()
        self._nesting += 1
        if self._nesting > MOST_NESTING:
            raise InputError(first, f"the expression is nested more than {MOST_NESTING} deep")
        result = self._disjunction()
        if self._tokens.accept("if"):
            condition = self._disjunction()
            self._tokens.expect("else")
            result = self._operation(first, "if", condition, result, self.conditional())
        self._nesting -= 1
        return result

    def _disjunction(self) -> Expression:
        first, result = self._tokens.here(), self._conjunction()
        while self._tokens.accept("or"):
            result = self._operation(first, "or", result, self._conjunction())
        return result

    def _conjunction(self) -> Expression:
        first, result = self._tokens.here(), self._negation()
        while self._tokens.accept("and"):
            result = self._operation(first, "and", result, self._negation())
        return result

    def _negation(self) -> Expression:
        first = self._tokens.here()
        if self._tokens.accept("not"):
            return self._operation(first, "not", self._negation())
        return self._comparison()

    def _comparison(self) -> Expression:
        tokens = self._tokens
        first, result = tokens.here(), self._bitwise()
        if tokens.accept("is"):
            is_negated = tokens.accept("not")
            tokens.expect("None")
            result = self._operation(first, "is None", result)
            return self._operation(first, "not", result) if is_negated else result
        if tokens.peek().text == "in" or (tokens.peek().text, tokens.peek(1).text) == ("not", "in"):
            is_negated = tokens.accept("not")
            tokens.expect("in")
            result = self._operation(first, "in", result, self._bitwise())
            return self._operation(first, "not", result) if is_negated else result
        if symbol := tokens.accept(*COMPARISONS):
            result = self._operation(first, symbol, result, self._bitwise())
            if tokens.peek().text in COMPARISONS:
                raise InputError(tokens.here(), "comparisons do not chain; join them with 'and'")
        return result

    def _bitwise(self) -> Expression:
        """All its levels in one frame, since Python's stack has to hold the deepest nesting."""
        operands, symbols = [self._sum()], list[str]()
        while True:
            symbol = self._tokens.accept(*BITWISE)
            while symbols and (not symbol or BITWISE[symbols[-1]] >= BITWISE[symbol]):
                right, left = operands.pop(), operands.pop()
                operands.append(
                    Operation(left.span.through(right.span), symbols.pop(), (left, right))
                )
            if not symbol:
                return operands[0]
            symbols.append(symbol)
            operands.append(self._sum())

    def _sum(self) -> Expression:
        first, result = self._tokens.here(), self._product()
        while symbol := self._tokens.accept("+", "-"):
            result = self._operation(first, symbol, result, self._product())
        return result

    def _product(self) -> Expression:
        first, result = self._tokens.here(), self._signed()
        while symbol := self._tokens.accept("*", "/", "//", "%", "@"):
            result = self._operation(first, symbol, result, self._signed())
        return result

    def _signed(self) -> Expression:
        first = self._tokens.here()
        if self._tokens.accept("~"):
            return self._operation(first, "~", self._signed())
        if not self._tokens.accept("-"):
            return self._power()
        operand = self._signed()
        if isinstance(operand, Value) and isinstance(operand.value, int | float):
            return Value(self._tokens.since(first), -operand.value)
        return self._operation(first, "neg", operand)

    def _power(self) -> Expression:
        tokens = self._tokens
        first, result = tokens.here(), self._primary()
        while symbol := tokens.accept("[", "."):
            if symbol == "[":
                start, indices = tokens.here(), tokens.list_until("]", self._index)
                index = indices[0] if len(indices) == 1 else self._operation(start, "()", *indices)
                result = self._operation(first, "item", result, index)
                continue
            word = tokens.take("name", "a name")
            if tokens.accept("("):
                result = self._call(first, Name(word, word.value), result)
            elif isinstance(result, Name) and not result.attribute:
                result = Name(result.span, result.name, word)
            else:
                result = self._operation(first, ".", result, Value(word, word.value))
        if tokens.accept("**"):
            return self._operation(first, "**", result, self._signed())
        return result

    def _index(self) -> Expression:
        tokens, first, bounds = self._tokens, self._tokens.here(), list[Expression]()
        if tokens.accept("..."):
            return self._operation(first, "...")
        while True:
            is_left_out = tokens.peek().text in (":", "::", *(",", "]") * bool(bounds))
            bounds.append(Value(tokens.here(), None) if is_left_out else self.conditional())
            if len(bounds) == 1 and tokens.accept("::"):
                bounds.append(Value(first, None))
            elif len(bounds) == 3 or not tokens.accept(":"):
                break
        if len(bounds) == 1:
            return bounds[0]
        return self._operation(first, "slice", *bounds, *[Value(first, None)] * (3 - len(bounds)))

    def _primary(self) -> Expression:
        tokens = self._tokens
        first, token = tokens.here(), tokens.peek()
        if tokens.accept("("):
            result = self.tuple_or_one()
            tokens.expect(")")
            return result
        if opener := tokens.accept("[", "{"):  # derivatives.yaml has its lists in braces
            items = tokens.list_until("]" if opener == "[" else "}", self._item)
            if len(items) == 1 and isinstance(items[0], Operation) and self._is_bare(items[0]):
                return self._operation(first, "for", *items[0].operands)
            return self._operation(first, "[]", *items)
        if token.kind == "number":
            return Value(first, tokens.number())
        if token.kind == "string":
            return Value(first, tokens.string())
        if word := tokens.accept("True", "False", "None"):
            return Value(first, None if word == "None" else word == "True")
        if token.text in KEYWORDS:
            raise tokens.unexpected("a value")
        name = Name(first, tokens.take("name", "a value").value)
        if name.name == "f" and tokens.peek().kind == "string":
            return self._operation(first, "format", *_pieces(tokens.take("string", "a string")))
        if name.name == "at" and tokens.accept("::"):
            name = Name(first, "aten", tokens.take("name", "a name"))
        elif name.name in MODULES and tokens.accept("."):
            name = Name(first, name.name, tokens.take("name", "a name"))
        return self._call(first, name) if tokens.accept("(") else name

    def _item(self) -> Expression:
        """Of a list, or among a call's arguments."""
        tokens, first = self._tokens, self._tokens.here()
        if tokens.accept("*"):
            return self._operation(first, "star", self.conditional())
        item, clauses = self.conditional(), list[Expression]()
        self._nesting += 1
        while word := tokens.accept("for", *["if"] * bool(clauses)):
            start = tokens.here()
            if self._nesting + len(clauses) > MOST_NESTING:
                raise InputError(start, f"the expression is nested more than {MOST_NESTING} deep")
            if word == "if":
                clauses.append(self._operation(start, "if", self._disjunction()))
                continue
            words = [tokens.take("name", "a name")]
            while tokens.accept(","):
                words.append(tokens.take("name", "a name"))
            names = self._operation(start, "()", *(Name(each, each.value) for each in words))
            tokens.expect("in")
            clauses.append(self._operation(start, "in", names, self._disjunction()))
        self._nesting -= 1
        return self._operation(first, "for", item, *clauses) if clauses else item

    @staticmethod
    def _is_bare(item: Operation) -> bool:
        """Whether it is a comprehension that has no brackets of its own."""
        return item.symbol == "for" and item.span.end == item.operands[-1].span.end

    def _call(self, first: Span, callee: Name, *receiver: Expression) -> Call:
        arguments = list(receiver)
        keywords: list[tuple[Span, Expression]] = []
        for keyword, argument in self._tokens.list_until(")", self._argument):
            if keyword:
                keywords.append((keyword, argument))
            elif keywords:
                raise InputError(argument.span, "an argument without a name follows a named one")
            else:
                arguments.append(argument)
        return Call(self._tokens.since(first), callee, tuple(arguments), tuple(keywords))

    def _argument(self) -> tuple[Span | None, Expression]:
        keyword = None
        if self._tokens.peek(1).text == "=":
            keyword = self._tokens.take("name", "an argument's name")
            self._tokens.expect("=")
        return keyword, self._item()

    def _operation(self, first: Span, symbol: str, *operands: Expression) -> Operation:
        return Operation(self._tokens.since(first), symbol, operands)
