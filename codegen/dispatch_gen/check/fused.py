"""Entries that run on the fused engine, and the one kernel that gives all an entry's gradients."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce

from ..diagnostics import InputError
from ..model import schedule, terms
from ..model.calculus import Share
from ..model.fused import Fused, Result
from ..model.kinds import Typing
from ..model.operator import FusedDerivative, NoDerivative, Operator, UnfusedCases
from ..model.rows import LENGTH, Rows, outside_reductions
from ..model.terms import Term
from ..model.variant import Role, Variant
from ..read.entries import FLOATS, Entry
from ..read.schema import parse_schema
from ..source import Span
from .cases import Case, all_settings
from .catalog import Catalog, Declared
from .inlining import Inliner, grad_of, result_of, takes_arguments_dtype
from .pointwise import coefficients_of
from .unfusing_rows import RowUnfuser

# A dp_fused_helper.
HELPER_SCHEMA = "(Tensor?[] tensors, Scalar[] scalars, int[] layout) -> Tensor[]"


def describe(declared: Declared, inliner: Inliner) -> tuple[Fused, ...]:
    cases = (Case(declared, each, "floating") for each in all_settings(declared.entry))
    return tuple(_describe(case, index, inliner) for index, case in enumerate(cases))


def _describe(case: Case, index: int, inliner: Inliner) -> Fused:
    entry, values = case.declared.entry, inliner.values_of(case)
    whole = terms.inline_calls(terms.group(*values.results), _with_arguments_dtype)
    results = tuple(
        Result(
            each.name,
            value,
            each.name if each.is_written else None,
            case.is_rowwise and not case.rows.varies(value),
        )
        for each, value in zip(case.results, whole.parts, strict=True)
    )
    tensors, conditions = tuple(each.name for each in case.tensors), inliner.conditions(case)
    always = values.integers | {a.name for a in case.scalars if a.type.kind in ("int", "bool")}
    sometimes = {each.name for each in case.scalars if each.type.kind == "Scalar"}
    sometimes |= set() if entry.dtypes <= set(FLOATS) else set(tensors) - conditions
    formulas = [each for each in inliner.formulas_of(case).values() if each]
    found = list(terms.walk(terms.group(whole, *formulas)))
    return Fused(
        case.settings,
        index,
        tensors,
        case.scalars,
        results,
        case.rows,
        Typing(always, frozenset(sometimes - always)),
        entry.dtypes,
        conditions,
        coefficients_of(case),
        tuple(sorted({int(each.label) for each in found if each.symbol in ("index", "size")})),
        len(values.draws),
        any((each.symbol, each.label) == ("to", "float64") for each in found),
    )


def _with_arguments_dtype(call: Term, arguments: tuple[Term, ...]) -> Term | None:
    if not takes_arguments_dtype(call):
        return None
    value = terms.inline_calls(call.parts[0], _with_arguments_dtype)
    return terms.make("either", parts=(terms.as_float(value), value, *arguments))


def check_size(declared: Declared, cases: tuple[Fused, ...]) -> None:
    with _limits(declared):
        for case in cases:
            _ = case.plans  # which are made on first use, and then may exceed a limit


@contextmanager
def _limits(declared: Declared) -> Iterator[None]:
    try:
        yield
    except terms.TooDeepError:
        message = (
            f"a kernel of this entry or its gradient would have more than {schedule.MOST_LOADS} "
            f"operands, counting each roll of one, or keep more than {schedule.MOST_SLOTS} values, "
            f"or use more than {schedule.MOST_UNIFORMS} numbers; split the entry"
        )
        raise InputError(declared.entry.given[declared.entry.elements_field], message) from None


@dataclass(frozen=True)
class Derived:
    """The gradients of one case."""

    case: Case
    forward: Fused
    gradients: dict[str, Term]  # of the tensors that have one
    collapsing: list[int]


def derive(operator: Operator, declared: Declared, inliner: Inliner) -> list[Derived]:
    derived = []
    for forward in operator.fused or describe(declared, inliner):
        case = Case(declared, forward.settings, "floating")
        collapsing = _collapsing(case, forward, inliner)
        with _limits(declared):
            gradients = _gradient_terms(case, collapsing, inliner)
        derived.append(Derived(case, forward, gradients, collapsing))
    return derived


def _gradient_terms(case: Case, collapsing: list[int], inliner: Inliner) -> dict[str, Term]:
    rows, seeds = inliner.gradient_rows(case), {}
    differentiable = inliner.differentiable_results(case)
    has_columns = terms.apply(">", LENGTH, 0)
    for index in differentiable:
        grad = grad_of(index)
        extent = terms.make("extent", grad.label)
        if index in collapsing:  # each element has an equal share of the row's one gradient
            grad = grad * (extent / terms.choose(has_columns, LENGTH, 1))
        is_there = ((terms.apply(">", extent, 0), True),)
        seeds[index] = Share(grad, is_there if differentiable[1:] else ())
    # Such a result has a gradient even if the rows are empty, and then one column stands in.
    gradients = inliner.gradients(case, seeds, rows, ((has_columns, True),) * bool(collapsing))
    for name in gradients.keys() & inliner.formulas_of(case).keys():
        gradients[name] = _counting_once(gradients[name], collapsing, rows)
    return {each.name: gradients[each.name] for each in case.tensors if each.name in gradients}


def _collapsing(case: Case, forward: Fused, inliner: Inliner) -> list[int]:
    """The results that have one value in a row for some operands, and several for others."""
    return [
        index
        for index in inliner.differentiable_results(case) * case.is_rowwise
        if (leaves := forward.varies_with(forward.results[index]))
        if not {each.label for each in leaves} >= set(forward.tensors)
    ]


def _counting_once(formula: Term, collapsing: list[int], rows: Rows) -> Term:
    """In a written formula, a sum over such a result's gradient has as many terms as that has."""

    def counted(term: Term, parts: tuple[Term, ...]) -> Term | None:
        if term.symbol != "sum":
            return None
        leaves = [t for t in outside_reductions(terms.inline_calls(parts[0])) if rows.varies(t)]
        if not {*leaves} & {*map(grad_of, collapsing)} or {t.symbol for t in leaves} != {"operand"}:
            return None
        are_single = (terms.apply("==", terms.make("extent", each.label), 1) for each in leaves)
        is_single = reduce(lambda a, b: terms.logic("and", a, b), are_single)
        return terms.choose(
            is_single, *(terms.reduction(each, parts[0]) for each in ("mean", "sum"))
        )

    return terms.rewrite(formula, counted)


def differentiate(
    operator: Operator, derived: list[Derived], node: str, inliner: Inliner, catalog: Catalog
) -> Operator:
    """The operator with its derivative, and with the internal operators that the node calls."""
    declared, forwards = derived[0].case.declared, tuple(each.forward for each in derived)
    variant, backwards, unfused, constants = _helper(declared, "backward"), [], [], []
    for each in derived:
        with _limits(declared):
            backward = _backward(each, inliner)
            unfuser = RowUnfuser(variant, backward, inliner, catalog)
            unfused.append(unfuser.unfuse_all(list(each.gradients.values())))
        backwards.append(backward)
        differentiable = inliner.differentiable_results(each.case)
        constants.append(frozenset(range(len(each.forward.results))).difference(differentiable))
    check_size(declared, tuple(each for each in backwards if each.results))
    helpers = [_internal(variant, tuple(backwards), UnfusedCases(tuple(unfused)))]
    if declared.entry.func.written or any(each.draw_count for each in forwards):
        functional = _internal(_helper(declared, "functional"), forwards, NoDerivative.MISSING)
        helpers.append(replace(functional, runs_kernels_of=declared.variant))
    derivative = FusedDerivative(node, forwards, tuple(constants), *helpers)
    return replace(operator, derivative=derivative, helpers=tuple(helpers))


def _backward(derived: Derived, inliner: Inliner) -> Fused:
    case, forward, gradients = derived.case, derived.forward, derived.gradients
    written = inliner.formulas_of(case)
    values = terms.inline_calls(terms.group(*gradients.values())).parts
    indices = range(len(forward.results))
    further = [str(make(each).label) for make in (grad_of, result_of) for each in indices]
    return replace(
        forward,
        tensors=(*forward.tensors, *further),
        results=tuple(
            Result(name, value, name, may_collapse=name in written)
            for name, value in zip(gradients, values, strict=True)
        ),
        rows=inliner.gradient_rows(case),
        typing=replace(forward.typing, not_all=frozenset(gradients)),
        is_gradient=True,
        takes_empty_rows=bool(derived.collapsing),
    )


def _helper(declared: Declared, role: str) -> Variant:
    stem, where = f"{declared.variant.label}_fused_{role}", declared.entry.func.span
    schema = parse_schema(Span.whole(where.origin, f"_{stem}{HELPER_SCHEMA}"))
    return Variant(declared.variant.namespace, replace(schema, span=where), Role.DECLARED, stem)


def _internal(
    variant: Variant, cases: tuple[Fused, ...], derivative: UnfusedCases | NoDerivative
) -> Operator:
    entry = Entry(variant.schema, internal=True)
    return Operator(entry, (variant,), fused=cases, derivative=derivative, is_helper=True)
