"""The typed C expressions of formulas and composites, and the operations on plain values."""

import math
import re
from dataclasses import dataclass, replace

from ..diagnostics import InputError
from ..model.c_types import C_TYPES, fill
from ..model.operator import ZERO_DIVISOR
from ..model.spelling import c_string
from ..read.expression import COMPARISONS
from ..source import Span

INTEGERS = ("bool", "int")
NUMBERS = (*INTEGERS, "float", "Scalar")
FUNCTIONS = {"**": "__builtin_pow", "//": "dp_quotient", "%": "dp_modulo"}
ENUMERATIONS = ("ScalarType", "Layout", "MemoryFormat")
LITERALS = {
    **dict.fromkeys(("bool[]", "int[]"), "DP_INTS"),
    **dict.fromkeys(("float[]", "Scalar[]"), "DP_SCALARS"),
    **dict.fromkeys(("Tensor[]", "Tensor?[]"), "DP_TENSORS"),
}
EMPTY_LISTS = {kind: f"{macro}()" for kind, macro in LITERALS.items()}


@dataclass(frozen=True)
class Code:
    text: str
    kind: str  # a schema type, "None", a tuple's types in brackets, or `*` and a starred list's
    parts: tuple["Code", ...] | None = None  # of a tuple, or of a list that is written out
    fields: tuple[str, ...] = ()  # the names of a tuple's parts
    owner: str = ""  # a read-only argument whose memory it may share

    @property
    def is_tuple(self) -> bool:
        return self.kind.startswith("(")

    @property
    def is_list(self) -> bool:
        return self.kind in LITERALS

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


def tuple_of(parts: list[Code], fields: tuple[str, ...] = ()) -> Code:
    kind = f"({', '.join(each.kind for each in parts)})"
    return Code("", kind, tuple(parts), fields, max((each.owner for each in parts), default=""))


def list_of(items: list[Code], where: Span) -> Code:
    whole = tuple_of(items)
    given = {each.kind for each in items}
    for kind in ("bool[]",) if given == {"bool"} else list(LITERALS)[1:]:
        if (kind != "float[]" or "Scalar" not in given) and (text := convert(whole, kind)):
            return Code(text, kind, whole.parts, owner=whole.owner)
    if all(each.kind in ("str", *ENUMERATIONS) for each in items):
        return whole  # which can follow `in`
    kinds = " and ".join(dict.fromkeys(each.kind for each in items))
    raise InputError(where, f"a list holds numbers or tensors, but this has {kinds}")


def _convert_items(parts: tuple[Code, ...], kind: str) -> str | None:
    item_kind, items = kind.removesuffix("[]"), []
    for part in parts:
        if (text := convert(part, item_kind)) is None:
            return None
        items.append(f"dp_float({text})" if item_kind == "float" else text)
    return f"{LITERALS[kind]}({', '.join(items)})"


def convert(code: Code, kind: str) -> str | None:
    c_type, wanted = C_TYPES[kind], kind.removesuffix("?")
    if code.kind == "None":
        return c_type.absent if kind != wanted else None
    if code.kind == kind or (code.kind, wanted) in (
        ("Tensor[]", "Tensor?[]"),
        ("float[]", "Scalar[]"),
    ):
        return code.text
    if code.parts is not None and wanted in LITERALS and not code.kind.startswith("*"):
        return _convert_items(code.parts, wanted)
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
    bases = {kind.removesuffix("?") for kind in kinds}
    if len(bases) == 1 and symbol in ("==", "!=") and (same := _equality(symbol, *operands)):
        return Code(same, "bool")
    is_exact = kinds <= {"int", "bool"} and symbol not in ("/", "**")
    texts = [each.text if is_exact else require(each, "float", where) for each in operands]
    if is_exact and all(text.lstrip("-").isdigit() for text in texts):
        texts[0] = f"(int64_t){texts[0]}"
    if is_exact and symbol in ("//", "%") and not re.fullmatch(r"-?[1-9]\d*", texts[1]):
        texts[1] = f"dp_divisor({texts[1]}, &{ZERO_DIVISOR})"
    kind = "bool" if symbol in COMPARISONS else "int" if is_exact else "float"
    if function := FUNCTIONS.get(symbol):
        return Code(f"{function}{'_i64' * is_exact}({', '.join(texts)})", kind)
    if symbol == "neg":
        return Code(f"(-{' ' * texts[0].startswith('-')}{texts[0]})", kind)
    return Code(f"({texts[0]} {symbol} {texts[1]})", kind)


def _equality(symbol: str, a: Code, b: Code) -> str | None:
    """Of two values of one type that is not a number's. Either may be optional."""
    kind, negation = a.kind.removesuffix("?"), "!" * (symbol == "!=")
    if kind in ENUMERATIONS:
        return f"({a.text} {symbol} {b.text})"
    if kind == "Device":
        return f"({negation}dp_same_device({a.text}, {b.text}))"
    if a.kind == b.kind == "str":
        return f"(strcmp({a.text}, {b.text}) {symbol} 0)"
    if kind == "str" and a.kind != b.kind:
        optional, text = (a, b) if b.kind == "str" else (b, a)
        return f"({negation}dp_is_text({optional.text}, {text.text}))"
    return None


def common_kind(codes: list[Code]) -> str | None:
    """The type that all of them can be converted to."""
    kinds = [each.kind for each in codes]
    required = [kind.removesuffix("?") for kind in kinds if kind != "None"]
    for kind in (*required, "Scalar", "int[]", "Tensor[]", "Tensor?[]"):
        kind += "?" * any(each == "None" or each.endswith("?") for each in kinds)
        if required and kind in C_TYPES and all(convert(each, kind) for each in codes):
            return kind
    return None


def alternatives_kind(then: Code, otherwise: Code, where: Span) -> str:
    if kind := common_kind([then, otherwise]):
        return kind
    raise InputError(where, f"one alternative is {then.kind} and the other is {otherwise.kind}")


def choose(condition: Code, then: Code, otherwise: Code, where: Span) -> Code:
    test, a, b = require(condition, "bool", where), then.parts or (), otherwise.parts or ()
    if then.is_tuple and otherwise.is_tuple and len(a) == len(b):
        parts = [choose(condition, *pair, where) for pair in zip(a, b, strict=True)]
        return tuple_of(parts, then.fields if then.fields == otherwise.fields else ())
    kind = alternatives_kind(then, otherwise, where)
    text = f"({test} ? {convert(then, kind)} : {convert(otherwise, kind)})"
    return Code(text, kind, owner=then.owner or otherwise.owner)


def known_present(code: Code) -> Code:
    """An optional value, as one of the type that it has when it is not absent."""
    kind = code.kind.removesuffix("?")
    if kind not in C_TYPES or C_TYPES[kind].name == C_TYPES[code.kind].name:
        return replace(code, kind=kind)
    value = fill(C_TYPES[kind].unbox, code.text)
    return Code(f"({value})" if kind == "bool" else value, kind)
