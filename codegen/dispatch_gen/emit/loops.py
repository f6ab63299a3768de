"""A pointwise expression as functions of one element: in loops for the CPU, and in structs for
CUDA's templates."""

from dataclasses import dataclass

from ..model import terms
from ..model.fused import Fused
from ..model.lowering import Lowered
from ..model.operator import Pointwise
from ..model.spelling import free_name
from ..model.terms import Term
from ..model.variant import Variant
from ..read.schema import Argument
from . import fission, shortcuts, unswitching
from .expression import F32, F64, I64, VECTOR_MATH, Compute, calls_of, statements
from .text import block, call


@dataclass(frozen=True)
class Loop:
    name: str  # the member of dp_loops
    compute: Compute
    lowered: Lowered

    @property
    def integers(self) -> frozenset[str]:
        """The operands that it takes twice: in its compute type, and as integers."""
        return frozenset() if self.compute is I64 else self.lowered.integers

    @property
    def has_vector_math(self) -> bool:
        return bool(calls_of(self.lowered.value, VECTOR_MATH))


def loops_of(case: Pointwise) -> tuple[list[Loop], list[Loop]]:
    """Those that take every tensor in their compute type, and the mixed ones."""
    floats, integers, mixed = case.on_floats, case.on_integers, case.on_mixed
    plain = [Loop(each.name, each, floats) for each in (F32, F64) if floats]
    plain += [Loop(I64.name, I64, integers)] if integers else []
    return plain, [Loop(f"mixed_{each.name}", each, mixed) for each in (F32, F64) if mixed]


def has_vector_math(case: Pointwise) -> bool:
    return any(each.has_vector_math for group in loops_of(case) for each in group)


def static(variant: Variant, case: Pointwise | Fused, role: str) -> str:
    return variant.static(f"case{case.index}_{role}" if case.settings else role)


def bit_set(arguments: tuple[Argument, ...], chosen: frozenset[str]) -> int:
    return sum(1 << index for index, each in enumerate(arguments) if each.name in chosen)


def _names(variant: Variant, case: Pointwise) -> dict[str, str]:
    """In C, of the tensors and then the scalars."""
    return {a.name: variant.parameter_for(a.name).name for a in (*case.tensors, *case.scalars)}


def _integer_names(variant: Variant, case: Pointwise, loop: Loop) -> dict[str, str]:
    found: dict[str, str] = {}
    names = _names(variant, case)
    for argument in (each for each in names if each in loop.integers):
        found[argument] = free_name(
            f"{names[argument].rstrip('_')}_exact", [*names.values(), *found.values()]
        )
    return found


def _function(
    variant: Variant,
    case: Pointwise,
    loop: Loop,
    root: Term,
    opening: str,
    on_cpu: bool,
    buffers: tuple[Term, ...] = (),
) -> list[str]:
    """Of one element of each tensor, and then the scalars. If it reads integers, those follow, and
    then a bit for each operand that is one. On CUDA they are an array, with a place for each.
    On the CPU, a loop with vector math passes its `buffers` and its mode last."""
    names, compute, used = _names(variant, case), loop.compute, set(terms.walk(root))
    symbol = "integer" if compute is I64 else "operand"
    leaves = {terms.make(symbol, argument): name for argument, name in names.items()}
    taken = [f"{'DP_UNUSED ' * (t not in used)}{compute.c_type} {n}" for t, n in leaves.items()]
    if loop.integers:
        array, bits = variant.local("integers"), variant.local("are_integers")
        own = _integer_names(variant, case, loop)
        for index, argument in enumerate(names):
            if argument in own:
                spelt = own[argument] if on_cpu else f"{array}[{index}]"
                leaves[terms.make("integer", argument)] = spelt
                leaves[terms.make("is integer", argument)] = f"(({bits} & {1 << index:#x}) != 0)"
        exact = [f"int64_t {name}" for name in own.values()]
        exact = exact if on_cpu else [f"const int64_t *{array}"]
        taken += [f"DP_UNUSED {each}" for each in (*exact, f"uint32_t {bits}")]
    for each in buffers:
        leaves[each] = variant.local(str(each.label))
        taken.append(f"{'DP_UNUSED ' * (each not in used)}{compute.c_type} {leaves[each]}")
    mode = variant.local("mode") if on_cpu and loop.has_vector_math else ""
    if mode:
        taken.append(f"DP_UNUSED dp_math_mode {mode}")
        leaves |= {term: f"{term.label}_{compute.name}" for term in shortcuts.LIMITS.values()}
    qualifiers = "DP_INLINE" if on_cpu else "static __device__"
    returned = "bool" if root.is_truth else compute.c_type
    head = f"{qualifiers} {returned} {call(opening, *taken)}"
    return block(head, statements(root, compute, leaves, mode))


def _branches(variant: Variant, case: Pointwise, loop: Loop) -> dict[str, unswitching.Branch]:
    """By the name of the function that computes an element."""
    name = static(variant, case, loop.name)
    found = unswitching.branches(loop.lowered.value, frozenset(each.name for each in case.tensors))
    return {f"{name}_{n}" if each.condition else name: each for n, each in enumerate(found)}


def _passes(name: str, value: Term) -> dict[str, fission.Pass]:
    """By the name of the function that computes an element. A loop with a shortcut is not split."""
    *earlier, last = [fission.Pass(value, ())] if shortcuts.find(value) else fission.passes(value)
    return {f"{name}_pass{n}": each for n, each in enumerate(earlier)} | {name: last}


def _loop(variant: Variant, case: Pointwise, loop: Loop) -> list[str]:
    c_type, name = loop.compute.c_type, static(variant, case, f"loop_{loop.name}")
    output = "uint8_t" if case.value.is_truth else c_type
    count, data, uniforms, out, i, bits, faults = map(
        variant.local, ("count", "data", "uniforms", "out", "i", "are_integers", "faults")
    )
    names, own = _names(variant, case), _integer_names(variant, case, loop)
    lines = [f"{output} *{out} = ({output} *){data}[0];"]
    passed, exact = list[str](), list[str]()
    for index, tensor in enumerate((each.name for each in case.tensors), start=1):
        lines.append(f"const {c_type} *{names[tensor]} = (const {c_type} *){data}[{index}];")
        passed.append(f"{names[tensor]}[{i}]")
        if tensor in own:
            place = f"{data}[{len(case.tensors) + index}]"
            lines.append(f"const int64_t *{own[tensor]} = (const int64_t *){place};")
            exact.append(f"{own[tensor]}[{i}]")
    for index, scalar in enumerate(each.name for each in case.scalars):
        value = f"{uniforms}->scalars[{index}].{loop.compute.name}"
        lines.append(f"const {c_type} {names[scalar]} = {value};")
        passed.append(names[scalar])
        if scalar in own:
            lines.append(f"const int64_t {own[scalar]} = {uniforms}->integers[{index}];")
            exact.append(own[scalar])
    if own:
        lines.append(f"const uint32_t {bits} = {uniforms}->are_integers;")
        passed += [*exact, bits]

    header = f"for (int64_t {i} = 0; {i} < {count}; {i}++)"
    mode = [variant.local("mode")] * loop.has_vector_math
    if loop.lowered.fault:  # first, since the output may be an input
        fault = call(static(variant, case, f"{loop.name}_divides_by_zero"), *passed, *mode)
        lines += [
            f"int {faults} = 0;",
            f"{header} {faults} |= {fault};",
            f"if ({faults}) dp_note_division_by_zero({uniforms});",
        ]
    for element, branch in _branches(variant, case, loop).items():
        body = ["#pragma omp simd", f"{header} {out}[{i}] = {call(element, *passed, *mode)};"]
        if shortcut := shortcuts.find(branch.value):
            body = shortcuts.loop(variant, loop.compute, shortcut, element, passed)
        elif len(passes := _passes(element, branch.value)) > 1:
            body = fission.loop(variant, loop.compute, list(passes), passed)
        if branch.condition:
            unread = ["0" if each.endswith(f"[{i}]") else each for each in passed]
            body = block(f"if ({call(f'{element}_applies', *unread, *mode)})", [*body, "return;"])
        lines += body
    is_read = bool(case.scalars or own or loop.lowered.fault)
    taken = [
        f"int64_t {count}",
        f"char *const *{data}",
        f"{'DP_UNUSED ' * (not is_read)}const dp_uniforms *{uniforms}",
        *(f"dp_math_mode {each}" for each in mode),
    ]
    variants = "DP_MATH_LOOP_VARIANTS" if mode else "DP_LOOP_VARIANTS"
    return [*block(f"DP_INLINE void {call(name, *taken)}", lines), f"{variants}({name});"]


def cpu_loops(variant: Variant, case: Pointwise) -> list[list[str]]:
    sections, fields = [], []
    for loop in (each for group in loops_of(case) for each in group):
        roots = {static(variant, case, f"{loop.name}_divides_by_zero"): loop.lowered.fault}
        for name, branch in _branches(variant, case, loop).items():
            shortcut = shortcuts.find(branch.value)
            roots[f"{name}_applies"] = branch.condition
            roots[f"{name}_is_large"] = shortcut.is_large if shortcut else None
            for function, each in _passes(name, branch.value).items():
                sections.append(
                    _function(
                        variant, case, loop, each.value, function, on_cpu=True, buffers=each.buffers
                    )
                )
        for function, root in roots.items():
            if root:
                sections.append(_function(variant, case, loop, root, function, on_cpu=True))
        sections.append(_loop(variant, case, loop))
        fields.append(f".{loop.name} = {static(variant, case, f'loop_{loop.name}')}_variants,")
    fields += [".gives_bool = true,"] * case.value.is_truth
    name = static(variant, case, "loops")
    return [*sections, block(f"static const dp_loops {name} =", fields, "};")]


def cuda_struct(variant: Variant, case: Pointwise, name: str, loops: list[Loop]) -> list[str]:
    """What <libdispatch/internal/pointwise.cuh> calls an expression."""
    counts = f"tensor_count = {len(case.tensors)}, scalar_count = {len(case.scalars)}"
    takes_integers = any(each.compute is I64 for each in loops)
    members = [
        f"static constexpr int {counts};",
        f"static constexpr bool takes_integers = {str(takes_integers).lower()};",
    ]
    if conditions := bit_set(case.tensors, case.conditions):
        members.append(f"static constexpr uint32_t conditions = {conditions:#x};")
    if any(each.integers for each in loops):
        members.append("static constexpr bool reads_integers = true;")
    if dividing := [each.compute.name.upper() for each in loops if each.lowered.fault]:
        dtypes = " | ".join(f"DP_DTYPE_BIT(DP_{each})" for each in dividing)
        members.append(f"static constexpr dp_dtypes dividing = {dtypes};")
    for loop in loops:
        roots = {"apply": loop.lowered.value, "divides_by_zero": loop.lowered.fault}
        for function, root in roots.items():
            if root:
                members += ["", *_function(variant, case, loop, root, function, on_cpu=False)]
    return block(f"struct {name}", members, "};")
