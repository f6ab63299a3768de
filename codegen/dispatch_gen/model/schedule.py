"""Cuts a fused body into passes and steps; see Note [Passes]."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from . import ranges, rolls, terms
from .functions import costs_much
from .rows import OPERANDS, Level, Rows
from .terms import REDUCTIONS, Term

MOST_LOADS, MOST_SLOTS, MOST_UNIFORMS = 64, 160, 128  # as in <libdispatch/internal/fused.h>
MOST_FISSIONS = 8
WORTH_KEEPING = 3  # in loads and operations; a cheaper term is computed by each loop that uses it


@dataclass(frozen=True)
class Root:
    """A lowered value that a kernel stores, or with no `result` tests for a division by 0."""

    value: Term
    result: int | None
    is_per_row: bool = False
    comes_last: bool = False  # it may overwrite an input


@dataclass(frozen=True)
class Step:
    """`kind` is "load", "compute", "store", "fault" or a reduction."""

    kind: str
    in_pass: int
    users: int  # a bit for each result that needs it
    reads: tuple[Term, ...] = ()  # slots
    writes: tuple[Term, ...] = ()
    result: int = 0
    is_last: bool = False


@dataclass
class Plan:
    rows: Rows
    loads: list[Term] = field(default_factory=list)
    slots: list[Term] = field(default_factory=list)  # the loads first
    steps: list[Step] = field(default_factory=list)
    uniforms: list[Term] = field(default_factory=list)  # the floats first
    users: dict[Term, int] = field(default_factory=dict)
    fault: Term | None = None  # among the uniforms

    @property
    def reductions(self) -> list[Step]:
        return [each for each in self.steps if each.kind in REDUCTIONS]

    def is_kept(self, slot: Term) -> bool:
        return len({each.in_pass for each in self.steps if slot in (*each.reads, *each.writes)}) > 1


def is_load(term: Term) -> bool:
    """Of a term that is not uniform."""
    return term.symbol in (*OPERANDS, "index", "uniform", "rolled")


def is_literal(term: Term) -> bool:
    return term.symbol == "constant" or (term.symbol == "neg" and is_literal(term.parts[0]))


def schedule(roots: Sequence[Root], rows: Rows, are_separate: bool) -> Plan:
    """If the results `are_separate`, a call may want only some, and no loop serves two sets."""
    plan = _Scheduler(roots, rows, are_separate, keeps_shared=True).plan
    if len(plan.slots) > MOST_SLOTS:
        plan = _Scheduler(roots, rows, are_separate, keeps_shared=False).plan
    sizes = map(len, (plan.loads, plan.slots, plan.uniforms))
    if any(
        n > most for n, most in zip(sizes, (MOST_LOADS, MOST_SLOTS, MOST_UNIFORMS), strict=True)
    ):
        raise terms.TooDeepError
    return plan


class _Scheduler:
    def __init__(
        self, roots: Sequence[Root], rows: Rows, are_separate: bool, keeps_shared: bool
    ) -> None:
        self.plan = Plan(rows)
        self._rows = rows
        self._are_separate = are_separate
        self._roots = self._prepare(roots)
        top = terms.group(*(each.value for each in self._roots))
        found = terms.walk(top, stop=lambda term: is_load(term) or not rows.level(term))
        self._order = [each for each in found if each is not top and rows.level(each)]
        self._find_users()
        self._homes: dict[Term, int] = {}  # the pass of each term that has a slot
        self._give_slots(keeps_shared)
        self._drop_cheap()
        self._split_nested()
        self._make_steps()

    def _prepare(self, roots: Sequence[Root]) -> list[Root]:
        rows = self._rows

        def spread(term: Term) -> Term:
            return terms.unbounded("spread", "", (term,))

        def with_whole_rows(term: Term, parts: tuple[Term, ...]) -> Term | None:
            if term.symbol not in REDUCTIONS:
                return None
            summed = parts[0] if rows.varies(parts[0]) else spread(parts[0])
            return terms.unbounded(term.symbol, "", (summed,))

        whole = rolls.at_operands(terms.group(*(each.value for each in roots)), rows)
        prepared = []
        for root, value in zip(roots, terms.rewrite(whole, with_whole_rows).parts, strict=True):
            if root.result is None and not rows.level(value):
                self.plan.fault = value
                continue
            if root.is_per_row and not rows.level(value):  # any term of the row's level will do
                value = terms.unbounded("per row", "", (value,))
            elif not root.is_per_row and (not rows.varies(value) or is_load(value)):
                value = spread(value)  # a store never reads an input, which may be overwritten
            prepared.append(Root(value, root.result, root.is_per_row, root.comes_last))
        return prepared

    def _parts(self, term: Term) -> list[Term]:
        return [] if is_load(term) else [each for each in term.parts if self._rows.level(each)]

    def _find_users(self) -> None:
        everyone = sum({1 << each.result for each in self._roots if each.result is not None})
        users = self.plan.users = dict.fromkeys(self._order, 0 if self._are_separate else everyone)
        for root in self._roots:
            users[root.value] |= everyone if root.result is None else 1 << root.result
        for term in reversed(self._order):
            for part in self._parts(term):
                users[part] |= users[term]

    def _give_slots(self, keeps_shared: bool) -> None:
        """Gives a slot to what is stored or reduced, to the row's values that elements use, and to
        what several loops use."""
        rows, users = self._rows, self.plan.users
        passes = [rows.ready(each) | 1 for each in self._order if rows.varies(each)]
        self._last = max(passes, default=1)
        loops = defaultdict[Term, set[tuple[int, int]]](set)  # that use each term
        self._needed = {each.value for each in self._roots}
        for root in self._roots:
            own = self._last if root.comes_last else rows.ready(root.value) | 1
            loops[root.value].add((own, users[root.value]))
        for term in reversed(self._order):
            if is_load(term):
                continue
            if not rows.varies(term):
                if term in self._needed or term.symbol in REDUCTIONS:
                    self._homes[term] = rows.ready(term)
            elif term in self._needed or (keeps_shared and len(loops[term]) > 1):
                self._homes[term] = min(loops[term])[0]
                loops[term] = {(self._homes[term], users[term])}
            for part in self._parts(term):
                if term.symbol in REDUCTIONS:
                    loops[part].add((rows.ready(term) - 1, users[term]))
                elif rows.varies(term):
                    loops[part] |= loops[term]
                if rows.varies(term) != rows.varies(part):
                    self._needed.add(part)

    def _has_slot(self, term: Term) -> bool:
        return term in self._homes or is_load(term)

    def _own_terms(self, root: Term) -> Iterator[Term]:
        """What the loop that computes `root` computes for it, and the slots and uniforms that it
        reads."""
        level = self._rows.level
        return terms.walk(
            root, stop=lambda t: t is not root and (self._has_slot(t) or not level(t))
        )

    def _computed(self, root: Term) -> list[Term]:
        own = (each for each in self._own_terms(root) if self._rows.level(each))
        return [each for each in own if each is root or not self._has_slot(each)]

    def _drop_cheap(self) -> None:
        stored = {each.value for each in self._roots}
        summed = defaultdict[Term, set[str]](set)
        for term in (each for each in self._order if each.symbol in REDUCTIONS):
            summed[term.parts[0]].add(term.symbol)
        for term in [t for t in self._order if t in self._homes and self._rows.varies(t)]:
            cost = sum(WORTH_KEEPING if costs_much(each) else 1 for each in self._computed(term))
            cost += sum(map(self._rows.varies, self._reads(term)))
            # A sum multiplies two slots itself.
            is_product = term.symbol == "*" and not term.is_integer and term not in stored
            is_product &= all(self._rows.varies(p) and self._has_slot(p) for p in term.parts)
            if (term not in self._needed and cost < WORTH_KEEPING) or (
                is_product and summed[term] <= {"sum", "mean"}
            ):
                del self._homes[term]

    def _functions_in(self, root: Term) -> list[Term]:
        return [each for each in self._computed(root) if each.symbol == "math" and costs_much(each)]

    def _split_nested(self) -> None:
        """A function whose result another waits for gets a loop of its own; see emit/fission.py."""
        split = 0
        for root in reversed(self._order):
            if root not in self._homes or not self._rows.varies(root):
                continue
            for outer in reversed(self._functions_in(root)):
                for inner in self._functions_in(outer)[:-1]:
                    if split < MOST_FISSIONS and "sqrt" not in (inner.label, outer.label):
                        self._homes[inner] = self._first_use(inner)
                        split += 1

    def _first_use(self, term: Term) -> int:
        roots = (each for each in self._homes if self._rows.varies(each))
        return min(self._homes[each] for each in roots if term in self._own_terms(each))

    def _reads(self, root: Term) -> list[Term]:
        own = self._own_terms(root)
        return [t for t in own if t is not root and self._rows.level(t) and self._has_slot(t)]

    def _loops(self) -> list[Step]:
        homes, users, depths = self._homes, self.plan.users, dict[Term, int]()
        computed = [t for t in self._order if t in homes and t.symbol not in REDUCTIONS]
        for term in computed:
            before = [each for each in self._reads(term) if homes.get(each) == homes[term]]
            waits = self._rows.varies(term) and self._functions_in(term)
            depths[term] = max(
                (depths.get(p, 0) + bool(waits and self._functions_in(p)) for p in before),
                default=0,
            )
        awaited = {each for term in computed for each in self._reads(term)}
        for term in (each for each in computed if each not in awaited):
            depths[term] = max(depths[each] for each in computed if homes[each] == homes[term])
        groups = defaultdict[tuple[int, int, int, int], list[Term]](list)
        for term in computed:
            groups[homes[term], depths[term], -users[term].bit_count(), users[term]].append(term)
        steps = []
        for (in_pass, _, _, its_users), writes in sorted(groups.items()):
            reads = dict.fromkeys(
                p for each in writes for p in self._reads(each) if p not in writes
            )
            steps.append(Step("compute", in_pass, its_users, tuple(reads), tuple(writes)))
        return steps

    def _make_steps(self) -> None:
        plan, rows = self.plan, self._rows
        steps = self._loops()
        final = next((each.writes for each in reversed(steps) if each.in_pass == self._last), ())
        for term in (each for each in self._order if each.symbol in REDUCTIONS):
            reads = term.parts if self._has_slot(term.parts[0]) else term.parts[0].parts
            steps.append(Step(term.symbol, rows.ready(term) - 1, plan.users[term], reads, (term,)))
        for root in self._roots:
            value, result = root.value, root.result
            in_pass = self._homes.get(value, 0)
            if root.comes_last:
                in_pass = self._last + root.is_per_row
            users = plan.users[value] if result is None else 1 << result
            kind = "fault" if result is None else "store"
            steps.append(Step(kind, in_pass, users, (value,), (), result or 0, value in final))
        plan.loads = [each for each in self._order if is_load(each)]
        for load in plan.loads:
            first = min(each.in_pass for each in steps if load in each.reads)
            in_pass = first if rows.varies(load) else 0
            steps.insert(0, Step("load", in_pass, plan.users[load], (), (load,)))
        plan.steps = sorted(steps, key=lambda step: step.in_pass)
        if self._are_separate and not plan.reductions:
            plan.steps = _one_result_at_a_time(plan.steps)
        plan.slots = plan.loads + [each for each in self._order if each in self._homes]

        parts = (p for t in self._order for p in t.parts if t.symbol != "rolled")
        uniforms = [each for each in parts if not rows.level(each) and not is_literal(each)]
        uniforms += [each.parts[1] for each in plan.loads if each.symbol == "rolled"]
        uniforms += [plan.fault] if plan.fault else []
        plan.uniforms = sorted(dict.fromkeys(uniforms), key=lambda t: t.is_integer or t.is_truth)


def _one_result_at_a_time(steps: list[Step]) -> list[Step]:
    """Loads each operand just before its first use, and stores each result at once. A thread then
    holds the operands of one gradient, and not those of all."""
    places: dict[Term, float] = {}
    for place, step in enumerate(steps):
        if step.kind == "compute":
            places |= {each: place - 0.5 for each in step.reads if each not in places}
            places |= dict.fromkeys(step.writes, place + 0.25)

    def key(place: int) -> tuple[int, float, int]:
        step = steps[place]
        is_moved = step.kind in ("load", "store")
        own = places[(*step.reads, *step.writes)[0]] if is_moved else place
        return step.in_pass, own, -step.users.bit_count()

    return [steps[each] for each in sorted(range(len(steps)), key=key)]


def dtype_of(slot: Term, rows: Rows) -> str:
    """By name, or "" for the compute type."""
    if slot.is_truth or not slot.is_integer:
        return "bool" * slot.is_truth
    if slot.symbol == "to":
        return str(slot.label)
    is_index = (slot.parts[0] if slot.symbol == "rolled" else slot).symbol == "index"
    return (
        "int32"
        if is_index or (ranges.is_narrow(slot) and rows.level(slot) is Level.ROW)
        else "int64"
    )
