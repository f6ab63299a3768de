"""The ways into a form's table: its public functions, the two routes, and the boxed adapter. See
Note [Two routes]."""

from ..model.carriers import fill
from ..model.form import Form, Returns
from ..model.spelling import c_string
from . import signature
from .text import block, call, cast_function, constant, declare


def routes(form: Form) -> list[list[str]]:
    keys, context, result = form.local("keys"), form.local("context"), form.local("result")
    boxed, passed = form.static("boxed"), signature.forwarded(form)
    kernel = form.local("kernel")
    direct = [
        f"const dp_context {context} = dp_look_up(&{form.symbol}, {keys});",
        f"if (DP_UNLIKELY(!{context}.kernel)) return {call(boxed, keys, *passed)};",
        cast_function(form.static("typed"), kernel, f"{context}.kernel->typed"),
        constant(signature.return_type(form), result, call(kernel, context, *passed)),
        f"if (DP_UNLIKELY({signature.has_failed(form, result)})) dp_blame({form.symbol}.name);",
        f"return {result};",
    ]
    return [
        [
            f"extern DP_HIDDEN dp_op {form.symbol};",
            f"typedef {signature.kernel_prototype(form, form.static('typed'))};",
        ],
        block(
            f"static DP_COLD {signature.prototype(form, boxed, f'dp_keys {keys}')}",
            signature.call_boxed(form, "dp_redispatch", f"&{form.symbol}", keys),
        ),
        block(
            f"DP_INLINE {signature.prototype(form, form.static('route'), f'dp_keys {keys}')}",
            direct,
        ),
    ]


def functions(form: Form, linkage: str = "") -> list[list[str]]:
    passed = signature.forwarded(form)
    checks = [fill(p.carrier.check, p.name) for p in form.parameters if p.carrier.check]
    keys = [fill(p.carrier.keys, p.name) for p in form.parameters if p.carrier.keys]
    body = []
    for name in signature.out_parameters(form):
        message = c_string(f"{form.name}: {name} is NULL")
        body.append(f"if (!{name}) return DP_FAIL(DP_ERROR_ARGUMENT, {message});")
    if checks:
        unchecked = call(form.static("boxed"), "DP_UNCHECKED", *passed)
        body += [f"if (DP_UNLIKELY({' || '.join(f'!{each}' for each in checks)}))"]
        body += [f"    return {unchecked};"]
    on_thread = call("dp_keys_on_thread", " | ".join(keys) or "0")
    body.append(constant("dp_keys", form.local("keys"), on_thread))
    body.append(f"return {call(form.static('route'), form.local('keys'), *passed)};")
    sections = [block(linkage + signature.prototype(form, form.full_function), body)]

    if form.short_function != form.full_function:
        values = [p.name if p in form.short_parameters else p.default for p in form.parameters]
        full = call(form.full_function, *values, *signature.out_parameters(form))
        short = signature.prototype(form, form.short_function, short=True)
        sections.append(block(linkage + short, [f"return {full};"]))
    return sections


def left_out(form: Form) -> list[list[str]]:
    """The public functions of a form that a selective build omits."""
    message = f"{form.name} was left out of this build; add it to DISPATCH_OPERATORS"
    fail = call("dp_set_error", "DP_ERROR_UNSUPPORTED", c_string(message))
    prototypes = signature.public_prototypes(form)
    return [block(each, [f"{fail};", f"return {signature.failure(form)};"]) for each in prototypes]


def unboxer(form: Form) -> list[str]:
    values = [fill(p.carrier.unbox, f"arguments[{p.index}]") for p in form.parameters]
    outs = [f"number{index}" for index, _ in enumerate(signature.out_parameters(form))]
    invocation = call("kernel", "context", *values, *(f"&{name}" for name in outs))
    body = [cast_function(form.static("typed"), "kernel", "context.kernel->typed")]
    if form.returns is Returns.STATUS:
        types = signature.result_types(form)
        body += [f"{declare(c_type, name)};" for c_type, name in zip(types, outs, strict=True)]
        body.append(f"DP_TRY({invocation});")
    else:
        outs = signature.fields_of(form, "result")
        body += [
            constant(signature.return_type(form), "result", invocation),
            f"if ({signature.has_failed(form, 'result')}) return dp_status_of(NULL);",
        ]
    boxed = signature.box_results(form, outs)
    body += [f"results[{index}] = {value};" for index, value in enumerate(boxed)]
    taken = [
        "dp_context context",
        f"{'' if values else 'DP_UNUSED '}const dp_value *arguments",
        f"{'' if boxed else 'DP_UNUSED '}dp_value *results",
    ]
    return block(f"static dp_status {call(form.static('unbox'), *taken)}", [*body, "return DP_OK;"])
