"""A pointwise operator's description, and the kernels that run its loops."""

from ..model.c_types import DTYPES
from ..model.fused import Settings
from ..model.operator import Operator, Pointwise, test_of
from ..model.spelling import c_string
from ..model.variant import Variant
from ..read.entries import DTYPE_SETS
from ..read.schema import Argument
from . import signature
from .glue import inputs_of, target_of
from .loops import bit_set, cuda_struct, loops_of, static
from .text import block, call, cast_function

DTYPE_MACROS = {
    "all": "DP_ALL_DTYPES",
    "integer": "DP_INTEGER_DTYPES",
    "floating": "DP_FLOATING_DTYPES",
}


def cuda_symbol(variant: Variant) -> str:
    return f"{variant.namespace.prefix}_{variant.static('cuda')}"


def cuda_declaration(operator: Operator) -> str:
    engine = "fused" if operator.fused else "pointwise"
    return f"DP_HIDDEN dp_{engine}_kernel {cuda_symbol(operator.variant)};"


def description(variant: Variant, pointwise: Pointwise, has_check: bool) -> list[str]:
    names = [c_string(each.name) for each in (*pointwise.tensors, *pointwise.scalars)]
    floats, mixed, integers = pointwise.on_floats, pointwise.on_mixed, pointwise.on_integers
    exact = frozenset(name for each in (floats, mixed) if each for name in each.integers)
    divides = any(each and each.fault for each in (floats, mixed, integers))
    fields = [
        *[f".name = {c_string(variant.name)},"] * divides,
        f".tensor_count = {len(pointwise.tensors)},",
        f".scalar_count = {len(pointwise.scalars)},",
        f".names = (const char *const[]){{{', '.join(names)}}},",
        f".accepted = {dtype_set(pointwise.dtypes)},",
        *_bits("conditions", pointwise.tensors, pointwise.conditions),
        *_bits("coefficients", pointwise.scalars, pointwise.coefficients),
        *_bits("exact_tensors", pointwise.tensors, exact),
        *_bits("exact_scalars", pointwise.scalars, exact),
        *[".promotes_first = true,"] * pointwise.promotes_first,
        *[".divides = true,"] * divides,
        *[".divides_among_floats = true,"] * bool(floats and floats.fault),
        *[".needs_floats = true,"] * (not pointwise.integer),
        *[".needs_integers = true,"] * (not pointwise.floating),
        *[".gives_bool = true,"] * pointwise.value.is_truth,
        *[".has_check = true,"] * has_check,
        *[f".case_index = {pointwise.index},"] * bool(pointwise.index),
    ]
    return block(
        f"static const dp_pointwise {static(variant, pointwise, 'pointwise')} =", fields, "};"
    )


def _bits(field: str, arguments: tuple[Argument, ...], chosen: frozenset[str]) -> list[str]:
    bits = bit_set(arguments, chosen)
    return [f".{field} = {bits:#x},"] if bits else []


def dtype_set(dtypes: frozenset[str]) -> str:
    words = []
    for name, macro in DTYPE_MACROS.items():
        if dtypes.issuperset(DTYPE_SETS[name]):
            words.append(macro)
            dtypes -= set(DTYPE_SETS[name])
    return " | ".join(
        words + [f"DP_DTYPE_BIT({c})" for name, c in DTYPES.items() if name in dtypes]
    )


def cuda_kernel(variant: Variant, cases: tuple[Pointwise, ...]) -> list[list[str]]:
    sections, launches = [], []
    for case in cases:
        plain, mixed = loops_of(case)
        tests = [f"call->case_index == {case.index}"] * (case is not cases[-1])
        launch = "launch_pointwise" if case.floating else "launch_integer_pointwise"
        for loops, role, launcher, its_tests in (
            (mixed, "mixed_expression", "launch_mixed_pointwise", [*tests, "call->is_mixed"]),
            (plain, "expression", launch, tests),
        ):
            if loops:
                struct = f"{variant.namespace.prefix}_{static(variant, case, role)}"
                sections.append(cuda_struct(variant, case, struct, loops))
                test = f"if ({' && '.join(its_tests)}) " * bool(its_tests)
                launches.append(f"{test}return dp_gpu::{launcher}<{struct}>(call);")
    opening = (
        f'extern "C" DP_HIDDEN dp_status {cuda_symbol(variant)}(const dp_pointwise_call *call)'
    )
    return [*sections, block(opening, launches)]


def check_choices(variant: Variant, cases: list[Settings]) -> list[str]:
    """That each str argument is one of its strings."""
    lines = []
    for name in dict(cases[0]):
        settings = dict.fromkeys(dict(case)[name] for case in cases)
        if texts := [c_string(each) for each in settings if isinstance(each, str)]:
            choices = f"(const char *const[]){{{', '.join(texts)}, NULL}}"
            check = call(
                "dp_check_choice", c_string(name), variant.parameter_for(name).name, choices
            )
            lines.append(f"if ({check} != DP_OK) return {signature.failure(variant)};")
    return lines


def pick_case(variant: Variant, bodies: list[tuple[Settings, list[str]]]) -> list[str]:
    """Runs the body whose settings the call has. Each body returns."""
    lines = []
    for settings, body in bodies[:-1]:
        test = test_of(settings, lambda name: variant.parameter_for(name).name, variant.schema)
        lines += block(f"if ({test})", body)
    return lines + bodies[-1][1]


def glue(operator: Operator, variant: Variant, on_cpu: bool) -> list[str]:
    """The typed kernel, which picks the case and runs it."""
    context, cases = variant.local("context"), operator.pointwise
    names = [variant.parameter_for(each.name).name for each in cases[0].tensors]
    lines = [f"const dp_tensor *const {variant.local('tensors')}[] = {{{', '.join(names)}}};"]
    if not on_cpu:
        body = f"{context}.kernel->body"
        lines.append(cast_function("dp_pointwise_kernel", variant.local("body"), body))
    lines += check_choices(variant, [each.settings for each in cases])
    bodies = [(case.settings, _run(operator, variant, case, on_cpu)) for case in cases]
    lines += pick_case(variant, bodies)
    name = variant.static("cpu" if on_cpu else "glue")
    leading = f"{'DP_UNUSED ' * on_cpu}dp_context {context}"
    return block(f"static {signature.prototype(variant, name, leading)}", lines)


def _run(operator: Operator, variant: Variant, case: Pointwise, on_cpu: bool) -> list[str]:
    declared, scalars, dtype = operator.variant, variant.local("scalars"), variant.local("dtype")
    numbers = [signature.boxed(variant.parameter_for(each.name)) for each in case.scalars]
    lines = [f"const dp_scalar {scalars}[] = {{{', '.join(numbers)}}};"] * bool(numbers)
    its, operands = (
        f"&{static(declared, case, 'pointwise')}",
        (variant.local("tensors"), scalars if numbers else "NULL"),
    )
    if operator.entry.check:
        promote = call("dp_pointwise_dtype", its, *operands, f"&{dtype}")
        check = call(
            variant.namespace.linked(operator.entry.check.value),
            dtype,
            *inputs_of(operator, variant),
        )
        lines += [f"dp_dtype {dtype};", f"if ({promote} != DP_OK || {check} != DP_OK) return NULL;"]
    if on_cpu:
        loops = f"&{static(declared, case, 'loops')}"
        run = call("dp_run_pointwise_cpu", its, loops, target_of(variant), *operands)
    else:
        run = call(
            "dp_run_pointwise", its, variant.local("body"), "NULL", target_of(variant), *operands
        )
    return [*lines, f"return {run};"]
