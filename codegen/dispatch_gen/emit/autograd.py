"""A derivative's node, and the Autograd kernels that record it."""

from collections import defaultdict

from ..model.c_types import C_TYPES, fill
from ..model.operator import FRAME, ZERO_DIVISOR, Derivative, Operator, Saved, Unfused
from ..model.spelling import c_string
from ..model.variant import Returns, Variant
from . import signature
from .text import block, call, constant, declare


def _slots(derivative: Derivative) -> list[Saved]:
    return list(dict.fromkeys(saved for each in derivative.gradients for saved in each.saved))


def node_type(operator: Operator, derivative: Derivative) -> list[list[str]]:
    variant, slots = operator.variant, _slots(derivative)
    grads = dict(pair for gradient in derivative.gradients for pair in gradient.grads)
    lines = [f"const dp_tensor *{name} = grads[{index}];" for name, index in grads.items()]
    for slot, saved in enumerate(slots):
        c_type = C_TYPES["Tensor?" if saved.kind == "Tensor" else saved.kind]
        value = fill(c_type.unbox, f"dp_node_saved(node, {slot})")
        lines.append(constant(c_type.name, saved.name, value))
    lines += _joint_gradients(derivative)
    for index, gradient in enumerate(derivative.gradients):
        if gradient.part:
            continue
        missing = f"{variant.name} has no derivative for {gradient.argument.name}"
        code = gradient.code or call("DP_FAIL_NULL", "DP_ERROR_AUTOGRAD", c_string(missing))
        lines.append(f"if (dp_node_wants(node, {index})) input_grads[{index}] = {code};")
    if any(ZERO_DIVISOR in (gradient.code or "") for gradient in derivative.gradients):
        message = c_string(f"in the derivative of {variant.name}, an integer is divided by 0")
        failure = call("DP_FAIL_NULL", "DP_ERROR_ARGUMENT", message)
        fails = [
            f"if (dp_node_wants(node, {index})) input_grads[{index}] = {failure};"
            for index in range(len(derivative.gradients))
        ]
        lines = [f"bool {ZERO_DIVISOR} = false;", *lines, *block(f"if ({ZERO_DIVISOR})", fails)]
    if any(f"(&{FRAME}, " in (gradient.code or "") for gradient in derivative.gradients):
        fails = [f"input_grads[{index}] = NULL;" for index in range(len(derivative.gradients))]
        lines = [f"DP_FRAME({FRAME});", *lines, *block(f"if ({FRAME}.has_failed)", fails)]

    name = variant.static("backward")
    unused = "" if grads else "DP_UNUSED "
    taken = [
        "const dp_node *node",
        f"{unused}const dp_tensor *const *grads",
        "const dp_tensor **input_grads",
    ]
    fields = [
        f".name = {c_string(derivative.node)},",
        f".backward = {name},",
        f".input_count = {len(derivative.gradients)},",
        f".result_count = {len(variant.schema.results)},",
        f".saved_count = {len(slots)},",
    ]
    return [
        block(f"static void {call(name, *taken)}", lines),
        block(f"static const dp_node_type {variant.static('node')} =", fields, "};"),
    ]


def _joint_gradients(derivative: Derivative) -> list[str]:
    """Each call that gives several."""
    shares = defaultdict[tuple[Variant, str], dict[int, int]](dict)
    for index, gradient in enumerate(derivative.gradients):
        if gradient.part and gradient.code:
            shares[gradient.part[0], gradient.code][index] = gradient.part[1]
    lines = []
    for (callee, code), parts in shares.items():
        fields = signature.fields_of(callee, "all__grads")
        body = [f"input_grads[{index}] = {fields[part]};" for index, part in parts.items()]
        wanted = " || ".join(f"dp_node_wants(node, {index})" for index in parts)
        lines += block(f"if ({wanted})", [constant(callee.struct, "all__grads", code), *body])
    return lines


def unfused(variant: Variant, steps: Unfused) -> list[str]:
    """The Autograd kernel of a fused gradient, which only DP_CREATE_GRAPH reaches."""
    lines = [f"const dp_tensor *{name} = {value};" for name, value in steps.steps]
    if steps.may_fail:
        keys = call("dp_keys_below_autograd", variant.local("context"))
        fused = call(variant.static("route"), keys, *signature.forwarded(variant))
        lines[:0] = ["{", "    DP_BELOW_AUTOGRAD;", f"    if (!{fused}) return NULL;", "}"]
    context = f"DP_UNUSED dp_context {variant.local('context')}"
    opening = f"static DP_COLD {signature.prototype(variant, variant.static('unfused'), context)}"
    return block(opening, ["DP_SCOPE;", *lines, f"return dp_escape({steps.results[0]});"])


def recording(operator: Operator, derivative: Derivative, variant: Variant) -> list[str]:
    node, inputs, result = variant.local("node"), variant.local("inputs"), variant.local("result")
    names = [variant.parameter_for(each.argument.name).name for each in derivative.gradients]
    keys = call("dp_keys_below_autograd", variant.local("context"))
    below = call(variant.static("route"), keys, *signature.forwarded(variant))
    target = variant.parameters[0].name if variant.schema.returns_its_target else None

    lines = [f"const dp_tensor *const {inputs}[] = {{{', '.join(names)}}};"]
    for buffer in () if target else variant.written:
        check = call("dp_check_buffer", c_string(buffer.argument.name), buffer.name)
        lines.append(f"if ({check} != DP_OK) return {signature.failure(variant)};")
    tensor_count = sum(each.type.kind.startswith("Tensor") for each in variant.schema.arguments)
    if len(names) < tensor_count and not target:
        condition = f"!dp_any_needs_grad({inputs}, {len(names)})"
        lines += block(f"if ({condition})", ["DP_BELOW_AUTOGRAD;", f"return {below};"])
    its_type = f"&{operator.variant.static('node')}"
    new = (
        call("dp_node_new_in_place", its_type, inputs, target)
        if target
        else call("dp_node_new", its_type, inputs)
    )
    lines += [
        f"DP_HELD_NODE({node}) = dp_node_allow_create_graph({new});",
        f"dp_node_allow_shared_grads({node});",
        *_saving(derivative, variant, after_call=False),
        f"{declare(signature.return_type(variant), result)} = {signature.failure(variant)};",
        *block(f"if (dp_node_is_ready({node}))", ["DP_BELOW_AUTOGRAD;", f"{result} = {below};"]),
        *_saving(derivative, variant, after_call=True),
        *_attaching(derivative, variant),
    ]
    return block(f"static {signature.kernel_prototype(variant, variant.static('record'))}", lines)


def _saving(derivative: Derivative, variant: Variant, after_call: bool) -> list[str]:
    """Saves only what the wanted gradients use."""
    node, saves = variant.local("node"), defaultdict[str, list[str]](list)
    for slot, saved in enumerate(_slots(derivative)):
        if (saved.result is not None) != after_call:
            continue
        if saved.result is None:
            source = _value_of(variant, saved.source.name)
        else:
            source = signature.fields_of(variant, variant.local("result"))[saved.result]
        users = [index for index, each in enumerate(derivative.gradients) if saved in each.saved]
        condition = " || ".join(f"dp_node_wants({node}, {index})" for index in users)
        if saved.pattern != "$" and (after_call or saved.source.type.is_optional):
            condition = f"dp_is_tensor({source}) && {f'({condition})' if users[1:] else condition}"
        is_overwritten = any(source == each.name for each in variant.written)
        if is_overwritten and saved.pattern == "$":
            save = call("dp_node_save_copy", node, str(slot), source)
        else:
            value = fill(C_TYPES[saved.kind].box, fill(saved.pattern, source))
            save = call("dp_node_save", node, str(slot), value)
        saves[f"if ({condition})"].append(f"{save};")
    groups = (
        block(test, each) if each[1:] else [f"{test} {each[0]}"] for test, each in saves.items()
    )
    return [line for group in groups for line in group]


def _value_of(variant: Variant, argument: str) -> str:
    """In the type that the argument would have as a parameter of its own."""
    parameter = variant.parameter_for(argument)
    if not parameter.is_options:
        return parameter.name
    field = f"{parameter.name}.{argument}"
    return f"{field} ? dp_bool(true) : DP_ABSENT" if argument == "pin_memory" else field


def _attaching(derivative: Derivative, variant: Variant) -> list[str]:
    node, result = variant.local("node"), variant.local("result")
    if variant.returns is Returns.TENSOR:
        return [f"return dp_node_finish(dp_node_take(&{node}), {result});"]
    fields = signature.fields_of(variant, result)
    tensors = [
        f for f, r in zip(fields, variant.schema.results, strict=True) if r.type.kind == "Tensor"
    ]
    return [
        *(f"{fields[i]} = dp_node_attach({node}, {i}, {fields[i]});" for i in derivative.results),
        f"if ({' && '.join(tensors)}) return {result};",
        *signature.release(variant, result),
        f"return {signature.failure(variant)};",
    ]
