"""Which fields go together, and the kernels that an entry leaves to be written."""

from collections.abc import Iterable

from ..diagnostics import InputError
from ..model.operator import BACKEND_KEYS, EXPLICIT, IMPLICIT, Impl, Kernel
from ..model.spelling import LIBRARY_FUNCTIONS, is_reserved
from ..model.variant import Variant
from ..read.entries import Entry
from ..source import Span
from .variants import gives_new_tensors


def check_fields(entry: Entry, is_builtin: bool) -> None:
    given, keys = entry.given, entry.dispatch or {}
    for name in ("check", "coefficients", "dtypes"):
        if name in given and not entry.elements:
            message = f"'{name}' applies only to a 'pointwise' or 'rowwise' entry"
            raise InputError(given[name], message)
    if entry.elements:
        what = f"a '{entry.elements_field}' entry"
        for name in ("meta", "impl", "device_check", "rowwise"):
            if name in given and name != entry.elements_field:
                raise InputError(given[name], f"'{name}' does not apply to {what}")
        for key in (EXPLICIT, IMPLICIT):
            if key in keys:
                raise InputError(keys[key][0], f"{what} cannot be a composite too")
    if entry.composite:
        _check_composite(entry)
    if entry.meta:
        _check_meta(entry, given["meta"])
    if entry.view:
        _check_view(entry, is_builtin)
    if EXPLICIT in keys and IMPLICIT in keys:
        raise InputError(keys[IMPLICIT][0], f"it would never run, since {EXPLICIT} comes first")
    if entry.derivative is not None:
        if "Autograd" in keys:
            message = "'derivative' makes the Autograd kernel, which 'dispatch' names too"
            raise InputError(given["derivative"], message)
        only_implicit = set(keys) == {IMPLICIT} and not (entry.impl or entry.elements)
        if _is_composite(entry) or only_implicit:
            message = (
                "a composite is differentiated through the operators that it calls; for a "
                f"derivative of its own, give it a kernel under 'dispatch: {EXPLICIT}:'"
            )
            raise InputError(given["derivative"], message)
    if entry.autocast:
        _check_policies(entry, entry.autocast.values())


def _is_composite(entry: Entry) -> bool:
    """Whether it is one that is written in C, under its own name."""
    return entry.dispatch is None and not (entry.elements or entry.impl or entry.composite)


def _check_composite(entry: Entry) -> None:
    for name in ("pointwise", "rowwise", "meta", "view"):
        if name in entry.given:
            raise InputError(entry.given[name], f"'{name}' does not apply to a 'composite' entry")
    for key, (where, _) in (entry.dispatch or {}).items():
        if key in (EXPLICIT, IMPLICIT):
            raise InputError(where, "'composite' makes this kernel")


def _check_meta(entry: Entry, where: Span) -> None:
    schema = entry.func
    if not gives_new_tensors(schema) and not schema.returns_its_target:
        message = (
            "'meta' needs an operator that gives new tensors, or one that writes only its first "
            "argument and returns it"
        )
        raise InputError(where, message)
    for argument in schema.written:
        if argument.is_out or argument.type.kind not in ("Tensor", "Tensor?"):
            message = (
                "with 'meta', what is written is neither a list nor an out; autogen makes outs"
            )
            raise InputError(argument.span, message)
    if not entry.impl and not any(key in (*BACKEND_KEYS, EXPLICIT) for key in entry.dispatch or {}):
        raise InputError(where, "'meta' needs a backend's kernel, under 'dispatch' or from 'impl'")
    if not entry.device_check:
        message = "with 'meta', all arguments share one device; remove 'device_check'"
        raise InputError(entry.given["device_check"], message)


def _check_view(entry: Entry, is_builtin: bool) -> None:
    where, results = entry.given["view"], [each.type for each in entry.func.results]
    if not is_builtin:
        raise InputError(where, "only a built-in kernel can do without a scope; remove 'view'")
    is_view = len(results) == 1 and results[0].kind == "Tensor" and results[0].alias
    if not is_view or entry.func.written or EXPLICIT not in (entry.dispatch or {}):
        raise InputError(where, f"'view' needs one result Tensor(a), and a {EXPLICIT} kernel")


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
        is_implicit = _is_composite(entry) or (entry.composite and entry.derivative is None)
        if policy.value == "inner" and not is_implicit:
            message = "this policy is for a composite that is differentiated through its calls"
            raise InputError(policy, message)
        if policy.value == "float32_result" and not can_ask:
            message = "this policy needs a Tensor as first argument, and a 'ScalarType? dtype'"
            raise InputError(policy, message)


def find_kernels(entry: Entry, variant: Variant) -> tuple[Kernel, ...]:
    if _is_composite(entry):
        return (Kernel(IMPLICIT, variant.label, is_structured=False),)
    return tuple(
        Kernel(key, name.value, entry.meta is not None and key in (*BACKEND_KEYS, EXPLICIT))
        for key, (_, name) in (entry.dispatch or {}).items()
    )


def check_kernel_names(entry: Entry, kernels: tuple[Kernel, ...]) -> None:
    """A written function keeps its name as it is, with no prefix."""
    named = [name for _, name in (entry.dispatch or {}).values()]
    for body in (kernel.generated for kernel in kernels):
        named += [body.function, body.inner] if isinstance(body, Impl) else []
    for name in [*named, *filter(None, [entry.meta, entry.check])]:
        if _is_taken(name.value):
            other = f"{name.value.removeprefix('dp_').strip('_').lower()}_kernel"
            message = f"C has taken the name '{name.value}'; choose another, such as '{other}'"
            raise InputError(name, message)
    if not named and kernels and kernels[0].written and _is_taken(kernels[0].name):
        message = (
            f"its kernel would be named '{kernels[0].name}', which C has taken; "
            f"name another under 'dispatch: {IMPLICIT}:'"
        )
        raise InputError(entry.func.span, message)


def _is_taken(name: str) -> bool:
    return is_reserved(name) or name in LIBRARY_FUNCTIONS
