"""The arguments of a pointwise entry, and the cases that they make of it.

A str argument or an optional one is tested once for a call, and not for each element. So each
setting of them is a case, with an expression and kernels of its own.
"""

import itertools
import math
from dataclasses import dataclass, replace

from ..diagnostics import InputError
from ..model import terms
from ..model.operator import Settings
from ..model.terms import Term
from ..read.body import expressions_in
from ..read.entries import Entry
from ..read.expression import Name, Operation, Value
from ..read.schema import Argument, Schema, Type
from .catalog import Declared

MOST_TENSORS = 5  # with the output, `grad` and `result`, that is DP_MAX_OPERANDS
MOST_SCALARS = 8  # DP_MAX_SCALARS
MOST_CASES = 16
PLAIN_KINDS = ("Scalar", "int", "float", "bool", "str")


@dataclass(frozen=True)
class Case:
    declared: Declared
    settings: Settings
    kind: str  # which of the entry's expressions

    @property
    def name(self) -> str:
        return f"{self.declared.variant.name} {self.settings} {self.kind}"

    @property
    def tensors(self) -> tuple[Argument, ...]:
        return tuple(a for a in self.declared.entry.func.arguments if a.type.kind == "Tensor")

    @property
    def scalars(self) -> tuple[Argument, ...]:
        """The numbers that are there, and so are not optional."""
        settings, scalars = dict(self.settings), []
        for each in self.declared.entry.func.arguments:
            kind = each.type.kind.removesuffix("?")
            if kind != "Tensor" and settings.get(each.name, True) is True:
                scalars.append(replace(each, type=Type(kind, kind)))
        return tuple(scalars)

    @property
    def operands(self) -> dict[str, Term]:
        return {each.name: terms.operand(each.name) for each in (*self.tensors, *self.scalars)}

    @property
    def names(self) -> dict[str, Term]:
        """What each argument's name stands for."""
        fixed = {n: terms.text(s) if isinstance(s, str) else terms.ABSENT for n, s in self.settings}
        return fixed | self.operands


def check_schema(schema: Schema) -> None:
    if [result.type.text for result in schema.results] != ["Tensor"]:
        message = "a pointwise operator gives one new Tensor; autogen makes its other variants"
        raise InputError(schema.results[0].span if schema.results else schema.span, message)
    others = [each for each in schema.arguments if each.type.text != "Tensor"]
    for argument in others:
        if argument.type.kind.removesuffix("?") not in PLAIN_KINDS:
            message = "a pointwise operator takes only Tensor, Scalar, int, float, bool and str"
            raise InputError(argument.span, message)
    if not 1 <= len(schema.arguments) - len(others) <= MOST_TENSORS or len(others) > MOST_SCALARS:
        limits = f"1 to {MOST_TENSORS} tensors, and at most {MOST_SCALARS} scalars"
        raise InputError(schema.span, f"a pointwise operator takes {limits}")


def choices_of(entry: Entry) -> dict[str, list[str | bool]]:
    """The settings that each argument may have, for those that have any."""
    choices: dict[str, list[str | bool]] = {}
    for each in entry.func.arguments:
        if each.type.kind in ("str", "str?"):
            choices[each.name] = [*_texts_for(entry, each), *[False] * each.type.is_optional]
            if not choices[each.name]:
                raise InputError(each.span, f"the expression compares {each.name} with no string")
        elif each.type.is_optional:
            choices[each.name] = [True, False]
    return choices


def all_settings(entry: Entry) -> list[Settings]:
    choices = choices_of(entry)
    if math.prod(map(len, choices.values())) > MOST_CASES:
        message = f"str and optional arguments may have at most {MOST_CASES} settings together"
        raise InputError(entry.func.span, message)
    return [tuple(zip(choices, s, strict=True)) for s in itertools.product(*choices.values())]


def _texts_for(entry: Entry, argument: Argument) -> list[str]:
    """Its default, and the strings that it is compared with."""
    values = [argument.default.value] if argument.default else []
    for part in (
        each for whole in (entry.pointwise or {}).values() for each in expressions_in(whole)
    ):
        if not isinstance(part, Operation) or part.symbol not in ("==", "!="):
            continue
        if any(isinstance(each, Name) and each.name == argument.name for each in part.operands):
            values += [each.value for each in part.operands if isinstance(each, Value)]
    return list(dict.fromkeys(value for value in values if isinstance(value, str)))
