"""The expressions of bodies and of derivatives: a small part of Python's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..diagnostics import InputError
from ..source import Span
from .tokens import Tokens

MOST_NESTING = 50
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
BITWISE = {"|": 0, "^": 1, "&": 2, "<<": 3, ">>": 3}  # and how tightly each binds
KEYWORDS = ("if", "else", "and", "or", "not", "is")
FROM_C = {"&&": "and", "||": "or", "!": "not", "?": "a if condition else b"}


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
    span: Span
    callee: Name
    arguments: tuple["Expression", ...]
    keywords: tuple[tuple[Span, "Expression"], ...] = ()


@dataclass(frozen=True)
class Operation:
    """`symbol` is as written, but for "neg", "is None", "if" (whose condition comes first), "[]" (a
    list) and "item" (of a list, at an index)."""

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


def parse_expression(span: Span) -> Expression:
    if habit := re.match(r"""[^"']*?(&&|\|\||!(?!=)|\?)""", span.value):
        message = f"an expression has no '{habit[1]}'; write '{FROM_C[habit[1]]}'"
        raise InputError(span.part(*habit.span(1)), message)
    tokens = Tokens(span, "expression")
    expression = _Parser(tokens).conditional()
    tokens.expect_end()
    return expression


class _Parser:
    """One method for each level of precedence, from the loosest."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._nesting = 0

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
        while symbol := self._tokens.accept("*", "/", "//", "%"):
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
        first, result = self._tokens.here(), self._primary()
        if self._tokens.accept("["):
            index = self.conditional()
            self._tokens.expect("]")
            result = self._operation(first, "item", result, index)
        if self._tokens.accept("**"):
            return self._operation(first, "**", result, self._signed())
        return result

    def _primary(self) -> Expression:
        tokens = self._tokens
        first, token = tokens.here(), tokens.peek()
        if tokens.accept("("):
            result = self.conditional()
            tokens.expect(")")
            return result
        if tokens.accept("["):
            return self._operation(first, "[]", *tokens.list_until("]", self.conditional))
        if token.kind == "number":
            return Value(first, tokens.number())
        if token.kind == "string":
            return Value(first, tokens.string())
        if word := tokens.accept("True", "False", "None"):
            return Value(first, None if word == "None" else word == "True")
        if token.text in KEYWORDS:
            raise tokens.unexpected("a value")
        word = tokens.take("name", "a value").value
        name = Name(first, word, tokens.take("name", "a name") if tokens.accept(".") else None)
        return self._call(name) if tokens.accept("(") else name

    def _call(self, callee: Name) -> Call:
        arguments: list[Expression] = []
        keywords: list[tuple[Span, Expression]] = []
        for keyword, argument in self._tokens.list_until(")", self._argument):
            if keyword:
                keywords.append((keyword, argument))
            elif keywords:
                raise InputError(argument.span, "an argument without a name follows a named one")
            else:
                arguments.append(argument)
        return Call(self._tokens.since(callee.span), callee, tuple(arguments), tuple(keywords))

    def _argument(self) -> tuple[Span | None, Expression]:
        keyword = None
        if self._tokens.peek(1).text == "=":
            keyword = self._tokens.take("name", "an argument's name")
            self._tokens.expect("=")
        return keyword, self.conditional()

    def _operation(self, first: Span, symbol: str, *operands: Expression) -> Operation:
        return Operation(self._tokens.since(first), symbol, operands)
