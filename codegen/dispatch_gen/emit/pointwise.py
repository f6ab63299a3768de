"""A pointwise operator's loops for the CPU, and its kernel for CUDA."""

from ..model import terms
from ..model.carriers import DTYPES
from ..model.form import Form
from ..model.operator import Operator, Pointwise
from ..model.spelling import c_string
from ..read.entries import DTYPE_SETS
from ..read.schema import Argument
from . import signature
from .expression import F32, F64, I64, Compute, statements
from .glue import inputs_of, target_of
from .text import block, call, cast_function

DTYPE_MACROS = {
    "all": "DP_ALL_DTYPES",
    "integer": "DP_INTEGER_DTYPES",
    "floating": "DP_FLOATING_DTYPES",
}


def cuda_symbol(form: Form) -> str:
    return f"{form.unit.prefix}_{form.static('cuda')}"


def cuda_declaration(form: Form) -> str:
    return f"DP_HIDDEN dp_pointwise_kernel {cuda_symbol(form)};"


def _computes(pointwise: Pointwise) -> list[Compute]:
    return [F32, F64] * bool(pointwise.floating) + [I64] * bool(pointwise.integer)


def static(form: Form, pointwise: Pointwise, role: str) -> str:
    return form.static(f"case{pointwise.suffix}_{role}" if pointwise.suffix else role)


def _function(
    form: Form, pointwise: Pointwise, compute: Compute, qualifiers: str, name: str
) -> list[str]:
    """Of one element of each tensor, and then the scalars."""
    arguments = (*pointwise.tensors, *pointwise.scalars)
    names = {each.name: form.parameter_for(each.name).name for each in arguments}
    value = pointwise.value
    if compute is I64 and pointwise.integer:
        value = terms.without_nan(pointwise.integer)
    used = {term.label for term in terms.walk(value) if term.symbol == "operand"}
    taken = [f"{'DP_UNUSED ' * (a not in used)}{compute.c_type} {n}" for a, n in names.items()]
    returned = "bool" if value.is_truth else compute.c_type
    opening = f"{qualifiers} {returned} {call(name, *taken)}"
    return block(opening, statements(value, compute, names))


def _loop(form: Form, pointwise: Pointwise, compute: Compute) -> list[str]:
    c_type, name = compute.c_type, static(form, pointwise, f"loop_{compute.name}")
    output = "uint8_t" if pointwise.value.is_truth else c_type
    count, data, numbers, out, i = map(form.local, ("count", "data", "scalars", "out", "i"))
    tensors = [form.parameter_for(each.name).name for each in pointwise.tensors]
    scalars = [form.parameter_for(each.name).name for each in pointwise.scalars]
    element = call(
        static(form, pointwise, compute.name), *(f"{each}[{i}]" for each in tensors), *scalars
    )
    lines = [f"{output} *{out} = ({output} *){data}[0];"]
    for index, tensor in enumerate(tensors, start=1):
        lines.append(f"const {c_type} *{tensor} = (const {c_type} *){data}[{index}];")
    for index, scalar in enumerate(scalars):
        lines.append(f"const {c_type} {scalar} = {numbers}[{index}].{compute.name};")
    lines += [
        "#pragma omp simd",
        f"for (int64_t {i} = 0; {i} < {count}; {i}++) {out}[{i}] = {element};",
    ]
    taken = [
        f"int64_t {count}",
        f"char *const *{data}",
        f"{'' if scalars else 'DP_UNUSED '}const dp_number *{numbers}",
    ]
    return [*block(f"DP_INLINE void {call(name, *taken)}", lines), f"DP_LOOP_VARIANTS({name});"]


def cpu_loops(form: Form, pointwise: Pointwise) -> list[list[str]]:
    sections, fields = [], []
    for compute in _computes(pointwise):
        name, loop = (static(form, pointwise, f"{each}{compute.name}") for each in ("", "loop_"))
        sections.append(_function(form, pointwise, compute, "DP_INLINE", name))
        sections.append(_loop(form, pointwise, compute))
        fields.append(f".{compute.name} = {loop}_variants,")
    fields += [".gives_bool = true,"] * pointwise.value.is_truth
    name = static(form, pointwise, "loops")
    return [*sections, block(f"static const dp_loops {name} =", fields, "};")]


def description(form: Form, pointwise: Pointwise, has_check: bool) -> list[str]:
    names = [c_string(each.name) for each in (*pointwise.tensors, *pointwise.scalars)]
    fields = [
        f".tensor_count = {len(pointwise.tensors)},",
        f".scalar_count = {len(pointwise.scalars)},",
        f".names = (const char *const[]){{{', '.join(names)}}},",
        f".accepted = {_dtype_set(pointwise.dtypes)},",
        *_bits("conditions", pointwise.tensors, pointwise.conditions),
        *_bits("coefficients", pointwise.scalars, pointwise.coefficients),
        *[".needs_floats = true,"] * (not pointwise.integer),
        *[".needs_integers = true,"] * (not pointwise.floating),
        *[".gives_bool = true,"] * pointwise.value.is_truth,
        *[".has_check = true,"] * has_check,
        *[f".case_index = {pointwise.index},"] * bool(pointwise.index),
    ]
    return block(
        f"static const dp_pointwise {static(form, pointwise, 'pointwise')} =", fields, "};"
    )


def _bit_set(arguments: tuple[Argument, ...], chosen: frozenset[str]) -> int:
    return sum(1 << index for index, each in enumerate(arguments) if each.name in chosen)


def _bits(field: str, arguments: tuple[Argument, ...], chosen: frozenset[str]) -> list[str]:
    bits = _bit_set(arguments, chosen)
    return [f".{field} = {bits:#x},"] if bits else []


def _dtype_set(dtypes: frozenset[str]) -> str:
    words = []
    for name, macro in DTYPE_MACROS.items():
        if dtypes.issuperset(DTYPE_SETS[name]):
            words.append(macro)
            dtypes -= set(DTYPE_SETS[name])
    return " | ".join(
        words + [f"DP_DTYPE_BIT({c})" for name, c in DTYPES.items() if name in dtypes]
    )


def cuda_kernel(form: Form, cases: tuple[Pointwise, ...]) -> list[list[str]]:
    sections, launches = [], []
    for case in cases:
        struct = f"{form.unit.prefix}_{static(form, case, 'expression')}"
        counts = f"tensor_count = {len(case.tensors)}, scalar_count = {len(case.scalars)}"
        members = [
            f"static constexpr int {counts};",
            f"static constexpr bool takes_integers = {str(bool(case.integer)).lower()};",
        ]
        if conditions := _bit_set(case.tensors, case.conditions):
            members.append(f"static constexpr uint32_t conditions = {conditions:#x};")
        for compute in _computes(case):
            members += ["", *_function(form, case, compute, "static __device__", "apply")]
        sections.append(block(f"struct {struct}", members, "};"))
        test = f"if (call->case_index == {case.index}) " * (case is not cases[-1])
        launch = "launch_pointwise" if case.floating else "launch_integer_pointwise"
        launches.append(f"{test}return dp_gpu::{launch}<{struct}>(call);")
    launcher = f'extern "C" DP_HIDDEN dp_status {cuda_symbol(form)}(const dp_pointwise_call *call)'
    return [*sections, block(launcher, launches)]


def glue(operator: Operator, form: Form, on_cpu: bool) -> list[str]:
    """The typed kernel, which picks the case and runs it."""
    context, cases = form.local("context"), operator.pointwise
    names = [form.parameter_for(each.name).name for each in cases[0].tensors]
    lines = [f"const dp_tensor *const {form.local('tensors')}[] = {{{', '.join(names)}}};"]
    if not on_cpu:
        body = f"{context}.kernel->body"
        lines.append(cast_function("dp_pointwise_kernel", form.local("body"), body))
    for name in dict(cases[0].settings):
        settings = list(dict.fromkeys(dict(case.settings)[name] for case in cases))
        if texts := [c_string(each) for each in settings if isinstance(each, str)]:
            choices = f"(const char *const[]){{{', '.join(texts)}, NULL}}"
            check = call("dp_check_choice", c_string(name), form.parameter_for(name).name, choices)
            lines.append(f"if ({check} != DP_OK) return NULL;")
    for case in cases[:-1]:
        test = case.test(lambda name: form.parameter_for(name).name, form.schema)
        lines += block(f"if ({test})", _run(operator, form, case, on_cpu))
    lines += _run(operator, form, cases[-1], on_cpu)
    name = form.static("cpu" if on_cpu else "glue")
    leading = f"{'DP_UNUSED ' * on_cpu}dp_context {context}"
    return block(f"static {signature.prototype(form, name, leading)}", lines)


def _run(operator: Operator, form: Form, case: Pointwise, on_cpu: bool) -> list[str]:
    declared, scalars, dtype = operator.form, form.local("scalars"), form.local("dtype")
    numbers = [signature.boxed(form.parameter_for(each.name)) for each in case.scalars]
    lines = [f"const dp_scalar {scalars}[] = {{{', '.join(numbers)}}};"] * bool(numbers)
    its, operands = (
        f"&{static(declared, case, 'pointwise')}",
        (form.local("tensors"), scalars if numbers else "NULL"),
    )
    if operator.entry.check:
        promote = call("dp_pointwise_dtype", its, *operands, f"&{dtype}")
        check = call(
            form.unit.linked(operator.entry.check.value), dtype, *inputs_of(operator, form)
        )
        lines += [f"dp_dtype {dtype};", f"if ({promote} != DP_OK || {check} != DP_OK) return NULL;"]
    if on_cpu:
        loops = f"&{static(declared, case, 'loops')}"
        run = call("dp_run_pointwise_cpu", its, loops, target_of(form), *operands)
    else:
        run = call("dp_run_pointwise", its, form.local("body"), "NULL", target_of(form), *operands)
    return [*lines, f"return {run};"]
