"""YAML as a tree of strings, built from libyaml's events so that limits apply as it is read."""

import re
from dataclasses import dataclass, field

import yaml
from yaml.reader import Reader, ReaderError

from ..diagnostics import InputError, Report, repeated
from ..source import LINE_BREAK, Place, Source, Span

MOST_BYTES = 8 << 20
MOST_DEPTH = 16
MOST_EXPANDED = 32 << 20  # in characters, once aliases are written out; a node counts as NODE_COST
NODE_COST = 32

# Text from a web page has them. YAML would take one as part of a word, and fail somewhere else.
MISPLACED_NO_BREAK_SPACE = re.compile(r"^[ -]*(?:\w+:)?\xa0", re.MULTILINE)

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # PyYAML can be built without libyaml


@dataclass(frozen=True)
class Sequence:
    origin: Place
    items: list["Node"] = field(default_factory=list)


@dataclass(frozen=True)
class Mapping:
    origin: Place
    pairs: dict[str, tuple[Span, "Node"]] = field(default_factory=dict)


Node = Span | Sequence | Mapping


def place_of(node: Node) -> Span | Place:
    return node if isinstance(node, Span) else node.origin


class _Decoder(Reader):
    """PyYAML's own decoding. Control characters are left for the parser to report."""

    def check_printable(self, data: str) -> None:
        pass


def decode(path: str, data: bytes) -> Source:
    if len(data) > MOST_BYTES:
        raise InputError(Place(Source(path, ""), 0, 0), f"the file is over {MOST_BYTES >> 20} MiB")
    try:
        return Source(path, _text(data, _Decoder(data).encoding))
    except ReaderError as error:
        source = Source(path, _text(data, error.encoding))
        place = _place_after(source, _text(data[: error.position], error.encoding))
        message = f"this is not {error.encoding.upper()}; save the file as UTF-8"
        raise InputError(place, message) from None


def _text(data: bytes, encoding: str) -> str:
    """As an editor shows it, so that columns agree with the parser's."""
    return data.decode(encoding, "replace").removeprefix("\ufeff")


def read_documents(source: Source, report: Report) -> list[Node]:
    if space := MISPLACED_NO_BREAK_SPACE.search(source.content):
        place = _place_after(source, source.content[: space.end() - 1])
        raise InputError(place, "this is a no-break space (U+00A0); YAML needs a plain one here")
    builder = _Builder(source, report)
    try:
        for event in yaml.parse(source.content, Loader=LOADER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        raise _explain(source, error) from None
    except ReaderError as error:
        # Its position counts bytes or characters, depending on the loader.
        place = _place_after(source, source.content.partition(chr(error.character))[0])
        message = f"YAML does not allow the character U+{error.character:04X}"
        raise InputError(place, message) from None
    return builder.documents


def _place_after(source: Source, text: str) -> Place:
    lines = LINE_BREAK.split(text)
    return Place(source, len(lines) - 1, len(lines[-1]))


def _explain(source: Source, error: yaml.MarkedYAMLError) -> InputError:
    mark = error.problem_mark
    place = Place(source, mark.line, mark.column) if mark else Place(source, 0, 0)
    written = source.lines[place.line] if place.line < len(source.lines) else ""
    if tab := re.match("[ -]*\t", written):
        place = Place(source, place.line, tab.end() - 1)
        return InputError(place, "YAML cannot be indented with tabs; use spaces")
    if written.startswith("\t", place.column):
        return InputError(place, "a tab cannot stand here; use spaces")
    message = " ".join(filter(None, [error.problem, error.context]))
    if "mapping values" in message:
        message += "; check the indentation, and quote a value that contains ': '"
    elif "cannot start any token" in message:
        message += "; quote the value"
    return InputError(place, message)


@dataclass
class _Open:
    """A collection whose end has yet to come."""

    start: yaml.CollectionStartEvent
    origin: Place
    size_before: int
    children: list[Node] = field(default_factory=list)


class _Builder:
    def __init__(self, source: Source, report: Report) -> None:
        self.documents: list[Node] = []
        self._source = source
        self._report = report
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._size = 0

    def take(self, event: yaml.Event) -> None:
        mark = event.start_mark
        origin = Place(self._source, mark.line, mark.column) if mark else Place(self._source, 0, 0)
        size_before = self._size
        if isinstance(event, yaml.ScalarEvent):
            self._grow(NODE_COST + len(event.value), origin)
            self._add(Span.whole(origin, event.value), event.anchor, size_before)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise InputError(origin, f"no anchor &{event.anchor} has ended before this alias")
            node, size = self._anchors[event.anchor]
            self._grow(size, origin)
            self._add(node, None, size_before)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) == MOST_DEPTH:
                raise InputError(origin, f"this is nested more than {MOST_DEPTH} deep")
            self._grow(NODE_COST, origin)
            self._open.append(_Open(event, origin, size_before))
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = self._open.pop()
            is_list = isinstance(event, yaml.SequenceEndEvent)
            node = Sequence(ended.origin, ended.children) if is_list else self._pair_up(ended)
            self._add(node, ended.start.anchor, ended.size_before)

    def _grow(self, size: int, origin: Place) -> None:
        self._size += size
        if self._size > MOST_EXPANDED:
            limit = f"{MOST_EXPANDED >> 20} MiB"
            raise InputError(origin, f"with its aliases written out, the file is over {limit}")

    def _add(self, node: Node, anchor: str | None, size_before: int) -> None:
        if anchor:
            self._anchors[anchor] = node, self._size - size_before
        (self._open[-1].children if self._open else self.documents).append(node)

    def _pair_up(self, ended: _Open) -> Mapping:
        mapping, merged = Mapping(ended.origin), list[Node]()
        for key, value in zip(ended.children[::2], ended.children[1::2], strict=True):
            if not isinstance(key, Span):
                self._report.add(InputError(key.origin, "a key must be plain text"))
            elif key.value == "<<":
                merged += value.items if isinstance(value, Sequence) else [value]
            elif first := mapping.pairs.get(key.value):
                self._report.add(repeated(f"'{key.value}' is given twice", key, first[0]))
            else:
                mapping.pairs[key.value] = key, value
        for other in merged:
            if not isinstance(other, Mapping):
                raise InputError(place_of(other), "'<<' can merge only mappings")
            for name, pair in other.pairs.items():
                mapping.pairs.setdefault(name, pair)
        return mapping
