"""Which kernel each variant has on each key."""

from dataclasses import dataclass, replace
from enum import Enum

from ..model.operator import (
    BACKEND_KEYS,
    CUDA_KEYS,
    EXPLICIT,
    Kernel,
    NoDerivative,
    Operator,
    Unfused,
)
from ..model.variant import Role, Variant
from ..read.entries import POLICY_DEVICES
from .pointwise import cuda_symbol


class Cuda(Enum):
    """Where the CUDA kernels are."""

    NONE = "none"
    WRITTEN = "written"  # none is generated, and the written ones are C beside their operators
    LINKED = "linked"  # in the same binary as their operators
    MODULE = "module"  # in one that is loaded later, and registers them


@dataclass(frozen=True)
class Slot:
    key: str
    name: str  # in the trace
    typed: str = ""  # the role of the variant's generated kernel
    body: str = ""  # what that calls
    boxed: str = ""
    user: str = ""  # in C
    needs_cuda: bool = False
    is_written: bool = False

    def is_beside_its_operator(self, cuda: Cuda) -> bool:
        is_plain_c = cuda is Cuda.WRITTEN and self.is_written
        return not self.needs_cuda or cuda is Cuda.LINKED or is_plain_c


def slots_of(operator: Operator, variant: Variant) -> list[Slot]:
    listed = (
        *_generated(operator, variant),
        *_written(operator, variant),
        *_autocast(operator, variant),
    )
    slots = {slot.key: slot for slot in listed}
    return [*slots.values(), *[_autograd(operator, variant)] * ("Autograd" not in slots)]


def roles_of(slots: list[Slot]) -> list[str]:
    """The typed kernels to generate. What overrides a view's kernel gets the plain one."""
    roles = [slot.typed for slot in slots if slot.typed]
    return list(dict.fromkeys([*["plain"] * ("view" in roles), *roles]))


def is_direct(operator: Operator, variant: Variant) -> bool:
    """Whether the variant's kernels write its results, and do not copy the declared variant's."""
    can_write = operator.pointwise or (operator.entry.meta and len(variant.schema.results) == 1)
    return variant.role is Role.DECLARED or bool(can_write)


def _generated(operator: Operator, variant: Variant) -> list[Slot]:
    label = operator.variant.label
    if not is_direct(operator, variant):
        return [Slot(EXPLICIT, variant.label, "deliver")]
    if operator.pointwise:
        return [
            Slot("CPU", f"{label}_cpu", "cpu"),
            Slot("CUDA", f"{label}_cuda", "glue", cuda_symbol(operator.variant), needs_cuda=True),
            Slot("Meta", f"{label}_meta", "glue"),
        ]
    return [Slot("Meta", operator.entry.meta.value, "glue")] if operator.entry.meta else []


def _written(operator: Operator, variant: Variant) -> list[Slot]:
    """A function that serves a key of the host's as well as CUDA's is the host's code."""
    slots, on_host = [], {each.name for each in operator.kernels if each.key not in CUDA_KEYS}
    for kernel in operator.kernels if is_direct(operator, variant) else ():
        if kernel.is_structured or variant.role is Role.DECLARED:
            glue = "glue" if kernel.is_structured else _plain_role(variant, kernel)
            slot = Slot(kernel.key, kernel.name, glue, variant.namespace.linked(kernel.name))
            slots.append(replace(slot, needs_cuda=kernel.name not in on_host, is_written=True))
        elif kernel.key in BACKEND_KEYS:
            slots.append(Slot(kernel.key, variant.label, "deliver"))
    return slots


def _plain_role(variant: Variant, kernel: Kernel) -> str:
    """By its name, a built-in kernel promises that it makes no tensor but a view."""
    is_view = variant.namespace.is_builtin and kernel.name.endswith("_view")
    return "view" if is_view and kernel.key == EXPLICIT else "plain"


def _autocast(operator: Operator, variant: Variant) -> list[Slot]:
    """A generated variant gets none, so the dispatcher switches autocast off for its kernel."""
    given = operator.entry.autocast
    if not given or variant.role is not Role.DECLARED:
        return []
    policies = (given[each].value if each in given else "none" for each in POLICY_DEVICES)
    user = f"&(dp_cast_policies){{{', '.join(f'DP_CAST_{each.upper()}' for each in policies)}}}"
    return [Slot("Autocast", f"{variant.label}_autocast", boxed="dp_cast_by_policy", user=user)]


def _autograd(operator: Operator, variant: Variant) -> Slot:
    name, derivative = f"{variant.label}_autograd", operator.derivative
    if any(argument.is_out for argument in variant.schema.arguments):
        return Slot("Autograd", name, boxed="dp_autograd_out")
    if derivative is NoDerivative.CONSTANT:
        return Slot("Autograd", name, boxed="dp_autograd_none")
    if isinstance(derivative, Unfused):
        return Slot("Autograd", name, "unfused")
    if derivative is not NoDerivative.MISSING:
        return Slot("Autograd", name, "record")
    if variant.role is Role.IN_PLACE:  # the declared variant knows how, if anything does
        return Slot("Autograd", name, "deliver_recorded")
    return Slot("Autograd", name, boxed="dp_autograd_missing")
