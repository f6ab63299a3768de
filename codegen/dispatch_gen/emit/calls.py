"""The ways into a variant's table: its public functions, the two routes, and the boxed adapter. See
Note [Two routes]."""

from ..model.c_types import fill
from ..model.spelling import c_string
from ..model.variant import Returns, Variant
from . import signature
from .text import block, call, cast_function, constant, declare


def routes(variant: Variant) -> list[list[str]]:
    keys, context, result = variant.local("keys"), variant.local("context"), variant.local("result")
    boxed, passed = variant.static("boxed"), signature.forwarded(variant)
    kernel, has_failed = variant.local("kernel"), signature.has_failed(variant, result)
    direct = [
        f"const dp_context {context} = dp_look_up(&{variant.symbol}, {keys});",
        f"if (DP_UNLIKELY(!{context}.kernel)) return {call(boxed, keys, *passed)};",
        cast_function(variant.static("typed"), kernel, f"{context}.kernel->typed"),
        constant(signature.return_type(variant), result, call(kernel, context, *passed)),
        f"if (DP_UNLIKELY({has_failed})) dp_annotate_error({variant.symbol}.name);",
        f"return {result};",
    ]
    return [
        [
            f"extern DP_HIDDEN dp_op {variant.symbol};",
            f"typedef {signature.kernel_prototype(variant, variant.static('typed'))};",
        ],
        block(
            f"static DP_COLD {signature.prototype(variant, boxed, f'dp_keys {keys}')}",
            signature.call_boxed(variant, "dp_redispatch", f"&{variant.symbol}", keys),
        ),
        block(
            f"DP_INLINE {signature.prototype(variant, variant.static('route'), f'dp_keys {keys}')}",
            direct,
        ),
    ]


def functions(variant: Variant, linkage: str = "") -> list[list[str]]:
    passed = signature.forwarded(variant)
    checks = [fill(p.c_type.check, p.name) for p in variant.parameters if p.c_type.check]
    keys = [fill(p.c_type.keys, p.name) for p in variant.parameters if p.c_type.keys]
    body = []
    for name in signature.out_parameters(variant):
        message = c_string(f"{variant.name}: {name} is NULL")
        body.append(f"if (!{name}) return DP_FAIL(DP_ERROR_ARGUMENT, {message});")
    if checks:
        unchecked = call(variant.static("boxed"), "DP_UNCHECKED", *passed)
        body += [f"if (DP_UNLIKELY({' || '.join(f'!{each}' for each in checks)}))"]
        body += [f"    return {unchecked};"]
    on_thread = call("dp_keys_on_thread", " | ".join(keys) or "0")
    body.append(constant("dp_keys", variant.local("keys"), on_thread))
    body.append(f"return {call(variant.static('route'), variant.local('keys'), *passed)};")
    sections = [block(linkage + signature.prototype(variant, variant.full_function), body)]

    if variant.short_function != variant.full_function:
        values = [
            p.name if p in variant.short_parameters else p.default for p in variant.parameters
        ]
        full = call(variant.full_function, *values, *signature.out_parameters(variant))
        short = signature.prototype(variant, variant.short_function, short=True)
        sections.append(block(linkage + short, [f"return {full};"]))
    return sections


def left_out(variant: Variant) -> list[list[str]]:
    """The public functions of a variant that a selective build omits."""
    message = f"{variant.name} was left out of this build; add it to DISPATCH_OPERATORS"
    fail = call("dp_set_error", "DP_ERROR_UNSUPPORTED", c_string(message))
    prototypes = signature.public_prototypes(variant)
    return [
        block(each, [f"{fail};", f"return {signature.failure(variant)};"]) for each in prototypes
    ]


def unboxer(variant: Variant) -> list[str]:
    values = [fill(p.c_type.unbox, f"arguments[{p.index}]") for p in variant.parameters]
    outs = [f"number{index}" for index, _ in enumerate(signature.out_parameters(variant))]
    invocation = call("kernel", "context", *values, *(f"&{name}" for name in outs))
    body = [cast_function(variant.static("typed"), "kernel", "context.kernel->typed")]
    if variant.returns is Returns.STATUS:
        types = signature.result_types(variant)
        body += [f"{declare(c_type, name)};" for c_type, name in zip(types, outs, strict=True)]
        body.append(f"DP_TRY({invocation});")
    else:
        outs = signature.fields_of(variant, "result")
        body += [
            constant(signature.return_type(variant), "result", invocation),
            f"if ({signature.has_failed(variant, 'result')}) return dp_status_of(NULL);",
        ]
    boxed = signature.box_results(variant, outs)
    body += [f"results[{index}] = {value};" for index, value in enumerate(boxed)]
    taken = [
        "dp_context context",
        f"{'' if values else 'DP_UNUSED '}const dp_value *arguments",
        f"{'' if boxed else 'DP_UNUSED '}dp_value *results",
    ]
    return block(
        f"static dp_status {call(variant.static('unbox'), *taken)}", [*body, "return DP_OK;"]
    )
