"""That no two things share a name, as operators or in C."""

from collections.abc import Iterable, Iterator

from ..diagnostics import InputError, Report, repeated
from ..model.operator import Impl, Operator
from ..model.variant import Namespace, Returns, Variant
from ..read.schema import Schema
from ..source import Span


def check_distinct(schemas: Iterable[Schema], report: Report) -> list[Schema]:
    """Returns those that repeat an earlier one."""
    seen: dict[str, Schema] = {}
    repeats = []
    for schema in schemas:
        if (first := seen.setdefault(schema.full_name, schema)) is not schema:
            message = f"{schema.full_name} is defined twice; give one of them an overload name"
            report.add(repeated(message, schema.span, first.span))
            repeats.append(schema)
    return repeats


def check_c_names(operators: Iterable[Operator], namespace: Namespace, report: Report) -> None:
    # Each name, with what it means and where that comes from. Only written functions are shared.
    claims: dict[str, tuple[object, Span]] = {}
    for operator in operators:
        for name, meaning, where in _claims(operator):
            first_meaning, first = claims.setdefault(name, (meaning, where))
            if name in (f"{namespace.prefix}_register", f"{namespace.prefix}_ops_library"):
                report.add(InputError(where, f"{name} registers the operators; set c_name"))
                break
            if first_meaning != meaning:
                are_written = isinstance(meaning, tuple) and isinstance(first_meaning, tuple)
                problem = (
                    "with two signatures" if are_written else "twice; rename one, or set c_name"
                )
                report.add(repeated(f"the C name '{name}' is used {problem}", where, first))
                break


def _claims(operator: Operator) -> Iterator[tuple[str, object, Span]]:
    entry, variant = operator.entry, operator.variant
    for each in operator.variants:
        where = entry.c_name if entry.c_name and each is variant else each.schema.span
        for name in _generated_names(each):
            yield name, each, where
    signature = tuple(parameter.type_name for parameter in variant.parameters)
    results = tuple(result.type.kind for result in variant.schema.results)
    written: list[tuple[str, object, Span]] = []
    for kernel in operator.kernels:
        has_own_type = variant.returns is Returns.STRUCT and not kernel.is_structured
        its_type = (kernel.is_structured, signature, variant.struct if has_own_type else results)
        if isinstance(body := kernel.generated, Impl):
            stub = body.stub
            yield stub.type_name, stub, stub.signature.schema.span
            written.append((body.function.value, (its_type, stub), body.function))
            written.append((body.inner.value, ("inner", stub), body.inner))
        elif not body:
            where = entry.dispatch[kernel.key][1] if entry.dispatch else variant.schema.span
            written.append((kernel.name, its_type, where))
    if entry.meta:
        written.append((entry.meta.value, ("meta", signature, results), entry.meta))
    if entry.check:
        written.append((entry.check.value, ("check", signature), entry.check))
    for name, meaning, where in written:
        yield name, meaning, where
        yield variant.namespace.linked(name), meaning, where


def _generated_names(variant: Variant) -> Iterator[str]:
    yield from (variant.short_function, variant.full_function, variant.symbol)
    if variant.returns is Returns.STRUCT:
        yield variant.struct
    for verb in ("override", "beneath", "kernel_of"):
        yield f"{variant.namespace.prefix}_{verb}_{variant.stem}"
    yield variant.static("")
