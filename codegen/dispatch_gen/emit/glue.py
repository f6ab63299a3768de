"""The typed kernels that stand between the dispatcher and a written function."""

from ..model.form import Form, Returns, Role
from ..model.operator import Operator
from ..model.spelling import c_string
from . import signature
from .text import block, call, cast_function, constant


def target_of(form: Form) -> str:
    if form.role is Role.DECLARED:
        return "DP_NEW_RESULT"
    return call("dp_target_of", form.parameters[0].name, str(form.role is Role.OUT).lower())


def inputs_of(operator: Operator, form: Form) -> list[str]:
    """The form's names for the parameters of the declared one."""
    names = {each.argument.name: each.name for each in form.parameters}
    return [
        # Only options can be missing, and then `out` stands for them.
        names.get(each.argument.name) or f"dp_options_of({form.parameters[0].name})"
        for each in operator.form.parameters
    ]


def _placed(form: Form, with_outs: bool) -> list[str]:
    """The arguments that say where a call runs."""
    placed = []
    for parameter in form.parameters:
        if parameter.carrier.keys and (with_outs or not parameter.argument.is_out):
            name, value = parameter.argument.name, signature.boxed(parameter)
            if parameter.is_options:
                name, value = "device", f"dp_device_value({parameter.name}.device)"
            placed.append(f"{{{c_string(name)}, {value}}}")
    return placed


def _list_placed(form: Form, placed: list[str]) -> list[str]:
    listing = f"const dp_placed {form.local('placed')}[] = {{{', '.join(placed)}}};"
    return [*[listing] * bool(placed), f"dp_device {form.local('device')} = dp_cpu();"]


def _enter_device(form: Form, count: int, condition: str = "") -> list[str]:
    guard, placed, device = form.local("guard"), form.local("placed"), form.local("device")
    enter = call("dp_enter_shared_device", f"&{guard}", placed, str(count), f"&{device}")
    return [f"if ({condition}{enter} != DP_OK)", f"    return {signature.failure(form)};"]


def _nest(form: Form) -> list[str]:
    """The built-in kernels are known to end, and are spared the cost."""
    has_room = form.local("has_room")
    check = f"if (!{has_room}) return {signature.failure(form)};"
    return [] if form.unit.is_builtin else [f"DP_NEST({has_room}, {form.local('context')});", check]


def _escape_all(form: Form, values: list[str], copies_aliases: bool = False) -> list[str]:
    arguments, results = form.local("arguments"), form.local("results")
    boxing, boxed = signature.box_arguments(form, arguments)
    copying = [*boxing, f"dp_copy_aliases(&{form.symbol}, {boxed}, {results});"]
    return [
        f"dp_value {results}[] = {{{', '.join(signature.box_results(form, values))}}};",
        *(copying if copies_aliases else []),
        f"dp_escape_results(&{form.symbol}, {results});",
        *signature.return_unboxed(form, results),
    ]


def plain(operator: Operator) -> list[list[str]]:
    """Around a kernel that has the operator's own signature."""
    form = operator.form
    context, result, body_type = form.local("context"), form.local("result"), form.static("body")
    lines = _nest(form)
    if operator.entry.device_check and (placed := _placed(form, with_outs=True)):
        entering = [*_list_placed(form, placed), *_enter_device(form, len(placed))]
        lines.append(f"DP_DEVICE_GUARD({form.local('guard')});")
        lines += block(f"if (dp_is_device_kernel({context}))", entering)
    lines.append(cast_function(body_type, form.local("body"), f"{context}.kernel->body"))
    invocation = call(form.local("body"), *signature.forwarded(form))
    lines += ["DP_SCOPE;", constant(signature.return_type(form), result, invocation)]
    if written := [each for each in form.parameters if each.argument.type.is_written]:
        lines.append(f"if ({signature.has_failed(form, result)}) return {signature.failure(form)};")
        lines += [f"dp_count_write({context}, {signature.boxed(each)});" for each in written]

    # A result that is an argument is borrowed, whatever handle to it the kernel gave.
    targets = {each.argument.type.alias: each.name for each in written}
    fields = zip(form.schema.results, signature.fields_of(form, result), strict=True)
    values = [targets.get(each.type.alias, field) for each, field in fields]
    # The built-in kernels alias what PyTorch's do, and the conformance suite holds them to that.
    copies_aliases = not form.unit.is_builtin and any(
        not each.type.alias for each in form.schema.results
    )
    if form.returns is Returns.STATUS:
        lines.append(f"return {result};")
    elif form.returns is Returns.TENSOR and not copies_aliases:
        escaped = call("dp_escape_result", result)
        lines.append(f"return {escaped if values == [result] else values[0]};")
    else:
        lines += _escape_all(form, values, copies_aliases)
    return [
        [f"typedef {signature.prototype(form, body_type)};"],
        block(f"static {signature.kernel_prototype(form, form.static('plain'))}", lines),
    ]


def view(form: Form) -> list[str]:
    """Around a built-in view's kernel, which makes no tensor but its result, so needs no scope."""
    body = form.local("body")
    lines = [
        cast_function(form.static("body"), body, f"{form.local('context')}.kernel->body"),
        f"return {call(body, *signature.forwarded(form))};",
    ]
    return block(f"static {signature.kernel_prototype(form, form.static('view'))}", lines)


def structured_type(operator: Operator) -> list[str]:
    form = operator.form
    return [f"typedef {signature.structured_prototype(form, form.static('fill'), 'dp_tensor')};"]


def structured(operator: Operator, form: Form) -> list[str]:
    """Around a meta function and a kernel; see Note [Kernels get a safe output]."""
    assert operator.entry.meta
    context, specs, body = form.local("context"), form.local("specs"), form.local("body")
    count, inputs = len(form.schema.results), inputs_of(operator, form)
    outputs = [form.local(f"output{index if count > 1 else ''}") for index in range(count)]
    placed, array, failure = _placed(form, False), form.local("placed"), signature.failure(form)
    addresses = (f"&{specs}[{index}]" for index in range(count))
    meta = call(form.unit.linked(operator.entry.meta.value), *addresses, *inputs)
    lines = [*_nest(form), *_list_placed(form, placed)]
    if placed:
        lines.append(f"DP_DEVICE_GUARD({form.local('guard')});")
        lines += _enter_device(form, len(placed), f"!dp_is_cpu_call({context}) && ")
    lines += ["DP_SCOPE;", f"dp_spec {specs}[{count}] = {{0}};"]
    lines.append(f"if ({meta} != DP_OK) return {failure};")
    for index, output in enumerate(outputs):
        where = (form.local("device"), array if placed else "NULL", str(len(placed)))
        made = call("dp_output_for", target_of(form), f"&{specs}[{index}]", *where)
        lines += [f"dp_tensor *{output} = {made};", f"if (!{output}) return {failure};"]
    lines += [
        cast_function(operator.form.static("fill"), body, f"{context}.kernel->body"),
        f"if ({body} && {call(body, *outputs, *inputs)} != DP_OK) return {failure};",
    ]
    finish = [f"return dp_finish({target_of(form)}, {outputs[0]});"]
    lines += finish if count == 1 else _escape_all(form, outputs)
    return block(f"static {signature.kernel_prototype(form, form.static('glue'))}", lines)


def delivering(operator: Operator, form: Form, role: str, clones: bool) -> list[str]:
    """An in-place or out form, as the declared one followed by a copy. With `clones`, the declared
    one gets a copy of its first argument, which autograd may save."""
    declared, result = operator.form, form.local("result")
    inputs = inputs_of(operator, form)
    if clones:
        inputs[0] = f"dp_before_write({inputs[0]})"
    invocation = call(declared.full_function, *inputs)
    lines = ["DP_SCOPE;", constant(signature.return_type(declared), result, invocation)]
    fields = signature.fields_of(declared, result)
    if len(fields) == 1:
        lines.append(f"return dp_deliver({target_of(form)}, {result});")
    else:
        outs, outputs = form.local("outs"), form.local("outputs")
        targets = ", ".join(each.name for each in form.parameters[: len(fields)])
        deliver = call("dp_deliver_all", outs, outputs, str(len(fields)))
        lines += [
            f"dp_tensor *const {outs}[] = {{{targets}}};",
            f"dp_tensor *const {outputs}[] = {{{', '.join(fields)}}};",
            f"if ({deliver} != DP_OK) return {signature.failure(form)};",
            f"return ({form.struct}){{{targets}}};",
        ]
    context = f"DP_UNUSED dp_context {form.local('context')}"
    return block(f"static {signature.prototype(form, form.static(role), context)}", lines)
