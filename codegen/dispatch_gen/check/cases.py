"""The arguments and results of a pointwise or rowwise entry, and the cases that they make of it.

A str argument or an optional one is tested once for a call, and not for each element. So each
setting of them is a case, with an expression and kernels of its own.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

from ..diagnostics import InputError
from ..model import terms
from ..model.fused import Settings
from ..model.rows import Rows
from ..model.terms import Term
from ..read.body import expressions_in
from ..read.entries import Entry
from ..read.expression import Name, Operation, Value
from ..read.schema import Argument, Type
from ..source import Span
from .catalog import Declared
from .formulas import result_names

# Within those of <libdispatch/internal/fused.h>.
MOST_TENSORS, MOST_SCALARS, MOST_RESULTS = 12, 16, 8
MOST_CASES = 16
PLAIN_KINDS = ("Scalar", "int", "float", "bool", "str")


@dataclass(frozen=True)
class Output:
    """A new result, or a written argument."""

    name: str
    span: Span
    is_written: bool = False


@dataclass(frozen=True)
class Case:
    declared: Declared
    settings: Settings
    kind: str  # which of the entry's expressions

    @property
    def name(self) -> str:
        return f"{self.declared.variant.name} {self.settings} {self.kind}"

    @property
    def field(self) -> str:
        return self.declared.entry.elements_field

    @property
    def is_rowwise(self) -> bool:
        return self.field == "rowwise"

    @cached_property
    def _present(self) -> tuple[Argument, ...]:
        """The tensors and numbers that are there, and so are not optional."""
        settings, present = dict(self.settings), []
        for each in self.declared.entry.func.arguments:
            kind = each.type.kind.removesuffix("?")
            if kind != "Generator" and settings.get(each.name, True) is True:
                present.append(replace(each, type=Type(kind, kind)))
        return tuple(present)

    @property
    def tensors(self) -> tuple[Argument, ...]:
        return tuple(each for each in self._present if each.type.kind == "Tensor")

    @property
    def scalars(self) -> tuple[Argument, ...]:
        return tuple(each for each in self._present if each.type.kind != "Tensor")

    @property
    def results(self) -> list[Output]:
        return outputs_of(self.declared.entry)

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.is_rowwise, frozenset(each.name for each in self.tensors))

    @property
    def operands(self) -> dict[str, Term]:
        return {each.name: terms.operand(each.name) for each in (*self.tensors, *self.scalars)}

    @property
    def names(self) -> dict[str, Term]:
        """What each argument's name stands for."""
        fixed = {n: terms.text(s) if isinstance(s, str) else terms.ABSENT for n, s in self.settings}
        return fixed | self.operands


def outputs_of(entry: Entry) -> list[Output]:
    schema = entry.func
    named = zip(result_names(schema), schema.results, strict=True)
    new = [Output(name or "result", each.span) for name, each in named if not each.type.is_written]
    return new + [Output(each.name, each.span, is_written=True) for each in schema.written]


def check_schema(entry: Entry) -> None:
    schema, what = entry.func, f"a {entry.elements_field} operator"
    for result in schema.results:
        if result.type.kind != "Tensor" or (result.type.alias and not result.type.is_written):
            raise InputError(
                result.span, f"{what} gives only new tensors, and those that it writes"
            )
        if (
            result.type.alias
            and [a.type.alias for a in schema.written].count(result.type.alias) > 1
        ):
            message = f"several arguments are {result.type.text}; give each a letter of its own"
            raise InputError(result.span, message)
    for each in schema.arguments:
        kind = each.type.kind.removesuffix("?")
        if kind not in ("Tensor", "Generator", *PLAIN_KINDS):
            message = f"{what} takes only Tensor, Scalar, int, float, bool, str and Generator"
            raise InputError(each.span, message)
        if each.is_out:
            raise InputError(each.span, f"autogen makes the out variant of {what}")
        if each.type.alias and (not each.type.is_written or each.type.is_optional):
            raise InputError(each.span, f"a tensor of {what} is Tensor, Tensor? or Tensor(a!)")
    kinds = [each.type.kind for each in schema.arguments]
    tensor_count = kinds.count("Tensor") + kinds.count("Tensor?")
    if (
        "Tensor" not in kinds
        or tensor_count > MOST_TENSORS
        or len(kinds) > tensor_count + MOST_SCALARS
    ):
        limits = f"1 to {MOST_TENSORS} tensors, and at most {MOST_SCALARS} scalars"
        hint = "; not all its tensors can be optional" * (
            "Tensor" not in kinds and tensor_count > 0
        )
        raise InputError(schema.span, f"{what} takes {limits}{hint}")
    outputs = outputs_of(entry)
    if not 1 <= len(outputs) <= MOST_RESULTS:
        raise InputError(schema.span, f"{what} gives or writes 1 to {MOST_RESULTS} tensors")
    for output in outputs:
        if sum(each.name == output.name for each in outputs) > 1:
            raise InputError(output.span, f"a written argument is named {output.name} too")


def choices_of(entry: Entry) -> dict[str, list[str | bool]]:
    """The settings that each argument may have, for those that have any."""
    choices: dict[str, list[str | bool]] = {}
    for each in entry.func.arguments:
        if each.type.kind in ("str", "str?"):
            choices[each.name] = [*_texts_for(entry, each), *[False] * each.type.is_optional]
            if not choices[each.name]:
                raise InputError(each.span, f"the expression compares {each.name} with no string")
        elif each.type.is_optional and each.type.kind != "Generator?":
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
    for part in (each for body in entry.elements.values() for each in expressions_in(body)):
        if not isinstance(part, Operation) or part.symbol not in ("==", "!="):
            continue
        if any(isinstance(each, Name) and each.name == argument.name for each in part.operands):
            values += [each.value for each in part.operands if isinstance(each, Value)]
    return list(dict.fromkeys(value for value in values if isinstance(value, str)))
