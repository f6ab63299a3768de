"""The headers: for callers, for the authors of kernels, and for those who override one."""

from ..model.operator import Library, Operator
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


def public_header(library: Library) -> str:
    """No expression appears here, so that changing one rebuilds no caller."""
    namespace = library.namespace
    sections = [_functions(each) for each in library.operators if not each.entry.internal]
    includes = ["<libdispatch/error.h>", "<libdispatch/value.h>"]
    if not namespace.is_builtin:
        includes = ["<libdispatch/libdispatch.h>"]
        contract = "Makes the operators known to dp_find. Calling it again does nothing."
        sections.insert(
            0, [*comment(contract), f"DP_API dp_status {namespace.prefix}_register(void);"]
        )
    return header_file(library.origin, _guard(public_name(namespace)), includes, *sections)


def _functions(operator: Operator) -> list[str]:
    declared = operator.variant
    lines = comment(f"{declared.namespace.name}::{declared.schema}", operator.entry.doc)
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
    written = {n: p for each in operators for n, p in _written_prototypes(each).items()}
    return [lines, [_linked(own[0].namespace, *each) for each in written.items()]]


def _linked(namespace: Namespace, name: str, prototype: str) -> str:
    return f"DP_HIDDEN {prototype} DP_LINK_AS({namespace.prefix}, {name});"


def kernels_header(library: Library) -> str:
    namespace = library.namespace
    internal = [_functions(each) for each in library.operators if each.entry.internal]
    introduction = comment(
        "The functions that are yours to write. The linker knows each by a longer name, so that a "
        "short one such as `linear` cannot clash with the host's."
    )
    sections, declared = [introduction], set[str]()
    for operator in library.operators:
        prototypes = _written_prototypes(operator)
        lines = [
            _linked(namespace, name, prototype)
            for name, prototype in prototypes.items()
            if name not in declared  # entries may share one
        ]
        declared.update(prototypes)
        sections.append([*comment(operator.variant.name), *lines] if lines else [])
    if namespace.is_builtin:
        sections.append(["DP_HIDDEN dp_status dp_register_cuda_kernels(void);"])
    includes = [
        f"<libdispatch/{'internal' if namespace.is_builtin else 'kernel'}.h>",
        _included(namespace),
    ]
    return header_file(
        library.origin, _guard(kernels_name(namespace)), includes, *internal, *sections
    )


def _written_prototypes(operator: Operator) -> dict[str, str]:
    variant, prototypes = operator.variant, {}
    if meta := operator.entry.meta:
        prototypes[meta.value] = signature.structured_prototype(variant, meta.value, "dp_spec")
    if check := operator.entry.check:
        taken = [f"dp_dtype {variant.local('dtype')}", *signature.declarations(variant.parameters)]
        prototypes[check.value] = f"dp_status {call(check.value, *taken)}"
    for kernel in operator.kernels:
        if kernel.is_structured:
            prototypes[kernel.name] = signature.structured_prototype(
                variant, kernel.name, "dp_tensor"
            )
        else:
            prototypes[kernel.name] = signature.prototype(variant, kernel.name)
    return prototypes


def linked_declarations(operator: Operator) -> list[str]:
    """Generated code uses written functions by these. GCC forgets that a name from DP_LINK_AS is
    hidden, and so would leave a misspelt one for the loader of a shared library to find."""
    names = _written_prototypes(operator)
    return [
        f"DP_HIDDEN __typeof__({name}) {operator.variant.namespace.linked(name)};" for name in names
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
    return header_file(library.origin, guard, includes, introduction, *map(_overriding, variants))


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
