"""The headers: for callers, for the authors of kernels, and for those who override one."""

from collections.abc import Iterable, Iterator

from ..model.operator import Impl, Library, Operator
from ..model.spelling import c_string
from ..model.variant import Namespace, Returns, Variant
from . import signature
from .text import block, call, comment, declare, header_file


def public_name(namespace: Namespace) -> str:
    return "libdispatch/ops.h" if namespace.is_builtin else f"{namespace.prefix}_ops.h"


def override_name(namespace: Namespace) -> str:
    return (
        "libdispatch/ops_override.h"
        if namespace.is_builtin
        else f"{namespace.prefix}_ops_override.h"
    )


def kernels_name(namespace: Namespace) -> str:
    return "ops_kernels.h" if namespace.is_builtin else f"{namespace.prefix}_ops_kernels.h"


def _included(namespace: Namespace) -> str:
    return f"<{public_name(namespace)}>" if namespace.is_builtin else f'"{public_name(namespace)}"'


def _guard(name: str) -> str:
    return name.upper().replace("/", "_").replace(".", "_")


def public_header(library: Library, with_docs: bool = True) -> str:
    """No expression appears here, so that changing one rebuilds no caller."""
    namespace = library.namespace
    public = (each for each in library.operators if not each.entry.internal)
    sections = [_functions(each, with_docs) for each in public]
    includes = ["<libdispatch/error.h>", "<libdispatch/value.h>"]
    if not namespace.is_builtin:
        includes = ["<libdispatch/libdispatch.h>"]
        contract = "Makes the operators known to dp_find. Calling it again does nothing."
        sections.insert(
            0, [*comment(contract), f"DP_API dp_status {namespace.prefix}_register(void);"]
        )
    return header_file(library.origin, _guard(public_name(namespace)), includes, *sections)


def _functions(operator: Operator, with_docs: bool) -> list[str]:
    declared = operator.variant
    lines = comment(f"{declared.namespace.name}::{declared.schema}", operator.entry.doc * with_docs)
    return lines + [line for variant in operator.variants for line in _prototypes(variant)]


def _prototypes(variant: Variant) -> list[str]:
    lines = []
    if variant.returns is Returns.STRUCT:
        fields = zip(signature.result_types(variant), variant.result_names, strict=True)
        members = [f"{declare(c_type, name)};" for c_type, name in fields]
        lines += block(f"typedef struct {variant.struct}", members, f"}} {variant.struct};")
    visibility = "DP_HIDDEN" if variant.is_internal else "DP_API"
    return lines + [f"{visibility} DP_MUST_USE {p};" for p in signature.public_prototypes(variant)]


def excerpt(operators: tuple[Operator, ...]) -> list[list[str]]:
    """What these entries' own sources need of the headers, and so depend on."""
    helpers = {helper.variant.name for each in operators for helper in each.helpers}
    own = [variant for each in operators for variant in each.variants]
    called = [
        variant for each in operators for part in each.with_helpers() for variant in part.calls
    ]
    variants = {variant.name: variant for variant in (*own, *called) if variant.name not in helpers}
    lines = [line for variant in variants.values() for line in _prototypes(variant)]
    return [lines, *_written_declarations(operators)]


def kernels_header(library: Library) -> str:
    namespace = library.namespace
    internal = [
        _functions(each, with_docs=False) for each in library.operators if each.entry.internal
    ]
    introduction = comment(
        "The functions that are yours to write. The linker knows each by a longer name, so that a "
        "short one such as `linear` cannot clash with the host's."
    )
    sections = [introduction, *_written_declarations(library.operators)]
    if namespace.is_builtin:
        sections.append(["DP_HIDDEN dp_status dp_register_cuda_kernels(void);"])
    base = "<libdispatch/internal.h>" if namespace.is_builtin else "<libdispatch/kernel.h>"
    includes, guard = [base, _included(namespace)], _guard(kernels_name(namespace))
    return header_file(library.origin, guard, includes, *internal, *sections)


def _written_declarations(operators: Iterable[Operator]) -> Iterator[list[str]]:
    """A section for each entry. Entries may share stubs and functions, which come only once."""
    declared: set[object] = set()
    for operator in operators:
        lines, prefix = [], operator.variant.namespace.prefix
        for stub in (each.stub for each in operator.impls):
            if stub not in declared:
                declared.add(stub)
                lines += [f"struct {stub.struct};"] * bool(stub.struct)
                lines.append(f"typedef {signature.stub_prototype(stub, stub.type_name)};")
        for name, prototype in _written_prototypes(operator).items():
            if name not in declared:
                declared.add(name)
                visibility = _visibility(operator, name)
                lines.append(f"{visibility} {prototype} DP_LINK_AS({prefix}, {name});")
        yield [*comment(operator.variant.name, _caution(operator)), *lines] if lines else []


def _caution(operator: Operator) -> str:
    """PyTorch's structured kernels count on a meta function that its YAML does not name."""
    is_unchecked = "structured" in operator.entry.given and not operator.entry.meta
    return is_unchecked * (
        "Unlike a structured kernel in PyTorch, it runs after no meta function. It must check its "
        "arguments, and the shape of each output; dp_deliver resizes an output and fills it."
    )


def _visibility(operator: Operator, name: str) -> str:
    """The built-in CUDA backend is a library of its own, and calls the shared implementations."""
    is_impl = any(each.function.value == name for each in operator.impls)
    return "DP_API" if is_impl and operator.variant.namespace.is_builtin else "DP_HIDDEN"


def _written_prototypes(operator: Operator) -> dict[str, str]:
    variant, prototypes = operator.variant, {}
    if meta := operator.entry.meta:
        prototypes[meta.value] = signature.meta_prototype(variant, meta.value)
    if check := operator.entry.check:
        taken = [f"dp_dtype {variant.local('dtype')}", *signature.declarations(variant.parameters)]
        prototypes[check.value] = f"dp_status {call(check.value, *taken)}"
    for kernel in operator.kernels:
        name, is_structured = kernel.name, kernel.is_structured
        if isinstance(impl := kernel.generated, Impl):
            name, inner = kernel.written
            last = f"{impl.stub.type_name} *{variant.local('kernel')}"
            prototypes[name] = signature.body_prototype(variant, name, is_structured, last)
            prototypes[inner] = signature.stub_prototype(impl.stub, inner)
        elif kernel.written:
            prototypes[name] = signature.body_prototype(variant, name, is_structured)
    return prototypes


def linked_declarations(operator: Operator) -> list[str]:
    """Generated code uses written functions by these. GCC forgets that a name from DP_LINK_AS is
    hidden, and so would leave a misspelt one for the loader of a shared library to find."""
    linked = operator.variant.namespace.linked
    return [
        f"{_visibility(operator, name)} __typeof__({name}) {linked(name)};"
        for name in dict.fromkeys(operator.written)
    ]


def override_header(library: Library) -> str:
    namespace = library.namespace
    introduction = comment(
        "Typed kernels, registered at run time. For each operator, "
        f"{namespace.prefix}_override_* puts a kernel on a key, as dp_register_boxed does, and "
        "that kernel calls "
        f"{namespace.prefix}_beneath_* to run the one that it covers."
    )
    variants = (
        variant
        for each in library.operators
        if not each.entry.internal
        for variant in each.variants
    )
    includes = ["<libdispatch/internal/glue.h>", "<libdispatch/kernel.h>", _included(namespace)]
    guard = _guard(override_name(namespace))
    opening = [
        *comment("The parameters have the schemas' names, which a host may give to its globals."),
        "#pragma GCC diagnostic push",
        '#pragma GCC diagnostic ignored "-Wshadow"',
    ]
    sections = [introduction, opening, *map(_overriding, variants), ["#pragma GCC diagnostic pop"]]
    return header_file(library.origin, guard, includes, *sections)


def _overriding(variant: Variant) -> list[str]:
    kernel_type, override, beneath = (
        f"{variant.namespace.prefix}_{verb}_{variant.stem}"
        for verb in ("kernel_of", "override", "beneath")
    )
    op = call("dp_find", c_string(variant.name))
    taken = ["dp_key key", "const char *name", f"{kernel_type} *kernel", "void *user"]
    register = call("dp_register_typed", op, "key", "name", "(dp_function *)kernel", "user")
    return [
        f"typedef {signature.kernel_prototype(variant, kernel_type)};",
        *block(
            f"static inline DP_MUST_USE dp_registration *{call(override, *taken)}",
            [f"return {register};"],
        ),
        *block(
            f"static inline DP_MUST_USE {signature.kernel_prototype(variant, beneath)}",
            signature.call_boxed(variant, "dp_call_beneath", op, variant.local("context")),
        ),
    ]
