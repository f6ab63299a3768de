"""From an expression about elements to a term."""

from collections.abc import Callable
from dataclasses import dataclass

from ..diagnostics import InputError, unknown
from ..model import functions, terms
from ..model.terms import Term
from ..read.expression import BITWISE, Call, Expression, Name, Operation, Value
from ..source import Span
from .cases import Case


@dataclass(frozen=True)
class Translator:
    names: dict[str, Term]
    case: Case
    inline: Callable[[Call, "Translator"], Term]  # a call of another operator

    def number(self, expression: Expression) -> Term:
        """Or a truth, which serves as one."""
        return _as_value(self.anything(expression), expression)

    def anything(self, expression: Expression) -> Term:
        if isinstance(expression, Value):
            if isinstance(expression.value, str):
                return terms.text(expression.value)
            return terms.ABSENT if expression.value is None else terms.constant(expression.value)
        if isinstance(expression, Name):
            return self._look_up(expression)
        if isinstance(expression, Operation):
            return self._operate(expression)
        if expression.callee.name == "math" and expression.callee.attribute:
            return self._call_math(expression, expression.callee.attribute)
        return self.inline(expression, self)

    def _look_up(self, name: Name) -> Term:
        if not name.attribute:
            if name.name not in self.names:
                raise unknown("name", name.span, self.names)
            return self.names[name.name]
        if name.name != "math":
            message = "a pointwise expression sees elements, with no attributes"
            raise InputError(name.attribute, message)
        if name.attribute.value not in functions.CONSTANTS:
            raise unknown("constant", name.attribute, functions.CONSTANTS)
        return terms.constant(functions.CONSTANTS[name.attribute.value])

    def _call_math(self, call: Call, function: Span) -> Term:
        arguments = [self.number(each) for each in call.arguments]
        if function.value not in functions.FUNCTIONS:
            raise unknown("function", function, functions.FUNCTIONS)
        count = functions.FUNCTIONS[function.value][0]
        if len(arguments) != count or call.keywords:
            raise InputError(call.span, f"math.{function.value} takes {count} by position")
        return terms.math(function.value, *arguments)

    def _operate(self, operation: Operation) -> Term:
        symbol, parts = operation.symbol, operation.operands
        if symbol in ("[]", "item"):
            raise InputError(operation.span, "a pointwise expression has only numbers")
        first = self.anything(parts[0])
        if symbol == "is None":
            if not isinstance(parts[0], Name) or parts[0].name not in dict(self.case.settings):
                raise InputError(operation.span, "only an optional argument can be None")
            return terms.settled(first is terms.ABSENT)
        # What a settled test rules out is not read: it may use an argument that is absent.
        if first.symbol == "settled" and symbol in ("if", "and", "or", "not"):
            if symbol == "if":
                return self.anything(parts[1] if first.label else parts[2])
            if symbol == "not":
                return terms.settled(not first.label)
            if first.label == (symbol == "or"):
                return first
            second = self.anything(parts[1])
            return second if second.is_truth else terms.as_truth(_as_value(second, parts[1]))
        operands = [first, *map(self.anything, parts[1:])]
        if symbol in ("==", "!=") and all(map(terms.is_setting, operands)):
            return terms.settled((operands[0] is operands[1]) == (symbol == "=="))
        return self._compute(operation, list(map(_as_value, operands, parts)))

    def _compute(self, operation: Operation, operands: list[Term]) -> Term:
        symbol = operation.symbol
        if symbol == "if":
            return terms.choose(*operands)
        if symbol in ("and", "or", "not"):
            return terms.logic(symbol, *operands)
        if symbol in BITWISE and self.case.kind != "integer":
            raise misplaced_bits(operation)
        if symbol != "**" or self.case.kind == "integer":
            return terms.apply(symbol, *operands)
        base, exponent = operands
        if exponent is terms.constant(2):
            return base * base
        return base * base * base if exponent is terms.constant(3) else terms.math("pow", *operands)


def misplaced_bits(operation: Operation) -> InputError:
    hint = "; for a power, write '**'" * (operation.symbol == "^")
    message = f"'{operation.symbol}' is only for a pointwise entry's 'integer' expression{hint}"
    return InputError(operation.span, message)


def _as_value(term: Term, source: Expression) -> Term:
    if term is terms.ABSENT and isinstance(source, Name):
        raise InputError(source.span, f"{source.name} may be None; test it with 'is None' first")
    if terms.is_setting(term):
        raise InputError(source.span, "a pointwise expression has only numbers")
    return terms.constant(term.label is True) if term.symbol == "settled" else term
