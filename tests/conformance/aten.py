"""What the installed PyTorch says about operators. Names here have no "aten::"."""

import functools

import torch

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
    """What an operator's forms have in common. An out form takes its options from `out`."""
    names = {each.name for each in its_schema.arguments}
    ignored = {each.name for each in outs(its_schema)}
    if names.issuperset(OPTIONS):
        ignored.update(OPTIONS)
    return [
        (each.name.replace("input", "self"), str(each.type))
        for each in its_schema.arguments
        if each.name not in ignored
    ]


@functools.cache
def forms(name):
    """ATen's in-place and out forms of an operator, other than itself."""
    if schema(name) is None:
        return []
    stem = name.partition(".")[0].removesuffix("_")
    return [
        other
        for other, its in (_overloads(stem) | _overloads(stem + "_")).items()
        if other != name
        and any(map(is_written, its.arguments))
        and _inputs(its) == _inputs(schema(name))
    ]
