"""Derivative formulas over whole tensors, type-checked and turned into nested C calls."""

from collections.abc import Iterable
from dataclasses import replace

from ..diagnostics import InputError, unknown
from ..model.c_types import C_TYPES, CONSTANTS, default_of, fill
from ..model.operator import Gradient, Saved
from ..model.spelling import free_name
from ..model.variant import Parameter, Variant
from ..read.expression import BITWISE, Call, Expression, Name, Operation, Value
from ..read.schema import Argument, Schema, Type
from ..source import Span
from .catalog import Catalog, Declared, MismatchError, bind, keywords_of, no_overload
from .elements import misplaced_bits
from .values import Code, choose, compute, convert, known_present, literal, require, test_absence

ATTRIBUTES = {
    "sizes": ("int[]", "dp_peek_sizes($)"),
    "strides": ("int[]", "dp_strides_if_any($)"),
    "storage_offset": ("int", "dp_storage_offset($)"),
    "numel": ("int", "dp_numel($)"),
    "dim": ("int", "dp_dim($)"),
    "dtype": ("ScalarType", "dp_dtype_of($)"),
    "device": ("Device", "dp_device_of($)"),
}
OPERATORS = (
    {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "remainder", "**": "pow", "neg": "neg"}
    | {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
    | {"and": "logical_and", "or": "logical_or", "not": "logical_not"}
)
MIRRORED = {"+": "+", "*": "*", "==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
# The truth that an operation's first operand has when each later one is reached.
GUARDED_BY = {"if": (True, False), "and": (True,), "or": (False,)}

# The parameters of a backward function.
TAKEN = ("node", "grads", "input_grads")


class Scope:
    """The names in one operator's formulas, and the C variable for each."""

    def __init__(self, variant: Variant, differentiable: tuple[int, ...]) -> None:
        results = variant.schema.results
        self.values: dict[str, tuple[Argument, int | None]] = {}
        self.grads = {"grad": differentiable[0]}
        if len(results) == 1:
            self.values["result"] = results[0], 0
        for index, name in enumerate(result_names(variant.schema)):
            if name:
                self.values[name] = results[index], index
                if index in differentiable:
                    self.grads[f"grad_{name}"] = index
        self.values |= {argument.name: (argument, None) for argument in variant.schema.arguments}
        self._namespace = variant.namespace
        self._variables: dict[tuple[str, bool], str] = {}

    def variable(self, words: str, is_grad: bool = False) -> str:
        if (key := (words, is_grad)) not in self._variables:
            wanted = words.replace(".", "_")
            wanted = f"saved_{wanted}" if self._namespace.has_taken(wanted) else wanted
            self._variables[key] = free_name(wanted, [*TAKEN, *self._variables.values()])
        return self._variables[key]


class Formula:
    """Translates one formula, and notes what it uses."""

    def __init__(self, scope: Scope, catalog: Catalog, present: Iterable[str] = ()) -> None:
        self._scope = scope
        self._present = set(present)  # optional arguments that are known to be there
        self._catalog = catalog
        self._saved: dict[str, Saved] = {}
        self._grads: dict[str, int] = {}
        self._calls: list[Variant] = []
        self._mask: Code | None = None  # `grad_input_mask`

    def gradient(self, argument: Argument, code: Code, where: Span) -> Gradient:
        if code.kind != "Tensor":
            message = f"the gradient of {argument.name} must be a Tensor, but this is {code.kind}"
            raise InputError(where, message)
        saved, grads = tuple(self._saved.values()), tuple(self._grads.items())
        return Gradient(argument, code.text, saved, grads, self.calls)

    def joint_gradient(
        self, argument: Argument, place: int, sharing: list[int], call: Expression
    ) -> Gradient | None:
        """Where one call gives a gradient to each of the inputs at the places `sharing`."""
        if len(sharing) == 1 or not isinstance(call, Call) or call.callee.name == "math":
            return None
        overloads = self._catalog.overloads_for(call)
        if not any(len(each.variant.schema.results) == len(sharing) for each in overloads):
            return None
        wanted = ", ".join(f"dp_node_wants(node, {each})" for each in sharing)
        self._mask = Code(f"DP_INTS({wanted})", "bool[]")
        gradient = self.gradient(argument, self._call_named(call, len(sharing)), call.span)
        return replace(gradient, part=(self._calls[-1], sharing.index(place)))

    @property
    def calls(self) -> tuple[Variant, ...]:
        return tuple(self._calls)

    def translate(self, expression: Expression) -> Code:
        if isinstance(expression, Value):
            return literal(expression.value)
        if isinstance(expression, Name):
            return self._name(expression)
        if isinstance(expression, Operation):
            if expression.symbol in BITWISE:
                raise misplaced_bits(expression)
            return self.operate(expression.symbol, self._operands(expression), expression.span)
        if expression.callee.name == "math":
            raise InputError(expression.span, "only a pointwise entry can call 'math.' functions")
        return self._call_named(expression)

    def grad(self, name: str = "grad") -> Code:
        variable = self._scope.variable(name, is_grad=True)
        self._grads[variable] = self._scope.grads[name]
        return Code(variable, "Tensor")

    def save(self, name: str, attribute: str = "") -> Code:
        source, result = self._scope.values[name]
        kind, pattern = ATTRIBUTES[attribute] if attribute else (source.type.kind, "$")
        variable = self._scope.variable(f"{name}.{attribute}" if attribute else name)
        self._saved[variable] = Saved(variable, kind, source, result, pattern)
        return Code(variable, kind)

    def variable_for(self, name: str) -> str:
        return self.save(name).text

    def operate(self, symbol: str, operands: list[Code], where: Span) -> Code:
        if symbol == "[]":
            items = [require(operand, "int", where) for operand in operands]
            return Code(f"DP_INTS({', '.join(items)})", "int[]")
        if symbol == "item":
            ints, index = require(operands[0], "int[]", where), require(operands[1], "int", where)
            return Code(f"dp_int_at({ints}, {index})", "int")
        if symbol == "is None":
            return test_absence(operands[0], where)
        if symbol == "if":
            condition, then, otherwise = operands
            if condition.is_tensor:
                return self.call_builtin("where", operands, where)
            return choose(condition, then, otherwise, where)
        if not any(operand.is_tensor for operand in operands):
            return compute(symbol, operands, where)
        if not operands[0].is_tensor:
            number, tensor = operands
            if symbol in MIRRORED:
                return self.operate(MIRRORED[symbol], [tensor, number], where)
            if symbol in ("-", "/"):
                inverse = self.call_builtin(
                    "neg" if symbol == "-" else "reciprocal", [tensor], where
                )
                return self.operate("+" if symbol == "-" else "*", [inverse, number], where)
        if symbol == "//":
            overloads = self._catalog.builtin_overloads("div")
            return self.call(overloads, operands, {"rounding_mode": literal("floor")}, where)
        product = self.call_builtin(OPERATORS[symbol], operands, where)
        if symbol == "*" and operands[0].kind == "Tensor" and not operands[1].is_tensor:
            # A factor that is 1 costs nothing.
            factor = require(operands[1], "Scalar", where)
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
        result_count: int = 1,
    ) -> Code:
        reasons = []
        for variant in (overload.variant for overload in overloads):
            try:
                if [result.type.kind for result in variant.schema.results] != [
                    "Tensor"
                ] * result_count:
                    raise MismatchError(
                        "a formula can call only what gives one tensor for each gradient"
                    )
                if variant.schema.written:
                    raise MismatchError("a formula cannot write in place")
                text = _spell_call(variant, bind(variant.schema, arguments, keywords))
            except MismatchError as reason:
                reasons.append((variant.schema, reason))
            else:
                self._calls.append(variant)
                return Code(text, "Tensor")
        raise no_overload(where, reasons)

    def _call_named(self, call: Call, result_count: int = 1) -> Code:
        overloads = self._catalog.overloads_for(call)
        arguments = [self.translate(argument) for argument in call.arguments]
        keywords = keywords_of(call, self.translate)
        return self.call(overloads, arguments, keywords, call.span, result_count)

    def _name(self, name: Name) -> Code:
        scope, attribute = self._scope, name.attribute
        if name.name not in scope.grads and name.name not in scope.values:
            if name.name == "grad_input_mask" and self._mask and not attribute:
                return self._mask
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
        if C_TYPES[its_type.kind].tags.startswith(("SCALARS", "GENERATOR")):
            raise InputError(name.span, f"a formula cannot use a value of type {its_type.text}")
        if attribute and its_type.is_optional and name.name not in self._present:
            raise InputError(name.span, f"{name.name} may be None; test it with 'is None' first")
        if attribute:
            return self.save(name.name, attribute.value)
        saved = self.save(name.name)
        return known_present(saved) if name.name in self._present else saved

    def _operands(self, operation: Operation) -> list[Code]:
        """Where a test has shown that an optional value is there, it is not optional."""
        truths = GUARDED_BY.get(operation.symbol, ())
        operands, before = list[Code](), self._present
        for index, operand in enumerate(operation.operands):
            if truths and index > 0:
                self._present = before | _shown_present(operation.operands[0], truths[index - 1])
            operands.append(self.translate(operand))
        self._present = before
        return operands


def result_names(schema: Schema) -> list[str]:
    """A lone result needs none, since it is `result`."""
    are_several = len(schema.results) > 1
    return [
        each.name or f"result{index}" * are_several for index, each in enumerate(schema.results)
    ]


def _shown_present(condition: Expression, truth: bool) -> set[str]:
    """The names that cannot be None, given that `condition` has this truth."""
    if not isinstance(condition, Operation) or not condition.operands:
        return set()
    first = condition.operands[0]
    if condition.symbol == "is None" and isinstance(first, Name) and not truth:
        return {first.name}
    if condition.symbol == "not":
        return _shown_present(first, not truth)
    if condition.symbol == ("and" if truth else "or"):
        return {name for each in condition.operands for name in _shown_present(each, truth)}
    return set()


def _pass(code: Code, name: str, its_type: Type) -> str:
    if code.kind == "int" and its_type.size and its_type.kind.startswith("int["):
        return f"DP_INTS({', '.join([code.text] * its_type.size)})"
    if (text := convert(code, its_type.kind)) is None:
        hint = ", which may be None" * code.kind.endswith("?")
        raise MismatchError(f"{name} is given {code.kind}{hint}")
    return text


def _spell_call(variant: Variant, bound: dict[str, Code]) -> str:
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

    short = {each.name for parameter in variant.short_parameters for each in parameter.arguments}
    if short.issuperset(bound):
        return f"{variant.short_function}({', '.join(map(spell, variant.short_parameters))})"
    return f"{variant.full_function}({', '.join(map(spell, variant.parameters))})"
