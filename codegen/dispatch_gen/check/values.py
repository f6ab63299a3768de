"""Typed C expressions, of which formulas are made, and the operations on plain values."""

import math
import re
from dataclasses import dataclass

from ..diagnostics import InputError
from ..model.c_types import C_TYPES, fill
from ..model.operator import ZERO_DIVISOR
from ..model.spelling import c_string
from ..read.expression import COMPARISONS
from ..source import Span

NUMBERS = ("bool", "int", "float", "Scalar")
FUNCTIONS = {"**": "__builtin_pow", "//": "dp_quotient", "%": "dp_modulo"}
ENUMERATIONS = ("ScalarType", "Layout", "MemoryFormat")


@dataclass(frozen=True)
class Code:
    text: str
    kind: str  # a schema type, or "None"

    @property
    def is_tensor(self) -> bool:
        return self.kind in ("Tensor", "Tensor?")


def literal(value: bool | int | float | str | None) -> Code:
    if value is None:
        return Code("", "None")
    if isinstance(value, str):
        return Code(c_string(value), "str")
    if isinstance(value, float) and not math.isfinite(value):
        return Code(
            repr(value).replace("inf", "__builtin_inf()").replace("nan", '__builtin_nan("")'),
            "float",
        )
    return Code(repr(value).lower(), type(value).__name__)


def convert(code: Code, kind: str) -> str | None:
    c_type, wanted = C_TYPES[kind], kind.removesuffix("?")
    if code.kind == "None":
        return c_type.absent if kind != wanted else None
    if code.kind == kind or (code.kind, kind) == ("Tensor[]", "Tensor?[]"):
        return code.text
    if wanted == "float" and code.kind in NUMBERS and code.kind != "float":
        real = f"dp_as_double({code.text})" if code.kind == "Scalar" else f"(double){code.text}"
        return convert(Code(real, "float"), kind)
    if code.kind == wanted or (wanted == "Scalar" and code.kind in NUMBERS):
        return fill(C_TYPES[code.kind].box, code.text) if c_type.box == "$" else code.text
    return None


def require(code: Code, kind: str, where: Span) -> str:
    if (text := convert(code, kind)) is None:
        hint = "; test it with 'is None' first" * code.kind.endswith("?")
        raise InputError(where, f"expected {kind} here, but found {code.kind}{hint}")
    return text


def test_absence(code: Code, where: Span) -> Code:
    if not code.kind.endswith("?"):
        raise InputError(where, f"this is {code.kind}, which is never None")
    return Code(f"dp_is_absent({fill(C_TYPES[code.kind].box, code.text)})", "bool")


def compute(symbol: str, operands: list[Code], where: Span) -> Code:
    """An operation on plain values."""
    kinds = {operand.kind for operand in operands}
    if symbol in ("and", "or", "not"):
        tests = [require(operand, "bool", where) for operand in operands]
        joined = (" && " if symbol == "and" else " || ").join(tests)
        return Code(f"(!{tests[0]})" if symbol == "not" else f"({joined})", "bool")
    if kinds == {"str"} and symbol in ("==", "!="):
        return Code(f"(strcmp({operands[0].text}, {operands[1].text}) {symbol} 0)", "bool")
    if len(kinds) == 1 and operands[0].kind in ENUMERATIONS and symbol in ("==", "!="):
        return Code(f"({operands[0].text} {symbol} {operands[1].text})", "bool")
    is_exact = kinds <= {"int", "bool"} and symbol not in ("/", "**")
    texts = [each.text if is_exact else require(each, "float", where) for each in operands]
    if is_exact and all(text.lstrip("-").isdigit() for text in texts):
        texts[0] = f"(int64_t){texts[0]}"
    if is_exact and symbol in ("//", "%") and not re.fullmatch(r"-?[1-9]\d*", texts[1]):
        texts[1] = f"dp_divisor({texts[1]}, &{ZERO_DIVISOR})"
    kind = "bool" if symbol in COMPARISONS else "int" if is_exact else "float"
    if function := FUNCTIONS.get(symbol):
        return Code(f"{function}{'_i64' * is_exact}({', '.join(texts)})", kind)
    return Code(f"(-{texts[0]})" if symbol == "neg" else f"({texts[0]} {symbol} {texts[1]})", kind)


def choose(condition: Code, then: Code, otherwise: Code, where: Span) -> Code:
    test, kinds = require(condition, "bool", where), [then.kind, otherwise.kind]
    required = [kind.removesuffix("?") for kind in kinds if kind != "None"]
    for kind in (*required, "Scalar"):
        kind += "?" * any(each == "None" or each.endswith("?") for each in kinds)
        if kind in C_TYPES and (a := convert(then, kind)) and (b := convert(otherwise, kind)):
            return Code(f"({test} ? {a} : {b})", kind)
    raise InputError(where, f"one alternative is {then.kind} and the other is {otherwise.kind}")


def known_present(code: Code) -> Code:
    """An optional value, as one of the type that it has when it is not absent."""
    kind = code.kind.removesuffix("?")
    if kind not in C_TYPES or C_TYPES[kind].name == C_TYPES[code.kind].name:
        return Code(code.text, kind)
    value = fill(C_TYPES[kind].unbox, code.text)
    return Code(f"({value})" if kind == "bool" else value, kind)
