"""Derivative formulas over whole tensors, type-checked and turned into nested C calls."""

from dataclasses import dataclass

from ..diagnostics import InputError, unknown
from ..model.carriers import CARRIERS, CONSTANTS, default_of, fill
from ..model.form import Form, Parameter
from ..model.operator import Gradient, Saved
from ..model.spelling import c_string, free_name, is_reserved
from ..read.expression import COMPARISONS, Call, Expression, Name, Operation, Value
from ..read.schema import Argument, Type
from ..source import Span
from .catalog import Catalog, Declared, MismatchError, bind, keywords_of, no_overload

ATTRIBUTES = {
    "sizes": ("int[]", "dp_sizes($)"),
    "strides": ("int[]", "dp_strides($)"),
    "numel": ("int", "dp_numel($)"),
    "dim": ("int", "dp_dim($)"),
    "dtype": ("ScalarType", "dp_dtype_of($)"),
    "device": ("Device", "dp_device_of($)"),
}
OPERATORS = (
    {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow", "neg": "neg"}
    | {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
    | {"and": "logical_and", "or": "logical_or", "not": "logical_not"}
)
MIRRORED = {"+": "+", "*": "*", "==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
NUMBERS = ("bool", "int", "float", "Scalar")

# The parameters of a backward function.
TAKEN = ("node", "grads", "input_grads")


@dataclass(frozen=True)
class Code:
    text: str
    kind: str  # a schema type, or "None"

    @property
    def is_tensor(self) -> bool:
        return self.kind in ("Tensor", "Tensor?")


class Scope:
    """The names in one operator's formulas, and the C variable for each."""

    def __init__(self, form: Form, differentiable: tuple[int, ...]) -> None:
        results = form.schema.results
        self.values: dict[str, tuple[Argument, int | None]] = {}
        self.grads = {"grad": differentiable[0]}
        if len(results) == 1:
            self.values["result"] = results[0], 0
        for index, result in enumerate(results):
            name = result.name or f"result{index}"
            if result.name or len(results) > 1:
                self.values[name] = result, index
                if index in differentiable:
                    self.grads[f"grad_{name}"] = index
        self.values |= {argument.name: (argument, None) for argument in form.schema.arguments}
        self._variables: dict[str, str] = {}

    def variable(self, words: str) -> str:
        if words not in self._variables:
            wanted = words.replace(".", "_")
            wanted = f"saved_{wanted}" if is_reserved(wanted) else wanted
            self._variables[words] = free_name(wanted, [*TAKEN, *self._variables.values()])
        return self._variables[words]


class Formula:
    """Translates one formula, and notes what it uses."""

    def __init__(self, scope: Scope, catalog: Catalog) -> None:
        self._scope = scope
        self._catalog = catalog
        self._saved: dict[str, Saved] = {}
        self._grads: dict[str, int] = {}
        self._calls: list[Form] = []

    def gradient(self, argument: Argument, code: Code, where: Span) -> Gradient:
        if not code.is_tensor:
            message = f"the gradient of {argument.name} must be a Tensor, but this is {code.kind}"
            raise InputError(where, message)
        saved, grads = tuple(self._saved.values()), tuple(self._grads.items())
        return Gradient(argument, code.text, saved, grads, tuple(self._calls))

    def translate(self, expression: Expression) -> Code:
        if isinstance(expression, Value):
            return literal(expression.value)
        if isinstance(expression, Name):
            return self._name(expression)
        if isinstance(expression, Operation):
            operands = [self.translate(operand) for operand in expression.operands]
            return self.operate(expression.symbol, operands, expression.span)
        if expression.callee.name == "math":
            raise InputError(expression.span, "only a pointwise entry can call 'math.' functions")
        return self._call_named(expression)

    def grad(self, name: str = "grad") -> Code:
        variable = self._scope.variable(name)
        self._grads[variable] = self._scope.grads[name]
        return Code(variable, "Tensor")

    def save(self, name: str, attribute: str = "") -> Code:
        source, result = self._scope.values[name]
        kind, pattern = ATTRIBUTES[attribute] if attribute else (source.type.kind, "$")
        variable = self._scope.variable(f"{name}.{attribute}" if attribute else name)
        self._saved[variable] = Saved(variable, kind, source, result, pattern)
        return Code(variable, kind)

    def operate(self, symbol: str, operands: list[Code], where: Span) -> Code:
        if symbol == "[]":
            items = [_require(operand, "int", where) for operand in operands]
            return Code(f"DP_INTS({', '.join(items)})", "int[]")
        if symbol == "is None":
            return _test_absence(operands[0], where)
        if symbol == "if":
            return self._choose(operands, where)
        if not any(operand.is_tensor for operand in operands):
            return _compute(symbol, operands, where)
        if not operands[0].is_tensor:
            number, tensor = operands
            if symbol in MIRRORED:
                return self.operate(MIRRORED[symbol], [tensor, number], where)
            if symbol in ("-", "/"):
                inverse = self.call_builtin(
                    "neg" if symbol == "-" else "reciprocal", [tensor], where
                )
                return self.operate("+" if symbol == "-" else "*", [inverse, number], where)
        product = self.call_builtin(OPERATORS[symbol], operands, where)
        if symbol == "*" and not operands[1].is_tensor:  # a factor that is 1 costs nothing
            factor = _require(operands[1], "Scalar", where)
            return Code(f"dp_scaled({operands[0].text}, {factor})", "Tensor")
        return product

    def call_builtin(self, name: str, arguments: list[Code], where: Span) -> Code:
        if not (overloads := self._catalog.builtin_overloads(name)):
            raise InputError(where, f"on tensors this needs aten::{name}, which is not defined")
        return self.call(overloads, arguments, {}, where)

    def call(
        self,
        overloads: list[Declared],
        arguments: list[Code],
        keywords: dict[str, Code],
        where: Span,
    ) -> Code:
        reasons = []
        for form in (overload.form for overload in overloads):
            try:
                if [result.type.kind for result in form.schema.results] != ["Tensor"]:
                    raise MismatchError("a formula can call only what gives one tensor")
                if form.schema.written:
                    raise MismatchError("a formula cannot write in place")
                text = _spell_call(form, bind(form.schema, arguments, keywords))
            except MismatchError as reason:
                reasons.append((form.schema, reason))
            else:
                self._calls.append(form)
                return Code(text, "Tensor")
        raise no_overload(where, reasons)

    def _call_named(self, call: Call) -> Code:
        overloads = self._catalog.overloads_for(call)
        arguments = [self.translate(argument) for argument in call.arguments]
        return self.call(overloads, arguments, keywords_of(call, self.translate), call.span)

    def _name(self, name: Name) -> Code:
        scope, attribute = self._scope, name.attribute
        if name.name not in scope.grads and name.name not in scope.values:
            for kind, constants in CONSTANTS.items():
                if name.name in constants and not attribute:
                    return Code(constants[name.name], kind)
            raise unknown("name", name.span, [*scope.grads, *scope.values])
        if attribute and attribute.value not in ATTRIBUTES:
            raise unknown("attribute", attribute, ATTRIBUTES)
        if name.name in scope.grads:
            if not attribute:
                return self.grad(name.name)
            kind, pattern = ATTRIBUTES[attribute.value]
            return Code(fill(pattern, self.grad(name.name).text), kind)
        its_type = scope.values[name.name][0].type
        if attribute and its_type.kind not in ("Tensor", "Tensor?"):
            raise InputError(attribute, f"{name.name} is {its_type.text}, which has no attributes")
        if CARRIERS[its_type.kind].tags.startswith(("TENSORS", "SCALARS", "GENERATOR")):
            raise InputError(name.span, f"a formula cannot use a value of type {its_type.text}")
        return self.save(name.name, attribute.value if attribute else "")

    def _choose(self, operands: list[Code], where: Span) -> Code:
        condition, then, otherwise = operands
        if condition.is_tensor:
            return self.call_builtin("where", operands, where)
        test = _require(condition, "bool", where)
        for kind in (then.kind, otherwise.kind, "Scalar"):
            if kind != "None" and (a := _convert(then, kind)) and (b := _convert(otherwise, kind)):
                return Code(f"({test} ? {a} : {b})", kind)
        raise InputError(where, f"one alternative is {then.kind} and the other is {otherwise.kind}")


def literal(value: bool | int | float | str | None) -> Code:
    if value is None:
        return Code("", "None")
    if isinstance(value, str):
        return Code(c_string(value), "str")
    return Code(repr(value).lower(), type(value).__name__)


def _convert(code: Code, kind: str) -> str | None:
    carrier, wanted = CARRIERS[kind], kind.removesuffix("?")
    if code.kind == "None":
        return carrier.absent if kind != wanted else None
    if code.kind == kind or (code.is_tensor and wanted == "Tensor"):
        return code.text
    if wanted == "float" and code.kind in NUMBERS and code.kind != "float":
        real = f"dp_as_double({code.text})" if code.kind == "Scalar" else f"(double){code.text}"
        return _convert(Code(real, "float"), kind)
    if code.kind == wanted or (wanted == "Scalar" and code.kind in NUMBERS):
        return fill(CARRIERS[code.kind].box, code.text) if carrier.box == "$" else code.text
    return None


def _require(code: Code, kind: str, where: Span) -> str:
    if (text := _convert(code, kind)) is None:
        raise InputError(where, f"expected {kind} here, but found {code.kind}")
    return text


def _pass(code: Code, name: str, its_type: Type) -> str:
    if code.kind == "int" and its_type.size and its_type.kind.startswith("int["):
        return f"DP_INTS({', '.join([code.text] * its_type.size)})"
    if (text := _convert(code, its_type.kind)) is None:
        raise MismatchError(f"{name} is given {code.kind}")
    return text


def _spell_call(form: Form, bound: dict[str, Code]) -> str:
    def spell(parameter: Parameter) -> str:
        if not any(each.name in bound for each in parameter.arguments):
            return parameter.default
        values = [
            _pass(bound[a.name], a.name, a.type) if a.name in bound else default_of(a).typed
            for a in parameter.arguments
        ]
        if len(values) == 1:
            return values[0]
        return f"(dp_options){{{', '.join(values[:-1])}, {values[-1]}.integer != 0}}"

    short = {each.name for parameter in form.short_parameters for each in parameter.arguments}
    if short.issuperset(bound):
        return f"{form.short_function}({', '.join(map(spell, form.short_parameters))})"
    return f"{form.full_function}({', '.join(map(spell, form.parameters))})"


def _test_absence(code: Code, where: Span) -> Code:
    if not code.kind.endswith("?"):
        raise InputError(where, f"this is {code.kind}, which is never None")
    return Code(f"dp_is_absent({fill(CARRIERS[code.kind].box, code.text)})", "bool")


def _compute(symbol: str, operands: list[Code], where: Span) -> Code:
    """An operation on plain values."""
    kinds = {operand.kind for operand in operands}
    if symbol in ("and", "or", "not"):
        tests = [_require(operand, "bool", where) for operand in operands]
        joined = (" && " if symbol == "and" else " || ").join(tests)
        return Code(f"!{tests[0]}" if symbol == "not" else f"({joined})", "bool")
    if kinds == {"str"} and symbol in ("==", "!="):
        return Code(f"(strcmp({operands[0].text}, {operands[1].text}) {symbol} 0)", "bool")
    is_exact = kinds <= {"int", "bool"} and symbol not in ("/", "**")
    texts = [each.text if is_exact else _require(each, "float", where) for each in operands]
    kind = "bool" if symbol in COMPARISONS else "int" if is_exact else "float"
    if symbol == "**":
        return Code(f"__builtin_pow({', '.join(texts)})", kind)
    return Code(f"(-{texts[0]})" if symbol == "neg" else f"({texts[0]} {symbol} {texts[1]})", kind)
