"""Errors in the user's file, shown as a compiler shows them."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .source import Place, Span

MOST_ERRORS = 100
WIDEST_EXCERPT = 200


class InputError(Exception):
    def __init__(self, where: Span | Place, message: str, note: "InputError | None" = None) -> None:
        super().__init__(message)
        self.place = where.locate() if isinstance(where, Span) else where
        self.width = len(where.value) if isinstance(where, Span) else 1
        self.message = message
        self.note = note

    def render(self, severity: str = "error") -> str:
        source, line, column = self.place.source, self.place.line, self.place.column
        text = f"{source.path}:{line + 1}:{column + 1}: {severity}: {printable(self.message)}\n"
        written = source.lines[line].rstrip() if line < len(source.lines) else ""
        if written:
            first = max(0, column - WIDEST_EXCERPT // 2) if len(written) > WIDEST_EXCERPT else 0
            excerpt = printable(written[first : first + WIDEST_EXCERPT])
            tildes = min(self.width, len(excerpt) - (column - first)) - 1
            text += f"{excerpt}\n{' ' * (column - first)}^{'~' * tildes}\n"
        return text + (self.note.render("note") if self.note else "")


class FollowOnError(Exception):
    """Work that cannot go on because of an error that has been reported."""


class TooManyErrorsError(Exception):
    pass


class Report:
    """The errors of one run."""

    def __init__(self) -> None:
        self.errors: list[InputError] = []

    def add(self, error: InputError) -> None:
        self.errors.append(error)
        if len(self.errors) == MOST_ERRORS:
            raise TooManyErrorsError

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Notes an error in the block, and goes on after the block."""
        try:
            yield
        except InputError as error:
            self.add(error)
        except FollowOnError:
            pass

    def render(self) -> str:
        ordered = sorted(self.errors, key=lambda error: (error.place.line, error.place.column))
        # What an alias repeats is wrong only once.
        texts = list(dict.fromkeys(error.render() for error in ordered))
        total = f"{len(texts)} error{'s' * (len(texts) != 1)}"
        stopped = "; there may be more" if len(self.errors) == MOST_ERRORS else ""
        return f"{''.join(texts)}{total}{stopped}\n"


def unknown(what: str, word: Span, known: Iterable[str]) -> InputError:
    """Suggests the nearest of `known`, or lists them if they are few."""
    by_lower_case = {name.lower(): name for name in known}
    shown = word.value[:80]
    message = f"unknown {what} '{shown}'"
    if near := difflib.get_close_matches(shown.lower(), by_lower_case, n=1):
        message += f"; did you mean '{by_lower_case[near[0]]}'?"
    elif 0 < len(by_lower_case) <= 16:
        message += f"; expected {alternatives(by_lower_case.values())}"
    return InputError(word, message)


def repeated(message: str, again: Span, first: Span) -> InputError:
    return InputError(again, message, InputError(first, "the first is here"))


def alternatives(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)
