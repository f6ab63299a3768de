"""ATen's schema language. src/dispatch/schema/ reads the same, and is held to the same cases."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..diagnostics import InputError, repeated, unknown
from ..source import Span
from .tokens import Tokens

SYNONYMS = {
    "SymInt": "int",
    "DeviceIndex": "int",
    "SymBool": "bool",
    "SymFloat": "float",
    "number": "Scalar",
}
BASE_TYPES = (
    *("Tensor", "Scalar", "int", "float", "bool", "str", "ScalarType", "Layout", "Device"),
    *("MemoryFormat", "Generator", "Storage", "Stream", "QScheme", *SYNONYMS),
    *("complex", "Dimname", "Any", "None", "NoneType"),
)


@dataclass(frozen=True)
class Type:
    text: str  # in full: `SymInt[2]?`, `Tensor(a!)`
    kind: str  # what decides how it is passed: `int[]?`, `Tensor`
    size: int = 0  # N in `int[N]`
    alias: str = ""  # `a!` in `Tensor(a!)`, and `!` in `Tensor!`; only tensors have one

    @property
    def is_written(self) -> bool:
        return "!" in self.alias

    @property
    def is_optional(self) -> bool:
        return self.kind.endswith("?")


@dataclass(frozen=True)
class Constant:
    """A default that is a name, such as `Mean`."""

    name: str


Literal = bool | int | float | str | Constant | tuple["Literal", ...] | None


@dataclass(frozen=True)
class Default:
    value: Literal
    text: str
    span: Span


@dataclass(frozen=True)
class Argument:
    """Also a result, whose name may be empty."""

    type: Type
    name: str
    span: Span
    default: Default | None = None
    is_keyword: bool = False

    @property
    def is_out(self) -> bool:
        return self.is_keyword and self.type.is_written

    def __str__(self) -> str:
        default = f"={self.default.text}" if self.default else ""
        return f"{self.type.text} {self.name}{default}".rstrip()


@dataclass(frozen=True)
class Schema:
    namespace: str  # empty unless it is written
    name: str
    overload: str
    arguments: tuple[Argument, ...]
    results: tuple[Argument, ...]
    span: Span  # of the name

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    @property
    def is_in_place(self) -> bool:
        return self.name.endswith("_") and not self.name.endswith("__")

    @cached_property
    def written(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.arguments if argument.type.is_written)

    @property
    def returns_its_target(self) -> bool:
        """Whether it writes its first argument alone, and gives just that."""
        target = [each.type for each in self.arguments[:1] if each.type.kind == "Tensor"]
        written, results = ([each.type for each in some] for some in (self.written, self.results))
        return bool(target) and written == target == results

    def __str__(self) -> str:
        words = [str(argument) for argument in self.arguments if not argument.is_keyword]
        if keywords := [str(argument) for argument in self.arguments if argument.is_keyword]:
            words += ["*", *keywords]
        results = ", ".join(map(str, self.results))
        if len(self.results) != 1:
            results = f"({results})"
        return f"{self.full_name}({', '.join(words)}) -> {results}"


def parse_schema(span: Span) -> Schema:
    tokens = Tokens(span, "schema")
    first = tokens.take("name", "the operator's name")
    namespace, name = "", first.value
    if tokens.accept("::"):
        namespace, name = name, tokens.take("name", "the operator's name").value
    overload = tokens.take("name", "the overload's name").value if tokens.accept(".") else ""
    name_span = tokens.since(first)
    tokens.expect("(")
    arguments = _arguments(tokens)
    tokens.expect("->")
    if tokens.accept("("):
        results = tokens.list_until(")", lambda: _result(tokens))
    else:
        results = [_result(tokens)]
    tokens.expect_end()
    _check_distinct("argument", arguments)
    _check_distinct("result", results)
    return Schema(namespace, name, overload, tuple(arguments), tuple(results), name_span)


def parse_stub(span: Span) -> tuple[Schema, str]:
    """`name(arguments)`, or `name(struct tag)`. Gives the tag too, which is otherwise empty."""
    tokens = Tokens(span, "stub")
    first = tokens.here()
    name = tokens.take("name", "the stub's name").value
    name_span, arguments, tag = tokens.since(first), list[Argument](), ""
    tokens.expect("(")
    if tokens.accept("struct"):
        tag = tokens.take("name", "the struct's tag").value
        tokens.expect(")")
    else:
        arguments = _arguments(tokens)
    tokens.expect_end()
    _check_distinct("argument", arguments)
    return Schema("", name, "", tuple(arguments), (), name_span), tag


def _arguments(tokens: Tokens) -> list[Argument]:
    arguments: list[Argument] = []
    star: Span | None = None
    for item in tokens.list_until(")", lambda: _argument_or_star(tokens)):
        if isinstance(item, Argument):
            arguments.append(replace(item, is_keyword=True) if star else item)
        elif star:
            raise repeated("'*' is given twice", item, star)
        else:
            star = item
    if star and not (arguments and arguments[-1].is_keyword):
        raise InputError(star, "an argument must follow '*'")
    return arguments


def _argument_or_star(tokens: Tokens) -> Argument | Span:
    first = tokens.here()
    if tokens.accept("*"):
        return first
    its_type = _type(tokens)
    name = tokens.take("name", "the argument's name").value
    span, default = tokens.since(first), None
    if tokens.accept("="):
        start = tokens.here()
        default = Default(*_literal(tokens, in_list=False), tokens.since(start))
    return Argument(its_type, name, span, default)


def _result(tokens: Tokens) -> Argument:
    first = tokens.here()
    its_type = _type(tokens)
    name = tokens.take("name", "").value if tokens.peek().kind == "name" else ""
    return Argument(its_type, name, tokens.since(first))


def _type(tokens: Tokens) -> Type:
    base = tokens.take("name", "a type")
    if base.value not in BASE_TYPES:
        raise unknown("type", base, BASE_TYPES)
    text, kind, size, alias = base.value, SYNONYMS.get(base.value, base.value), 0, ""
    while True:
        if not kind.endswith("?") and tokens.accept("?"):
            text, kind = f"{text}?", f"{kind}?"
        elif tokens.accept("["):
            size = _list_size(tokens)
            text, kind = f"{text}[{size or ''}]", f"{kind}[]"
        elif not alias and tokens.accept("("):
            alias = _alias(tokens)
            text += f"({alias})"
        elif not alias and tokens.accept("!"):
            text, alias = f"{text}!", "!"
        elif base.value == "Tensor":
            return Type(text, kind, size, alias)
        else:  # a number is passed by value, whatever it is marked, and no list of them is written
            return Type(text, kind + "!" * ("!" in alias and "[" in kind), size)


def _list_size(tokens: Tokens) -> int:
    if tokens.accept("]"):
        return 0
    if not tokens.peek().text.isdigit() or not tokens.peek().text.strip("0"):
        raise tokens.unexpected("a positive size or ']'")
    size = int(tokens.number())
    tokens.expect("]")
    return size


def _alias(tokens: Tokens) -> str:
    def sets() -> str:
        names = [tokens.accept("*") or tokens.take("name", "an alias set, such as 'a'").value]
        while tokens.accept("|"):
            names.append(tokens.accept("*") or tokens.take("name", "an alias set").value)
        return "|".join(names)

    alias = sets() + (tokens.accept("!") or "")
    if tokens.accept("->"):
        alias += f" -> {sets()}"
    tokens.expect(")")
    return alias


def _literal(tokens: Tokens, in_list: bool) -> tuple[Literal, str]:
    """The value, and its text without spaces."""
    if not in_list and tokens.accept("["):
        items = tokens.list_until("]", lambda: _literal(tokens, in_list=True))
        return tuple(value for value, _ in items), f"[{','.join(text for _, text in items)}]"
    sign = tokens.accept("-") or ""
    token = tokens.peek()
    if sign or token.kind == "number":
        number = tokens.number()
        return -number if sign else number, sign + token.text
    if token.kind == "string":
        return tokens.string(), token.text
    name = tokens.take("name", "a default value").value
    return {"None": None, "True": True, "False": False}.get(name, Constant(name)), name


def _check_distinct(what: str, arguments: list[Argument]) -> None:
    seen: dict[str, Argument] = {}
    for argument in arguments:
        if argument.name and (first := seen.setdefault(argument.name, argument)) is not argument:
            raise repeated(f"a second {what} is named '{argument.name}'", argument.span, first.span)
