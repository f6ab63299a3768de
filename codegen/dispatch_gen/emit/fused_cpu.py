"""The CPU's loop for each step of a fused plan that computes; see Note [Passes]."""

from ..model import terms
from ..model.schedule import Step
from ..model.terms import Term
from . import shortcuts, unswitching
from .expression import Compute, definitions
from .steps import Spelling, value_type
from .text import block


def loop_body(spelling: Spelling, step: Step, compute: Compute) -> list[str]:
    """Of a function of `tile`, `uniforms` and `mode`."""
    return _Loop(spelling, step, compute).lines()


class _Loop:
    def __init__(self, spelling: Spelling, step: Step, compute: Compute) -> None:
        self._spelling, self._step, self._compute = spelling, step, compute
        self._plan, self._names = spelling.plan, spelling.names
        self._inputs = spelling.inputs_of(step)
        self._elements = [each for each in self._inputs if self._plan.rows.varies(each)]
        self._leaves = {spelling.leaf(each): self._names[each] for each in self._inputs}
        self._leaves |= {t: f"{t.label}_{compute.name}" for t in shortcuts.LIMITS.values()}

    def lines(self) -> list[str]:
        plan, step, names = self._plan, self._step, self._names
        uniforms = [each for each in self._inputs if each in plan.uniforms]
        slots = [each for each in (*self._inputs, *step.writes) if each not in uniforms]
        lines = [self._spelling.uniform(each, self._compute, "uniforms") for each in uniforms]
        lines.append(
            "const int64_t rows = tile->rows"
            + ", columns = tile->columns" * (step.in_pass % 2)
            + ";"
        )
        body = []
        for slot in slots:
            number, name = plan.slots.index(slot), names[slot]
            pointer = f"{'const ' * (slot not in step.writes)}{self._stored_type(slot)} *"
            lines.append(f"char *const {name}__rows = tile->data[{number}];")
            lines.append(f"const int64_t {name}__pitch = tile->pitches[{number}];")
            body.append(f"{pointer}{name}__row = ({pointer})({name}__rows + row * {name}__pitch);")
        per_row = [each for each in slots if each in self._inputs and each not in self._elements]
        body += [self._load(each, "0") for each in per_row]
        value = self._spelling.value_of(step)
        body += self._columns(value) if step.in_pass % 2 else self._assign(value, "0", "mode")
        return [*lines, *block("for (int64_t row = 0; row < rows; row++)", body)]

    def _stored_type(self, slot: Term) -> str:
        dtype = self._spelling.dtype(slot)
        return {"": self._compute.c_type, "bool": "uint8_t"}.get(dtype, f"{dtype}_t")

    def _load(self, slot: Term, column: str) -> str:
        name = self._names[slot]
        return f"const {value_type(slot, self._compute)} {name} = {name}__row[{column}];"

    def _define(self, value: Term, mode: str) -> tuple[list[str], list[str]]:
        """Every load comes before any store, since a result may be an input."""
        used = set(terms.walk(value))
        loads = [self._load(t, "i") for t in self._elements if self._spelling.leaf(t) in used]
        taken = list(self._names.values())
        lines, texts = definitions(value.parts, self._compute, self._leaves, mode, taken)
        return loads + lines, texts

    def _assign(self, value: Term, column: str, mode: str) -> list[str]:
        lines, texts = self._define(value, mode)
        for slot, text in zip(self._step.writes, texts, strict=True):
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

    def _branch(self, value: Term) -> list[str]:
        header = "for (int64_t i = 0; i < columns; i++)"
        plain = ["#pragma omp simd", *block(header, self._assign(value, "i", "mode"))]
        shortcut = shortcuts.find(value)
        if not shortcut or (shortcut.kind != "angle" and self._compute.name != "f32"):
            return plain
        small = f"mode | DP_MATH_SMALL_{shortcut.kind.upper()}S"
        search, (is_large,) = self._define(terms.group(shortcut.is_large), small)
        attempt = [
            "int has_large = 0;",
            "#pragma omp simd reduction(| : has_large)",
            *block(header, [*search, f"has_large |= {is_large};"]),
            *block(
                "if (!has_large)",
                ["#pragma omp simd", *block(header, self._assign(value, "i", small)), "continue;"],
            ),
        ]
        if shortcut.kind == "angle":  # and without its shortcut the loop does not vectorise
            return block("", [*attempt, *plain[1:]])
        return [*block("if (mode & DP_MATH_FMA)", attempt), *plain]
