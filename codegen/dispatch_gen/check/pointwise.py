"""Pointwise expressions: their terms, their typing and their gradients."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..diagnostics import FollowOnError, InputError, Report, unknown
from ..model import calculus, terms
from ..model.operator import Pointwise
from ..model.terms import Term
from ..read.entries import FLOATS
from ..read.expression import Call, Expression, Name, Operation, Value
from ..read.schema import Argument, Schema
from ..source import Span
from .catalog import Catalog, Declared, MismatchError, bind, keywords_of, no_overload

MOST_TENSORS = 5  # with the output, `grad` and `result`, that is DP_MAX_OPERANDS
MOST_SCALARS = 8  # DP_MAX_SCALARS
MOST_TERMS = 10_000
MOST_INLINING = 32

# Named so that no argument can be.
GRAD, RESULT = terms.operand("the gradient"), terms.operand("the result")


class PointwiseCompiler:
    """Works on demand, since an entry may call one that comes after it."""

    def __init__(self, catalog: Catalog, report: Report) -> None:
        self._catalog = catalog
        self._report = report
        self._values: dict[Declared, Term | None] = {}  # None after an error
        self._gradients: dict[Declared, dict[str, Term] | None] = {}
        self._callees: dict[str, Declared] = {}
        self._inlining: list[Declared] = []

    def describe(self, declared: Declared) -> Pointwise:
        entry = declared.entry
        tensors, scalars = split_arguments(entry.func)
        for word in entry.coefficients:
            if word.value not in (names := [scalar.name for scalar in scalars]):
                raise unknown("scalar argument", word, names)
        value = self._value_of(declared)
        inlined = terms.inline_calls(value)
        coefficients = {word.value for word in entry.coefficients}
        coefficients |= {scalar.name for scalar in scalars if scalar.type.kind != "Scalar"}
        conditions = self._conditions(declared)
        needs_floats = (
            entry.dtypes <= set(FLOATS)
            or any(scalar.type.kind == "float" for scalar in scalars)
            or any(map(_is_inexact, terms.walk(inlined)))
        )
        return Pointwise(
            inlined,
            tensors,
            scalars,
            entry.dtypes,
            conditions,
            frozenset(coefficients),
            needs_floats,
        )

    def gradients_of(self, declared: Declared) -> dict[str, Term]:
        """For each argument that has a gradient, in terms of the arguments, GRAD and RESULT."""
        if declared not in self._gradients:
            self._gradients[declared] = None
            with self._report.collecting(), _limits(declared):
                self._gradients[declared] = self._find_gradients(declared)
        if (gradients := self._gradients[declared]) is None:
            raise FollowOnError
        return gradients

    def _value_of(self, declared: Declared) -> Term:
        if declared not in self._values:
            self._values[declared] = None
            self._inlining.append(declared)
            with self._report.collecting(), _limits(declared):
                assert declared.entry.pointwise
                _check_schema(declared.entry.func)
                value = self._translate(declared.entry.pointwise, _operands(declared.entry.func))
                if value.size > MOST_TERMS:
                    raise terms.TooDeepError
                self._values[declared] = value
            self._inlining.pop()
        if (known := self._values[declared]) is None:
            raise FollowOnError
        return known

    def _find_gradients(self, declared: Declared) -> dict[str, Term]:
        entry, value = declared.entry, self._value_of(declared)
        if value.is_truth and entry.derivative:
            raise InputError(entry.given["derivative"], "the result is bool, so it has no gradient")
        if value.is_truth or entry.derivative == {}:
            return {}
        operands, conditions = _operands(entry.func), self._conditions(declared)
        names = {"grad": GRAD, "result": RESULT} | operands
        gradients = {}
        # A scalar has one too, since a caller may pass something that varies.
        for name, variable in operands.items():
            if entry.derivative and name in entry.derivative:
                if formula := entry.derivative[name][1]:
                    gradients[name] = terms.as_number(self._translate(formula, names))
            elif name not in conditions:
                gradients[name] = calculus.differentiate(value, variable, GRAD, self._rule_of)
        return gradients

    def _rule_of(self, name: str) -> calculus.Rule | None:
        callee = self._callees[name]
        if callee.entry.derivative is None:
            return None
        gradients, operands = self.gradients_of(callee), _operands(callee.entry.func)

        def rule(grad: Term, result: Term, *arguments: Term) -> Sequence[Term]:
            values = dict(zip(operands.values(), arguments, strict=True))
            values |= {GRAD: grad, RESULT: result}
            return [terms.substitute(gradients.get(n, terms.constant(0)), values) for n in operands]

        return rule

    def _conditions(self, declared: Declared) -> frozenset[str]:
        """The tensors that are used as truths and never as numbers."""
        value = terms.inline_calls(self._value_of(declared))
        truths, numbers = set[Term](), {value}
        for term in terms.walk(value):
            (truths if term.symbol == "truth" else numbers).update(term.parts)
        tensors = split_arguments(declared.entry.func)[0]
        return frozenset(t.name for t in tensors if terms.operand(t.name) in truths - numbers)

    def _translate(self, expression: Expression, names: dict[str, Term]) -> Term:
        if isinstance(expression, Value):
            if not isinstance(expression.value, int | float):
                raise InputError(expression.span, "a pointwise expression has only numbers")
            return terms.constant(expression.value)
        if isinstance(expression, Name):
            return _look_up(expression, names)
        if isinstance(expression, Call):
            arguments = [self._translate(each, names) for each in expression.arguments]
            if expression.callee.name == "math" and expression.callee.attribute:
                return _call_math(expression, expression.callee.attribute, arguments)
            keywords = keywords_of(expression, lambda each: self._translate(each, names))
            return self._inline(expression, arguments, keywords)
        return _operate(expression, [self._translate(each, names) for each in expression.operands])

    def _inline(self, call: Call, arguments: list[Term], keywords: dict[str, Term]) -> Term:
        name = (call.callee.attribute or call.callee.span).value
        try:
            overloads = self._catalog.overloads_for(call)
        except InputError:
            if name not in calculus.FUNCTIONS:
                raise
            raise InputError(
                call.callee.span, f"no operator is named {name}; use math.{name}"
            ) from None
        reasons = []
        for callee in (each for each in overloads if each.entry.pointwise):
            try:
                bound = bind(callee.entry.func, arguments, keywords)
            except MismatchError as reason:
                reasons.append((callee.entry.func, reason))
                continue
            if callee in self._inlining:
                raise InputError(call.span, f"{name} would be defined in terms of itself")
            if len(self._inlining) == MOST_INLINING:
                raise terms.TooDeepError
            value = self._value_of(callee)
            values = {
                terms.operand(each.name): terms.as_number(bound.get(each.name) or _default(each))
                for each in callee.entry.func.arguments
            }
            self._callees[callee.form.name] = callee
            parts = (terms.substitute(value, values), *values.values())
            return terms.make("call", callee.form.name, parts)
        if reasons:
            raise no_overload(call.span, reasons)
        raise InputError(call.callee.span, f"{name} is not pointwise, so it cannot be called here")


def split_arguments(schema: Schema) -> tuple[tuple[Argument, ...], tuple[Argument, ...]]:
    tensors = tuple(each for each in schema.arguments if each.type.kind == "Tensor")
    return tensors, tuple(each for each in schema.arguments if each.type.kind != "Tensor")


@contextmanager
def _limits(declared: Declared) -> Iterator[None]:
    try:
        yield
    except terms.TooDeepError:
        message = (
            f"once inlined, an expression has at most {MOST_TERMS} terms, nested at most "
            f"{terms.MOST_DEPTH} deep in at most {MOST_INLINING} operators"
        )
        raise InputError(declared.entry.given["pointwise"], message) from None


def _check_schema(schema: Schema) -> None:
    if [result.type.text for result in schema.results] != ["Tensor"]:
        message = "a pointwise operator gives one new Tensor; autogen makes its other forms"
        raise InputError(schema.results[0].span if schema.results else schema.span, message)
    for argument in schema.arguments:
        if (
            argument.type.kind not in ("Tensor", "Scalar", "int", "float", "bool")
            or argument.type.alias
        ):
            message = "a pointwise operator takes only Tensor, Scalar, int, float and bool"
            raise InputError(argument.span, message)
    tensors, scalars = split_arguments(schema)
    if not 1 <= len(tensors) <= MOST_TENSORS or len(scalars) > MOST_SCALARS:
        limits = f"1 to {MOST_TENSORS} tensors, and at most {MOST_SCALARS} scalars"
        raise InputError(schema.span, f"a pointwise operator takes {limits}")


def _operands(schema: Schema) -> dict[str, Term]:
    return {argument.name: terms.operand(argument.name) for argument in schema.arguments}


def _default(argument: Argument) -> Term:
    assert argument.default
    if not isinstance(argument.default.value, int | float):
        raise InputError(argument.default.span, "a pointwise operator's default must be a number")
    return terms.constant(argument.default.value)


def _look_up(name: Name, names: dict[str, Term]) -> Term:
    if not name.attribute:
        if name.name not in names:
            raise unknown("name", name.span, names)
        return names[name.name]
    if name.name != "math":
        raise InputError(name.attribute, "a pointwise expression sees elements, with no attributes")
    if name.attribute.value not in calculus.CONSTANTS:
        raise unknown("constant", name.attribute, calculus.CONSTANTS)
    return terms.constant(calculus.CONSTANTS[name.attribute.value])


def _call_math(call: Call, function: Span, arguments: list[Term]) -> Term:
    if function.value not in calculus.FUNCTIONS:
        raise unknown("function", function, calculus.FUNCTIONS)
    count = calculus.FUNCTIONS[function.value][0]
    if len(arguments) != count or call.keywords:
        raise InputError(call.span, f"math.{function.value} takes {count} by position")
    return terms.math(function.value, *arguments)


def _operate(operation: Operation, operands: list[Term]) -> Term:
    symbol = operation.symbol
    if symbol in ("[]", "is None"):
        raise InputError(operation.span, "a pointwise expression has only numbers")
    if symbol == "if":
        return terms.choose(*operands)
    if symbol in ("and", "or", "not"):
        return terms.logic(symbol, *operands)
    if symbol != "**":
        return terms.apply(symbol, *operands)
    base, exponent = operands
    if exponent is terms.constant(2):
        return base * base
    return base * base * base if exponent is terms.constant(3) else terms.math("pow", *operands)


def _is_inexact(term: Term) -> bool:
    is_function = term.symbol == "math" and term.label != "abs"
    return is_function or term.symbol == "/" or isinstance(term.label, float)
