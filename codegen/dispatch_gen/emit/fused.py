"""The tables that describe a fused entry to its engine; see Note [Passes]."""

from collections.abc import Iterable, Sequence

from ..model import terms
from ..model.c_types import DTYPES
from ..model.fused import Fused, Result
from ..model.loop_fusion import fuse_loops
from ..model.schedule import Plan, Step, is_load
from ..model.spelling import c_string
from ..model.terms import REDUCTIONS, Term
from ..model.variant import Variant
from ..read.entries import FLOATS, INTEGERS
from . import fused_cpu
from .expression import F32, F64, definitions
from .loops import static
from .pointwise import dtype_set
from .steps import Spelling
from .text import block, table

SOURCES = {"index": "DP_FROM_INDEX", "uniform": "DP_FROM_RANDOM"}


def bits(names: Sequence[str], chosen: Iterable[object]) -> int:
    wanted = set(chosen)
    return sum(1 << index for index, name in enumerate(names) if name in wanted)


def _fields(**values: str | int | bool) -> list[str]:
    """Those that are not 0. A mask is given as text."""
    spelt = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in values.items() if v}
    return [f".{name} = {value}" for name, value in spelt.items() if value != "0x0"]


def _initialiser(**values: str | int | bool) -> str:
    return f"{{{', '.join(_fields(**values)) or '0'}}}"


def description(variant: Variant, case: Fused, has_check: bool, on_cpu: bool) -> list[list[str]]:
    sections: list[list[str]] = []
    loops: dict[tuple[str, ...], str] = {}  # plans share the loops that are the same
    plans = case.plans if case.results else {}
    for kind, plan in plans.items():
        spelling = Spelling(variant, case, fuse_loops(plan), on_cpu=True)
        sections += _plan(spelling, kind, loops if on_cpu else None)
    scalars = [each.name for each in case.scalars]
    names = ", ".join(map(c_string, (*case.tensors, *scalars)))
    results = [_result(case, index, each) for index, each in enumerate(case.results)]
    if results:
        sections.append(
            table(f"static const dp_fused_result {static(variant, case, 'each')}[]", results)
        )
    meetings = [f"{bits(case.tensors, each):#x}" for each in case.meetings]
    numbers = [each.name for each in case.scalars if each.type.kind == "Scalar"]
    fields = _fields(
        name=c_string(variant.name),
        case_index=case.index,
        tensor_count=len(case.tensors),
        scalar_count=len(scalars),
        result_count=len(results),
        names=f"(const char *const[]){{{names}}}",
        results=static(variant, case, "each") * bool(results),
        accepted=dtype_set(case.dtypes),
        conditions=hex(bits(case.tensors, case.conditions)),
        integer_tensors=hex(bits(case.tensors, case.typing.always)),
        integer_scalars=hex(bits(scalars, case.typing.always.intersection(numbers))),
        dims=f"(const int[]){{{', '.join(map(str, case.dims))}}}" * bool(case.dims),
        dim_count=len(case.dims),
        draw_count=case.draw_count,
        is_rowwise=case.rows.is_rowwise,
        needs_float64=case.needs_float64,
        has_check=has_check,
        takes_empty_rows=case.takes_empty_rows,
        **{kind: f"&{static(variant, case, f'{kind}_plan')}" for kind in plans},
        meetings=f"(const uint32_t[]){{{', '.join(meetings)}}}" * bool(meetings),
        meeting_count=len(meetings),
    )
    return [*sections, table(f"static const dp_fused {static(variant, case, 'fused')}", fields)]


def _result(case: Fused, index: int, result: Result) -> str:
    leaves, scalars = case.varies_with(result), [each.name for each in case.scalars]
    dims = (int(each.label) for each in leaves or () if each.symbol == "index")
    fields: dict[str, str | int | bool] = {}
    if case.is_gradient:
        fields = {
            "twin": case.twin_of(result),
            "reads": hex(bits(case.tensors, case.reads(result))),
        }
    else:
        promotion = case.promotion_of(index)
        numbers = {each.name for each in case.scalars if each.type.kind == "Scalar"}
        fields = {
            "tensors": hex(bits(case.tensors, promotion.operands)),
            "scalars": hex(bits(scalars, promotion.operands - case.coefficients)),
            "coefficients": hex(bits(scalars, promotion.operands & case.coefficients & numbers)),
            "cast": _promoted(promotion.casts),
            "number": "DP_I64" * promotion.has_integer,
            "needs_floats": promotion.needs_floats,
        }
    return _initialiser(
        name=c_string(result.name),
        tensor=str(case.tensors.index(result.tensor) if result.tensor else -1),
        **fields,
        varies=leaves is None,
        is_per_row=result.is_per_row,
        varies_with_tensors=hex(bits(case.tensors, (each.label for each in leaves or ()))),
        varies_with_dims=hex(sum(1 << each for each in dims if each >= 0)),
    )


def _promoted(dtypes: frozenset[str]) -> str:
    wider = {"int16": {"uint8", "int8"}, "float32": {"float16", "bfloat16"}}
    dtypes |= {dtype for dtype, pair in wider.items() if pair <= dtypes}
    return next((DTYPES[each] for each in reversed((*INTEGERS, *FLOATS)) if each in dtypes), "")


def _plan(
    spelling: Spelling, kind: str, loops: dict[tuple[str, ...], str] | None
) -> list[list[str]]:
    plan, case = spelling.plan, spelling.case

    def name(role: str) -> str:
        return static(spelling.variant, case, f"{kind}_{role}")

    sections, steps = [_prepare(spelling, name("prepare"))] * bool(plan.uniforms), []
    for number, step in enumerate(plan.steps):
        functions = {}
        for compute in (F64,) if case.needs_float64 else (F32, F64):
            if step.kind == "compute" and loops is not None:
                body = tuple(fused_cpu.loop_body(spelling, step, compute))
                if body not in loops:
                    loops[body] = name(f"step{number}_{compute.name}")
                    sections.append(fused_cpu.function(loops[body], step, body))
                functions[compute.name] = f"{loops[body]}_variants"
        steps.append(_step(plan, step, functions))
    slots = [_slot(spelling, each) for each in plan.slots]
    fields = _fields(
        prepare=name("prepare") * bool(plan.uniforms),
        slots=name("slots"),
        steps=name("steps"),
        real_count=sum(not (each.is_integer or each.is_truth) for each in plan.uniforms),
        slot_count=len(slots),
        load_count=len(plan.loads),
        step_count=len(steps),
        fault=1 + plan.uniforms.index(plan.fault) if plan.fault else 0,
        total_count=len(plan.reductions),
        has_extrema=any(each.kind in ("amax", "amin") for each in plan.steps),
        may_fault=any(each.kind == "fault" for each in plan.steps),
    )
    return [
        *sections,
        table(f"static const dp_slot {name('slots')}[]", slots),
        table(f"static const dp_step {name('steps')}[]", steps),
        table(f"static const dp_fused_plan {name('plan')}", fields),
    ]


def _slot(spelling: Spelling, slot: Term) -> str:
    plan, dtype = spelling.plan, spelling.dtype(slot)
    leaf = slot.parts[0] if slot.symbol == "rolled" else slot
    source, which = "", 0
    if is_load(slot):
        source = SOURCES.get(leaf.symbol, "DP_FROM_TENSOR")
        is_tensor = leaf.symbol not in SOURCES
        which = spelling.case.tensors.index(str(leaf.label)) if is_tensor else int(leaf.label)
    return _initialiser(
        source=source,
        which=which,
        shift=1 + plan.uniforms.index(slot.parts[1]) if slot is not leaf else 0,
        dtype=DTYPES.get(dtype, ""),
        users=hex(plan.users[slot]),
        is_per_row=not plan.rows.varies(slot),
        is_kept=plan.is_kept(slot),
    )


def _step(plan: Plan, step: Step, functions: dict[str, str]) -> str:
    slot = plan.slots.index((step.reads or step.writes)[0])
    return _initialiser(
        kind=f"DP_STEP_{step.kind.upper()}",
        **{"pass": step.in_pass},
        users=hex(step.users),
        slot=str(slot) * (step.kind != "compute"),
        target=plan.reductions.index(step) if step.kind in REDUCTIONS else step.result,
        is_last=step.is_last,
        **functions,
    )


def _prepare(spelling: Spelling, name: str) -> list[str]:
    """What depends on no element is computed once, on the host, in float64 and int64."""
    case, uniforms = spelling.case, spelling.plan.uniforms
    leaves = {terms.make("length", 0): "facts->length"}
    for index, scalar in enumerate(each.name for each in case.scalars):
        value = f"facts->scalars[{index}]"
        leaves[terms.operand(scalar)] = f"dp_as_double({value})"
        leaves[terms.make("integer", scalar)] = f"{value}.integer"
        leaves[terms.make("ones", scalar)] = f"dp_ones_of_scalar(facts, {index})"
        leaves[terms.make("is integer", scalar)] = f"({value}.tag != DP_TAG_FLOAT)"
    for index, tensor in enumerate(case.tensors):
        leaves[terms.make("is integer", tensor)] = f"((facts->are_integers & {1 << index:#x}) != 0)"
        leaves[terms.make("ones", tensor)] = f"dp_ones_of_tensor(facts, {index})"
        leaves[terms.make("extent", tensor)] = f"facts->extents[{index}]"
    leaves |= {terms.make("size", dim): f"dp_size_in(facts, {dim})" for dim in case.dims}
    lines, texts = definitions(uniforms, F64, leaves, "", ())
    for index, (term, text) in enumerate(zip(uniforms, texts, strict=True)):
        lines.append(
            f"uniforms[{index}].{'i64' if term.is_integer or term.is_truth else 'f64'} = {text};"
        )
    return block(
        f"static void {name}(DP_UNUSED const dp_fused_facts *facts, dp_number *uniforms)", lines
    )
