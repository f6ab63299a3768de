"""What the installed PyTorch says about operators. Names here have no "aten::"."""

import functools
import re
from pathlib import Path

import torch
import torchgen

RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])
OPTIONS = ("dtype", "layout", "device", "pin_memory")


@functools.cache
def _overloads(stem):
    """Without those that only TorchScript has."""
    schemas = torch._C._jit_get_schemas_for_operator(f"aten::{stem}")
    named = {f"{stem}.{each.overload_name}".rstrip("."): each for each in schemas}
    return {n: each for n, each in named.items() if torch._C._dispatch_has_kernel(f"aten::{n}")}


def schema(name):
    """None if ATen has no such operator."""
    return _overloads(name.partition(".")[0]).get(name)


def function(name):
    stem, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, stem), overload or "default")


def is_written(argument):
    return argument.alias_info is not None and argument.alias_info.is_write


def outs(its_schema):
    return [each for each in its_schema.arguments if each.kwarg_only and is_written(each)]


def _inputs(its_schema):
    """What an operator's variants have in common. An out variant takes its options from `out`."""
    names = {each.name for each in its_schema.arguments}
    ignored = {each.name for each in outs(its_schema)}
    if names.issuperset(OPTIONS):
        ignored.update(OPTIONS)
    return [
        (each.name.replace("input", "self"), str(each.type))
        for each in its_schema.arguments
        if each.name not in ignored
    ]


def _stem(name):
    return name.partition(".")[0].removesuffix("_")


def _variants_among(schemas, name, its_schema):
    return {
        other: each
        for other, each in schemas.items()
        if other != name
        and any(map(is_written, each.arguments))
        and _inputs(each) == _inputs(its_schema)
    }


def variants(name):
    """The names of ATen's in-place and out variants of an operator, other than itself. Some are
    only listed in its entry, and never built."""
    if schema(name) is None:
        return set()
    built = _variants_among(
        _overloads(_stem(name)) | _overloads(_stem(name) + "_"), name, schema(name)
    )
    return {*built, *(each for each in _autogen().get(name, ()) if not schema(each))}


@functools.cache
def _entries():
    """The text of each entry of native_functions.yaml, by name."""
    listing = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    return {each.partition("(")[0]: each for each in listing.read_text().split("\n- func: ")[1:]}


def core_operators():
    tagged = re.compile(r"^  tags:.*\bcore\b", re.MULTILINE)
    return {name for name, entry in _entries().items() if tagged.search(entry)}


@functools.cache
def _autogen():
    return {
        name: match[1].replace(",", " ").split()
        for name, entry in _entries().items()
        if (match := re.search(r"^  autogen: ([\w., ]+)", entry, re.MULTILINE))
    }


def schema_in(lib, name):
    """ATen's schema, or the library's where ATen has none."""
    return schema(name) or torch._C.parse_schema(lib.schema(f"aten::{name}"))


def aliases_in(lib):
    """For each of the library's aliases, the name of its original."""
    docs = {each: lib.doc(each) for each in lib.operators() if each.startswith("aten::")}
    return {
        name.removeprefix("aten::"): match[1]
        for name, doc in docs.items()
        if (match := re.fullmatch(r"Another name for `aten::(\S+)`\.", doc))
    }


def variants_in(lib, name):
    """The schemas of the library's in-place and out variants of an operator, by name."""
    ours = (each.removeprefix("aten::") for each in lib.operators() if each.startswith("aten::"))
    related = {each: schema_in(lib, each) for each in ours if _stem(each) == _stem(name)}
    return _variants_among(related, name, schema_in(lib, name))
