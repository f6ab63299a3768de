"""The kernels that are generated in place of written ones."""

import re

from ..model.operator import FAIL, Composite, Functional, Impl, Kernel, Operator
from ..model.variant import Variant
from . import signature
from .text import block, call, declare


def name_of(operator: Operator, kernel: Kernel) -> str:
    """What generated code calls the kernel, whoever writes it."""
    variant = operator.variant
    if kernel.generated:
        return variant.static(f"on_{kernel.key}")
    return variant.namespace.linked(kernel.name)


def definition(operator: Operator, kernel: Kernel) -> list[str]:
    variant, body = operator.variant, kernel.generated
    if isinstance(body, Composite):
        return _composite(variant, body, name_of(operator, kernel))
    if isinstance(body, Functional):
        first, *others = signature.forwarded(variant)
        clone = call(body.clone.full_function, first, "DP_CONTIGUOUS_FORMAT")
        result = call(body.in_place.full_function, clone, *others)
    else:
        assert isinstance(body, Impl)
        function, inner = (variant.namespace.linked(each) for each in kernel.written)
        outputs = variant.output_names if kernel.is_structured else ()
        result = call(function, *outputs, *signature.forwarded(variant), inner)
    opening = signature.body_prototype(variant, name_of(operator, kernel), kernel.is_structured)
    return block(f"static {opening}", [f"return {result};"])


def _composite(variant: Variant, body: Composite, name: str) -> list[str]:
    opening = signature.prototype(variant, name)
    for parameter in (each for each in variant.parameters if each.name in body.unused):
        declared = re.escape(declare(parameter.type_name, parameter.name))
        opening = re.sub(rf"(?:(?<=\()|(?<=, )){declared}(?=[,)])", r"DP_UNUSED \g<0>", opening)
    failure = f"return {signature.failure(variant)};"
    lines = (e.removesuffix(FAIL) + failure if e.endswith(FAIL) else e for e in body.lines)
    return block(f"static {opening}", lines)
