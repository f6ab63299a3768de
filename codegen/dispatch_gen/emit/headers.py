"""The headers: for callers, for the authors of kernels, and for those who override one."""

from ..model.form import Form, Returns, Unit
from ..model.operator import Library, Operator
from ..model.spelling import c_string
from . import signature
from .text import block, call, comment, declare, header_file


def public_name(unit: Unit) -> str:
    return "libdispatch/ops.h" if unit.is_builtin else f"{unit.prefix}_ops.h"


def override_name(unit: Unit) -> str:
    return "libdispatch/ops_override.h" if unit.is_builtin else f"{unit.prefix}_ops_override.h"


def kernels_name(unit: Unit) -> str:
    return "ops_kernels.h" if unit.is_builtin else f"{unit.prefix}_ops_kernels.h"


def _included(unit: Unit) -> str:
    return f"<{public_name(unit)}>" if unit.is_builtin else f'"{public_name(unit)}"'


def _guard(name: str) -> str:
    return name.upper().replace("/", "_").replace(".", "_")


def public_header(library: Library) -> str:
    """No expression appears here, so that changing one rebuilds no caller."""
    unit = library.unit
    sections = [_functions(each) for each in library.operators if not each.entry.internal]
    includes = ["<libdispatch/error.h>", "<libdispatch/value.h>"]
    if not unit.is_builtin:
        includes = ["<libdispatch/libdispatch.h>"]
        contract = "Makes the operators known to dp_find. Calling it again does nothing."
        sections.insert(0, [*comment(contract), f"DP_API dp_status {unit.prefix}_register(void);"])
    return header_file(library.origin, _guard(public_name(unit)), includes, *sections)


def _functions(operator: Operator) -> list[str]:
    declared = operator.form
    lines = comment(f"{declared.unit.namespace}::{declared.schema}", operator.entry.doc)
    return lines + [line for form in operator.forms for line in _prototypes(form)]


def _prototypes(form: Form) -> list[str]:
    lines = []
    if form.returns is Returns.STRUCT:
        fields = zip(signature.result_types(form), form.result_names, strict=True)
        members = [f"{declare(c_type, name)};" for c_type, name in fields]
        lines += block(f"typedef struct {form.struct}", members, f"}} {form.struct};")
    visibility = "DP_HIDDEN" if form.is_internal else "DP_API"
    return lines + [f"{visibility} DP_MUST_USE {p};" for p in signature.public_prototypes(form)]


def excerpt(operators: tuple[Operator, ...]) -> list[list[str]]:
    """What these entries' own sources need of the headers, and so depend on."""
    helpers = {helper.form.name for each in operators for helper in each.helpers}
    own = [form for each in operators for form in each.forms]
    called = [form for each in operators for part in each.with_helpers() for form in part.calls]
    forms = {form.name: form for form in (*own, *called) if form.name not in helpers}
    lines = [line for form in forms.values() for line in _prototypes(form)]
    written = {n: p for each in operators for n, p in _written_prototypes(each).items()}
    return [lines, [_linked(own[0].unit, *each) for each in written.items()]]


def _linked(unit: Unit, name: str, prototype: str) -> str:
    return f"DP_HIDDEN {prototype} DP_LINK_AS({unit.prefix}, {name});"


def kernels_header(library: Library) -> str:
    unit = library.unit
    internal = [_functions(each) for each in library.operators if each.entry.internal]
    introduction = comment(
        "The functions that are yours to write. The linker knows each by a longer name, so that a "
        "short one such as `linear` cannot clash with the host's."
    )
    sections, declared = [introduction], set[str]()
    for operator in library.operators:
        prototypes = _written_prototypes(operator)
        lines = [
            _linked(unit, name, prototype)
            for name, prototype in prototypes.items()
            if name not in declared  # entries may share one
        ]
        declared.update(prototypes)
        sections.append([*comment(operator.form.name), *lines] if lines else [])
    if unit.is_builtin:
        sections.append(["DP_HIDDEN dp_status dp_register_cuda_kernels(void);"])
    includes = ["<libdispatch/kernel.h>", _included(unit)]
    return header_file(library.origin, _guard(kernels_name(unit)), includes, *internal, *sections)


def _written_prototypes(operator: Operator) -> dict[str, str]:
    form, prototypes = operator.form, {}
    if meta := operator.entry.meta:
        prototypes[meta.value] = signature.structured_prototype(form, meta.value, "dp_spec")
    if check := operator.entry.check:
        taken = [f"dp_dtype {form.local('dtype')}", *signature.declarations(form.parameters)]
        prototypes[check.value] = f"dp_status {call(check.value, *taken)}"
    for kernel in operator.kernels:
        if kernel.is_structured:
            prototypes[kernel.name] = signature.structured_prototype(form, kernel.name, "dp_tensor")
        else:
            prototypes[kernel.name] = signature.prototype(form, kernel.name)
    return prototypes


def linked_declarations(operator: Operator) -> list[str]:
    """Generated code uses written functions by these. GCC forgets that a name from DP_LINK_AS is
    hidden, and so would leave a misspelt one for the loader of a shared library to find."""
    names = _written_prototypes(operator)
    return [f"DP_HIDDEN __typeof__({name}) {operator.form.unit.linked(name)};" for name in names]


def override_header(library: Library) -> str:
    unit = library.unit
    introduction = comment(
        f"Typed kernels, registered at run time. For each operator, {unit.prefix}_override_* puts "
        "a kernel on a key, as dp_register_boxed does, and that kernel calls "
        f"{unit.prefix}_beneath_* to run the one that it covers."
    )
    forms = (form for each in library.operators if not each.entry.internal for form in each.forms)
    includes = ["<libdispatch/kernel.h>", _included(unit)]
    guard = _guard(override_name(unit))
    return header_file(library.origin, guard, includes, introduction, *map(_overriding, forms))


def _overriding(form: Form) -> list[str]:
    kernel_type, override, beneath = (
        f"{form.unit.prefix}_{verb}_{form.stem}" for verb in ("kernel_of", "override", "beneath")
    )
    op = call("dp_find", c_string(form.name))
    taken = ["dp_key key", "const char *name", f"{kernel_type} *kernel", "void *user"]
    register = call("dp_register_typed", op, "key", "name", "(dp_function *)kernel", "user")
    return [
        f"typedef {signature.kernel_prototype(form, kernel_type)};",
        *block(
            f"static inline DP_MUST_USE dp_registration *{call(override, *taken)}",
            [f"return {register};"],
        ),
        *block(
            f"static inline DP_MUST_USE {signature.kernel_prototype(form, beneath)}",
            signature.call_boxed(form, "dp_call_beneath", op, form.local("context")),
        ),
    ]
