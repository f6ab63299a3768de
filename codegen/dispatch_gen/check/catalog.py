"""The operators that an expression may call."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from ..diagnostics import FollowOnError, InputError, unknown
from ..model.variant import Alias, Role, Variant
from ..read.entries import Entry
from ..read.expression import Call, Name
from ..read.schema import Schema
from ..source import Span

Given = TypeVar("Given")


@dataclass(frozen=True, eq=False)
class Declared:
    entry: Entry
    variants: tuple[Variant, ...]
    in_place: Variant | None = None  # which it is the generated functional variant of
    aliases: tuple[Alias, ...] = ()

    @property
    def variant(self) -> Variant:
        return self.variants[0]

    def names_of(self, variant: Variant) -> set[str]:
        """Its own and its aliases', without their overloads."""
        others = (each.schema.name for each in self.aliases if each.original is variant)
        return {variant.schema.name, *others}


class Catalog:
    """A file's own operators hide the built-in ones of the same name; `aten.relu` reaches those."""

    def __init__(
        self, own: Iterable[Declared], broken: set[str], builtins: Callable[[], Iterable[Declared]]
    ) -> None:
        self._own = _by_name(own)
        self._broken = broken
        self._load_builtins = builtins
        self._builtins: dict[str, list[Declared]] | None = None

    @property
    def builtins(self) -> dict[str, list[Declared]]:
        if self._builtins is None:
            self._builtins = _by_name(self._load_builtins())
        return self._builtins

    def is_users(self, callee: Name) -> bool:
        """Whether the name is an operator's of a user's file, which hides any other meaning."""
        own = self._own.get(callee.name, []) if not callee.attribute else []
        return callee.name in self._broken or any(not e.variant.namespace.is_builtin for e in own)

    def overloads_if_any(self, call: Call) -> list[Declared]:
        """With the variants that `autogen` makes. An out variant needs its outs to be named."""
        callee, keywords = call.callee, {name.value for name, _ in call.keywords}
        word = (callee.attribute or callee.span).value
        if not callee.attribute and self._broken & {word, word.removesuffix("_")}:
            raise FollowOnError
        for name in word, word.removesuffix("_symint"):  # as derivatives.yaml has some
            for is_own in (False,) if callee.attribute else (True, False):
                table = self._own if is_own else self.builtins
                entries = [*table.get(name, []), *table.get(name.removesuffix("_"), [])]
                found = [
                    Declared(each.entry, (variant,))
                    for each in dict.fromkeys(entries)
                    for variant in each.variants
                    if name in each.names_of(variant)
                    and (
                        variant.role is not Role.OUT or variant.written[0].argument.name in keywords
                    )
                ]
                if found:
                    return found
        return []

    def variants_for(self, call: Call) -> list[Declared]:
        return self.overloads_if_any(call) or self.overloads_for(call)

    def may_write(self, call: Call) -> bool:
        keywords = {name.value for name, _ in call.keywords}
        written = (a for each in self.overloads_if_any(call) for a in each.variant.schema.written)
        return any(not each.is_out or each.name in keywords for each in written)

    def overloads_for(self, call: Call) -> list[Declared]:
        callee = call.callee
        if callee.attribute:
            return self._find(callee.attribute, self.builtins)
        if callee.name in self._broken:
            raise FollowOnError
        return self._own.get(callee.name) or self._find(callee.span, self.builtins | self._own)

    def builtin_overloads(self, name: str) -> list[Declared]:
        return self.builtins.get(name, [])

    @staticmethod
    def _find(word: Span, table: dict[str, list[Declared]]) -> list[Declared]:
        if word.value not in table:
            raise unknown("operator", word, table)
        return table[word.value]


def _by_name(operators: Iterable[Declared]) -> dict[str, list[Declared]]:
    table = defaultdict(list)
    for declared in operators:
        for name in sorted(declared.names_of(declared.variant)):
            table[name].append(declared)
    return dict(table)


class MismatchError(Exception):
    """Why a call does not fit one overload."""


def bind(schema: Schema, arguments: list[Given], keywords: dict[str, Given]) -> dict[str, Given]:
    """What the call gives for each argument of the schema. The others have defaults."""
    names = [argument.name for argument in schema.arguments]
    positional = [argument.name for argument in schema.arguments if not argument.is_keyword]
    if len(arguments) > len(positional):
        raise MismatchError(f"it takes {len(positional)} by position, not {len(arguments)}")
    bound = dict(zip(positional, arguments, strict=False))
    for name, value in keywords.items():
        if name in bound or name not in names:
            raise MismatchError(
                f"{name} is {'given twice' if name in bound else 'not an argument'}"
            )
        bound[name] = value
    for argument in schema.arguments:
        if argument.name not in bound and not argument.default:
            raise MismatchError(f"{argument.name} is missing")
    return bound


def keywords_of(call: Call, evaluate: Callable[..., Given]) -> dict[str, Given]:
    keywords: dict[str, Given] = {}
    for name, value in call.keywords:
        if name.value in keywords:
            raise InputError(name, f"{name.value} is given twice")
        keywords[name.value] = evaluate(value)
    return keywords


def no_overload(where: Span, reasons: list[tuple[Schema, MismatchError]]) -> InputError:
    tried = "; nor ".join(f"{schema}: {reason}" for schema, reason in reasons)
    return InputError(where, f"this does not fit {tried}")
