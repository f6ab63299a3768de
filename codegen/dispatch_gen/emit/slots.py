"""Which kernel each variant has on each key."""

from dataclasses import dataclass, replace
from enum import Enum

from ..model.operator import (
    BACKEND_KEYS,
    CUDA_KEYS,
    EXPLICIT,
    Composite,
    FusedDerivative,
    Kernel,
    NoDerivative,
    Operator,
    Unfused,
    UnfusedCases,
)
from ..model.variant import Role, Variant
from ..read.entries import POLICY_DEVICES
from . import bodies
from .loops import static
from .pointwise import cuda_symbol


class Cuda(Enum):
    """Where the CUDA kernels are."""

    NONE = "none"
    WRITTEN = "written"  # none is generated, and the written ones are C beside their operators
    LINKED = "linked"  # in the same binary as their operators
    MODULE = "module"  # in one that is loaded later, and registers them

    @property
    def keeps_written_kernels(self) -> bool:
        """Beside their operators."""
        return self in (Cuda.WRITTEN, Cuda.LINKED)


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
        is_kept = cuda.keeps_written_kernels if self.is_written else cuda is Cuda.LINKED
        return not self.needs_cuda or is_kept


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
    is_generated = operator.pointwise or operator.fused or operator.entry.meta
    can_write = is_generated and len(variant.schema.results) == 1
    return variant.role is Role.DECLARED or bool(can_write)


def _fusable_loops(operator: Operator, variant: Variant) -> str:
    """What dp_loops_of reads."""
    if variant is not operator.variant or operator.fused or len(operator.pointwise[0].tensors) != 1:
        return ""
    loops = ", ".join(f"&{static(variant, case, 'loops')}" for case in operator.pointwise)
    return f"(const dp_loops *[]){{{loops}}}"


def _generated(operator: Operator, variant: Variant) -> list[Slot]:
    label = operator.variant.label
    if not is_direct(operator, variant):
        return [Slot(EXPLICIT, variant.label, "deliver")]
    if operator.pointwise or operator.fused:
        on_cuda = cuda_symbol(operator.runs_kernels_of or operator.variant)
        return [
            Slot("CPU", f"{label}_cpu", "cpu", user=_fusable_loops(operator, variant)),
            Slot("CUDA", f"{label}_cuda", "glue", on_cuda, needs_cuda=True),
            Slot("Meta", f"{label}_meta", "glue"),
        ]
    if not (meta := operator.entry.meta):
        return []
    name = meta.value
    if operator.impls and operator.variant.schema.returns_its_target:
        name = operator.impls[0].kernel_name("Meta")  # run-time YAML files hold such names
    return [Slot("Meta", name, "glue")]


def needs_cuda(operator: Operator, kernel: Kernel) -> bool:
    """A function that serves a key of the host's as well as CUDA's is the host's code."""
    on_host = {each.written for each in operator.kernels if each.key not in CUDA_KEYS}
    return kernel.written not in on_host


def _written(operator: Operator, variant: Variant) -> list[Slot]:
    slots = []
    for kernel in operator.kernels if is_direct(operator, variant) else ():
        if kernel.is_structured or variant.role is Role.DECLARED:
            is_view = operator.entry.view and kernel.key == EXPLICIT
            glue = "glue" if kernel.is_structured else "view" if is_view else "plain"
            slot = Slot(kernel.key, kernel.name, glue, bodies.name_of(operator, kernel))
            slots.append(replace(slot, needs_cuda=needs_cuda(operator, kernel), is_written=True))
        elif kernel.key in BACKEND_KEYS:
            slots.append(Slot(kernel.key, variant.label, "deliver"))
    return slots


def _autocast(operator: Operator, variant: Variant) -> list[Slot]:
    """A generated variant gets none, so the dispatcher switches autocast off for its kernel."""
    given = operator.entry.autocast
    if not given or variant.role is not Role.DECLARED:
        return []
    policies = (given[each].value if each in given else "none" for each in POLICY_DEVICES)
    user = f"&(dp_cast_policies){{{', '.join(f'DP_CAST_{each.upper()}' for each in policies)}}}"
    return [Slot("Autocast", f"{variant.label}_autocast", boxed="dp_cast_by_policy", user=user)]


def _body_beside_kernels(operator: Operator) -> Kernel | None:
    """A `composite` body, if backend kernels would otherwise hide it from autograd."""
    if not any(each.key in BACKEND_KEYS for each in operator.kernels):
        return None
    return next((each for each in operator.kernels if isinstance(each.generated, Composite)), None)


def _autograd(operator: Operator, variant: Variant) -> Slot:
    name, derivative = f"{variant.label}_autograd", operator.derivative
    if any(argument.is_out for argument in variant.schema.arguments):
        return Slot("Autograd", name, boxed="dp_autograd_out")
    if derivative is NoDerivative.CONSTANT:
        return Slot("Autograd", name, boxed="dp_autograd_none")
    if isinstance(derivative, Unfused | UnfusedCases):
        return Slot("Autograd", name, "unfused")
    is_recorded = variant.role is Role.DECLARED or not isinstance(derivative, FusedDerivative)
    if derivative is not NoDerivative.MISSING and is_recorded:
        return Slot("Autograd", name, "record")
    if variant.role is Role.IN_PLACE:  # the declared variant knows how, if anything does
        return Slot("Autograd", name, "deliver_recorded")
    if variant.role is Role.DECLARED and (body := _body_beside_kernels(operator)):
        return Slot("Autograd", body.name, "plain", bodies.name_of(operator, body))
    return Slot("Autograd", name, boxed="dp_autograd_missing")
