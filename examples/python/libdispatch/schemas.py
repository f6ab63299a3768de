"""An operator's parameters, from its schema."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .errors import Error


class Parameter(NamedTuple):
    name: str
    type: str  # the base type, such as Tensor
    is_list: bool


class Operator(NamedTuple):
    name: str
    handle: int
    schema: str
    parameters: tuple[Parameter, ...]
    result_count: int


def parameters_in(schema: str) -> Iterator[Parameter]:
    # Without strings, alias annotations and the insides of brackets, every comma separates.
    text = re.sub(r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", "", schema).partition("(")[2]
    text = re.sub(r"\[[^]]*]", "[]", re.sub(r"\([^()]*\)", "", text)).partition(")")[0]
    for base, suffixes, name in re.findall(r"(?:^|,)\s*(\w+)([][?]*) (\w+)", text):
        yield Parameter(name, base, "[" in suffixes)


def bind(op: Operator, arguments: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    names = [each.name for each in op.parameters]
    if len(arguments) > len(names):
        raise Error(f"{len(arguments)} arguments were given, and its schema is {op.schema}")
    given = dict(zip(names, arguments, strict=False))
    for name in keywords:
        if name not in names:
            raise Error(f"it has no argument {name}; its schema is {op.schema}")
        if name in given:
            raise Error(f"{name} was given twice")
    return given | keywords
