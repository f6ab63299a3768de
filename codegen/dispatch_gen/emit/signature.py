"""A variant's C signature, and the code that depends on how it returns its results."""

from collections.abc import Iterable

from ..model.c_types import C_TYPES, LIST_RESULTS, TENSOR_RESULTS, fill
from ..model.operator import Stub
from ..model.variant import Parameter, Returns, Variant
from .text import call, declare


def _by_kind(tensor: str, listed: str) -> dict[str, str]:
    """Some code for each kind of result that is a handle."""
    return dict.fromkeys(TENSOR_RESULTS, tensor) | dict.fromkeys(LIST_RESULTS, listed)


_FAILURES = _by_kind("NULL", "dp_failed_list()")
_FAILURE_TESTS = _by_kind("!$", "$.count < 0")
_UNBOXERS = _by_kind("dp_unbox_tensor($)", "dp_unbox_list($)")
_RELEASES = _by_kind("dp_release($);", "dp_release_list($);")


def return_type(variant: Variant) -> str:
    if variant.returns is Returns.STRUCT:
        return variant.struct
    return "dp_status" if variant.returns is Returns.STATUS else result_types(variant)[0]


def result_types(variant: Variant) -> list[str]:
    return [C_TYPES[each.type.kind].name.removeprefix("const ") for each in variant.schema.results]


def declarations(parameters: Iterable[Parameter]) -> list[str]:
    return [declare(parameter.type_name, parameter.name) for parameter in parameters]


def out_parameters(variant: Variant) -> tuple[str, ...]:
    return variant.result_names if variant.returns is Returns.STATUS else ()


def prototype(
    variant: Variant, name: str, *leading: str, short: bool = False, trailing: Iterable[str] = ()
) -> str:
    """A function that takes and returns what the variant's does, after the `leading` parameters."""
    outs = [
        f"{t} *{n}" for t, n in zip(result_types(variant), out_parameters(variant), strict=False)
    ]
    taken = [
        *leading,
        *declarations(variant.short_parameters if short else variant.parameters),
        *outs,
        *trailing,
    ]
    return declare(return_type(variant), call(name, *(taken or ["void"])))


def public_prototypes(variant: Variant) -> list[str]:
    """The short function, and the full one if that is another."""
    short = prototype(variant, variant.short_function, short=True)
    return list(dict.fromkeys([short, prototype(variant, variant.full_function)]))


def kernel_prototype(variant: Variant, name: str) -> str:
    return prototype(variant, name, f"dp_context {variant.local('context')}")


def meta_prototype(variant: Variant, name: str) -> str:
    """A meta function only reads the arguments, even those that the operator writes."""
    specs = [f"dp_spec *{each}" for each in variant.output_names]
    taken = [declare(each.c_type.name, each.name) for each in variant.parameters]
    return "dp_status " + call(name, *specs, *taken)


def body_prototype(variant: Variant, name: str, is_structured: bool, *trailing: str) -> str:
    """Of a written kernel, which has the operator's own signature unless it is structured."""
    if not is_structured:
        return prototype(variant, name, trailing=trailing)
    outputs = [f"dp_tensor *{each}" for each in variant.output_names]
    return "dp_status " + call(name, *outputs, *declarations(variant.parameters), *trailing)


def stub_prototype(stub: Stub, name: str) -> str:
    if stub.struct:
        return f"dp_status {name}(const struct {stub.struct} *job)"
    return prototype(stub.signature, name)


def forwarded(variant: Variant) -> list[str]:
    """The arguments with which a function of its signature passes its call on."""
    return [*(parameter.name for parameter in variant.parameters), *out_parameters(variant)]


def boxed(parameter: Parameter) -> str:
    return fill(parameter.c_type.box, parameter.name)


def failure(variant: Variant) -> str:
    """What to return once the error is set."""
    if variant.returns is Returns.STRUCT:
        fields = [_FAILURES.get(result.type.kind) for result in variant.schema.results]
        named = [f".{n} = {f}" for n, f in zip(variant.result_names, fields, strict=True) if f]
        return f"({variant.struct}){{{', '.join(named)}}}"
    failures = {Returns.TENSOR: "NULL", Returns.LIST: "dp_failed_list()"}
    return failures.get(variant.returns, "dp_status_of(NULL)")


def has_failed(variant: Variant, result: str) -> str:
    if variant.returns is Returns.STATUS:
        return f"{result} != DP_OK"
    return " || ".join(_for_handles(variant, result, _FAILURE_TESTS))


def release(variant: Variant, result: str) -> list[str]:
    return _for_handles(variant, result, _RELEASES)


def _for_handles(variant: Variant, result: str, patterns: dict[str, str]) -> list[str]:
    pairs = zip(variant.schema.results, fields_of(variant, result), strict=True)
    return [fill(patterns[r.type.kind], f) for r, f in pairs if r.type.kind in patterns]


def fields_of(variant: Variant, result: str) -> list[str]:
    """Each result, given a variable that holds what the function returned."""
    if variant.returns is Returns.STATUS:
        return [f"*{name}" for name in variant.result_names]
    if variant.returns is Returns.STRUCT:
        return [f"{result}.{name}" for name in variant.result_names]
    return [result]


def box_results(variant: Variant, values: Iterable[str]) -> list[str]:
    pairs = zip(variant.schema.results, values, strict=True)
    return [fill(C_TYPES[result.type.kind].box, value) for result, value in pairs]


def return_unboxed(variant: Variant, results: str) -> list[str]:
    """Returns the results in a boxed array. After a failure it holds NULL tensors."""
    values = [
        fill(_UNBOXERS.get(each.type.kind) or C_TYPES[each.type.kind].unbox, f"{results}[{index}]")
        for index, each in enumerate(variant.schema.results)
    ]
    if variant.returns is Returns.STATUS:
        stores = [f"*{n} = {value};" for n, value in zip(variant.result_names, values, strict=True)]
        return [*stores, "return DP_OK;"]
    if variant.returns is Returns.STRUCT:
        unboxed = variant.local("unboxed")
        return [
            f"const {variant.struct} {unboxed} = {{{', '.join(values)}}};",
            f"return {unboxed};",
        ]
    return [f"return {values[0]};"]


def box_arguments(variant: Variant, name: str) -> tuple[list[str], str]:
    """Declares an array of the parameters in the schema's order, and gives a pointer to it."""
    values = [boxed(each) for each in sorted(variant.parameters, key=lambda each: each.index)]
    if not values:
        return [], "NULL"
    return [f"const dp_value {name}[] = {{{', '.join(values)}}};"], name


def call_boxed(variant: Variant, function: str, *leading: str) -> list[str]:
    """A body that boxes its parameters, passes them after `leading`, and returns the results."""
    boxing, arguments = box_arguments(variant, variant.local("arguments"))
    results, count = variant.local("results"), len(variant.schema.results)
    invocation = call(function, *leading, arguments, results if count else "NULL")
    return [
        *boxing,
        *[f"dp_value {results}[{count}];"] * bool(count),
        f"DP_TRY({invocation});" if variant.returns is Returns.STATUS else f"{invocation};",
        *return_unboxed(variant, results),
    ]
