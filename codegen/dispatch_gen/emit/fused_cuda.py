"""A fused plan as a struct that <libdispatch/internal/fused.cuh> runs; see Note [Passes]."""

from itertools import groupby

from ..model import terms
from ..model.fused import Fused
from ..model.schedule import Step
from ..model.terms import REDUCTIONS, Term
from ..model.variant import Variant
from .expression import F32, F64, Compute, definitions
from .loops import static
from .pointwise import cuda_symbol
from .steps import Spelling, value_type
from .text import block, call

_CHUNKS = "for (team.begin({}); team.has_chunk(); team.advance())"


def kernel(variant: Variant, cases: tuple[Fused, ...]) -> list[list[str]]:
    sections, launches = [], []
    for case in (each for each in cases if each.results):
        for kind, plan in case.plans.items():
            for compute in (F64,) if case.needs_float64 else (F32, F64):
                name = (
                    f"{variant.namespace.prefix}_{static(variant, case, f'{kind}_{compute.name}')}"
                )
                program = _Program(Spelling(variant, case, plan), compute)
                sections.append(program.struct(name, is_tuned=(kind, compute) == ("plain", F32)))
                tests = [f"call->op->case_index == {case.index}"] * bool(cases[1:])
                tests += [f"call->plan == call->op->{kind}"] * (len(case.plans) > 1)
                tests.append(f"call->compute == DP_{compute.name.upper()}")
                launches.append((" && ".join(tests), f"return dp_gpu::launch_fused<{name}>(call);"))
    body = [*(f"if ({test}) {launch}" for test, launch in launches[:-1]), launches[-1][1]]
    opening = f'extern "C" DP_HIDDEN dp_status {cuda_symbol(variant)}(dp_fused_call *call)'
    return [*sections, block(opening, body)]


class _Program:
    def __init__(self, spelling: Spelling, compute: Compute) -> None:
        self._spelling, self._compute = spelling, compute
        self._plan, self._names = spelling.plan, spelling.names
        self._varies = spelling.plan.rows.varies

    def struct(self, name: str, is_tuned: bool) -> list[str]:
        plan, case = self._plan, self._spelling.case
        passes = sorted({each.in_pass for each in plan.steps})
        counts = {
            "load_count": len(plan.loads),
            "element_load_count": sum(
                each.symbol != "index" and self._varies(each) for each in plan.loads
            ),
            "result_count": len(case.results),
            "uniform_count": len(plan.uniforms),
            "total_count": len(plan.reductions),
            "last_pass": passes[-1],
            "truths": sum(each.value.is_truth << i for i, each in enumerate(case.results)),
        }
        flags = {"is_tuned": is_tuned, "is_gradient": case.is_gradient}
        truths = [f"{name} = {str(value).lower()}" for name, value in flags.items()]
        fields = [f"{self._type(t)} {self._names[t]};" for t in plan.slots if self._varies(t)]
        computing = [each for each in plan.steps if each.kind == "compute"]
        used = {term for each in computing for term in self._spelling.inputs_of(each)}
        run = [
            self._spelling.uniform(t, self._compute, "team.uniforms()")
            for t in plan.uniforms
            if t in used
        ]
        run += [f"{self._type(t)} {self._names[t]} = 0;" for t in plan.slots if not self._varies(t)]
        for step in (each for each in computing if each.in_pass % 2):
            opening = f"const auto step__{plan.steps.index(step)} = [&](element &e)"
            run += block(opening, self._statements(step), "};")
        run += ["dp_gpu::chunk<Team, element> chunk(team);"] * any(each % 2 for each in passes)
        for number in passes:
            run += ["", *(self._element_pass(number) if number % 2 else self._row_pass(number))]
        members = [
            f"using real = {self._compute.c_type};",
            f"static constexpr int {', '.join(f'{k} = {v}' for k, v in counts.items())};",
            f"static constexpr bool {', '.join(truths)};",
            "",
            *block("struct element", fields, "};"),
            "",
            *block(
                "template <typename Team> static __device__ __forceinline__ void run(Team &team)",
                run,
            ),
        ]
        return block(f"struct {name}", members, "};")

    def _type(self, slot: Term) -> str:
        dtype = self._spelling.dtype(slot)
        return "int32_t" if dtype not in ("", "bool", "int64") else value_type(slot, self._compute)

    def _place(self, slot: Term) -> str:
        return f"{'e.' * self._varies(slot)}{self._names[slot]}"

    def _member(self, slot: Term) -> str:
        return f"&element::{self._names[slot]}"

    def _statements(self, step: Step) -> list[str]:
        spelling, leaves = self._spelling, {}
        for each in spelling.inputs_of(step):
            is_narrow = each in self._plan.slots and self._type(each) == "int32_t"
            place = self._place(each)
            leaves[spelling.leaf(each)] = f"int64_t({place})" if is_narrow else place
        value = spelling.value_of(step)
        if any(s.kind in ("amax", "amin") for s in self._plan.steps):
            value = terms.rewrite(value, _without_contraction)
        taken = list(self._names.values())
        lines, texts = definitions(value.parts, self._compute, leaves, "", taken)
        for slot, text in zip(step.writes, texts, strict=True):
            text = f"int32_t({text})" if self._type(slot) == "int32_t" else text
            lines.append(f"{self._place(slot)} = {text};")
        return lines

    def _steps_of(self, number: int) -> list[Step]:
        return [each for each in self._plan.steps if each.in_pass == number]

    def _row_pass(self, number: int) -> list[str]:
        lines = []
        for step in self._steps_of(number):
            if step.kind == "compute":
                lines += block("", self._statements(step))
            elif step.kind == "load":
                slot = step.writes[0]
                reader = "index_of_row" if slot.symbol == "index" else "load_of_row"
                lines.append(f"team.{reader}({self._plan.slots.index(slot)}, {self._names[slot]});")
            elif step.kind == "store":
                lines.append(f"team.store_of_row({step.result}, {self._names[step.reads[0]]});")
            else:
                lines.append(
                    f"if (team.is_last_launch() && {self._names[step.reads[0]]}) team.fault();"
                )
        return lines

    def _fetch(self, step: Step) -> str:
        slot = step.writes[0]
        leaf = slot.parts[0] if slot.symbol == "rolled" else slot
        function = {"index": "index", "uniform": "draw"}.get(leaf.symbol, "fetch")
        arguments = [str(self._plan.slots.index(slot)), self._member(slot)]
        arguments += [str(slot is not leaf).lower(), *[str(leaf.label)] * (function == "draw")]
        return f"chunk.{call(function, *arguments)};"

    def _run(self, step: Step) -> list[str]:
        """A load has been fetched."""
        plan, slot = self._plan, (step.reads or step.writes)[0]
        if step.kind == "load":
            is_tensor = (slot.parts[0] if slot.parts else slot).symbol == "operand"
            widen = f"chunk.widen({plan.slots.index(slot)}, {self._member(slot)});"
            return [widen] * is_tensor
        if step.kind == "compute":
            return [f"chunk.each(step__{plan.steps.index(step)});"]
        members = map(self._member, step.reads)
        if step.kind in REDUCTIONS:
            return [f"chunk.{call('reduce', self._total(step), *members)};"]
        if step.kind == "fault":
            return [f"chunk.{call('check_divisors', *members)};"]
        return [f"chunk.{call('store', str(step.result), *members)};"]

    def _total(self, step: Step) -> str:
        return f"total__{self._plan.reductions.index(step)}"

    def _earlier(self, number: int) -> list[Step]:
        """The steps of earlier passes that a pass must repeat, unless the row is in registers."""
        needed = {slot for each in self._steps_of(number) for slot in each.reads}
        earlier: list[Step] = []
        for step in reversed(self._plan.steps):
            is_element = step.in_pass % 2 and step.kind in ("load", "compute")
            if is_element and step.in_pass < number and not needed.isdisjoint(step.writes):
                needed.update(step.reads)
                earlier.insert(0, step)
        return earlier

    def _by_result(self, steps: list[Step]) -> list[str]:
        """What only one gradient needs is skipped unless that one is wanted."""
        lines = []
        for users, adjacent in groupby(steps, key=lambda step: step.users):
            group = list(adjacent)
            own = [self._fetch(each) for each in group if each.kind == "load"]
            own += [line for each in group for line in self._run(each)]
            lines += block(f"if (team.wants({users:#x}))", own) if users.bit_count() == 1 else own
        return lines

    def _element_pass(self, number: int) -> list[str]:
        """All loads are issued before the first is awaited."""
        steps, earlier = self._steps_of(number), self._earlier(number)
        loads = [each for each in self._plan.steps if each.kind == "load" and each.in_pass % 2]
        is_first = number == min(each.in_pass for each in self._plan.steps if each.in_pass % 2)
        if self._spelling.case.is_gradient and not self._plan.reductions:
            return block(_CHUNKS.format(number), self._by_result(steps))
        head = [self._fetch(each) for each in steps if each.kind == "load"]
        if is_first:
            later = [self._fetch(each) for each in loads if each.in_pass > number]
            head += block("if constexpr (Team::is_resident)", later) * bool(later)
        else:
            head += [self._fetch(each) for each in earlier if each.kind == "load"]
            head += [line for each in earlier for line in self._run(each)]
            head = block("if constexpr (!Team::is_resident)", head)
        body = head + [line for each in steps for line in self._run(each)]
        reductions, lines = [each for each in steps if each.kind in REDUCTIONS], []
        for step in reductions:
            kind = f"{self._type(step.writes[0])}, DP_STEP_{step.kind.upper()}"
            lines.append(
                f"dp_gpu::total<{kind}, {self._plan.reductions.index(step)}> {self._total(step)};"
            )
        lines += block(_CHUNKS.format(number), body)
        if reductions:
            lines.append(f"team.{call('reduce', str(number), *map(self._total, reductions))};")
        return lines + [f"{self._names[s.writes[0]]} = {self._total(s)}.value;" for s in reductions]


def _without_contraction(term: Term, parts: tuple[Term, ...]) -> Term | None:
    """An element must round as it did on its way into amax. Otherwise `z - amax(z)` could be far
    above 0, and the gradient would not find the element."""
    is_product = term.symbol == "*" and not term.is_integer
    return terms.unbounded("exact product", "", parts) if is_product else None
