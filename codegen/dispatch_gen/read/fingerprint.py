"""A hash of the fields that take effect only by being compiled.

dp_load_ops computes the same, in src/yaml/listing.c, to refuse a file that has been edited
since its plugin was built. Spacing, commas and the order of keys make no difference.
"""

import re

from ..source import Span
from .document import Mapping, Node, Sequence

COMPILED_FIELDS = (
    *("composite", "pointwise", "rowwise", "derivative", "meta", "impl", "check"),
    *("dtypes", "coefficients", "autogen", "aliases", "autocast", "replaces"),
)
MASK = 2**64 - 1


def fingerprint(item: Mapping) -> int:
    """Of an entry, or of a stub, whose fingerprint is then added to that of each entry using it."""
    total, fields = 0, COMPILED_FIELDS if "func" in item.pairs else ("stub", "dispatch")
    for name, (_, value) in item.pairs.items():
        if name in fields and isinstance(value, Mapping):
            total += sum(_hash(name + key + _text(each)) for key, (_, each) in value.pairs.items())
        elif name in fields:
            total += _hash(name + _text(value))
    return total & MASK


def _text(node: Node) -> str:
    items = node.items if isinstance(node, Sequence) else [node]
    return "".join(item.value for item in items if isinstance(item, Span))


def _hash(text: str) -> int:
    """FNV-1a."""
    value = 0xCBF29CE484222325
    for byte in re.sub(rb"[\s,]", b"", text.encode()):
        value = (value ^ byte) * 0x100000001B3 & MASK
    return value
