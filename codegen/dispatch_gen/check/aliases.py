"""The `aliases` field: other names for an entry's variants."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..diagnostics import InputError, unknown
from ..model.variant import Alias, Variant
from ..read.entries import Aliases
from ..source import Span

IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"


def make_aliases(given: Sequence[Aliases], variants: Sequence[Variant]) -> list[Alias]:
    by_name = {each.schema.full_name: each for each in variants}
    aliases = []
    for original, words in given:
        if original and original.value not in by_name:
            raise unknown("variant", original, by_name)
        for word in words:
            if original:
                aliases.append(_of_one(by_name[original.value], word))
            else:
                aliases += _of_all(variants, word)
    return aliases


def _of_one(variant: Variant, word: Span) -> Alias:
    if not (match := re.fullmatch(rf"({IDENTIFIER})(?:\.({IDENTIFIER}))?", word.value)):
        raise InputError(word, "expected an operator's name, such as 'multiply.Tensor'")
    schema = replace(variant.schema, name=match[1], overload=match[2] or "", span=word)
    if schema.is_in_place and not variant.schema.is_in_place:
        message = f"a name that ends in '_' works in place, and {variant.schema.full_name} does not"
        raise InputError(word, message)
    return Alias(schema, variant)


def _of_all(variants: Sequence[Variant], word: Span) -> Iterator[Alias]:
    """Each variant keeps its overload name, and its `_` if it works in place."""
    if not re.fullmatch(IDENTIFIER, word.value) or word.value.endswith("_"):
        message = (
            "a name for every variant has no overload, and does not end in '_'; to name one "
            f"variant, write 'aliases: {{{variants[0].schema.full_name}: {word.value}}}'"
        )
        raise InputError(word, message)
    for variant in variants:
        name = word.value + "_" * variant.schema.is_in_place
        yield Alias(replace(variant.schema, name=name, span=word), variant)
