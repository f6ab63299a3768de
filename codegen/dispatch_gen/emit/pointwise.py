"""A pointwise operator's loops for the CPU, and its kernel for CUDA."""

from ..model import terms
from ..model.carriers import DTYPES
from ..model.form import Form
from ..model.operator import Pointwise
from ..model.spelling import c_string
from ..read.entries import DTYPE_SETS
from ..read.schema import Argument
from .expression import F32, F64, I64, Compute, statements
from .text import block, call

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
    return [F32, F64] if pointwise.needs_floats else [F32, F64, I64]


def _function(
    form: Form, pointwise: Pointwise, compute: Compute, qualifiers: str, name: str
) -> list[str]:
    """Of one element of each tensor, and then the scalars."""
    arguments = (*pointwise.tensors, *pointwise.scalars)
    names = {each.name: form.parameter_for(each.name).name for each in arguments}
    value = terms.without_nan(pointwise.value) if compute is I64 else pointwise.value
    used = {term.label for term in terms.walk(value) if term.symbol == "operand"}
    taken = [f"{'DP_UNUSED ' * (a not in used)}{compute.c_type} {n}" for a, n in names.items()]
    returned = "bool" if value.is_truth else compute.c_type
    opening = f"{qualifiers} {returned} {call(name, *taken)}"
    return block(opening, statements(value, compute, names))


def _loop(form: Form, pointwise: Pointwise, compute: Compute) -> list[str]:
    c_type, name = compute.c_type, form.static(f"loop_{compute.name}")
    output = "uint8_t" if pointwise.value.is_truth else c_type
    count, data, numbers, out, i = map(form.local, ("count", "data", "scalars", "out", "i"))
    tensors = [form.parameter_for(each.name).name for each in pointwise.tensors]
    scalars = [form.parameter_for(each.name).name for each in pointwise.scalars]
    element = call(form.static(compute.name), *(f"{each}[{i}]" for each in tensors), *scalars)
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
        sections.append(_function(form, pointwise, compute, "DP_INLINE", form.static(compute.name)))
        sections.append(_loop(form, pointwise, compute))
        fields.append(f".{compute.name} = {form.static(f'loop_{compute.name}')}_variants,")
    fields += [".gives_bool = true,"] * pointwise.value.is_truth
    return [*sections, block(f"static const dp_loops {form.static('loops')} =", fields, "};")]


def description(form: Form, pointwise: Pointwise) -> list[str]:
    names = [c_string(each.name) for each in (*pointwise.tensors, *pointwise.scalars)]
    fields = [
        f".tensor_count = {len(pointwise.tensors)},",
        f".scalar_count = {len(pointwise.scalars)},",
        f".names = (const char *const[]){{{', '.join(names)}}},",
        f".accepted = {_dtype_set(pointwise.dtypes)},",
        *_bits("conditions", pointwise.tensors, pointwise.conditions),
        *_bits("coefficients", pointwise.scalars, pointwise.coefficients),
        *[".needs_floats = true,"] * pointwise.needs_floats,
        *[".gives_bool = true,"] * pointwise.value.is_truth,
    ]
    return block(f"static const dp_pointwise {form.static('pointwise')} =", fields, "};")


def _bits(field: str, arguments: tuple[Argument, ...], chosen: frozenset[str]) -> list[str]:
    bits = sum(1 << index for index, each in enumerate(arguments) if each.name in chosen)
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


def cuda_kernel(form: Form, pointwise: Pointwise) -> list[list[str]]:
    struct = f"{form.unit.prefix}_{form.static('expression')}"
    counts = f"tensor_count = {len(pointwise.tensors)}, scalar_count = {len(pointwise.scalars)}"
    members = [
        f"static constexpr int {counts};",
        f"static constexpr bool takes_integers = {str(not pointwise.needs_floats).lower()};",
    ]
    for compute in _computes(pointwise):
        members += ["", *_function(form, pointwise, compute, "static __device__", "apply")]
    launcher = f'extern "C" DP_HIDDEN dp_status {cuda_symbol(form)}(const dp_pointwise_call *call)'
    return [
        block(f"struct {struct}", members, "};"),
        block(launcher, [f"return dp_gpu::launch_pointwise<{struct}>(call);"]),
    ]
