"""The typed kernels that stand between the dispatcher and a written function."""

from ..model.c_types import fill
from ..model.operator import Operator
from ..model.spelling import c_string
from ..model.variant import Parameter, Returns, Role, Variant
from . import signature
from .text import block, call, cast_function, constant


def target_of(variant: Variant) -> str:
    if variant.role is Role.DECLARED:
        return "DP_NEW_RESULT"
    return call("dp_target_of", variant.parameters[0].name, str(variant.role is Role.OUT).lower())


def inputs_of(operator: Operator, variant: Variant) -> list[str]:
    """The variant's names for the parameters of the declared one."""
    names = {each.argument.name: each.name for each in variant.parameters}
    return [
        # Only options can be missing, and then `out` stands for them.
        names.get(each.argument.name) or f"dp_options_of({variant.parameters[0].name})"
        for each in operator.variant.parameters
    ]


def _operands(variant: Variant, with_outs: bool) -> list[Parameter]:
    """The parameters that say where a call runs."""
    has_keys = (each for each in variant.parameters if each.c_type.keys)
    return [each for each in has_keys if with_outs or not each.argument.is_out]


def _list_operands(variant: Variant, operands: list[Parameter]) -> list[str]:
    rows = []
    for parameter in operands:
        name, value = parameter.argument.name, signature.boxed(parameter)
        if parameter.is_options:
            name, value = "device", f"dp_device_value({parameter.name}.device)"
        rows.append(f"{{{c_string(name)}, {value}}}")
    listing = f"dp_device_argument {variant.local('operands')}[] = {{{', '.join(rows)}}};"
    return [*[listing] * bool(rows), f"dp_device {variant.local('device')} = dp_cpu();"]


def _enter_device(
    variant: Variant, count: int, condition: str = "", is_shared: bool = True
) -> list[str]:
    guard, operands, device = map(variant.local, ("guard", "operands", "device"))
    taken = (f"&{guard}", operands, str(count), f"&{device}")
    if is_shared:
        enter = call("dp_enter_shared_device", *taken)
    else:
        enter = call("dp_enter_first_device", variant.local("context"), *taken)
    return [f"if ({condition}{enter} != DP_OK)", f"    return {signature.failure(variant)};"]


def _nest(variant: Variant) -> list[str]:
    """The built-in kernels are known to end, and are spared the cost."""
    has_room = variant.local("has_room")
    check = f"if (!{has_room}) return {signature.failure(variant)};"
    return (
        []
        if variant.namespace.is_builtin
        else [f"DP_NEST({has_room}, {variant.local('context')});", check]
    )


def _escape_all(variant: Variant, values: list[str], copies_aliases: bool = False) -> list[str]:
    arguments, results = variant.local("arguments"), variant.local("results")
    boxing, boxed = signature.box_arguments(variant, arguments)
    copying = [*boxing, f"dp_copy_aliases(&{variant.symbol}, {boxed}, {results});"]
    return [
        f"dp_value {results}[] = {{{', '.join(signature.box_results(variant, values))}}};",
        *(copying if copies_aliases else []),
        f"dp_escape_results(&{variant.symbol}, {results});",
        *signature.return_unboxed(variant, results),
    ]


def plain(operator: Operator) -> list[list[str]]:
    """Around a kernel that has the operator's own signature."""
    variant = operator.variant
    context, result, body_type = (
        variant.local("context"),
        variant.local("result"),
        variant.static("body"),
    )
    lines = _nest(variant)
    is_shared = operator.entry.device_check
    # A built-in kernel that takes several devices enters the one that it needs.
    is_guarded = is_shared or not variant.namespace.is_builtin
    if is_guarded and (operands := _operands(variant, with_outs=True)):
        entering = _list_operands(variant, operands)
        entering += _enter_device(variant, len(operands), is_shared=is_shared)
        lines.append(f"DP_DEVICE_GUARD({variant.local('guard')});")
        lines += block(f"if (dp_is_device_kernel({context}))", entering)
    lines.append(cast_function(body_type, variant.local("body"), f"{context}.kernel->body"))
    invocation = call(variant.local("body"), *signature.forwarded(variant))
    lines += ["DP_SCOPE;", constant(signature.return_type(variant), result, invocation)]
    if written := variant.written:
        lines.append(
            f"if ({signature.has_failed(variant, result)}) return {signature.failure(variant)};"
        )
        lines += [f"dp_bump_versions({context}, {signature.boxed(each)});" for each in written]

    # A result that is an argument is borrowed, whatever handle to it the kernel gave.
    targets = {each.argument.type.alias: each.name for each in written}
    fields = zip(variant.schema.results, signature.fields_of(variant, result), strict=True)
    values = [targets.get(each.type.alias, field) for each, field in fields]
    # The built-in kernels alias what PyTorch's do, and the conformance suite holds them to that.
    copies_aliases = not variant.namespace.is_builtin and any(
        not each.type.alias for each in variant.schema.results
    )
    if variant.returns is Returns.STATUS:
        lines.append(f"return {result};")
    elif variant.returns is Returns.TENSOR and not copies_aliases:
        escaped = call("dp_escape_result", result)
        lines.append(f"return {escaped if values == [result] else values[0]};")
    else:
        lines += _escape_all(variant, values, copies_aliases)
    return [
        [f"typedef {signature.prototype(variant, body_type)};"],
        block(f"static {signature.kernel_prototype(variant, variant.static('plain'))}", lines),
    ]


def view(variant: Variant) -> list[str]:
    """Around a built-in view's kernel, which makes no tensor but its result, so needs no scope."""
    body = variant.local("body")
    lines = [
        cast_function(variant.static("body"), body, f"{variant.local('context')}.kernel->body"),
        f"return {call(body, *signature.forwarded(variant))};",
    ]
    return block(f"static {signature.kernel_prototype(variant, variant.static('view'))}", lines)


def structured_type(operator: Operator) -> list[str]:
    variant = operator.variant
    return [f"typedef {signature.body_prototype(variant, variant.static('fill'), True)};"]


def _separate(variant: Variant, operands: list[Parameter]) -> list[str]:
    """Replaces each input that overlaps a written argument with a copy."""
    array = variant.local("operands")
    mask = sum(1 << index for index, each in enumerate(operands) if each in variant.written)
    separate = call("dp_separate_written", array, str(len(operands)), f"{mask:#x}")
    lines = [f"if ({separate} != DP_OK) return {signature.failure(variant)};"]
    for index, each in enumerate(operands):
        if each.argument.type.kind.startswith("Tensor") and each not in variant.written:
            lines.append(f"{each.name} = {fill(each.c_type.unbox, f'{array}[{index}].value')};")
    return lines


def structured(operator: Operator, variant: Variant) -> list[str]:
    """Around a meta function and a kernel; see Note [Kernels get a safe output]."""
    assert operator.entry.meta
    context, specs, body = map(variant.local, ("context", "specs", "body"))
    count, inputs = len(operator.variant.output_names), inputs_of(operator, variant)
    outputs = [variant.local(f"output{index if count > 1 else ''}") for index in range(count)]
    operands, failure = _operands(variant, with_outs=False), signature.failure(variant)
    written = operator.variant.written  # a generated variant's target is an output instead
    addresses = (f"&{specs}[{index}]" for index in range(count))
    meta = call(variant.namespace.linked(operator.entry.meta.value), *addresses, *inputs)
    lines = [*_nest(variant), *_list_operands(variant, operands)]
    if operands:
        lines.append(f"DP_DEVICE_GUARD({variant.local('guard')});")
        lines += _enter_device(variant, len(operands), f"!dp_is_cpu_call({context}) && ")
    lines += ["DP_SCOPE;", *[f"dp_spec {specs}[{count}] = {{0}};"] * bool(count)]
    lines.append(f"if ({meta} != DP_OK) return {failure};")
    lines += _separate(variant, operands) if written else []
    for index, output in enumerate(outputs):
        array = variant.local("operands") if operands else "NULL"
        where = (variant.local("device"), array, str(len(operands)))
        made = call("dp_output_for", target_of(variant), f"&{specs}[{index}]", *where)
        lines += [f"dp_tensor *{output} = {made};", f"if (!{output}) return {failure};"]
    lines += [
        cast_function(operator.variant.static("fill"), body, f"{context}.kernel->body"),
        f"if ({body} && {call(body, *outputs, *inputs)} != DP_OK) return {failure};",
        *(f"dp_bump_versions({context}, {signature.boxed(each)});" for each in written),
    ]
    if count > 1:
        lines += _escape_all(variant, outputs)
    else:
        result = call("dp_finish", target_of(variant), *outputs) if count else written[0].name
        lines.append(f"return {result};")
    return block(f"static {signature.kernel_prototype(variant, variant.static('glue'))}", lines)


def delivering(operator: Operator, variant: Variant, role: str, clones: bool) -> list[str]:
    """An in-place or out variant, as the declared one followed by a copy. With `clones`, the
    declared one gets a copy of its first argument, which autograd may save."""
    declared, result = operator.variant, variant.local("result")
    inputs = inputs_of(operator, variant)
    if clones:
        inputs[0] = f"dp_before_write({inputs[0]})"
    invocation = call(declared.full_function, *inputs)
    lines = ["DP_SCOPE;", constant(signature.return_type(declared), result, invocation)]
    fields = signature.fields_of(declared, result)
    if len(fields) == 1:
        lines.append(f"return dp_deliver({target_of(variant)}, {result});")
    else:
        outs, outputs = variant.local("outs"), variant.local("outputs")
        targets = ", ".join(each.name for each in variant.parameters[: len(fields)])
        deliver = call("dp_deliver_all", outs, outputs, str(len(fields)))
        lines += [
            f"dp_tensor *const {outs}[] = {{{targets}}};",
            f"dp_tensor *const {outputs}[] = {{{', '.join(fields)}}};",
            f"if ({deliver} != DP_OK) return {signature.failure(variant)};",
            f"return ({variant.struct}){{{targets}}};",
        ]
    context = f"DP_UNUSED dp_context {variant.local('context')}"
    return block(f"static {signature.prototype(variant, variant.static(role), context)}", lines)
