"""The fields of a file's entries, each parsed by itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ..diagnostics import InputError, Report, repeated, unknown
from ..source import Source, Span
from . import pytorch
from .body import Body, parse_body
from .document import Mapping, Node, Sequence, place_of, read_documents
from .expression import Expression, parse_expression
from .fingerprint import MASK, fingerprint
from .schema import Schema, parse_schema, parse_stub

# Each key, as YAML and as C spell it.
KEYS = {
    "CPU": "DP_KEY_CPU",
    "CUDA": "DP_KEY_CUDA",
    "Meta": "DP_KEY_META",
    "PrivateUse1": "DP_KEY_PRIVATE_USE_1",
    "SparseCPU": "DP_KEY_SPARSE_CPU",
    "SparseCUDA": "DP_KEY_SPARSE_CUDA",
    "AutogradCPU": "DP_KEY_AUTOGRAD_CPU",
    "AutogradCUDA": "DP_KEY_AUTOGRAD_CUDA",
    "AutogradMeta": "DP_KEY_AUTOGRAD_META",
    "AutogradPrivateUse1": "DP_KEY_AUTOGRAD_PRIVATE_USE_1",
    "Autocast": "DP_KEY_AUTOCAST",
    "Autograd": "DP_KEY_AUTOGRAD",
    "CompositeExplicitAutograd": "DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD",
    "CompositeImplicitAutograd": "DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD",
}

INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
DTYPE_SETS = {
    "all": ("bool", *INTEGERS, *FLOATS),
    "numeric": (*INTEGERS, *FLOATS),
    "integer": INTEGERS,
    "floating": FLOATS,
    **{dtype: (dtype,) for dtype in ("bool", *INTEGERS, *FLOATS)},
}

KINDS = ("floating", "integer")  # that a pointwise entry may have an expression for

POLICIES = ("none", "lower", "float32", "float32_result", "widest", "inner")
POLICY_DEVICES = ("CPU", "CUDA")  # CUDA's policy serves every other device

Aliases = tuple[Span | None, tuple[Span, ...]]  # a variant, or None for all, and its other names


@dataclass(frozen=True)
class Entry:
    """Its attributes are the fields of docs/ops-yaml.md."""

    func: Schema
    doc: str = ""
    c_name: Span | None = None
    c_keep: tuple[Span, ...] = ()
    internal: bool = False
    meta: Span | None = None
    impl: tuple[tuple[Span, Span], ...] = ()  # each shared function, and its stub
    view: bool = False
    autogen: tuple[Span, ...] = ()
    aliases: tuple[Aliases, ...] = ()
    dispatch: dict[str, tuple[Span, Span]] | None = None  # by key: where that is, and the kernel
    device_check: bool = True
    composite: Body | None = None
    pointwise: dict[str, Body] | None = None  # by kind; a lone body is "floating"
    rowwise: Body | None = None
    replaces: tuple[Body, ...] = ()
    check: Span | None = None
    coefficients: tuple[Span, ...] = ()
    dtypes: frozenset[str] = frozenset(DTYPE_SETS["all"])
    # By name: where that is, and its formula or None. `derivative: none` has no names.
    derivative: dict[str, tuple[Span, Expression | None]] | None = None
    autocast: dict[str, Span] | None = None  # by device; one that is left out has the policy none

    given: dict[str, Span] = field(default_factory=dict)  # where each field's name is
    fingerprint: int = 0
    is_sound: bool = True  # false if some field could not be read

    @property
    def elements(self) -> dict[str, Body]:
        """Its bodies that see elements, by kind."""
        return self.pointwise or ({"floating": self.rowwise} if self.rowwise else {})

    @property
    def elements_field(self) -> str:
        return "pointwise" if self.pointwise else "rowwise"


@dataclass(frozen=True)
class StubEntry:
    """An item that starts with `stub:`."""

    schema: Schema
    struct: str  # the tag of the one struct that it takes, or empty
    dispatch: dict[str, tuple[Span, Span]]
    fingerprint: int


@dataclass
class Listing:
    namespace: Span | None = None
    entries: list[Entry] = field(default_factory=list)
    stubs: list[StubEntry] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)  # operators and stubs that have errors


def read_listing(source: Source, report: Report, aten: bool) -> Listing:
    listing, reader = Listing(), _FieldReader(report, aten)
    for document in read_documents(source, report):
        if isinstance(document, Sequence):
            for item in document.items:
                with report.collecting():
                    reader.read_item(item, listing)
        elif not isinstance(document, Span) or document.value:
            message = "the file must be a list of entries, each starting with '- func:'"
            report.add(InputError(place_of(document), message))
    stubs = {each.schema.name: each.fingerprint for each in listing.stubs}
    for index, entry in enumerate(listing.entries):
        if used := {word.value for _, word in entry.impl}:
            total = entry.fingerprint + sum(stubs.get(name, 0) for name in used)
            listing.entries[index] = replace(entry, fingerprint=total & MASK)
    return listing


def _text(node: Node) -> Span:
    if not isinstance(node, Span):
        raise InputError(node.origin, "expected text here; quote it if it starts with '[' or '{'")
    return node


def _identifier(node: Node) -> Span:
    word = _text(node)
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", word.value):
        bare = word.value.rpartition("::")[2]
        hint = f"; C has no namespaces, so write '{bare}'" * bare.isidentifier()
        raise InputError(word, f"expected a C identifier, but found '{word.value}'{hint}")
    return word


def _words(node: Node) -> tuple[Span, ...]:
    """A YAML list, or text with commas."""
    texts = [_text(item) for item in node.items] if isinstance(node, Sequence) else [_text(node)]
    words: dict[str, Span] = {}
    for text in texts:
        for match in re.finditer(r"[^,\s]+", text.value):
            word = text.part(*match.span())
            if word.value in words:
                raise repeated(f"'{word.value}' is given twice", word, words[word.value])
            words[word.value] = word
    if not words:
        raise InputError(place_of(node), "expected at least one name")
    return tuple(words.values())


def _choice(node: Node, choices: dict[str, bool]) -> bool:
    word = _text(node)
    for name, meaning in choices.items():
        if name.lower() == word.value.lower():
            return meaning
    raise unknown("value", word, choices)


def _truth(node: Node) -> bool:
    return _choice(node, {"true": True, "false": False})


def _impl(node: Node) -> tuple[tuple[Span, Span], ...]:
    pairs = []
    for word in _words(node):
        if not (match := re.fullmatch(r"([^()]+)\(([^()]+)\)", word.value)):
            raise InputError(word, "expected a function and its stub, such as 'cumsum_impl(scan)'")
        pairs.append((_identifier(word.part(*match.span(1))), word.part(*match.span(2))))
    return tuple(pairs)


def _aliases(node: Node) -> tuple[Aliases, ...]:
    if not isinstance(node, Mapping) or not node.pairs:
        return ((None, _words(node)),)
    return tuple((variant, _words(names)) for variant, names in node.pairs.values())


def _dtypes(node: Node) -> frozenset[str]:
    for word in (words := _words(node)):
        if word.value not in DTYPE_SETS:
            raise unknown("dtype", word, DTYPE_SETS)
    return frozenset(dtype for word in words for dtype in DTYPE_SETS[word.value])


def _body(node: Node) -> Body:
    return parse_body(_text(node))


def _bodies(node: Node) -> tuple[Body, ...]:
    return tuple(map(_body, node.items if isinstance(node, Sequence) else [node]))


def _pointwise(node: Node) -> dict[str, Body]:
    if not isinstance(node, Mapping) or not node.pairs:
        return {"floating": _body(node)}
    for kind, (where, _) in node.pairs.items():
        if kind not in KINDS:
            raise unknown("kind of dtype", where, KINDS)
    return {kind: _body(value) for kind, (_, value) in node.pairs.items()}


def _policy(node: Node) -> Span:
    if (word := _text(node)).value not in POLICIES:
        raise unknown("policy", word, POLICIES)
    return word


def _autocast(node: Node) -> dict[str, Span]:
    if not isinstance(node, Mapping) or not node.pairs:
        return dict.fromkeys(POLICY_DEVICES, _policy(node))
    for device, (where, _) in node.pairs.items():
        if device not in POLICY_DEVICES:
            raise unknown("device", where, POLICY_DEVICES)
    return {device: _policy(value) for device, (_, value) in node.pairs.items()}


def _is_none(node: Node) -> bool:
    return isinstance(node, Span) and node.value == "none"


class _FieldReader:
    def __init__(self, report: Report, aten: bool) -> None:
        self._report = report
        self._aten = aten
        self._readers: dict[str, Callable[[Node], object]] = {
            "func": lambda node: parse_schema(_text(node)),
            "doc": lambda node: " ".join(_text(node).value.split()),
            "c_name": _identifier,
            "c_keep": _words,
            "internal": _truth,
            "meta": _identifier,
            "impl": _impl,
            "view": _truth,
            "autogen": _words,
            "aliases": _aliases,
            "dispatch": self._dispatch,
            "device_check": lambda node: _choice(node, {"ExactSame": True, "NoCheck": False}),
            "composite": _body,
            "pointwise": _pointwise,
            "rowwise": _body,
            "replaces": _bodies,
            "check": _identifier,
            "coefficients": _words,
            "dtypes": _dtypes,
            "derivative": self._derivative,
            "autocast": _autocast,
        }

    def read_item(self, item: Node, listing: Listing) -> None:
        if not isinstance(item, Mapping):
            raise InputError(place_of(item), "expected an entry, which starts with 'func:'")
        if list(item.pairs) == ["plugin"]:  # for dp_load_ops
            _text(item.pairs["plugin"][1])
        elif list(item.pairs) == ["namespace"]:
            namespace = _identifier(item.pairs["namespace"][1])
            if listing.namespace:
                raise repeated("the namespace is given twice", namespace, listing.namespace)
            listing.namespace = namespace
        elif "stub" in item.pairs and "func" not in item.pairs:
            self._read_stub(item, listing)
        else:
            self._read_entry(item, listing)

    def _read_stub(self, item: Mapping, listing: Listing) -> None:
        signature = _text(item.pairs["stub"][1])
        try:
            for name, (key, _) in item.pairs.items():
                if name not in ("stub", "dispatch"):
                    raise unknown("field of a stub", key, ["dispatch"])
            if "dispatch" not in item.pairs:
                raise InputError(signature, "a stub needs its kernels, under 'dispatch'")
            kernels = self._dispatch(item.pairs["dispatch"][1])
            listing.stubs.append(StubEntry(*parse_stub(signature), kernels, fingerprint(item)))
        except InputError:
            listing.unreadable.update(re.findall(r"^\w+", signature.value))
            raise

    def _read_entry(self, item: Mapping, listing: Listing) -> None:
        errors_before = len(self._report.errors)
        fields: dict[str, Any] = {}
        for name, (key, value) in item.pairs.items():
            with self._report.collecting():
                if self._aten and name == "autogen":
                    continue
                if name in self._readers:
                    fields[name] = self._readers[name](value)
                elif name in ("plugin", "namespace", "stub"):
                    raise InputError(key, f"'{name}' stands alone; start it with '- '")
                elif name not in pytorch.FIELDS:
                    known = [*self._readers, "namespace", "plugin", "stub", *pytorch.FIELDS]
                    raise unknown("field", key, known)
        if not self._aten and len(self._report.errors) == errors_before:
            with self._report.collecting():
                pytorch.check_kernels(item, fields.get("func"), bool(fields.get("dispatch")))
        is_sound = len(self._report.errors) == errors_before
        if "structured_delegate" in item.pairs:  # its kernels are another entry's
            fields.setdefault("dispatch", {})
        if "func" in fields:
            given = {name: key for name, (key, _) in item.pairs.items()}
            listing.entries.append(
                Entry(
                    **fields,
                    given=given,
                    fingerprint=fingerprint(item) if is_sound else 0,
                    is_sound=is_sound,
                )
            )
        elif "func" not in item.pairs:
            if is_sound:
                raise InputError(item.origin, "the entry has no 'func'")
        elif isinstance(schema := item.pairs["func"][1], Span):
            listing.unreadable.update(re.findall(r"^(?:\w+::)?(\w+)", schema.value))

    def _dispatch(self, node: Node) -> dict[str, tuple[Span, Span]]:
        if not isinstance(node, Mapping):
            raise InputError(place_of(node), "expected lines such as 'CPU: my_kernel'")
        kernels: dict[str, tuple[Span, Span]] = {}
        for keys, kernel in node.pairs.values():
            for key in _words(keys):
                with self._report.collecting():
                    name = pytorch.KEY_SYNONYMS.get(key.value, key.value)
                    if first := kernels.get(name):
                        raise repeated(f"{name} has a kernel already", key, first[0])
                    if name in KEYS:
                        kernels[name] = key, _identifier(kernel)
                    elif not pytorch.BACKEND_KEY.fullmatch(name):
                        raise unknown("dispatch key", key, KEYS)
        return kernels

    def _derivative(self, node: Node) -> dict[str, tuple[Span, Expression | None]]:
        if _is_none(node):
            return {}
        if not isinstance(node, Mapping) or not node.pairs:
            raise InputError(place_of(node), "expected 'none', or lines such as 'self: grad * 2'")
        formulas: dict[str, tuple[Span, Expression | None]] = {}
        for names, value in node.pairs.values():
            with self._report.collecting():
                is_constant = _text(value).value in ("none", "non_differentiable")
                formula = None if is_constant else parse_expression(_text(value))
                for name in _words(names):
                    if first := formulas.get(name.value):
                        raise repeated(f"'{name.value}' has a formula already", name, first[0])
                    formulas[name.value] = name, formula
        return formulas
