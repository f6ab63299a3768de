"""Which fields go together, and the kernels that an entry leaves to be written."""

from collections.abc import Iterable

from ..diagnostics import InputError
from ..model.operator import BACKEND_KEYS, EXPLICIT, IMPLICIT, Kernel
from ..model.spelling import LIBRARY_FUNCTIONS, is_reserved
from ..model.variant import Variant
from ..read.entries import Entry
from ..source import Span
from .variants import gives_new_tensors


def check_fields(entry: Entry) -> None:
    given, keys = entry.given, entry.dispatch or {}
    for name in ("check", "coefficients", "dtypes"):
        if name in given and not entry.pointwise:
            raise InputError(given[name], f"'{name}' applies only to a 'pointwise' entry")
    if entry.pointwise:
        for name in ("meta", "device_check"):
            if name in given:
                raise InputError(given[name], f"'{name}' does not apply to a 'pointwise' entry")
        for key in (EXPLICIT, IMPLICIT):
            if key in keys:
                raise InputError(keys[key][0], "a 'pointwise' entry cannot be a composite too")
    if entry.meta:
        if not gives_new_tensors(entry.func):
            message = "'meta' needs an operator that gives new tensors; autogen makes the others"
            raise InputError(given["meta"], message)
        if not any(key in (*BACKEND_KEYS, EXPLICIT) for key in keys):
            raise InputError(given["meta"], "'meta' needs a backend's kernel under 'dispatch'")
        if not entry.device_check:
            raise InputError(given["device_check"], "with 'meta', all arguments share one device")
    if EXPLICIT in keys and IMPLICIT in keys:
        raise InputError(keys[IMPLICIT][0], f"it would never run, since {EXPLICIT} comes first")
    if entry.derivative is not None:
        if "Autograd" in keys:
            message = "'derivative' makes the Autograd kernel, which 'dispatch' names too"
            raise InputError(given["derivative"], message)
        if not entry.pointwise and (entry.dispatch is None or set(keys) == {IMPLICIT}):
            message = (
                "a composite is differentiated through the operators that it calls; for a "
                f"derivative of its own, give it a kernel under 'dispatch: {EXPLICIT}:'"
            )
            raise InputError(given["derivative"], message)
    if entry.autocast:
        _check_policies(entry, entry.autocast.values())


def _check_policies(entry: Entry, policies: Iterable[Span]) -> None:
    if "Autocast" in (entry.dispatch or {}):
        message = "'autocast' makes the Autocast kernel, which 'dispatch' names too"
        raise InputError(entry.given["autocast"], message)
    kinds = {each.name: each.type.kind for each in entry.func.arguments}
    can_ask = kinds.get("dtype") == "ScalarType?" and next(iter(kinds.values())) == "Tensor"
    for policy in policies:
        if policy.value != "none" and entry.func.written:
            message = "the operator would write to a converted copy; its policy can only be 'none'"
            raise InputError(policy, message)
        if policy.value == "float32_result" and not can_ask:
            message = "this policy needs a Tensor as first argument, and a 'ScalarType? dtype'"
            raise InputError(policy, message)


def find_kernels(entry: Entry, variant: Variant) -> tuple[Kernel, ...]:
    if entry.dispatch is None and not entry.pointwise:
        return (Kernel(IMPLICIT, variant.label, is_structured=False),)
    return tuple(
        Kernel(key, name.value, entry.meta is not None and key in (*BACKEND_KEYS, EXPLICIT))
        for key, (_, name) in (entry.dispatch or {}).items()
    )


def check_kernel_names(entry: Entry, kernels: tuple[Kernel, ...]) -> None:
    """A written function keeps its name as it is, with no prefix."""
    named = [name for _, name in (entry.dispatch or {}).values()]
    for name in [*named, *filter(None, [entry.meta, entry.check])]:
        if _is_taken(name.value):
            raise InputError(name, f"C has taken the name '{name.value}'; choose another")
    if not named and kernels and _is_taken(kernels[0].name):
        message = (
            f"its kernel would be named '{kernels[0].name}', which C has taken; "
            f"name another under 'dispatch: {IMPLICIT}:'"
        )
        raise InputError(entry.func.span, message)


def _is_taken(name: str) -> bool:
    return is_reserved(name) or name in LIBRARY_FUNCTIONS
