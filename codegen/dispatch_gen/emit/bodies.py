"""The kernels that are generated in place of written ones."""

from ..model.operator import Functional, Impl, Kernel, Operator
from . import signature
from .text import block, call


def name_of(operator: Operator, kernel: Kernel) -> str:
    """What generated code calls the kernel, whoever writes it."""
    variant = operator.variant
    if kernel.generated:
        return variant.static(f"on_{kernel.key}")
    return variant.namespace.linked(kernel.name)


def definition(operator: Operator, kernel: Kernel) -> list[str]:
    variant, body = operator.variant, kernel.generated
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
