"""The terms of pointwise and rowwise entries, with those that they call, and their gradients."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..diagnostics import FollowOnError, InputError, Report
from ..model import calculus, functions, terms
from ..model.calculus import Guard, Share
from ..model.fused import Settings
from ..model.kinds import Kinds, Typing
from ..model.rows import Rows
from ..model.terms import Term
from ..read.entries import FLOATS
from ..read.expression import BITWISE, Call
from ..read.schema import Argument
from .cases import Case, check_schema, choices_of, outputs_of
from .catalog import Catalog, Declared, MismatchError, bind, keywords_of, no_overload
from .elements import Translator

MOST_TERMS = 10_000
MOST_DEPTH = 400
MOST_INLINING = 32


def grad_of(index: int) -> Term:
    """The operand that is a result's gradient. It is named so that no argument can be."""
    return terms.operand(f"gradient {index}")


def result_of(index: int) -> Term:
    return terms.operand(f"result {index}")


GRAD, RESULT = grad_of(0), result_of(0)


@dataclass(frozen=True)
class Values:
    """What a case's body computes."""

    results: list[Term]
    names: dict[str, Term]  # as its last line leaves them
    draws: list[Term]
    integers: frozenset[str]  # the arguments that bit operations take


class Inliner:
    """Works on demand, since an entry may call one that comes after it."""

    def __init__(self, catalog: Catalog, report: Report) -> None:
        self._catalog = catalog
        self._report = report
        self._values: dict[Case, Values | None] = {}  # None after an error
        self._formulas: dict[Case, dict[str, Term | None] | None] = {}
        self._gradients: dict[Case, dict[str, Term]] = {}
        self._callees: dict[str, Case] = {}
        self._inlining: list[Declared] = []

    def values_of(self, case: Case) -> Values:
        if case not in self._values:
            self._values[case] = None
            self._inlining.append(case.declared)
            with self._report.collecting(), limits(case.declared):
                self._values[case] = self._evaluate(case)
            self._inlining.pop()
        if (known := self._values[case]) is None:
            raise FollowOnError
        return known

    def formulas_of(self, case: Case) -> dict[str, Term | None]:
        """The written gradient of each argument that has one, or None for `none`."""
        if case not in self._formulas:
            self._formulas[case] = None
            with self._report.collecting(), limits(case.declared):
                self._formulas[case] = self._translate_formulas(case)
        if (known := self._formulas[case]) is None:
            raise FollowOnError
        return known

    def differentiable_results(self, case: Case) -> list[int]:
        entry = case.declared.entry
        if "floating" not in entry.elements or entry.derivative == {}:
            return []
        marked = {name for name, (_, formula) in (entry.derivative or {}).items() if not formula}
        marked -= {each.name for each in entry.func.arguments}
        pairs = enumerate(zip(case.results, self.values_of(case).results, strict=True))
        return [
            index
            for index, (result, value) in pairs
            if result.name not in marked and not value.is_truth and not _stays_integer(case, value)
        ]

    def gradients(
        self, case: Case, seeds: dict[int, Share], rows: Rows, within_rows: Guard = ()
    ) -> dict[str, Term]:
        """For each argument that has a gradient, given those of the differentiable results."""
        formulas, results = self.formulas_of(case), self.values_of(case).results
        # A scalar has one too, since a caller may pass something that varies.
        arguments = [each.name for each in case.tensors] if case.is_rowwise else case.operands
        without = self.conditions(case) | self.values_of(case).integers
        derived = [each for each in arguments if each not in formulas and each not in without]
        with limits(case.declared):
            found = calculus.differentiate(
                [(results[index], share) for index, share in seeds.items()],
                [terms.operand(each) for each in derived],
                self._rule_of,
                rows,
                within_rows,
            )
        known = formulas | dict(zip(derived, found, strict=True))
        return {name: value for name in arguments if seeds and (value := known.get(name))}

    def gradients_of(self, declared: Declared, settings: Settings) -> dict[str, Term]:
        """Those of an entry with one result, in terms of the arguments, GRAD and RESULT."""
        case = Case(declared, settings, "floating")
        if case not in self._gradients:
            seeds = dict.fromkeys(self.differentiable_results(case), Share(GRAD))
            has_floats = "floating" in declared.entry.elements
            self.formulas_of(case)
            self._gradients[case] = (
                self.gradients(case, seeds, self.gradient_rows(case)) if has_floats else {}
            )
        return self._gradients[case]

    def gradient_rows(self, case: Case) -> Rows:
        """Which knows the results and their gradients too."""
        tensors, per_row = {each.name for each in case.tensors}, set[str]()
        for index, value in enumerate(self.values_of(case).results):
            own = {str(grad_of(index).label), str(result_of(index).label)}
            tensors |= own
            per_row |= own if case.is_rowwise and not case.rows.varies(value) else set()
        return Rows(case.is_rowwise, frozenset(tensors), frozenset(per_row))

    def callee_of(self, call: Term) -> Declared:
        return self._callees[str(call.label)].declared

    def conditions(self, case: Case) -> frozenset[str]:
        """The tensors that are used as truths and never as numbers."""
        truths, numbers = set[Term](), set[Term]()
        for term in terms.walk(terms.as_written(terms.group(*self.values_of(case).results))):
            (truths if term.symbol == "truth" else numbers).update(term.parts)
        return frozenset(t.name for t in case.tensors if terms.operand(t.name) in truths - numbers)

    def _translator(self, case: Case, names: dict[str, Term]) -> Translator:
        def is_operator(call: Call) -> bool:
            own = self._catalog.is_users(call.callee)
            return own and any(each.entry.elements for each in self._catalog.overloads_for(call))

        return Translator(names, case, self._inline, is_operator)

    def _evaluate(self, case: Case) -> Values:
        translator = self._translator(case, case.names)
        results = translator.run(case.declared.entry.elements[case.kind])
        whole = terms.group(*results)
        if whole.depth > MOST_DEPTH + 1 or (
            whole.size > MOST_TERMS + 1 and sum(1 for _ in terms.walk(whole)) > MOST_TERMS
        ):
            raise terms.TooDeepError
        return Values(results, translator.names, translator.draws, _integers(whole, translator))

    def _translate_formulas(self, case: Case) -> dict[str, Term | None]:
        entry = case.declared.entry
        if not entry.derivative:
            return {}
        if not (differentiable := self.differentiable_results(case)):
            floats = self.values_of(case).results if "floating" in entry.elements else []
            what = "bool" if floats and all(each.is_truth for each in floats) else "an integer"
            is_marked = any(not each.is_truth and not each.is_integer for each in floats)
            message = f"the result is {what}, so it has no gradient"
            message = "nothing has a gradient; say 'derivative: none'" if is_marked else message
            raise InputError(entry.given["derivative"], message)
        values = self.values_of(case)
        names = values.names | {"grad": grad_of(differentiable[0])}
        names |= {"result": RESULT} if len(case.results) == 1 else {}
        for index, result in enumerate(case.results):
            names |= {result.name: result_of(index)}
            names |= {f"grad_{result.name}": grad_of(index)} if index in differentiable else {}
        formulas: dict[str, Term | None] = {}
        for name, (where, formula) in entry.derivative.items():
            if name not in case.operands:
                continue
            translator = replace(self._translator(case, names | case.names), may_draw=False)
            formulas[name] = value = (
                terms.as_number(translator.number(formula)) if formula else None
            )
            if value and (others := _integers(value, translator) - values.integers):
                message = f"the body takes no bits of {min(others)}, so its derivative cannot"
                raise InputError(where, message)
        return formulas

    def _rule_of(self, name: str) -> functions.Rule | None:
        callee = self._callees[name]
        if callee.declared.entry.derivative is None:
            return None
        gradients = self.gradients_of(callee.declared, callee.settings)
        operands = [*callee.operands.values(), *self.values_of(callee).draws]

        def rule(grad: Term, result: Term, *arguments: Term) -> Sequence[Term]:
            values = dict(zip(operands, arguments, strict=True)) | {GRAD: grad, RESULT: result}
            own = (gradients.get(str(each.label), calculus.ZERO) for each in operands)
            return terms.substitute(terms.group(*own), values).parts

        return rule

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
        for callee in (each for each in overloads if each.entry.elements):
            schema = callee.entry.func
            try:
                bound = bind(schema, arguments, keywords)
                given = {
                    each.name: bound.get(each.name) or _default(each) for each in schema.arguments
                }
                case = _case_for(callee, given, caller.case)
            except MismatchError as reason:
                reasons.append((schema, reason))
                continue
            if callee in self._inlining:
                raise InputError(call.span, f"{name} would be defined in terms of itself")
            if len(self._inlining) == MOST_INLINING:
                raise terms.TooDeepError
            draws = {each: caller.draw(call) for each in self.values_of(case).draws}
            inlined = self._call(case, given, draws)
            return inlined.parts[0] if _clamps_to_tensors(callee, given, caller.case) else inlined
        if reasons:
            raise no_overload(call.span, reasons)
        hints = {"max": "maximum(a, b) or amax(x)", "min": "minimum(a, b) or amin(x)"}
        hint = f"; write {hints[name]}" if name in hints else ""
        what = "pointwise or rowwise" if caller.case.is_rowwise else "pointwise"
        raise InputError(
            call.callee.span, f"{name} is not {what}, so it cannot be called here{hint}"
        )

    def _call(self, case: Case, given: dict[str, Term], draws: dict[Term, Term]) -> Term:
        """Each argument gets the kind that a real call would give it."""
        entry = case.declared.entry
        floats = {each.name for each in case.scalars if each.type.kind == "float"}
        if entry.dtypes <= set(FLOATS):
            floats |= {each.name for each in case.tensors} - self.conditions(case)
        floats -= self.values_of(case).integers
        values = {
            term: (terms.as_float if name in floats else terms.as_number)(given[name])
            for name, term in case.operands.items()
        } | draws
        self._callees[case.name] = case
        value = terms.substitute(self.values_of(case).results[0], values)
        if case.kind == "floating" and "integer" in entry.elements:
            integer = self.values_of(replace(case, kind="integer")).results[0]
            if integer.is_truth == value.is_truth and not needs_floats(case, entry.dtypes, integer):
                integer = terms.inline_calls(terms.substitute(terms.without_casts(integer), values))
                value = terms.make("either", parts=(value, integer, *values.values()))
        return terms.make("call", case.name, (value, *values.values()))


def _clamps_to_tensors(callee: Declared, given: dict[str, Term], caller: Case) -> bool:
    """Then it has the gradients of `minimum` and `maximum`. Its own formula is for bounds that are
    numbers, and would lose the share of `self` at a tie or a NaN."""
    is_clamp = callee.variant.namespace.is_builtin and callee.entry.func.name == "clamp"
    return is_clamp and any(caller.rows.level(given[each]) for each in ("min", "max"))


def takes_arguments_dtype(term: Term) -> bool:
    """Whether it is a call such as `sign(x)`, whose value is whole but whose dtype is that of x."""
    return (
        term.symbol == "call"
        and terms.as_written(term).is_integer
        and not _names_a_dtype(term.parts[0])
    )


def _names_a_dtype(value: Term) -> bool:
    found = terms.walk(value, stop=lambda term: term.is_truth)
    return any(each.symbol in ("to", "index", "sum") for each in found)


def _stays_integer(case: Case, value: Term) -> bool:
    """An entry of one expression promotes all its tensors, and so gives floats for floats."""
    body = case.declared.entry.elements[case.kind]
    is_plain = not case.is_rowwise and len(body) == len(case.results) == 1
    if not terms.as_written(value).is_integer or (is_plain and not _names_a_dtype(value)):
        return False
    found = terms.walk(value, stop=lambda term: term.is_truth or term.symbol == "to")
    return not any(map(takes_arguments_dtype, found))


def _integers(root: Term, translator: Translator) -> frozenset[str]:
    """The arguments that must be integers, since bit operations take them."""
    case, entry = translator.case, translator.case.declared.entry
    found = terms.walk(root, stop=lambda term: term.symbol == "either")
    on_bits = [each for each in found if each.symbol in BITWISE and case.kind != "integer"]
    names = frozenset(
        each.name for each in (*case.tensors, *case.scalars) if each.type.kind != "float"
    )
    integers = frozenset[str]()
    for term in on_bits:
        if (kind := Kinds(term, Typing(sometimes=names)).of(term)) is None:
            written = translator.bit_operands.get(term)
            where = written.span if written else entry.given[case.field]
            symbol = written.symbol if written else term.symbol
            hint = "; for a power, write '**'" * (symbol == "^")
            raise InputError(where, f"'{symbol}' takes only integers{hint}")
        integers |= kind
    return integers


def _case_for(callee: Declared, given: dict[str, Term], caller: Case) -> Case:
    entry = callee.entry
    try:
        check_schema(entry)
        choices = choices_of(entry)
    except InputError:
        raise FollowOnError from None  # its own entry says so
    kind = caller.kind if caller.kind in entry.elements else "floating"
    if kind not in entry.elements:
        raise MismatchError("it is only for an 'integer' expression")
    if len(outputs_of(entry)) > 1 or entry.func.written:
        raise MismatchError("only an operator that gives one new tensor can be inlined")
    if entry.rowwise and not caller.is_rowwise:
        raise MismatchError("it needs the row, so make this entry 'rowwise'")
    settings = []
    for argument in entry.func.arguments:
        name, term = argument.name, given[argument.name]
        setting = str(term.label) if term.symbol == "text" else term is not terms.ABSENT
        if setting not in choices.get(name, [not argument.type.kind.startswith("Generator")]):
            spelt = (
                {True: "a number", False: "None"}[setting]
                if isinstance(setting, bool)
                else repr(setting)
            )
            raise MismatchError(f"{name} cannot be {spelt}")
        if name in choices:
            settings.append((name, setting))
        if entry.rowwise and setting is True:
            _check_row_argument(argument, term, caller, has_rule=bool(entry.derivative))
    return Case(callee, tuple(settings), kind)


def _check_row_argument(argument: Argument, term: Term, caller: Case, has_rule: bool) -> None:
    if not argument.type.kind.startswith("Tensor"):
        if caller.rows.level(term):
            raise MismatchError(f"{argument.name} is a number, so it cannot come from a tensor")
    elif has_rule and not caller.rows.varies(term):
        raise MismatchError(f"its derivative needs {argument.name} to vary along the row")


@contextmanager
def limits(declared: Declared) -> Iterator[None]:
    try:
        yield
    except terms.TooDeepError:
        message = (
            f"once inlined, an expression has at most {MOST_TERMS} terms, nested at most "
            f"{MOST_DEPTH} deep in at most {MOST_INLINING} operators"
        )
        raise InputError(declared.entry.given[declared.entry.elements_field], message) from None


def _default(argument: Argument) -> Term:
    assert argument.default
    value = argument.default.value
    if isinstance(value, str):
        return terms.text(value)
    if value is not None and not isinstance(value, int | float):
        raise InputError(argument.default.span, "a pointwise operator's default must be a number")
    return terms.ABSENT if value is None else terms.constant(value)


def needs_floats(case: Case, dtypes: frozenset[str], value: Term) -> bool:
    """`value` is the expression that integers would get."""
    return (
        dtypes <= set(FLOATS)
        or any(scalar.type.kind == "float" for scalar in case.scalars)
        or any(map(_is_inexact, terms.walk(terms.as_written(value))))
    )


def _is_inexact(term: Term) -> bool:
    is_function = term.symbol == "math" and term.label not in ("abs", "fmod")
    return is_function or term.symbol == "/" or isinstance(term.label, float)
