"""The typed kernels of a fused entry, and of the internal operators that its node calls."""

from collections.abc import Callable, Sequence

from ..model.fused import Fused
from ..model.operator import FusedDerivative, Operator, UnfusedCases
from ..model.spelling import c_string
from ..model.variant import Returns, Role, Variant
from . import signature
from .glue import inputs_of, target_of
from .loops import static
from .pointwise import check_choices, pick_case
from .text import block, call, cast_function, constant, table


def _by_case(
    variant: Variant, cases: Sequence[Fused], run: Callable[[Fused], list[str]]
) -> list[str]:
    """`run` gives the lines that set a case's results, from its arrays of tensors and scalars."""
    bodies = []
    for case in cases:
        tensors = ", ".join(variant.parameter_for(each).name for each in case.tensors)
        scalars = ", ".join(signature.boxed(variant.parameter_for(a.name)) for a in case.scalars)
        body = [f"const dp_tensor *const {variant.local('tensors')}[] = {{{tensors}}};"]
        body += [f"const dp_scalar {variant.local('scalars')}[] = {{{scalars}}};"] * bool(scalars)
        bodies.append((case.settings, [*body, *run(case), _returning(variant)]))
    return pick_case(variant, bodies)


def _operands(variant: Variant, case: Fused) -> tuple[str, str]:
    return variant.local("tensors"), variant.local("scalars") if case.scalars else "NULL"


def _generator(variant: Variant) -> str:
    own = (p.name for p in variant.parameters if p.argument.type.kind.startswith("Generator"))
    return next(own, "DP_DEFAULT_GENERATOR")


def _attempt(variant: Variant, invocation: str) -> str:
    return f"if ({invocation} != DP_OK) return {signature.failure(variant)};"


def _returning(variant: Variant) -> str:
    """The engine's results are the new ones, and then the written arguments."""
    if variant.returns is Returns.STATUS:
        return "return DP_OK;"
    results, written = variant.local("results"), {p.argument.type.alias: p for p in variant.written}
    new = (f"{results}[{index}]" for index in range(len(variant.schema.results)))
    values = [
        written[r.type.alias].name if r.type.alias else next(new) for r in variant.schema.results
    ]
    if variant.returns is Returns.TENSOR:
        return f"return {values[0]};"
    return f"return ({variant.struct}){{{', '.join(values)}}};"


def _body(variant: Variant, on_cpu: bool) -> tuple[list[str], str]:
    if on_cpu:
        return [], "dp_cpu_fused"
    body = variant.local("body")
    return [
        cast_function("dp_fused_kernel", body, f"{variant.local('context')}.kernel->body")
    ], body


def _kernel(variant: Variant, role: str, lines: list[str]) -> list[str]:
    context = f"DP_UNUSED dp_context {variant.local('context')}"
    return block(f"static {signature.prototype(variant, variant.static(role), context)}", lines)


def glue(operator: Operator, variant: Variant, on_cpu: bool) -> list[str]:
    """The kernel of a backend, which picks the case and runs it."""
    if operator.is_helper:
        return _helper_glue(operator, on_cpu)
    declared, cases = operator.variant, operator.fused
    lines, body = _body(variant, on_cpu)
    results, dtype = variant.local("results"), variant.local("dtype")

    def run(case: Fused) -> list[str]:
        its, operands = f"&{static(declared, case, 'fused')}", _operands(variant, case)
        checks = []
        if check := operator.entry.check:
            function = variant.namespace.linked(check.value)
            checks = [
                f"dp_dtype {dtype};",
                _attempt(variant, call("dp_fused_dtype", its, *operands, f"&{dtype}")),
                _attempt(variant, call(function, dtype, *inputs_of(operator, variant))),
            ]
        arguments = (its, body, target_of(variant), *operands, _generator(variant), results)
        return [*checks, _attempt(variant, call("dp_run_fused", *arguments))]

    lines += check_choices(variant, [each.settings for each in cases])
    lines.append(f"dp_tensor *{results}[{len(cases[0].results)}];")
    lines += _by_case(variant, cases, run)
    return _kernel(variant, "cpu" if on_cpu else "glue", lines)


def _find_helper_case(operator: Operator) -> list[str]:
    """Sets `op`, in a kernel of an internal operator."""
    owner, cases = operator.runs_kernels_of or operator.variant, operator.fused
    listed = ", ".join(f"&{static(owner, case, 'fused')}" for case in cases)
    return [
        f"static const dp_fused *const cases[] = {{{listed}}};",
        "const dp_fused *op = dp_fused_case(cases, DP_COUNT(cases), layout);",
        "if (!op) return dp_failed_list();",
    ]


def _helper_glue(operator: Operator, on_cpu: bool) -> list[str]:
    lines, body = _body(operator.variant, on_cpu)
    run = call("dp_run_gradients", "op", body, "tensors", "scalars", "layout")
    if operator.runs_kernels_of:
        run = call("dp_run_functional", "op", body, "tensors", "scalars")
    lines += [*_find_helper_case(operator), f"return {run};"]
    return _kernel(operator.variant, "cpu" if on_cpu else "glue", lines)


def unfused(operator: Operator, derivative: UnfusedCases) -> list[list[str]]:
    """The Autograd kernel of the gradients' operator, which only DP_CREATE_GRAPH reaches."""
    variant, sections, names = operator.variant, [], []
    for case, steps in zip(operator.fused, derivative.cases, strict=True):
        lines = [f"DP_UNUSED const dp_tensor *{name} = {value};" for name, value in steps.steps]
        lines += [f"gradients[{index}] = {each};" for index, each in enumerate(steps.results)]
        names.append(static(variant, case, "calls"))
        taken = "DP_UNUSED const dp_unfused_call *call, DP_UNUSED const dp_tensor **gradients"
        sections.append(block(f"static DP_COLD void {names[-1]}({taken})", lines))
    lines = [
        f"static dp_unfused_gradients *const calls[] = {{{', '.join(names)}}};",
        *_find_helper_case(operator),
        "return dp_run_unfused(op, calls[op->case_index], tensors, scalars, layout);",
    ]
    return [*sections, _kernel(variant, "unfused", lines)]


def node_types(operator: Operator, derivative: FusedDerivative) -> list[list[str]]:
    variant, backward, sections = operator.variant, derivative.backward, []
    for forward, gradients in zip(derivative.forwards, backward.fused, strict=True):
        name, function = (static(variant, forward, each) for each in ("derivative", "backward"))
        constants = sum(1 << each for each in derivative.constants[forward.index])
        fields = [
            f".node_name = {c_string(derivative.node)}",
            f".backward = {function}",
            f".tensor_count = {len(forward.tensors)}",
            f".result_count = {len(forward.results)}",
            f".constant_results = {constants:#x}",
            f".gradients = &{static(backward.variant, gradients, 'fused')}",
            f".run_gradients = {backward.variant.full_function}",
        ]
        if derivative.functional:
            fields.append(f".forward = &{static(variant, forward, 'fused')}")
            fields.append(f".run_functional = {derivative.functional.variant.full_function}")
        taken = "const dp_node *node, const dp_tensor *const *grads, const dp_tensor **input_grads"
        body = [f"dp_fused_backward(&{name}, node, grads, input_grads);"]
        sections += [
            [f"static dp_backward_function {function};"],
            table(f"static const dp_fused_derivative {name}", fields),
            block(f"static void {function}({taken})", body),
        ]
    return sections


def recording(derivative: FusedDerivative, variant: Variant) -> list[str]:
    assert variant.role is Role.DECLARED
    cases, results, result = derivative.forwards, variant.local("results"), variant.local("result")

    def record(case: Fused) -> list[str]:
        arguments = [f"&{static(variant, case, 'derivative')}", *_operands(variant, case)]
        if derivative.functional:
            invocation = call("dp_record_functional", *arguments, _generator(variant), results)
        else:
            invocation = call("dp_record_fused", *arguments, results)
        return [_attempt(variant, invocation)]

    lines = [f"dp_tensor *{results}[{len(cases[0].results)}];"]
    if derivative.functional:
        lines += check_choices(variant, [each.settings for each in cases])
    else:
        keys = call("dp_keys_below_autograd", variant.local("context"))
        below = call(variant.static("route"), keys, *signature.forwarded(variant))
        body = ["DP_BELOW_AUTOGRAD;", constant(signature.return_type(variant), result, below)]
        fields = signature.fields_of(variant, result)
        lines += block("", body + [f"{results}[{i}] = {each};" for i, each in enumerate(fields)])
    return _kernel(variant, "record", [*lines, *_by_case(variant, cases, record)])
