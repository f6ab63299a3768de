"""A form's C signature, and the code that depends on how it returns its results."""

from collections.abc import Iterable

from ..model.carriers import CARRIERS, fill
from ..model.form import Form, Parameter, Returns
from .text import call, declare


def return_type(form: Form) -> str:
    if form.returns is Returns.STRUCT:
        return form.struct
    return {Returns.TENSOR: "dp_tensor *", Returns.LIST: "dp_tensors"}.get(
        form.returns, "dp_status"
    )


def result_types(form: Form) -> list[str]:
    return [CARRIERS[each.type.kind].c_type.removeprefix("const ") for each in form.schema.results]


def declarations(parameters: Iterable[Parameter]) -> list[str]:
    return [declare(parameter.c_type, parameter.name) for parameter in parameters]


def out_parameters(form: Form) -> tuple[str, ...]:
    return form.result_names if form.returns is Returns.STATUS else ()


def prototype(form: Form, name: str, *leading: str, short: bool = False) -> str:
    """A function that takes and returns what the form's does, after the `leading` parameters."""
    outs = [f"{t} *{n}" for t, n in zip(result_types(form), out_parameters(form), strict=False)]
    taken = [*leading, *declarations(form.short_parameters if short else form.parameters), *outs]
    return declare(return_type(form), call(name, *(taken or ["void"])))


def public_prototypes(form: Form) -> list[str]:
    """The short function, and the full one if that is another."""
    short = prototype(form, form.short_function, short=True)
    return list(dict.fromkeys([short, prototype(form, form.full_function)]))


def kernel_prototype(form: Form, name: str) -> str:
    return prototype(form, name, f"dp_context {form.local('context')}")


def structured_prototype(form: Form, name: str, output_type: str) -> str:
    """Of a meta function, or of a kernel that has one."""
    outputs = [f"{output_type} *{each}" for each in form.output_names]
    return "dp_status " + call(name, *outputs, *declarations(form.parameters))


def forwarded(form: Form) -> list[str]:
    """The arguments with which a function of its signature passes its call on."""
    return [*(parameter.name for parameter in form.parameters), *out_parameters(form)]


def boxed(parameter: Parameter) -> str:
    return fill(parameter.carrier.box, parameter.name)


def failure(form: Form) -> str:
    """What to return once the error is set."""
    if form.returns is Returns.STRUCT:
        kinds = [result.type.kind for result in form.schema.results]
        fields = [{"Tensor": "NULL", "Tensor[]": "dp_failed_list()"}.get(k) for k in kinds]
        named = [f".{n} = {f}" for n, f in zip(form.result_names, fields, strict=True) if f]
        return f"({form.struct}){{{', '.join(named)}}}"
    failures = {Returns.TENSOR: "NULL", Returns.LIST: "dp_failed_list()"}
    return failures.get(form.returns, "dp_status_of(NULL)")


def has_failed(form: Form, result: str) -> str:
    if form.returns is Returns.STATUS:
        return f"{result} != DP_OK"
    tests = {"Tensor": "!$", "Tensor[]": "$.count < 0"}
    pairs = zip(form.schema.results, fields_of(form, result), strict=True)
    return " || ".join(fill(tests[r.type.kind], f) for r, f in pairs if r.type.kind in tests)


def fields_of(form: Form, result: str) -> list[str]:
    """Each result, given a variable that holds what the function returned."""
    if form.returns is Returns.STATUS:
        return [f"*{name}" for name in form.result_names]
    if form.returns is Returns.STRUCT:
        return [f"{result}.{name}" for name in form.result_names]
    return [result]


def box_results(form: Form, values: Iterable[str]) -> list[str]:
    pairs = zip(form.schema.results, values, strict=True)
    return [fill(CARRIERS[result.type.kind].box, value) for result, value in pairs]


def return_unboxed(form: Form, results: str) -> list[str]:
    """Returns the results in a boxed array. After a failure it holds NULL tensors."""
    patterns = {"Tensor": "dp_unbox_tensor($)", "Tensor[]": "dp_unbox_list($)"}
    values = [
        fill(patterns.get(each.type.kind) or CARRIERS[each.type.kind].unbox, f"{results}[{index}]")
        for index, each in enumerate(form.schema.results)
    ]
    if form.returns is Returns.STATUS:
        stores = [f"*{n} = {value};" for n, value in zip(form.result_names, values, strict=True)]
        return [*stores, "return DP_OK;"]
    if form.returns is Returns.STRUCT:
        unboxed = form.local("unboxed")
        return [f"const {form.struct} {unboxed} = {{{', '.join(values)}}};", f"return {unboxed};"]
    return [f"return {values[0]};"]


def box_arguments(form: Form, name: str) -> tuple[list[str], str]:
    """Declares an array of the parameters in the schema's order, and gives a pointer to it."""
    values = [boxed(each) for each in sorted(form.parameters, key=lambda each: each.index)]
    if not values:
        return [], "NULL"
    return [f"const dp_value {name}[] = {{{', '.join(values)}}};"], name


def call_boxed(form: Form, function: str, *leading: str) -> list[str]:
    """A body that boxes its parameters, passes them after `leading`, and returns the results."""
    boxing, arguments = box_arguments(form, form.local("arguments"))
    results, count = form.local("results"), len(form.schema.results)
    invocation = call(function, *leading, arguments, results if count else "NULL")
    return [
        *boxing,
        *[f"dp_value {results}[{count}];"] * bool(count),
        f"DP_TRY({invocation});" if form.returns is Returns.STATUS else f"{invocation};",
        *return_unboxed(form, results),
    ]
