"""The CPU's loop for each step of a fused plan that computes; see Note [Passes]."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..model import terms
from ..model.loop_fusion import is_column
from ..model.schedule import Step
from ..model.terms import REDUCTIONS, Term
from . import shortcuts, unswitching
from .expression import F32, Compute, definitions
from .steps import Spelling, value_type
from .text import block

_COLUMNS = "for (int i = 0; i < columns; i++)"
_LANES = "for (int lane = 0; lane < DP_LANES; lane++)"


def loop_body(spelling: Spelling, step: Step, compute: Compute) -> list[str]:
    return _Loop(spelling, step, compute).lines()


def function(name: str, step: Step, body: Iterable[str]) -> list[str]:
    """It defines the array of `name`'s variants too. A row's own values are computed one at a time,
    with the C library's functions, and so need no variant for each instruction set."""
    taken = "const dp_fused_tile *tile, DP_UNUSED const dp_number *uniforms"
    if step.in_pass % 2 == 0:
        return [*block(f"static void {name}({taken})", body), f"DP_ONE_STEP_VARIANT({name});"]
    opening = f"DP_INLINE void {name}({taken}, DP_UNUSED dp_math_mode mode)"
    return [*block(opening, body), f"DP_STEP_VARIANTS({name});"]


@dataclass(frozen=True)
class _Total:
    """A reduction's value so far, as in <libdispatch/internal/fused/lanes.h>."""

    reduction: Term
    name: str
    compute: Compute

    @property
    def _is_sum(self) -> bool:
        return self.reduction.symbol in ("sum", "mean")

    @property
    def _kind(self) -> str:
        if self.reduction.parts[0].is_integer:
            return "u64"
        return "f64" if self._is_sum else "u32" if self.compute is F32 else "u64"

    @property
    def c_type(self) -> str:
        return {"f64": "double", "u32": "uint32_t", "u64": "uint64_t"}[self._kind]

    @property
    def into_lanes(self) -> str:
        function = f"dp_{'add' if self._is_sum else 'raise'}_lanes_{self._kind}"
        return f"{function}({self.name}__lanes, {self.name}__terms);"

    @property
    def of_lanes(self) -> str:
        return f"dp_{'sum' if self._is_sum else 'greatest'}_of_{self._kind}({self.name}__lanes)"

    def into_tile(self, index: str) -> str:
        total = f"tile->totals[{index}]"
        if self._kind == "f64":
            return f"{total}.f64 += {self.name};"
        merged = (
            f"{total}.i64 + {self.name}"
            if self._is_sum
            else f"dp_greater_u64({total}.i64, {self.name})"
        )
        return f"{total}.i64 = (int64_t)({merged});"

    def term(self, value: str) -> str:
        is_integer = self.reduction.parts[0].is_integer
        if self._is_sum:
            return f"(uint64_t)({value})" if is_integer else value
        if self.reduction.symbol == "amin":
            value = f"{'~(int64_t)' if is_integer else '-'}({value})"
        return f"dp_key_of_{'i64' if is_integer else self.compute.name}({value})"

    def take(self, term: str) -> str:
        if self._is_sum:
            return f"{self.name} += {term};"
        return f"{self.name} = dp_greater_{self._kind}({self.name}, {term});"


class _Loop:
    def __init__(self, spelling: Spelling, step: Step, compute: Compute) -> None:
        self._spelling, self._step, self._compute = spelling, step, compute
        self._plan, self._names = spelling.plan, spelling.names
        self._inputs = spelling.inputs_of(step)
        self._elements = [each for each in self._inputs if self._plan.rows.varies(each)]
        self._leaves = {spelling.leaf(each): self._names[each] for each in self._inputs}
        self._leaves |= {t: f"{t.label}_{compute.name}" for t in shortcuts.LIMITS.values()}
        totals = (each for each in step.writes if each.symbol in REDUCTIONS)
        self._totals = {each: _Total(each, self._names[each], compute) for each in totals}

    def lines(self) -> list[str]:
        plan, step, names = self._plan, self._step, self._names
        uniforms = [each for each in self._inputs if each in plan.uniforms]
        slots = [
            each
            for each in (*self._inputs, *step.writes)
            if each not in uniforms and each not in self._totals and not is_column(each, plan.rows)
        ]
        lines = [self._spelling.uniform(each, self._compute, "uniforms") for each in uniforms]
        lines.append(
            f"const int rows = tile->rows{', columns = tile->columns' * (step.in_pass % 2)};"
        )
        if any(is_column(each, plan.rows) for each in self._inputs):
            lines.append("const int32_t first = (int32_t)tile->column;")
        body = []
        for slot in slots:
            number, name = plan.slots.index(slot), names[slot]
            pointer = f"{'const ' * (slot not in step.writes)}{self._stored_type(slot)} *"
            lines.append(f"char *{name}__next = tile->data[{number}];")
            lines.append(f"const int64_t {name}__pitch = tile->pitches[{number}];")
            body.append(f"{pointer}{name}__row = ({pointer}){name}__next;")
            body.append(f"{name}__next += {name}__pitch;")
        per_row = [each for each in slots if each in self._inputs and each not in self._elements]
        body += [self._load(each, "0") for each in per_row]
        value = self._spelling.value_of(step)
        body += self._columns(value) if step.in_pass % 2 else self._assign(value, "0", "")
        return [*lines, *block("for (int row = 0; row < rows; row++)", body)]

    def _stored_type(self, slot: Term) -> str:
        dtype = self._spelling.dtype(slot)
        return {"": self._compute.c_type, "bool": "uint8_t"}.get(dtype, f"{dtype}_t")

    def _load(self, slot: Term, column: str) -> str:
        name = self._names[slot]
        value = "first + i" if is_column(slot, self._plan.rows) else f"{name}__row[{column}]"
        cast = "(int64_t)" * (self._spelling.dtype(slot) == "int8")
        return f"const {value_type(slot, self._compute)} {name} = {cast}{value};"

    def _define(self, value: Term, mode: str) -> tuple[list[str], list[str]]:
        """Every load comes before any store, since a result may be an input."""
        used = set(terms.walk(value))
        loads = [self._load(t, "i") for t in self._elements if self._spelling.leaf(t) in used]
        taken = list(self._names.values())
        lines, texts = definitions(value.parts, self._compute, self._leaves, mode, taken)
        return loads + lines, texts

    def _assign(self, value: Term, column: str, mode: str, in_lanes: bool = False) -> list[str]:
        lines, texts = self._define(value, mode)
        for slot, text in zip(self._step.writes, texts, strict=True):
            if total := self._totals.get(slot):
                term = total.term(text)
                lines.append(
                    f"{total.name}__terms[lane] = {term};" if in_lanes else total.take(term)
                )
                continue
            is_narrowed = self._spelling.dtype(slot) not in ("", "bool", "int64")
            text = f"({self._stored_type(slot)})({text})" if is_narrowed else text
            lines.append(f"{self._names[slot]}__row[{column}] = {text};")
        return lines

    def _columns(self, value: Term) -> list[str]:
        varying, lines = frozenset(self._names[each] for each in self._elements), list[str]()
        for branch in unswitching.branches(value, varying, always_masks=True):
            body = self._branch(branch.value)
            if branch.condition:
                before, (test,) = self._define(terms.group(branch.condition), "mode")
                body = block("", [*before, *block(f"if ({test})", [*body, "continue;"])])
            lines += body
        return lines

    def _reduce(self, value: Term) -> list[str]:
        """Whole vectors go to the lanes, and the columns that are left over to their total."""
        totals, order = self._totals.values(), [each.writes[0] for each in self._plan.reductions]
        vector = ["const int i = start + lane;", *self._assign(value, "i", "mode", in_lanes=True)]
        whole = [
            *(
                f"{each.c_type} {each.name}__lanes[DP_LANES], {each.name}__terms[DP_LANES];"
                for each in totals
            ),
            "DP_SIMD_LANES",
            *block(_LANES, [f"{each.name}__lanes[lane] = 0;" for each in totals]),
            *block(
                "for (int start = 0; start < columns - DP_LANES + 1; start += DP_LANES)",
                ["DP_SIMD_LANES", *block(_LANES, vector), *(each.into_lanes for each in totals)],
            ),
            *(f"{each.name} = {each.of_lanes};" for each in totals),
        ]
        rest = "for (int i = columns & -DP_LANES; i < columns; i++)"
        return [
            *(f"{each.c_type} {each.name} = 0;" for each in totals),
            *block("if (columns >= DP_LANES)", whole),
            "DP_SCALAR_LOOP",
            *block(rest, self._assign(value, "i", "mode")),
            *(t.into_tile(f"{order.index(t.reduction)} * rows + row") for t in totals),
        ]

    def _branch(self, value: Term) -> list[str]:
        if self._totals:
            return self._reduce(value)
        plain = ["#pragma omp simd", *block(_COLUMNS, self._assign(value, "i", "mode"))]
        shortcut = shortcuts.find(value)
        if not shortcut or (shortcut.kind != "angle" and self._compute is not F32):
            return plain
        small = f"mode | DP_MATH_SMALL_{shortcut.kind.upper()}S"
        search, (is_large,) = self._define(terms.group(shortcut.is_large), small)
        attempt = [
            "int has_large = 0;",
            "#pragma omp simd reduction(| : has_large)",
            *block(_COLUMNS, [*search, f"has_large |= {is_large};"]),
            *block(
                "if (!has_large)",
                [
                    "#pragma omp simd",
                    *block(_COLUMNS, self._assign(value, "i", small)),
                    "continue;",
                ],
            ),
        ]
        if shortcut.kind == "angle":  # and without its shortcut the loop does not vectorise
            return block("", [*attempt, *plain[1:]])
        return [*block("if (mode & DP_MATH_FMA)", attempt), *plain]
