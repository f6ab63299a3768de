"""The data that the dispatcher reads: each dp_op, and the library of them all."""

from itertools import chain

from ..model.c_types import C_TYPES, default_of
from ..model.operator import IMPLICIT, Library, NoDerivative, Operator
from ..model.spelling import c_string
from ..model.variant import Alias, Variant
from ..read.entries import KEYS
from ..read.schema import Argument
from . import bodies
from .headers import kernels_name, linked_declarations
from .pointwise import cuda_declaration
from .slots import Cuda, Slot, needs_cuda, roles_of, slots_of
from .text import block, source_file, table, text_field

SCALAR_TAGS = "DP_TAG_BIT(DP_TAG_BOOL) | DP_TAG_BIT(DP_TAG_INT) | DP_TAG_BIT(DP_TAG_FLOAT)"


def op_definition(
    operator: Operator, variant: Variant, slots: list[Slot], cuda: Cuda
) -> list[list[str]]:
    schema, entry = variant.schema, operator.entry
    # A kernel that is not in this binary keeps its name, which a file may give at run time.
    slots_here = [
        slot if slot.is_beside_its_operator(cuda) else Slot(slot.key, slot.name) for slot in slots
    ]
    lists = {
        "arguments": ("dp_parameter", [_parameter(each) for each in schema.arguments]),
        "results": ("dp_parameter", [_parameter(each) for each in schema.results]),
        "kernels": ("dp_kernel", [_kernel(variant, each) for each in slots_here]),
    }
    library = f"{variant.namespace.prefix}_ops_library"
    sections = [[f"extern DP_HIDDEN dp_library {library};"]]
    fields = [
        ".table = &dp_unresolved_table,",
        f".library = &{library},",
        f".name = {c_string(variant.name)},",
        *text_field("schema", f"{variant.namespace.name}::{schema}"),
        *text_field("doc", entry.doc),
        *[f".fingerprint = {entry.fingerprint:#x},"] * bool(entry.fingerprint),
    ]
    if operator.derivative is NoDerivative.CONSTANT:
        fields.append(".is_constant = true,")
    has_generator = any(each.type.kind.startswith("Generator") for each in schema.arguments)
    if any(each.draw_count for each in operator.fused) and not (
        has_generator or operator.is_helper
    ):
        fields.append(".draws = true,")
    if entry.elements or operator.pointwise or not entry.device_check:
        fields.append(
            f".devices = DP_{'ONE_DEVICE_BUT_SCALARS' if entry.device_check else 'MIXED_DEVICES'},"
        )
    for name, (c_type, rows) in lists.items():
        if rows:
            sections.append(table(f"static const {c_type} {variant.static(name)}[]", rows))
            fields += [f".{name} = {variant.static(name)},", f".{name[:-1]}_count = {len(rows)},"]
    fields.append(f".unbox = {variant.static('unbox')},")
    for field, role in (("glue", "glue"), ("plain_glue", "plain")):
        if role in roles_of(slots):
            fields.append(f".{field} = (dp_function *){variant.static(role)},")
    return [*sections, block(f"dp_op {variant.symbol} =", fields, "};")]


def alias_definitions(operator: Operator, variant: Variant) -> list[list[str]]:
    """They follow the variant's definition, and share its lists; see Note [Aliases]."""
    if not (aliases := [each for each in operator.aliases if each.original is variant]):
        return []
    forward = Slot(
        IMPLICIT, f"{variant.label}_alias", boxed="dp_call_original", user=f"&{variant.symbol}"
    )
    missing = Slot("Autograd", f"{variant.label}_alias_autograd", boxed="dp_autograd_missing")
    kernels = [_kernel(variant, each) for each in (forward, missing)]
    shared = [
        ".table = &dp_unresolved_table,",
        f".library = &{variant.namespace.prefix}_ops_library,",
        *text_field("doc", f"Another name for `{variant.name}`."),
        f".kernels = {variant.static('alias_kernels')},",
        f".kernel_count = {len(kernels)},",
    ]
    for name, listed in ("argument", variant.schema.arguments), ("result", variant.schema.results):
        if listed:
            shared += [
                f".{name}s = {variant.static(f'{name}s')},",
                f".{name}_count = {len(listed)},",
            ]
    sections = [table(f"static const dp_kernel {variant.static('alias_kernels')}[]", kernels)]
    for alias in aliases:
        schema = text_field("schema", f"{variant.namespace.name}::{alias.schema}")
        fields = [f".name = {c_string(alias.name)},", *schema, *shared]
        sections.append(block(f"DP_HIDDEN dp_op {alias.symbol} =", fields, "};"))
    return sections


def _parameter(argument: Argument) -> str:
    its_type = argument.type
    tags = " | ".join(f"DP_TAG_BIT(DP_TAG_{tag})" for tag in C_TYPES[its_type.kind].tags.split())
    tags = tags.replace(SCALAR_TAGS, "DP_SCALAR_TAGS")
    fields = [
        f".name = {c_string(argument.name)}",
        f".type = {c_string(its_type.text)}",
        f".tags = {tags}",
    ]
    if its_type.size and its_type.kind.startswith("int["):
        fields.append(f".repeat = {its_type.size}")
    flags = {
        "written": its_type.is_written,
        "keyword": argument.is_keyword,
        "has_optional_items": its_type.kind.startswith("Tensor?[]"),
        "has_default": bool(argument.default),
    }
    fields += [f".{name} = true" for name, is_set in flags.items() if is_set]
    if argument.default:
        fields.append(f".default_value = {default_of(argument).boxed}")
    return f"{{{', '.join(fields)}}}"


def _kernel(variant: Variant, slot: Slot) -> str:
    fields = [f".name = {c_string(slot.name)}", f".key = {KEYS[slot.key]}"]
    if slot.typed:
        fields.append(f".typed = (dp_function *){variant.static(slot.typed)}")
    if slot.body:
        fields.append(f".body = (dp_function *){slot.body}")
    if slot.boxed:
        fields.append(f".boxed = {slot.boxed}")
    if slot.user:
        fields.append(f".user = {slot.user}")
    if slot.boxed == "dp_autograd_missing":
        fields.append(".precedence = DP_PRECEDENCE_NOT_IMPLEMENTED")
    return f"{{{', '.join(fields)}}}"


def library_source(library: Library) -> str:
    namespace = library.namespace
    ops = sorted(
        (each.name, each.symbol, operator.entry.func.span.origin.line + 1)
        for operator in library.everything()
        for each in chain[Variant | Alias](operator.variants, operator.aliases)
    )
    name = f"{namespace.prefix}_ops_library"
    fields = [".abi_version = DP_ABI_VERSION,", f".name = {c_string(library.origin)},"]
    sections = [
        [f'#include "{kernels_name(namespace)}"', "#include <libdispatch/internal/table.h>"]
    ]
    if ops:
        _, symbols, lines = zip(*ops, strict=True)
        sections.append([f"extern DP_HIDDEN dp_op {each};" for each in symbols])
        sections.append(table("static dp_op *const all__ops[]", (f"&{each}" for each in symbols)))
        sections.append(table("static const int all__lines[]", map(str, lines)))
        fields += [".ops = all__ops,", ".lines = all__lines,", ".op_count = DP_COUNT(all__ops),"]
    sections.append(block(f"DP_HIDDEN dp_library {name} =", fields, "};"))
    if not namespace.is_builtin:
        body = [f"return dp_register_library(&{name});"]
        sections.append(block(f"dp_status {namespace.prefix}_register(void)", body))
    return source_file(library.origin, *sections)


def plugin_source(library: Library) -> str:
    """What dp_load_plugin looks for."""
    name = f"{library.namespace.prefix}_ops_library"
    includes = ["#include <libdispatch/internal/table.h>", "#include <libdispatch/kernel/plugin.h>"]
    exported = [
        f"extern DP_HIDDEN dp_library {name};",
        f"DP_PLUGIN_EXPORT dp_library *const dp_plugin_operators = &{name};",
    ]
    return source_file(library.origin, includes, exported)


def cuda_module_source(library: Library) -> str:
    rows = [
        f"{{{c_string(variant.name)}, {c_string(slot.name)}, {KEYS[slot.key]}, "
        f"(dp_function *){slot.body}, {str(slot.typed == 'plain').lower()}}}"
        for operator in library.everything()
        for variant in operator.variants
        for slot in slots_of(operator, variant)
        if slot.needs_cuda
    ]
    body = ["return dp_register_bodies(DP_ABI_VERSION, all__bodies, DP_COUNT(all__bodies));"]
    return source_file(
        library.origin,
        [
            f'#include "{kernels_name(library.namespace)}"',
            "#include <libdispatch/internal/fused.h>",
        ],
        [cuda_declaration(each) for each in library.everything() if each.has_own_loops],
        [line for each in library.built for line in linked_declarations(each)],
        *(
            bodies.definition(operator, kernel)
            for operator in library.built
            for kernel in operator.kernels
            if kernel.generated and needs_cuda(operator, kernel)
        ),
        table("static const dp_body all__bodies[]", rows),
        block("dp_status dp_register_cuda_kernels(void)", body),
    )
