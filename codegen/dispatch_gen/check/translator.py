"""Expressions over whole tensors, type-checked and turned into C: what formulas and composites
have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..diagnostics import InputError, unknown
from ..model.c_types import CONSTANTS, fill
from ..model.variant import Variant
from ..read.expression import Call, Expression, Name, Operation, Value
from ..source import Span
from . import plain
from .catalog import Catalog, Declared, MismatchError, keywords_of, no_overload
from .indexing import subscript
from .overloads import fit, numbers_for_tensors
from .steps import Steps
from .values import Code, choose, literal, require, test_absence, tuple_of

# A tensor's metadata. Each may be written as an attribute, or called as a method.
ATTRIBUTES = {
    "sizes": ("int[]", "dp_peek_sizes($)"),
    "strides": ("int[]", "dp_strides_if_any($)"),
    "storage_offset": ("int", "dp_storage_offset($)"),
    "numel": ("int", "dp_numel($)"),
    "dim": ("int", "dp_dim($)"),
    "dtype": ("ScalarType", "dp_dtype_of($)"),
    "device": ("Device", "dp_device_of($)"),
    "layout": ("Layout", "dp_layout_of($)"),
    "requires_grad": ("bool", "dp_requires_grad($)"),
    "is_contiguous": ("bool", "dp_is_contiguous($)"),
    "is_floating_point": ("bool", "dp_is_floating(dp_dtype_of($))"),
    "suggest_memory_format": ("MemoryFormat", "dp_suggest_memory_format($)"),
}
SYNONYMS = {"shape": "sizes", "ndim": "dim", "scalar_type": "dtype"}
# Without an argument these methods give the whole list.
ITEM_METHODS = {"size": "sizes", "stride": "strides"}
VIEWS = {"T": ("t", ()), "mT": ("transpose", (-2, -1))}
CASTS = CONSTANTS["ScalarType"] | {"int": "DP_I32"}
OPTIONS = ("dtype", "layout", "device")  # the keywords that `x.options()` stands for

OPERATORS = (
    {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "remainder", "**": "pow", "neg": "neg"}
    | {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne", "@": "matmul"}
    | {"and": "logical_and", "or": "logical_or", "not": "logical_not"}
    | {"&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor", "~": "bitwise_not"}
    | {"<<": "bitwise_left_shift", ">>": "bitwise_right_shift"}
)
MIRRORED = {"+": "+", "*": "*", "==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
MISPLACED = {
    "slice": "a slice is only for an index",
    "...": "'...' is only for a tensor's index",
    "for": "only a composite can have a comprehension",
    "format": "an f-string is only for the message of a composite's check",
}
LONGEST_TEXT = 100_000  # a formula repeats a value that it needs twice


class Translator(ABC):
    def __init__(self, catalog: Catalog, steps: Steps, is_checked: bool) -> None:
        self.steps = steps
        self.plain = plain.Plain(steps, is_checked)
        self._catalog = catalog
        self._present: set[str] = set()  # optional values that are known to be there
        self._calls: list[Variant] = []

    @property
    def calls(self) -> tuple[Variant, ...]:
        return tuple(self._calls)

    @abstractmethod
    def _look_up(self, name: Name) -> Code:
        """The value of a name, without its attribute."""

    @abstractmethod
    def _read(self, tensor: Code, attribute: str) -> Code:
        """One of ATTRIBUTES."""

    @abstractmethod
    def _admit(self, variant: Variant, result_count: int | None) -> None:
        """Raises MismatchError if the variant cannot be called here."""

    @abstractmethod
    def _invoke(self, variant: Variant, bound: dict[str, Code], where: Span) -> Code:
        """The results of a call that fits."""

    @abstractmethod
    def _made_tensor(self, text: str) -> Code:
        """The result of a function that gives NULL on failure."""

    def translate(self, expression: Expression) -> Code:
        if isinstance(expression, Value):
            return literal(expression.value)
        if isinstance(expression, Name):
            return self._name(expression)
        if isinstance(expression, Call):
            code = self._call(expression)
        else:
            code = self._operation(expression)
        if len(code.text) + len(code.kind) > LONGEST_TEXT:
            raise InputError(expression.span, "this is too long once its values are written out")
        return code

    def _name(self, name: Name) -> Code:
        if not name.attribute:
            return self._look_up(name)
        if name.name == "math":
            if name.attribute.value not in plain.CONSTANTS:
                raise unknown("constant", name.attribute, plain.CONSTANTS)
            return literal(plain.CONSTANTS[name.attribute.value])
        return self._attribute(replace(name, attribute=None), name.attribute)

    @staticmethod
    def _constant(name: Name, known: Iterable[str]) -> Code:
        for kind, constants in CONSTANTS.items():
            if name.name in constants:
                return Code(constants[name.name], kind)
        raise unknown("name", name.span, known)

    def _attribute(self, receiver: Expression, word: Span) -> Code:
        name = SYNONYMS.get(word.value, word.value)
        if name in ATTRIBUTES:
            return self._metadata(receiver, word, name)
        whole = self.translate(receiver)
        if whole.is_tuple and any(whole.fields):
            if name not in whole.fields:
                raise unknown("result", word, filter(None, whole.fields))
            return (whole.parts or ())[whole.fields.index(name)]
        self._expect_tensor(whole.kind, receiver, word)
        if name not in VIEWS:
            raise unknown("attribute", word, [*ATTRIBUTES, *SYNONYMS, *VIEWS])
        operator, dims = VIEWS[name]
        return self.call_builtin(operator, [whole, *map(literal, dims)], word)

    def _metadata(self, receiver: Expression, word: Span, attribute: str) -> Code:
        tensor = self.translate(receiver)
        self._expect_tensor(tensor.kind, receiver, word)
        return self._read(tensor, attribute)

    @staticmethod
    def _expect_tensor(kind: str, receiver: Expression, word: Span) -> None:
        what = receiver.name if isinstance(receiver, Name) and not receiver.attribute else "this"
        if kind == "Tensor?":
            raise InputError(receiver.span, f"{what} may be None; test it with 'is None' first")
        if kind != "Tensor":
            raise InputError(word, f"{what} is {kind}, which has no attributes")

    def _operation(self, operation: Operation) -> Code:
        symbol, parts, where = operation.symbol, operation.operands, operation.span
        if symbol in MISPLACED:
            raise InputError(where, MISPLACED[symbol])
        if symbol == ".":
            return self._attribute(parts[0], parts[1].span)
        if symbol == "item":
            return subscript(self, self.translate(parts[0]), parts[1], where)
        if symbol in ("if", "and", "or"):
            return self._lazily(operation)
        return self.operate(symbol, [self.translate(each) for each in parts], where)

    @contextmanager
    def _given(self, condition: Expression, truth: bool) -> Iterator[list[str]]:
        """For what runs only where `condition` has this truth."""
        before = self._present
        self._present = before | shown_present(condition, truth)
        with self.steps.apart() as lines:
            yield lines
        self._present = before

    def _lazily(self, operation: Operation) -> Code:
        """A plain condition decides which of the other operands are evaluated."""
        symbol, (first, *others), where = operation.symbol, operation.operands, operation.span
        operands, blocks = [self.translate(first)], []
        if operands[0].is_tensor:
            return self.operate(symbol, operands + [self.translate(e) for e in others], where)
        for operand, truth in zip(others, (symbol != "or", False), strict=False):
            with self._given(first, truth) as lines:
                operands.append(self.translate(operand))
            blocks.append(lines)
        if symbol != "if":
            require(operands[1], "bool", where)
        if not any(blocks):
            return self.operate(symbol, operands, where)
        if symbol != "if":
            at = int(symbol == "and")
            operands.insert(1 + at, literal(symbol == "or"))
            blocks.insert(at, [])
        return self._join(operands[0], operands[1:], blocks, where)

    def _join(self, test: Code, values: list[Code], blocks: list[list[str]], where: Span) -> Code:
        """A conditional whose alternatives have statements, which a formula's never do."""
        raise AssertionError

    def item_of(self, items: Code, index: Code, where: Span) -> Code:
        kind = items.kind.removesuffix("[]")
        function = {"int": "int", "bool": "int", "Tensor": "tensor", "Tensor?": "tensor"}.get(kind)
        at = require(index, "int", where)
        text = self.steps.checked(f"list_{function or 'scalar'}", items.text, at)
        pattern = {"bool": "($ != 0)", "float": "dp_as_double($)"}.get(kind, "$")
        return Code(fill(pattern, text), kind, owner=items.owner)

    def operate(self, symbol: str, operands: list[Code], where: Span) -> Code:
        if symbol == "[]":
            return self.plain.make_list([self.steps.settle(each) for each in operands], where)
        if symbol == "()":
            return tuple_of(operands)
        if symbol == "star":
            items = self.plain.as_list(operands[0], where)
            return replace(items, kind=f"*{items.kind}")
        if symbol == "item":
            return self.item_of(self.plain.as_list(operands[0], where), operands[1], where)
        if symbol == "is None":
            return test_absence(operands[0], where)
        if symbol == "if":
            condition, then, otherwise = operands
            if condition.is_tensor:
                return self.call_builtin("where", operands, where)
            return choose(condition, then, otherwise, where)
        if symbol == "in" or not any(operand.is_tensor for operand in operands):
            return self.plain.operate(symbol, operands, where)
        if not operands[0].is_tensor:
            number, tensor = operands
            if symbol in MIRRORED:
                return self.operate(MIRRORED[symbol], [tensor, number], where)
            if symbol in ("-", "/"):
                return self._reversed(symbol, number, tensor, where)
        if symbol == "//":
            overloads = self._catalog.builtin_overloads("div")
            return self.call(overloads, operands, {"rounding_mode": literal("floor")}, where)
        return self.call_builtin(OPERATORS[symbol], operands, where)

    def _reversed(self, symbol: str, number: Code, tensor: Code, where: Span) -> Code:
        """A number less a tensor, or over one."""
        return self.call_builtin(OPERATORS[symbol], [number, tensor], where)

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
        result_count: int | None = 1,
    ) -> Code:
        """Of the first overload that fits exactly, or else the first that fits at all. It has to
        give `result_count` tensors, unless that is None."""
        reasons = []
        for make_list in None, lambda items: self.plain.make_list(items, where):
            for overload in overloads:
                variant = overload.variant
                try:
                    self._admit(variant, result_count)
                    bound = fit(overload, arguments, keywords, make_list)
                except MismatchError as reason:
                    reasons += [] if make_list else [(variant.schema, reason)]
                    continue
                bound = {name: self.steps.settle(each) for name, each in bound.items()}
                for name, other in numbers_for_tensors(variant.schema, bound).items():
                    number = require(bound[name], "Scalar", where)
                    wrapped = f"dp_wrapped_number({number}, {bound[other].text})"
                    bound[name] = self._made_tensor(wrapped)
                self._calls.append(variant)
                return self._invoke(variant, bound, where)
        raise no_overload(where, reasons)

    def _call(self, call: Call, result_count: int | None = None) -> Code:
        callee = call.callee
        word = callee.attribute or callee.span
        if callee.name == "math" and callee.attribute:
            return self.plain.call_math(word, self._positional(call), call.span)
        is_hidden = self._catalog.is_users(callee)
        if not is_hidden and (metadata := self._call_for_metadata(call, word)):
            return metadata
        arguments = [self.translate(argument) for argument in call.arguments]
        if (
            not is_hidden
            and not call.keywords
            and (code := self._call_known(call, word, arguments))
        ):
            return code
        overloads = self._catalog.variants_for(call)
        keywords = keywords_of(call, self.translate)
        if arguments and arguments[-1].fields == OPTIONS:
            keywords = dict(zip(OPTIONS, arguments.pop().parts or (), strict=True)) | keywords
        return self.call(overloads, arguments, keywords, call.span, result_count)

    def _positional(self, call: Call) -> list[Code]:
        for name, _ in call.keywords:
            raise InputError(name, "this function takes its arguments by position")
        return [self.translate(argument) for argument in call.arguments]

    def _call_for_metadata(self, call: Call, word: Span) -> Code | None:
        name = word.value.removeprefix("sym_")
        if name in ITEM_METHODS and [each.value for each, _ in call.keywords] == ["dim"]:
            call = replace(call, arguments=(*call.arguments, call.keywords[0][1]), keywords=())
        name, count = SYNONYMS.get(name, name), len(call.arguments)
        if call.keywords or not count:
            return None
        if name == "options" and count == 1:
            return tuple_of([self._metadata(call.arguments[0], word, f) for f in OPTIONS], OPTIONS)
        if name in ITEM_METHODS and count == 2:
            sizes = self._metadata(call.arguments[0], word, ITEM_METHODS[name])
            dim = require(self.translate(call.arguments[1]), "int", call.arguments[1].span)
            return Code(self.steps.checked("size_at", sizes.text, dim), "int")
        if (name := ITEM_METHODS.get(name, name)) in ATTRIBUTES and count == 1:
            return self._metadata(call.arguments[0], word, name)
        return None

    def _call_known(self, call: Call, word: Span, arguments: list[Code]) -> Code | None:
        """A function that is not an operator."""
        name, where, kinds = word.value, call.span, [each.kind for each in arguments]
        if kinds == ["Tensor"] and name in CASTS:
            dtype = Code(CASTS[name], "ScalarType")
            return self.call_builtin("to", [arguments[0], dtype], where)
        if kinds == ["Tensor"] and name == "len":
            sizes = self._read(arguments[0], "sizes")
            return Code(self.steps.checked("size_at", sizes.text, "0"), "int")
        if len(kinds) == 1 and name == "conj":  # there are no complex numbers
            return arguments[0]
        if len(kinds) == 2 and name == "maybe_multiply":
            return self.operate("*", arguments, where)
        is_operators = bool(self._catalog.builtin_overloads(name))
        if name not in plain.FUNCTIONS or (is_operators and any(a.is_tensor for a in arguments)):
            return None
        first = call.arguments[0] if call.arguments else None
        label = first.name if isinstance(first, Name) and not first.attribute else "dim"
        return self.plain.call(word, arguments, where, label)


def shown_present(condition: Expression, truth: bool) -> set[str]:
    """The names that cannot be None, given that `condition` has this truth."""
    if not isinstance(condition, Operation) or not condition.operands:
        return set()
    first = condition.operands[0]
    if condition.symbol == "is None" and isinstance(first, Name) and not truth:
        return {first.name}
    if condition.symbol == "not":
        return shown_present(first, not truth)
    if condition.symbol == ("and" if truth else "or"):
        return {name for each in condition.operands for name in shown_present(each, truth)}
    return set()
