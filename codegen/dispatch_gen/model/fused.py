"""One case of a `rowwise` entry, of a `pointwise` entry that is more than one expression of a few
tensors, or of the gradients of either."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..read.entries import FLOATS
from ..read.expression import COMPARISONS
from ..read.schema import Argument
from . import lowering, terms
from .kinds import Kinds, Typing
from .rows import Rows, outside_reductions
from .schedule import Plan, Root, schedule
from .terms import Term

# For each str argument its text, and for each optional one whether it is there.
Settings = tuple[tuple[str, str | bool], ...]


@dataclass(frozen=True)
class Promotion:
    """What a result's dtype is promoted from."""

    operands: frozenset[str] = frozenset()
    casts: frozenset[str] = frozenset()  # dtypes, each of which counts as a tensor's
    has_integer: bool = False  # a plain one
    needs_floats: bool = False


@dataclass(frozen=True)
class Result:
    name: str
    value: Term  # with its calls inlined
    tensor: str | None = None  # that it is written to, or is the gradient of
    is_per_row: bool = False
    may_collapse: bool = True  # it has one value for each row if its operands do


@dataclass(frozen=True, eq=False)
class Fused:
    settings: Settings
    index: int
    tensors: tuple[str, ...]
    scalars: tuple[Argument, ...]
    results: tuple[Result, ...]
    rows: Rows
    typing: Typing
    dtypes: frozenset[str]
    conditions: frozenset[str] = frozenset()
    coefficients: frozenset[str] = frozenset()
    dims: tuple[int, ...] = ()  # that `index` and `size` are given
    draw_count: int = 0
    needs_float64: bool = False
    is_gradient: bool = False
    takes_empty_rows: bool = False

    @cached_property
    def _values(self) -> tuple[Term, ...]:
        whole = terms.group(*(each.value for each in self.results))
        return terms.rewrite(
            whole, lambda t, parts: parts[0] if t.symbol == "detach" else None
        ).parts

    @cached_property
    def _kinds(self) -> Kinds:
        return Kinds(terms.group(*self._values), self.typing)

    @cached_property
    def meetings(self) -> list[frozenset[str]]:
        """The sets of tensors that need the mixed plan if they are all integers."""
        kinds, found = self._kinds, list[frozenset[str] | None]()
        for term in terms.walk(terms.group(*self._values)):
            if term.symbol in COMPARISONS and kinds.compares_integers(term):
                found.append(kinds.of(*term.parts))
            elif term.symbol == "either":
                found.append(kinds.of(*term.parts[2:]))
            elif term.symbol in ("to", "math"):  # a cast wraps, and an exponent keeps its parity
                found += [kinds.of(term.parts[-1])] * (term.is_integer or term.label == "pow")
            if term.parts and not term.is_truth and term.symbol != "group":
                found.append(None if terms.commutes_with_rounding(term) else kinds.of(term))
        found += [kinds.of(each) for each in self._values if not self.is_gradient]
        sets = {each.intersection(self.tensors) for each in found if each} - {frozenset()}
        return sorted((each for each in sets if not any(s < each for s in sets)), key=sorted)

    @cached_property
    def plans(self) -> dict[str, Plan]:
        plain = replace(self.typing, sometimes=self.typing.sometimes - set(self.tensors))
        typings = {"plain": plain} | ({"mixed": self.typing} if self.meetings else {})
        return {name: self._plan(typing) for name, typing in typings.items()}

    def _plan(self, typing: Typing) -> Plan:
        is_overwriting = not self.is_gradient and len(self.results) == 1  # in an in-place variant
        roots, lowered = [], lowering.for_several(self._values, typing)
        for index, (result, (real, whole)) in enumerate(zip(self.results, lowered, strict=True)):
            forms = [each for each in (real, whole) if each]
            if self.is_gradient:
                forms = [real or terms.unbounded("cast", "", (forms[0],))]
            comes_last = is_overwriting or (not self.is_gradient and result.tensor is not None)
            roots += [Root(each, index, result.is_per_row, comes_last) for each in forms]
        if fault := lowering.find_fault(terms.group(*(each.value for each in roots))):
            roots.insert(0, Root(fault, None, self.rows.is_rowwise and not self.rows.varies(fault)))
        return schedule(roots, self.rows, are_separate=self.is_gradient)

    def twin_of(self, result: Result) -> int:
        same = ((each.value, each.may_collapse) for each in self.results)
        return list(same).index((result.value, result.may_collapse))

    def reads(self, result: Result) -> frozenset[str]:
        found = (each for each in terms.walk(result.value) if each.symbol == "operand")
        return frozenset(str(each.label) for each in found)

    def varies_with(self, result: Result) -> list[Term] | None:
        """The tensors and indices that decide whether it varies along the row. None if it does."""
        leaves = [each for each in outside_reductions(result.value) if self.rows.varies(each)]
        is_sure = any(each.symbol == "uniform" or each.label == -1 for each in leaves)
        return None if is_sure or not result.may_collapse else leaves

    def promotion_of(self, index: int) -> Promotion:
        value = self._values[index]
        if value.is_truth:
            return Promotion()
        found = list(terms.walk(value, stop=lambda t: t.is_truth or t.symbol == "to"))
        casts = {str(each.label) for each in found if each.symbol == "to"}
        casts |= {"int64" for each in found if each.symbol in ("index", "sum")}
        integers = {each.name for each in self.scalars if each.type.kind == "int"}
        has_integer = any(
            each.symbol in ("constant", "size", "number") or each.label in integers
            for each in found
        )
        operands = frozenset(str(each.label) for each in found if each.symbol == "operand")
        needs_floats = self._kinds.of(value) is None and casts.isdisjoint(FLOATS)
        return Promotion(operands, frozenset(casts), has_integer, needs_floats)
