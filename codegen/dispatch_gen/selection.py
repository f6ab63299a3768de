"""A selective build: some operators, and all that they need.

An operator needs what its generated code calls, which the model knows, and what its written
functions call, which their object files tell. The functions of an operator that is left out remain,
and fail with a message that names it.
"""

import difflib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from .model.operator import Library, Operator
from .objects import References


class SelectionError(Exception):
    pass


def select(library: Library, wanted: Iterable[str], references: References) -> Library:
    edges, written = references.edges, set[str]()
    for operator in library.operators:
        functions = {library.namespace.linked(name) for name in operator.written}
        written |= functions
        called = {variant.short_function for variant in operator.calls}
        for variant in operator.variants:
            for function in (variant.short_function, variant.full_function):
                edges[function] = {operator.variant.short_function, *functions, *called}
    # What other code can link to stays, whichever operators do.
    pending = list(references.exported - written)
    pending += [each.variant.short_function for name in wanted for each in _named(library, name)]

    reached: set[str] = set()
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += edges[name]
    kept = {each for each in library.operators if each.variant.short_function in reached}
    return replace(library, omitted=frozenset(library.operators) - kept)


def _named(library: Library, name: str) -> list[Operator]:
    """`add` is every overload, and `add.Tensor` is one. All that an entry gives stays together."""
    by_name = defaultdict(list)
    for operator in library.operators:
        schemas = [variant.schema for each in operator.with_helpers() for variant in each.variants]
        for schema in (*schemas, *(each.schema for each in operator.aliases)):
            for key in {schema.name, schema.full_name}:
                by_name[key].append(operator)
    bare = name.removeprefix(f"{library.namespace.name}::")
    # A list that a run has written names internal operators too, which any release may rename.
    # Those that replace them are kept for the operators that call them.
    if bare not in by_name and not name.startswith(f"{library.namespace.name}::_"):
        near = difflib.get_close_matches(bare, by_name, n=1)
        hint = f"; did you mean '{near[0]}'?" if near else ""
        raise SelectionError(f"{library.origin} has no operator '{name}'{hint}")
    return by_name[bare]
