"""Pointwise entries that are one loop: one expression of a few tensors, with one new result."""

from ..diagnostics import InputError, unknown
from ..model import terms
from ..model.operator import Pointwise
from ..read.entries import FLOATS
from ..read.expression import BITWISE
from .cases import Case, all_settings, check_schema
from .catalog import Declared
from .inlining import Inliner, needs_floats

MOST_TENSORS = 5  # with the output, `grad` and `result`, that is DP_MAX_OPERANDS
MOST_SCALARS = 8  # DP_MAX_SCALARS
BEYOND_A_LOOP = ("index", "size", "uniform", "to", "detach")


def check_arguments(declared: Declared) -> None:
    entry = declared.entry
    check_schema(entry)
    names = [each.name for each in entry.func.arguments if not each.type.kind.startswith("Tensor")]
    for word in entry.coefficients:
        if word.value not in names:
            raise unknown("scalar argument", word, names)


def is_one_loop(declared: Declared, inliner: Inliner) -> bool:
    """Such an entry has an engine of its own, with which a small call costs least."""
    entry, schema = declared.entry, declared.entry.func
    if not entry.pointwise:
        return False
    kinds = [each.type.kind for each in schema.arguments]
    fits = len(schema.results) == 1 and not schema.written
    fits &= not any(each == "Tensor?" or each.startswith("Generator") for each in kinds)
    fits &= kinds.count("Tensor") <= MOST_TENSORS
    fits &= len(kinds) - kinds.count("Tensor") <= MOST_SCALARS
    for case in (Case(declared, s, kind) for s in all_settings(entry) for kind in entry.pointwise):
        whole = terms.group(*inliner.values_of(case).results)
        beyond = (*BEYOND_A_LOOP, *(BITWISE if case.kind == "floating" else ()))
        fits &= not any(each.symbol in beyond for each in terms.walk(terms.as_written(whole)))
    if "integer" not in entry.pointwise:
        return fits and len(entry.pointwise["floating"]) == 1
    if not fits:
        message = (
            f"with an 'integer' expression, an entry has one result, at most {MOST_TENSORS} "
            "tensors that are neither optional nor written, and no cast, index, size, uniform or "
            "detach; write one body for all dtypes"
        )
        raise InputError(entry.given["pointwise"], message)
    return True


def describe(declared: Declared, inliner: Inliner) -> tuple[Pointwise, ...]:
    entry, described = declared.entry, []
    for index, settings in enumerate(all_settings(entry)):
        cases = [Case(declared, settings, kind) for kind in entry.elements]
        values = {c.kind: terms.inline_calls(inliner.values_of(c).results[0]) for c in cases}
        tensors, scalars, where = cases[0].tensors, cases[0].scalars, entry.given["pointwise"]
        floating, integer = values.get("floating"), values.get("integer", values.get("floating"))
        assert integer
        if integer.is_truth != (floating or integer).is_truth:
            raise InputError(where, "one expression is a test, so the other must be too")
        dtypes = entry.dtypes if floating else entry.dtypes - set(FLOATS)
        is_inexact = needs_floats(cases[0], dtypes, integer)
        if is_inexact and not floating:
            raise InputError(where, "this needs floats, and so a 'floating' expression")
        described.append(
            Pointwise(
                floating,
                None if is_inexact else integer,
                tensors,
                scalars,
                dtypes,
                frozenset.intersection(*map(inliner.conditions, cases)),
                coefficients_of(cases[0]),
                frozenset(each.name for each in tensors if dtypes <= set(FLOATS)),
                declared.variant.namespace.is_builtin,
                settings,
                index,
            )
        )
    return tuple(described)


def coefficients_of(case: Case) -> frozenset[str]:
    """The scalars that take no part in type promotion."""
    plain = {each.name for each in case.scalars if each.type.kind != "Scalar"}
    return frozenset(plain | {word.value for word in case.declared.entry.coefficients})
