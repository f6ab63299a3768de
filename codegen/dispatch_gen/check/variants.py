"""An entry's schema against what C can pass, and the variants that come from it."""

from collections.abc import Container, Iterator
from dataclasses import replace

from ..diagnostics import InputError, Report, unknown
from ..model.c_types import C_TYPES, CONSTANTS, RESULT_KINDS, spell_default
from ..model.spelling import free_name
from ..model.variant import Namespace, Role, Variant, default_stem
from ..read.entries import Entry
from ..read.schema import Argument, Constant, Schema, Type
from ..source import Span

MOST_ARGUMENTS = 32  # DP_MAX_ARGUMENTS
MOST_RESULTS = 16  # DP_MAX_RESULTS
LONGEST_SIZED_LIST = 8  # DP_MAX_DIMS


def find_unsupported(schema: Schema) -> Iterator[InputError]:
    """What is valid in ATen, but has no C type."""
    if len(schema.arguments) > MOST_ARGUMENTS:
        yield InputError(schema.span, f"an operator takes at most {MOST_ARGUMENTS} arguments")
    if len(schema.results) > MOST_RESULTS:
        yield InputError(schema.span, f"an operator has at most {MOST_RESULTS} results")
    for argument in schema.arguments:
        if argument.type.kind not in C_TYPES:
            yield InputError(argument.span, f"an argument cannot be of type {argument.type.text}")
        elif argument.type.size > LONGEST_SIZED_LIST:
            yield InputError(argument.span, f"a list's stated size is at most {LONGEST_SIZED_LIST}")
    for result in schema.results:
        if result.type.kind not in RESULT_KINDS:
            yield InputError(result.span, f"a result cannot be of type {result.type.text}")


def check_schema(schema: Schema, namespace: Namespace, report: Report) -> None:
    if schema.namespace not in ("", namespace.name):
        message = f"the file's namespace is {namespace.name}; leave '{schema.namespace}::' out"
        report.add(InputError(schema.span, message))
    for argument in schema.arguments:
        with report.collecting():
            _check_default(argument)
    written = {argument.type.text for argument in schema.written}
    for result in schema.results:
        if result.type.alias == "!":
            message = "this does not say which argument it is; declare both as Tensor(a!)"
            report.add(InputError(result.span, message))
        elif result.type.is_written and result.type.text not in written:
            report.add(InputError(result.span, f"no argument is of type {result.type.text}"))
    if schema.is_in_place and not schema.written:
        message = "a name that ends in '_' works in place; declare its target as Tensor(a!)"
        report.add(InputError(schema.span, message))


def _check_default(argument: Argument) -> None:
    default = argument.default
    if not default or spell_default(default.value, argument.type):
        return
    kind = argument.type.kind.removesuffix("?")
    if isinstance(default.value, Constant) and kind in (*CONSTANTS, "bool"):
        raise unknown(f"{kind} constant", default.span, CONSTANTS.get(kind, ["True", "False"]))
    hint = f"; declare it {argument.type.text}?" if default.value is None else ""
    message = (
        f"{argument.name} is of type {argument.type.text}, so cannot default to {default.text}"
    )
    raise InputError(default.span, message + hint)


def gives_new_tensors(schema: Schema) -> bool:
    return bool(schema.results) and all(each.type.text == "Tensor" for each in schema.results)


def split_functional(entry: Entry) -> tuple[Entry, Entry | None]:
    """An in-place entry with `autogen` stands for two. The second is its functional variant's, and
    takes over the out variants, the autocast policy and a `derivative: none`."""
    schema = entry.func
    if not (entry.autogen and schema.is_in_place and schema.returns_its_target):
        return entry, None
    plain = Type("Tensor", "Tensor")
    functional = replace(
        schema,
        name=schema.name.removesuffix("_"),
        arguments=(replace(schema.arguments[0], type=plain), *schema.arguments[1:]),
        results=(replace(schema.results[0], type=plain),),
    )
    if functional.full_name not in (each.value for each in entry.autogen):
        message = (
            f"autogen must name the functional variant, {functional.full_name}; if that has an "
            f"entry of its own, move '{entry.autogen[0].value}' to the 'autogen' of that entry"
        )
        raise InputError(entry.autogen[0], message)
    c_name = entry.c_name
    return replace(entry, autogen=(), autocast=None), Entry(
        functional,
        entry.doc,
        c_name.part(0, len(c_name.value.removesuffix("_"))) if c_name else None,
        entry.c_keep,
        entry.internal,
        autogen=tuple(each for each in entry.autogen if each.value != functional.full_name),
        dispatch={},
        derivative={} if entry.derivative == {} else None,
        autocast=entry.autocast,
    )


def make_variants(
    entry: Entry, namespace: Namespace, spells_overloads: bool
) -> tuple[Variant, ...]:
    schema = entry.func
    defaulted = [argument.name for argument in schema.arguments if argument.default]
    for word in entry.c_keep:
        if word.value not in defaulted:
            raise unknown("argument with a default", word, defaulted)
    if entry.c_name:
        stem = entry.c_name.value
    else:
        spelt_out = f"{schema.name}_{schema.overload or 'default'}"
        stem = spelt_out if spells_overloads else default_stem(schema)
    if entry.derivative:
        _check_optionals(entry.func, entry.derivative, entry.given["derivative"])
    kept = frozenset(word.value for word in entry.c_keep)
    declared = Variant(namespace, schema, Role.DECLARED, stem, kept, entry.internal)
    return (declared, *(_derive(declared, word) for word in entry.autogen))


def _check_optionals(schema: Schema, named: Container[str], where: Span) -> None:
    """A node that is made from formulas has a fixed number of inputs and of results."""
    remedy = "write an Autograd kernel or a composite"
    if any(each.type.kind in ("Tensor[]?", "Tensor?[]?") for each in schema.arguments):
        raise InputError(where, f"formulas cannot follow an optional list of tensors; {remedy}")
    for index, result in enumerate(schema.results):
        name = result.name or ("result" if len(schema.results) == 1 else f"result{index}")
        is_marked = name in named and all(each.name != name for each in schema.arguments)
        if result.type.kind == "Tensor?" and not is_marked:
            message = f"formulas cannot follow an optional result; say '{name}: none', or {remedy}"
            raise InputError(where, message)


def _derive(declared: Variant, word: Span) -> Variant:
    schema = declared.schema
    if schema.written or not gives_new_tensors(schema):
        message = (
            "autogen needs an operator that gives new tensors and writes none, or an in-place "
            "operator that writes and returns only its first argument; remove 'autogen', and give "
            f"{word.value} an entry of its own if you need it"
        )
        raise InputError(word, message)
    name, _, overload = word.value.partition(".")
    if name == schema.name and overload.isascii() and overload.isidentifier():
        if declared.namespace.is_builtin:  # ATen's out variants take their options from `out`
            options = [a for each in declared.parameters if each.is_options for a in each.arguments]
            schema = replace(
                schema, arguments=tuple(a for a in schema.arguments if a not in options)
            )
        derived = replace(_out_schema(replace(schema, overload=overload)), span=word)
        return replace(declared, schema=derived, role=Role.OUT, stem=f"{declared.stem}_out")
    in_place = replace(schema, name=f"{schema.name}_", span=word)
    if name == in_place.name and overload.isascii() and overload.isidentifier():
        in_place = replace(in_place, overload=overload)
    elif word.value != in_place.full_name:
        raise unknown("variant", word, [in_place.full_name, f"{schema.name}.out"])
    positional = [each.type.text for each in schema.arguments if not each.is_keyword]
    if len(schema.results) > 1 or positional[:1] != ["Tensor"]:
        raise InputError(
            word, "an in-place variant needs one result, and a Tensor as first argument"
        )
    target = replace(schema.arguments[0], type=_written(0))
    result = Argument(_written(0), "", word)
    in_place = replace(in_place, arguments=(target, *schema.arguments[1:]), results=(result,))
    return replace(declared, schema=in_place, role=Role.IN_PLACE, stem=f"{declared.stem}_")


def _out_schema(schema: Schema) -> Schema:
    arguments, results = list(schema.arguments), []
    for index, result in enumerate(schema.results):
        single = "grad_input" if schema.overload == "grad_input" else "out"  # as in ATen
        wanted = single if len(schema.results) == 1 else result.name or f"out{index}"
        name = free_name(wanted, [argument.name for argument in arguments])
        arguments.append(Argument(_written(index), name, result.span, is_keyword=True))
        results.append(replace(result, type=_written(index)))
    derived = replace(schema, arguments=tuple(arguments), results=tuple(results))
    for error in find_unsupported(derived):
        raise error
    return derived


def _written(index: int) -> Type:
    alias = f"{chr(ord('a') + index)}!"
    return Type(f"Tensor({alias})", "Tensor", alias=alias)
