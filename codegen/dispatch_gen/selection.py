"""A selective build: some operators, and all that they need.

An operator needs what its derivative calls, which the model knows, and what its written kernels
call, which is found by reading their sources. That reading only follows names from one top-level
definition to the next, so it may keep too much. The functions of an operator that is left out
remain, and fail with a message that names it.
"""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from .model.operator import Library, Operator

C_TOKEN = re.compile(
    r"""/\*.*?\*/ | //[^\n]* | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
      | (?P<directive>^[ \t]*\#(?:[^\n\\]|\\.)*) | (?P<word>\w+|[(){};=\[])""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


class SelectionError(Exception):
    pass


def select(library: Library, wanted: Iterable[str], sources: Iterable[Path]) -> Library:
    mentions: defaultdict[str, set[str]] = defaultdict(set)
    pending: list[str] = []
    for path in sources:
        for names, words in _definitions(path.read_text(errors="replace")):
            for name in names:
                mentions[name].update(words)
            # What other code can link to stays, whichever operators do.
            if "static" not in takewhile(str.isidentifier, words):
                pending += [name for name in names if name.startswith("dp_")]
    for operator in library.operators:
        for variant in operator.variants:
            for function in (variant.short_function, variant.full_function):
                mentions[function] = {operator.variant.short_function, *_needs(operator)}
    pending += [each.variant.short_function for name in wanted for each in _named(library, name)]

    reached: set[str] = set()
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += mentions[name]
    kept = {each for each in library.operators if each.variant.short_function in reached}
    return replace(library, omitted=frozenset(library.operators) - kept)


def _named(library: Library, name: str) -> list[Operator]:
    """`add` is every overload, and `add.Tensor` is one. An entry's variants stay together."""
    by_name = defaultdict(list)
    for operator in library.operators:
        for variant in (variant for each in operator.with_helpers() for variant in each.variants):
            for key in {variant.schema.name, variant.schema.full_name}:
                by_name[key].append(operator)
    bare = name.removeprefix(f"{library.namespace.name}::")
    if bare not in by_name:
        near = difflib.get_close_matches(bare, by_name, n=1)
        hint = f"; did you mean '{near[0]}'?" if near else ""
        raise SelectionError(f"{library.origin} has no operator '{name}'{hint}")
    return by_name[bare]


def _needs(operator: Operator) -> Iterator[str]:
    yield from (kernel.name for kernel in operator.kernels)
    yield from (each.value for each in (operator.entry.meta, operator.entry.check) if each)
    yield from (variant.short_function for variant in operator.calls)


def _definitions(source: str) -> Iterator[tuple[set[str], list[str]]]:
    """For each top-level definition: the names that it may define, and all of its words."""
    names: set[str] = set()
    words: list[str] = []
    depth = 0
    for token in C_TOKEN.finditer(source):
        if macro := re.match(r"\s*#\s*define\s+(\w+)", token["directive"] or ""):
            yield {macro[1]}, ["static", *re.findall(r"\w+", token["directive"])]
        if not (word := token["word"]):
            continue
        if depth == 0 and word == "{" and {"namespace", "extern"} & set(words[-2:]):
            continue  # which only groups definitions, and whose end is passed over below
        if depth == 0 and word in "(=[{" and words and words[-1].isidentifier():
            names.add(words[-1])
        depth = max(depth + (word in "({") - (word in ")}"), 0)
        words.append(word)
        if depth == 0 and word in ";}":
            if "{" in words or "=" in words:
                yield names, words
            names, words = set(), []
