"""Python's operations and built-in functions on plain numbers and on lists."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from ..diagnostics import InputError, unknown
from ..read.expression import BITWISE, COMPARISONS
from ..source import Span
from .steps import Steps
from .values import (
    INTEGERS,
    NUMBERS,
    Code,
    common_kind,
    compute,
    convert,
    list_of,
    literal,
    require,
)

CHECKED = {"+": "add", "-": "sub", "*": "mul", "//": "quotient", "%": "modulo", "**": "power"}
SHIFTS = {"<<": "shift_left", ">>": "shift_right"}
CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau, "inf": math.inf, "nan": math.nan}
# Those of Python's `math`, by how many numbers they take.
MATH = dict.fromkeys(("pow", "atan2", "fmod", "hypot", "copysign"), 2) | dict.fromkeys(
    re.findall(
        r"\w+",
        """abs fabs sqrt cbrt exp exp2 expm1 log log1p log2 log10 sin cos tan asin acos atan sinh
        cosh tanh asinh acosh atanh erf erfc lgamma floor ceil trunc round isnan isinf isfinite""",
    ),
    1,
)
ROUNDINGS = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "round": "nearbyint"}


class Plain:
    """With `is_checked`, arithmetic on ints fails where it would otherwise wrap."""

    def __init__(self, steps: Steps, is_checked: bool) -> None:
        self._steps = steps
        self._checked = steps.checked
        self._is_checked = is_checked

    def operate(self, symbol: str, operands: list[Code], where: Span) -> Code:
        if symbol == "in":
            return self._contains(operands[0], operands[1], where)
        if any(each.is_list or each.is_tuple for each in operands):
            return self._on_lists(symbol, operands, where)
        if symbol == "@":
            raise InputError(where, "'@' multiplies tensors")
        if symbol in (*BITWISE, "~"):
            return self._on_bits(symbol, operands, where)
        kinds = {each.kind for each in operands}
        if not self._is_checked or not kinds.issubset(NUMBERS):
            return compute(symbol, operands, where)
        if symbol == "neg" and kinds != {"float"}:
            symbol, operands = "*", [operands[0], literal(-1)]
        is_inverse = symbol == "**" and re.fullmatch(r"-\d+", operands[1].text)
        if symbol in CHECKED and kinds.issubset(INTEGERS) and not is_inverse:
            texts = (each.text for each in operands)
            return Code(self._checked(f"checked_{CHECKED[symbol]}", *texts), "int")
        if symbol in ("+", "-", "*") and "Scalar" in kinds and "float" not in kinds:
            a, b = (require(each, "Scalar", where) for each in operands)
            return Code(self._checked("checked_scalars", a, f"'{symbol}'", b), "Scalar")
        if symbol in ("/", "//", "%") and operands[1].kind in INTEGERS:
            divisor = operands[1].text
            if not re.fullmatch(r"-?[1-9]\d*", divisor):
                operands = [operands[0], Code(self._checked("checked_divisor", divisor), "int")]
        return compute(symbol, operands, where)

    def _on_bits(self, symbol: str, operands: list[Code], where: Span) -> Code:
        if symbol in ("&", "|", "^") and {each.kind for each in operands} == {"bool"}:
            return Code(f"({operands[0].text} {symbol} {operands[1].text})", "bool")
        if symbol == "^" and any(each.kind == "float" for each in operands):
            raise InputError(where, "'^' is for the bits of ints; for a power, write '**'")
        texts = [require(each, "int", where) for each in operands]
        if symbol in SHIFTS:
            return Code(self._checked(f"checked_{SHIFTS[symbol]}", *texts), "int")
        return Code(f"(~{texts[0]})" if symbol == "~" else f"({f' {symbol} '.join(texts)})", "int")

    def make_list(self, items: list[Code], where: Span) -> Code:
        """The items of a starred list stand in its place."""
        runs: list[Code | list[Code]] = []
        for item in items:
            if item.kind.startswith("*"):
                runs.append(replace(item, kind=item.kind[1:]))
            elif runs and isinstance(runs[-1], list):
                runs[-1].append(item)
            else:
                runs.append([item])
        first, *others = (r if isinstance(r, Code) else list_of(r, where) for r in runs or [[]])
        for other in others:
            first = self._on_lists("+", [first, other], where)
        return first

    def as_list(self, code: Code, where: Span) -> Code:
        if code.is_tuple:
            return list_of(list(code.parts or ()), where)
        if not code.is_list:
            hint = "; test it with 'is None' first" * code.kind.endswith("[]?")
            raise InputError(where, f"expected a list here, but found {code.kind}{hint}")
        return code

    def _on_lists(self, symbol: str, operands: list[Code], where: Span) -> Code:
        if symbol == "*":
            items, times = operands[:: -1 if operands[0].kind in NUMBERS else 1]
            items = self.as_list(items, where)
            text = self._checked("list_repeat", items.text, require(times, "int", where))
            return Code(text, items.kind, owner=items.owner)
        if symbol not in ("+", "==", "!="):
            hint = "; test its 'len'" * (symbol in ("and", "or", "not", *COMPARISONS))
            raise InputError(where, f"a list has no '{symbol.replace('neg', '-')}'{hint}")
        lists = [self.as_list(each, where) for each in operands]
        kind = common_kind(lists)
        if not kind or (symbol != "+" and kind not in ("int[]", "bool[]")):
            message = f"'{symbol}' does not apply to {lists[0].kind} and {lists[1].kind}"
            raise InputError(where, message)
        a, b = (require(each, kind, where) for each in lists)
        if symbol == "+":
            return Code(
                self._checked("list_concat", a, b), kind, owner=lists[0].owner or lists[1].owner
            )
        same = f"dp_same_ints({a}, {b})"
        return Code(same if symbol == "==" else f"(!{same})", "bool")

    def _contains(self, item: Code, choices: Code, where: Span) -> Code:
        if choices.parts:
            item = self._steps.hold(item)
            tests = [self.operate("==", [item, each], where).text for each in choices.parts]
            return Code(f"({' || '.join(tests)})" if tests[1:] else tests[0], "bool")
        ints = require(choices, "int[]", where)
        return Code(f"(dp_ints_count({ints}, {require(item, 'int', where)}) > 0)", "bool")

    def call_math(self, function: Span, arguments: list[Code], where: Span) -> Code:
        name = function.value
        if name == "prod" and len(arguments) == 1:
            return self._fold(name, arguments, where)
        if name not in MATH:
            raise unknown("function", function, [*MATH, "prod"])
        if any(each.is_tensor for each in arguments):
            raise InputError(where, f"'math.' is for plain numbers; on a tensor, call {name}")
        if len(arguments) != MATH[name]:
            raise InputError(where, f"math.{name} takes {MATH[name]} by position")
        if name in ("abs", *ROUNDINGS) and arguments[0].kind == "int":
            absolute = self._checked("checked_abs", arguments[0].text)
            return Code(absolute, "int") if name == "abs" else arguments[0]
        reals = ", ".join(require(each, "float", where) for each in arguments)
        text = f"__builtin_{(ROUNDINGS | {'abs': 'fabs'}).get(name, name)}({reals})"
        if name in ROUNDINGS:
            return Code(self._checked("checked_int", f"dp_float({text})"), "int")
        return Code(f"({text} != 0)", "bool") if name.startswith("is") else Code(text, "float")

    def call(self, function: Span, arguments: list[Code], where: Span, label: str) -> Code:
        """`function` is one of FUNCTIONS. `label` is what a message calls the first argument."""
        least, most, translate = FUNCTIONS[function.value]
        if not least <= len(arguments) <= most:
            counts = f"{least}{f' to {most}' * (most > least)}"
            raise InputError(where, f"{function.value} takes {counts} by position")
        if function.value == "wrap_dim":
            arguments = [literal(label), *arguments]
        if function.value in ("abs", "round"):
            return self.call_math(function, arguments, where)
        return translate(self, function.value, arguments, where)

    def _ints(self, code: Code, where: Span) -> str:
        return code.text if code.kind == "bool[]" else require(code, "int[]", where)

    def _of_list(self, name: str, arguments: list[Code], where: Span) -> Code:
        if name == "len" and arguments[0].parts is not None:
            return literal(len(self._steps.settle(arguments[0]).parts or arguments[0].parts))
        items = self.as_list(arguments[0], where)
        if name == "len":
            return Code(f"((int64_t){items.text}.count)", "int")
        if name == "reversed":
            text = self._checked("list_slice", items.text, "DP_ABSENT", "DP_ABSENT", "dp_int(-1)")
            return Code(text, items.kind, owner=items.owner)
        if name == "sorted":
            return Code(self._checked("ints_sorted", self._ints(items, where)), items.kind)
        if name == "any":
            return Code(f"dp_ints_any({self._ints(items, where)})", "bool")
        if name == "all":
            return Code(f"(dp_ints_count({self._ints(items, where)}, 0) == 0)", "bool")
        return items

    def _fold(self, name: str, arguments: list[Code], where: Span) -> Code:
        if len(arguments) == 1:
            return Code(self._checked(f"ints_{name}", self._ints(arguments[0], where)), "int")
        kind = "int" if all(each.kind == "int" for each in arguments) else "float"
        function = f"dp_{name}_i64" if kind == "int" else f"__builtin_f{name}"
        text, *others = (require(each, kind, where) for each in arguments)
        for other in others:
            text = f"{function}({text}, {other})"
        return Code(text, kind)

    def _search(self, name: str, arguments: list[Code], where: Span) -> Code:
        ints, item = require(arguments[0], "int[]", where), require(arguments[1], "int", where)
        if name == "count":
            return Code(f"dp_ints_count({ints}, {item})", "int")
        return Code(self._checked("ints_index", ints, item), "int")

    def _range(self, _: str, arguments: list[Code], where: Span) -> Code:
        bounds = [*["0"] * (len(arguments) == 1), *(require(a, "int", where) for a in arguments)]
        return Code(self._checked("ints_range", *[*bounds, "1"][:3]), "int[]")

    def _cast(self, kind: str, arguments: list[Code], where: Span) -> Code:
        number = arguments[0]
        if text := convert(number, kind):
            return Code(text, kind)
        if kind == "bool":
            return Code(f"({require(number, 'float', where)} != 0)", kind)
        return Code(self._checked("checked_int", require(number, "Scalar", where)), kind)

    def _wrap_dim(self, _: str, arguments: list[Code], where: Span) -> Code:
        label, *ints = arguments
        texts = (require(each, "int", where) for each in ints)
        return Code(self._checked("checked_dim", label.text, *texts), "int")

    def _broadcast(self, _: str, arguments: list[Code], where: Span) -> Code:
        text, *others = (require(each, "int[]", where) for each in arguments)
        for other in others:
            text = self._checked("ints_broadcast", text, other)
        return Code(text, "int[]")

    def _promote(self, _: str, arguments: list[Code], where: Span) -> Code:
        a, b = (require(each, "ScalarType", where) for each in arguments)
        return Code(f"dp_promote({a}, {b})", "ScalarType")


# Each function, with the least and the most arguments that it takes.
FUNCTIONS: dict[str, tuple[int, int, Callable[[Plain, str, list[Code], Span], Code]]] = {
    **dict.fromkeys(("len", "list", "tuple", "reversed", "sorted"), (1, 1, Plain._of_list)),
    **dict.fromkeys(("any", "all"), (1, 1, Plain._of_list)),
    **dict.fromkeys(("sum", "prod"), (1, 1, Plain._fold)),
    **dict.fromkeys(("min", "max"), (1, 32, Plain._fold)),
    **dict.fromkeys(("index", "count"), (2, 2, Plain._search)),
    **dict.fromkeys(("int", "float", "bool", "abs", "round"), (1, 1, Plain._cast)),
    "range": (1, 3, Plain._range),
    "wrap_dim": (2, 2, Plain._wrap_dim),
    "broadcast_shapes": (2, 32, Plain._broadcast),
    "promote_types": (2, 2, Plain._promote),
}
