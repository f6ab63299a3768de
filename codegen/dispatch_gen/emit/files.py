"""The files of a library, by their paths in the output folder.

An entry has files of its own, so a change to it rebuilds nothing else.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from ..model.operator import Derivative, FusedDerivative, Library, Operator, Unfused, UnfusedCases
from ..model.variant import Variant
from . import (
    autograd,
    bodies,
    calls,
    fused,
    fused_cuda,
    fused_glue,
    glue,
    headers,
    loops,
    pointwise,
    tables,
)
from .slots import Cuda, needs_cuda, roles_of, slots_of
from .text import comment, source_file

SELECTIVE_FILE_COUNT = 8


@dataclass(frozen=True)
class Layout:
    cuda: Cuda = Cuda.NONE
    is_plugin: bool = False
    entries_per_file: int = 1
    is_selective: bool = False
    entries_per_cuda_file: int = 1


def plan_files(library: Library, layout: Layout) -> dict[str, Callable[[], str]]:
    namespace = library.namespace
    files: dict[str, Callable[[], str]] = {
        f"include/{headers.public_name(namespace)}": partial(headers.public_header, library),
        f"include/{headers.override_name(namespace)}": partial(headers.override_header, library),
        f"private/{headers.kernels_name(namespace)}": partial(headers.kernels_header, library),
        f"{namespace.prefix}_library.c": partial(tables.library_source, library),
    }
    if namespace.is_builtin:  # for the library's own build, so that a doc's edit recompiles little
        bare = partial(headers.public_header, library, with_docs=False)
        files[f"without_docs/{headers.public_name(namespace)}"] = bare
    if layout.is_plugin:
        files[f"{namespace.prefix}_plugin.c"] = partial(tables.plugin_source, library)
    if layout.cuda is Cuda.MODULE:
        files["cuda/all__bodies.c"] = partial(tables.cuda_module_source, library)
    if layout.is_selective:
        files[f"{namespace.prefix}_left_out.c"] = partial(_left_out_source, library)
    # An archive knows its members by their file names alone, and so each has the prefix.
    for stem, group in _groups(library, layout, layout.entries_per_file):
        files[f"ops/{stem}.c"] = partial(_host_source, library, group, layout.cuda)
    for stem, group in _groups(library, layout, layout.entries_per_cuda_file):
        has_cuda = layout.is_selective or any(each.has_own_loops for each in group)
        if has_cuda and layout.cuda in (Cuda.LINKED, Cuda.MODULE):
            files[f"cuda/{stem}.cu"] = partial(_cuda_source, library, group)
    return files


def _groups(
    library: Library, layout: Layout, size: int
) -> Iterator[tuple[str, tuple[Operator, ...]]]:
    """A selective build names its files before it has the objects that decide what they hold."""
    operators = library.built
    if layout.is_selective:
        for part in range(SELECTIVE_FILE_COUNT):
            yield f"{library.namespace.prefix}_part{part}", operators[part::SELECTIVE_FILE_COUNT]
        return
    for start in range(0, len(operators), size):
        group = operators[start : start + size]
        yield group[0].variant.short_function, group


def _host_source(library: Library, group: tuple[Operator, ...], cuda: Cuda) -> str:
    includes = ["#include <libdispatch/internal.h>"]
    members = [each for operator in group for each in operator.with_helpers()]
    if any(each.fused for each in members):
        needed = ("fused/lanes", "fused_autograd")
        includes += [f"#include <libdispatch/internal/{each}.h>" for each in needed]
    elif cases := [case for each in members for case in each.pointwise]:
        has_vector_math = any(map(loops.has_vector_math, cases))
        includes.append(f"#include <{'libdispatch/internal/' * has_vector_math}math.h>")
    sections = [includes, *headers.excerpt(group)]
    for operator in group:
        for each in operator.with_helpers():
            sections += _elements(each, cuda) if each.has_own_loops else ()
        for helper in operator.helpers:
            sections += _operator(helper, cuda, linkage="static ")
        sections += _operator(operator, cuda, linkage="")
    return source_file(library.origin, *sections)


def _elements(operator: Operator, cuda: Cuda) -> Iterator[list[str]]:
    declared, has_check = operator.variant, bool(operator.entry.check)
    on_cpu = any(slot.typed == "cpu" for slot in slots_of(operator, declared))
    yield comment(f"The elements of {declared.name}")
    for case in operator.pointwise:
        yield from loops.cpu_loops(declared, case) if on_cpu else ()
        yield pointwise.description(declared, case, has_check)
    for each in operator.fused:
        has_loops = on_cpu or any(helper.runs_kernels_of for helper in operator.helpers)
        yield from fused.description(declared, each, has_check, has_loops)
    yield [pointwise.cuda_declaration(operator)] * (cuda is Cuda.LINKED)


def _operator(operator: Operator, cuda: Cuda, linkage: str) -> Iterator[list[str]]:
    yield headers.linked_declarations(operator)
    if operator.entry.meta:
        yield glue.structured_type(operator)
    for kernel in operator.kernels:
        if kernel.generated and (cuda.keeps_written_kernels or not needs_cuda(operator, kernel)):
            yield bodies.definition(operator, kernel)
    if isinstance(operator.derivative, Derivative):
        yield from autograd.node_type(operator, operator.derivative)
    if isinstance(operator.derivative, FusedDerivative):
        yield from fused_glue.node_types(operator, operator.derivative)
    for variant in operator.variants:
        slots = slots_of(operator, variant)
        yield comment(f"{variant.namespace.name}::{variant.schema}")
        yield from calls.routes(variant)
        yield from calls.functions(variant, linkage)
        yield calls.unboxer(variant)
        for role in roles_of(slots):
            yield from _typed_kernel(operator, variant, role)
        yield from tables.op_definition(operator, variant, slots, cuda)
        yield from tables.alias_definitions(operator, variant)


def _typed_kernel(operator: Operator, variant: Variant, role: str) -> list[list[str]]:
    if role == "plain":
        return glue.plain(operator)
    if role == "view":
        return [glue.view(variant)]
    if role == "record" and isinstance(operator.derivative, FusedDerivative):
        return [fused_glue.recording(operator.derivative, variant)]
    if role == "unfused" and isinstance(operator.derivative, UnfusedCases):
        return fused_glue.unfused(operator, operator.derivative)
    if role == "record":
        assert isinstance(operator.derivative, Derivative)
        return [autograd.recording(operator, operator.derivative, variant)]
    if role == "unfused":
        assert isinstance(operator.derivative, Unfused)
        return [autograd.unfused(variant, operator.derivative)]
    if role.startswith("deliver"):
        return [glue.delivering(operator, variant, role, clones=role == "deliver_recorded")]
    if operator.pointwise:
        return [pointwise.glue(operator, variant, on_cpu=role == "cpu")]
    if operator.fused:
        return [fused_glue.glue(operator, variant, on_cpu=role == "cpu")]
    return [glue.structured(operator, variant)]


def _left_out_source(library: Library) -> str:
    sections = [
        [f'#include "{headers.kernels_name(library.namespace)}"'],
        comment("These fail with a message, so that whatever links to them still loads."),
        ['#pragma GCC diagnostic ignored "-Wunused-parameter"'],
    ]
    for operator in (each for each in library.operators if each in library.omitted):
        sections += (
            function for variant in operator.variants for function in calls.left_out(variant)
        )
    return source_file(library.origin, *sections)


def _cuda_source(library: Library, group: tuple[Operator, ...]) -> str:
    members = [each for member in group for each in member.with_helpers() if each.has_own_loops]
    engines = sorted({"fused" if each.fused else "pointwise" for each in members})
    includes = [f"#include <libdispatch/internal/{each}.cuh>" for each in engines]
    sections = [[*includes, "#include <math.h>"]] * bool(engines)
    for operator in members:
        if operator.fused:
            sections += fused_cuda.kernel(operator.variant, operator.fused)
        else:
            sections += pointwise.cuda_kernel(operator.variant, operator.pointwise)
    return source_file(library.origin, *sections)
