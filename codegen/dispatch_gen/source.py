"""Places in a file."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # as YAML counts them
# What may stand between the start of a scalar and its first character.
PREAMBLE = re.compile(r"""(?:[&!]\S*\s+)*(?:[|>].*\n|["'])?""")


@dataclass(frozen=True, eq=False)
class Source:
    path: str
    content: str

    @cached_property
    def lines(self) -> list[str]:
        return LINE_BREAK.split(self.content)


@dataclass(frozen=True)
class Place:
    """A line and a column, both from 0."""

    source: Source
    line: int
    column: int


@dataclass(frozen=True)
class Span:
    """Part of the value of a YAML scalar that starts at `origin`."""

    origin: Place
    scalar: str
    start: int
    end: int
    visible: str | None = None  # the scalar with its comments blanked, if it has any

    @classmethod
    def whole(cls, origin: Place, scalar: str) -> "Span":
        return cls(origin, scalar, 0, len(scalar))

    @property
    def value(self) -> str:
        return (self.visible or self.scalar)[self.start : self.end]

    def hiding(self, indices: frozenset[int]) -> "Span":
        visible = "".join(" " if at in indices else each for at, each in enumerate(self.scalar))
        return replace(self, visible=visible)

    def part(self, start: int, end: int) -> "Span":
        return Span(self.origin, self.scalar, self.start + start, self.start + end, self.visible)

    def through(self, last: "Span") -> "Span":
        return Span(self.origin, self.scalar, self.start, last.end, self.visible)

    def locate(self) -> Place:
        """Where the span was written. Quoting and folding only add characters to a value or
        change its white space, so the two are matched up by the characters that show."""
        source, line, column = self.origin.source, self.origin.line, self.origin.column
        if not self.scalar.strip():
            return self.origin
        written = "\n".join(source.lines[line : line + self.start + 2])
        preamble = PREAMBLE.match(written, column)
        position = preamble.end() if preamble else column
        for character in "".join(self.scalar[: self.start].split()):
            position = written.find(character, position) + 1 or position
        if rest := self.scalar[self.start :].lstrip():
            position = max(written.find(rest[0], position), position)
        before = written[:position]
        return Place(source, line + before.count("\n"), position - before.rfind("\n") - 1)
