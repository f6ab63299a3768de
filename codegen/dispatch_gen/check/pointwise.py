"""Pointwise entries: their terms, their typing and their gradients."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ..diagnostics import FollowOnError, InputError, Report, unknown
from ..model import calculus, functions, terms
from ..model.operator import Pointwise, Settings
from ..model.terms import Term
from ..read.entries import FLOATS
from ..read.expression import Call
from ..read.schema import Argument
from .cases import Case, all_settings, check_schema, choices_of
from .catalog import Catalog, Declared, MismatchError, bind, keywords_of, no_overload
from .elements import Translator

MOST_TERMS = 10_000
MOST_INLINING = 32

# Named so that no argument can be.
GRAD, RESULT = terms.operand("the gradient"), terms.operand("the result")


class PointwiseCompiler:
    """Works on demand, since an entry may call one that comes after it."""

    def __init__(self, catalog: Catalog, report: Report) -> None:
        self._catalog = catalog
        self._report = report
        self._values: dict[Case, Term | None] = {}  # None after an error
        self._gradients: dict[Case, dict[str, Term] | None] = {}
        self._callees: dict[str, Case] = {}
        self._inlining: list[Declared] = []

    def describe(self, declared: Declared) -> tuple[Pointwise, ...]:
        entry = declared.entry
        check_schema(entry.func)
        names = [each.name for each in entry.func.arguments if each.type.kind != "Tensor"]
        for word in entry.coefficients:
            if word.value not in names:
                raise unknown("scalar argument", word, names)
        return tuple(self._describe(declared, *each) for each in enumerate(all_settings(entry)))

    def gradients_of(self, declared: Declared, settings: Settings) -> dict[str, Term]:
        """For each argument that has a gradient, in terms of the arguments, GRAD and RESULT."""
        case = Case(declared, settings, "floating")
        if case not in self._gradients:
            self._gradients[case] = None
            with self._report.collecting(), _limits(declared):
                self._gradients[case] = self._find_gradients(case)
        if (gradients := self._gradients[case]) is None:
            raise FollowOnError
        return gradients

    def callee_of(self, call: Term) -> Declared:
        return self._callees[str(call.label)].declared

    def _describe(self, declared: Declared, index: int, settings: Settings) -> Pointwise:
        entry = declared.entry
        assert entry.pointwise
        cases = [Case(declared, settings, kind) for kind in entry.pointwise]
        values = {case.kind: terms.inline_calls(self._value_of(case)) for case in cases}
        tensors, scalars, where = cases[0].tensors, cases[0].scalars, entry.given["pointwise"]
        floating, integer = values.get("floating"), values.get("integer", values.get("floating"))
        assert integer
        if integer.is_truth != (floating or integer).is_truth:
            raise InputError(where, "one expression is a test, so the other must be too")
        dtypes = entry.dtypes if floating else entry.dtypes - set(FLOATS)
        needs_floats = _needs_floats(cases[0], dtypes, integer)
        if needs_floats and not floating:
            raise InputError(where, "this needs floats, and so a 'floating' expression")
        coefficients = {word.value for word in entry.coefficients}
        coefficients |= {scalar.name for scalar in scalars if scalar.type.kind != "Scalar"}
        return Pointwise(
            floating,
            None if needs_floats else integer,
            tensors,
            scalars,
            dtypes,
            frozenset.intersection(*map(self._conditions, cases)),
            frozenset(coefficients),
            frozenset(each.name for each in tensors if dtypes <= set(FLOATS)),
            declared.variant.namespace.is_builtin,
            settings,
            index,
        )

    def _value_of(self, case: Case) -> Term:
        if case not in self._values:
            self._values[case] = None
            self._inlining.append(case.declared)
            with self._report.collecting(), _limits(case.declared):
                assert case.declared.entry.pointwise
                expression = case.declared.entry.pointwise[case.kind][-1].value
                value = Translator(case.names, case, self._inline).number(expression)
                if value.size > MOST_TERMS:
                    raise terms.TooDeepError
                self._values[case] = value
            self._inlining.pop()
        if (known := self._values[case]) is None:
            raise FollowOnError
        return known

    def _find_gradients(self, case: Case) -> dict[str, Term]:
        entry = case.declared.entry
        value = self._value_of(case) if "floating" in (entry.pointwise or {}) else None
        if not value or value.is_truth:
            if entry.derivative:
                message = (
                    f"the result is {'bool' if value else 'an integer'}, so it has no gradient"
                )
                raise InputError(entry.given["derivative"], message)
            return {}
        if entry.derivative == {}:
            return {}
        names = {"grad": GRAD, "result": RESULT} | case.names
        translator, conditions = Translator(names, case, self._inline), self._conditions(case)
        gradients = {}
        # A scalar has one too, since a caller may pass something that varies.
        for name, variable in case.operands.items():
            if entry.derivative and name in entry.derivative:
                if formula := entry.derivative[name][1]:
                    gradients[name] = terms.as_number(translator.number(formula))
            elif name not in conditions:
                gradients[name] = calculus.differentiate(value, variable, GRAD, self._rule_of)
        return gradients

    def _rule_of(self, name: str) -> functions.Rule | None:
        callee = self._callees[name]
        if callee.declared.entry.derivative is None:
            return None
        gradients, operands = self.gradients_of(callee.declared, callee.settings), callee.operands

        def rule(grad: Term, result: Term, *arguments: Term) -> Sequence[Term]:
            values = dict(zip(operands.values(), arguments, strict=True))
            values |= {GRAD: grad, RESULT: result}
            return [terms.substitute(gradients.get(n, terms.constant(0)), values) for n in operands]

        return rule

    def _conditions(self, case: Case) -> frozenset[str]:
        """The tensors that are used as truths and never as numbers."""
        value = terms.as_written(self._value_of(case))
        truths, numbers = set[Term](), {value}
        for term in terms.walk(value):
            (truths if term.symbol == "truth" else numbers).update(term.parts)
        return frozenset(t.name for t in case.tensors if terms.operand(t.name) in truths - numbers)

    def _inline(self, call: Call, caller: Translator) -> Term:
        arguments = [caller.anything(each) for each in call.arguments]
        keywords = keywords_of(call, caller.anything)
        name = (call.callee.attribute or call.callee.span).value
        try:
            overloads = self._catalog.overloads_for(call)
        except InputError:
            if name not in functions.FUNCTIONS:
                raise
            raise InputError(
                call.callee.span, f"no operator is named {name}; use math.{name}"
            ) from None
        reasons = []
        for callee in (each for each in overloads if each.entry.pointwise):
            schema = callee.entry.func
            try:
                bound = bind(schema, arguments, keywords)
                given = {
                    each.name: bound.get(each.name) or _default(each) for each in schema.arguments
                }
                case = _case_for(callee, given, caller.case.kind)
            except MismatchError as reason:
                reasons.append((schema, reason))
                continue
            if callee in self._inlining:
                raise InputError(call.span, f"{name} would be defined in terms of itself")
            if len(self._inlining) == MOST_INLINING:
                raise terms.TooDeepError
            return self._call(case, given)
        if reasons:
            raise no_overload(call.span, reasons)
        raise InputError(call.callee.span, f"{name} is not pointwise, so it cannot be called here")

    def _call(self, case: Case, given: dict[str, Term]) -> Term:
        """Each argument gets the kind that a real call would give it."""
        entry = case.declared.entry
        assert entry.pointwise
        floats = {each.name for each in case.scalars if each.type.kind == "float"}
        if entry.dtypes <= set(FLOATS):
            floats |= {each.name for each in case.tensors} - self._conditions(case)
        values = {
            term: (terms.as_float if name in floats else terms.as_number)(given[name])
            for name, term in case.operands.items()
        }
        self._callees[case.name] = case
        value = terms.substitute(self._value_of(case), values)
        if case.kind == "floating" and "integer" in entry.pointwise:
            integer = self._value_of(replace(case, kind="integer"))
            if integer.is_truth == value.is_truth and not _needs_floats(
                case, entry.dtypes, integer
            ):
                integer = terms.inline_calls(terms.substitute(terms.without_casts(integer), values))
                value = terms.make("either", parts=(value, integer, *values.values()))
        return terms.make("call", case.name, (value, *values.values()))


def _case_for(callee: Declared, given: dict[str, Term], kind: str) -> Case:
    assert callee.entry.pointwise
    try:
        check_schema(callee.entry.func)
        choices = choices_of(callee.entry)
    except InputError:
        raise FollowOnError from None  # its own entry says so
    kind = kind if kind in callee.entry.pointwise else "floating"
    if kind not in callee.entry.pointwise:
        raise MismatchError("it is only for an 'integer' expression")
    settings = []
    for name, term in given.items():
        setting = str(term.label) if term.symbol == "text" else term is not terms.ABSENT
        if setting not in choices.get(name, [True]):
            spelt = (
                {True: "a number", False: "None"}[setting]
                if isinstance(setting, bool)
                else repr(setting)
            )
            raise MismatchError(f"{name} cannot be {spelt}")
        if name in choices:
            settings.append((name, setting))
    return Case(callee, tuple(settings), kind)


@contextmanager
def _limits(declared: Declared) -> Iterator[None]:
    try:
        yield
    except terms.TooDeepError:
        message = (
            f"once inlined, an expression has at most {MOST_TERMS} terms, nested at most "
            f"{terms.MOST_DEPTH} deep in at most {MOST_INLINING} operators"
        )
        raise InputError(declared.entry.given["pointwise"], message) from None


def _default(argument: Argument) -> Term:
    assert argument.default
    value = argument.default.value
    if isinstance(value, str):
        return terms.text(value)
    if value is not None and not isinstance(value, int | float):
        raise InputError(argument.default.span, "a pointwise operator's default must be a number")
    return terms.ABSENT if value is None else terms.constant(value)


def _needs_floats(case: Case, dtypes: frozenset[str], value: Term) -> bool:
    """`value` is the expression that integers would get."""
    return (
        dtypes <= set(FLOATS)
        or any(scalar.type.kind == "float" for scalar in case.scalars)
        or any(map(_is_inexact, terms.walk(terms.as_written(value))))
    )


def _is_inexact(term: Term) -> bool:
    is_function = term.symbol == "math" and term.label not in ("abs", "fmod")
    return is_function or term.symbol == "/" or isinstance(term.label, float)
