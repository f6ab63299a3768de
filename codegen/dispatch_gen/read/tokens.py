"""The tokenizer that schemas and expressions share."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ..diagnostics import InputError
from ..source import Span

MOST_TOKENS = 1000
LARGEST_INT = 2**63 - 1

TOKEN = re.compile(
    r"""(?P<name>[A-Za-z_][A-Za-z0-9_]*)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<symbol>->|::|\*\*|//|<<|>>|[=!<>]=|[-+*/%&^~()\[\],.?!=|<>])
      | (?P<stray>\S)""",
    re.VERBOSE,
)
EXPRESSION_TOKEN = re.compile(
    TOKEN.pattern.replace("(?P<symbol>", r"(?P<symbol>\.\.\.|:(?!:)|[@{}]|"), re.VERBOSE
)
ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

Item = TypeVar("Item")


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), text)


class Token(NamedTuple):
    kind: str
    text: str
    start: int


class Tokens:
    """A cursor over the tokens of one scalar. `what` names that in messages."""

    def __init__(self, span: Span, what: str, pattern: re.Pattern[str] = TOKEN) -> None:
        self._span = span
        self._what = what
        self._tokens: list[Token] = []
        self._next = 0
        for match in pattern.finditer(span.value):
            token = Token(match.lastgroup or "", match[0], match.start())
            if token.kind == "stray":
                problem = f"unexpected character '{token.text}' in the {what}"
                unclosed = token.text in "\"'"
                raise InputError(self._span_of(token), "unclosed string" if unclosed else problem)
            if len(self._tokens) == MOST_TOKENS:
                raise InputError(span, f"the {what} has more than {MOST_TOKENS} tokens")
            self._tokens.append(token)
        self._tokens += [Token("end", "", len(span.value.rstrip()))] * 2

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[self._next + ahead]

    def here(self) -> Span:
        return self._span_of(self.peek())

    def since(self, first: Span) -> Span:
        """From `first` through the token that was last taken."""
        return first.through(self._span_of(self._tokens[self._next - 1]))

    def accept(self, *texts: str) -> str | None:
        text = self.peek().text
        if text not in texts:
            return None
        self._next += 1
        return text

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(f"'{text}'")

    def expect_end(self) -> None:
        if self.peek().kind != "end":
            raise self.unexpected(f"the end of the {self._what}")

    def take(self, kind: str, wanted: str) -> Span:
        if self.peek().kind != kind:
            raise self.unexpected(wanted)
        self._next += 1
        return self._span_of(self.peek(-1))

    def number(self) -> int | float:
        word = self.take("number", "a number")
        value = float(word.value)
        if not word.value.isdigit() and value != float("inf"):
            return value
        if value > 2 * LARGEST_INT or int(word.value.lstrip("0") or "0") > LARGEST_INT:
            raise InputError(word, "this number does not fit in 64 bits")
        return int(word.value.lstrip("0") or "0")

    def string(self) -> str:
        return unescape(self.take("string", "a string").value[1:-1])

    def list_until(self, closer: str, item: Callable[[], Item]) -> list[Item]:
        """Items with commas between them, and then `closer`."""
        items: list[Item] = []
        while not self.accept(closer):
            if items and not self.accept(","):
                raise self.unexpected(f"',' or '{closer}'")
            items.append(item())
        return items

    def unexpected(self, wanted: str) -> InputError:
        token = self.peek()
        found = f"the {self._what} ends" if token.kind == "end" else f"found '{token.text}'"
        return InputError(self.here(), f"expected {wanted}, but {found}")

    def _span_of(self, token: Token) -> Span:
        return self._span.part(token.start, token.start + len(token.text))
