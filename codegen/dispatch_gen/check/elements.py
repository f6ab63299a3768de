"""From a body about elements to terms."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..diagnostics import InputError, unknown
from ..model import functions, terms
from ..model.terms import Term
from ..read.body import Body, Line
from ..read.expression import BITWISE, WHOLE_SYMBOLS, Call, Expression, Name, Operation, Value
from ..source import Span
from .cases import Case
from .intrinsics import USAGE, call_intrinsic

LOGIC_OF_BITS = {"&": "and", "|": "or", "^": "!="}


@dataclass
class Translator:
    names: dict[str, Term]
    case: Case
    inline: Callable[[Call, "Translator"], Term]  # a call of another operator
    is_operator: Callable[[Call], bool]  # whether the file has given its name another meaning
    may_draw: bool = True
    draws: list[Term] = field(default_factory=list)
    bit_operands: dict[Term, Operation] = field(default_factory=dict)

    def run(self, body: Body) -> list[Term]:
        """The value of each of the case's results. The names are then those of the last line."""
        results, assigned = self.case.results, set[str]()
        *lines, last = body
        for line in lines:
            if not line.targets:
                raise InputError(line.value.span, "only the last line can be bare; name this value")
        for line in body if last.targets else lines:
            values = self._values(line, len(line.targets))
            self.names |= dict(zip((each.value for each in line.targets), values, strict=True))
            assigned.update(each.value for each in line.targets)
            for target in line.targets:
                if target.value in ("math", "aten"):
                    raise InputError(target, f"'{target.value}' cannot be assigned to")
        if not last.targets:
            bare = [each for each in results if not each.is_written] or results
            if named := next((each for each in bare if each.name in assigned), None):
                message = f"{named.name} has been assigned, so this value has nowhere to go"
                if named.name != "result" and (named.is_written or len(bare) > 1):
                    raise InputError(last.value.span, message)
            values = self._values(last, len(bare))
            self.names |= {each.name: value for each, value in zip(bare, values, strict=True)}
            assigned.update(each.name for each in bare)
        for result in results:
            if result.name not in assigned:
                hint = "; a lone result is the last line, bare" * (result.name == "result")
                raise InputError(result.span, f"the body never assigns {result.name}{hint}")
        return [_as_value(self.names[each.name], last.value) for each in results]

    def _values(self, line: Line, count: int) -> list[Term]:
        value = line.value
        given = value.operands if isinstance(value, Operation) and value.symbol == "()" else [value]
        if len(given) != count:
            message = f"expected {count} value{'s' * (count > 1)} here, but found {len(given)}"
            hint = "; assign each result by its name" * (not line.targets and count > 1)
            raise InputError(value.span, message + hint)
        return [self.anything(each) if line.targets else self.number(each) for each in given]

    def draw(self, call: Call) -> Term:
        if not self.may_draw:
            message = "a derivative cannot draw; name the body's draw, and use that name"
            raise InputError(call.span, message)
        self.draws.append(terms.make("uniform", str(len(self.draws))))
        return self.draws[-1]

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
        callee = expression.callee
        if callee.name == "math" and callee.attribute:
            return self._call_math(expression, callee.attribute)
        if callee.name in USAGE and not callee.attribute and not self.is_operator(expression):
            return call_intrinsic(expression, self.case, self.number, self.draw)
        return self.inline(expression, self)

    def _look_up(self, name: Name) -> Term:
        if not name.attribute:
            if name.name not in self.names:
                raise unknown("name", name.span, self.names)
            return self.names[name.name]
        if name.name != "math":
            message = f"a {self.case.field} expression sees elements, with no attributes"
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
        if symbol in WHOLE_SYMBOLS:
            raise InputError(operation.span, f"a {self.case.field} expression has only numbers")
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
        symbol, are_truths = operation.symbol, all(each.is_truth for each in operands)
        if symbol == "if":
            return terms.choose(*operands)
        if symbol == "~" and not are_truths:
            if self.case.kind == "integer":
                message = (
                    "in an 'integer' expression, write 'not x' for a bool, or 'x ^ -1' for bits"
                )
                raise InputError(operation.span, message)
            inverse = terms.invert(*operands)
            self.bit_operands.setdefault(inverse, operation)
            return inverse
        if symbol in ("and", "or", "not", "~"):
            return terms.logic("not" if symbol == "~" else symbol, *operands)
        if symbol in BITWISE and self.case.kind != "integer":
            return self._on_bits(operation, operands)
        if symbol != "**" or self.case.kind == "integer":
            return terms.apply(symbol, *operands)
        base, exponent = operands
        if exponent is terms.constant(2):
            return base * base
        return base * base * base if exponent is terms.constant(3) else terms.math("pow", *operands)

    def _on_bits(self, operation: Operation, operands: list[Term]) -> Term:
        symbol, logic = operation.symbol, LOGIC_OF_BITS.get(operation.symbol)
        if logic and all(each.is_truth for each in operands):
            return (terms.apply if logic == "!=" else terms.logic)(logic, *operands)
        if symbol == "^" and operands[1] in (terms.constant(2), terms.constant(3)):
            message = "'^' is exclusive or; for a power write '**', or else put the literal first"
            raise InputError(operation.span, message)
        result = terms.apply(symbol, *operands)
        self.bit_operands.setdefault(result, operation)
        return result


def _as_value(term: Term, source: Expression) -> Term:
    if term is terms.ABSENT and isinstance(source, Name):
        raise InputError(source.span, f"{source.name} may be None; test it with 'is None' first")
    if terms.is_setting(term):
        raise InputError(source.span, "a pointwise expression has only numbers")
    return terms.constant(term.label is True) if term.symbol == "settled" else term
