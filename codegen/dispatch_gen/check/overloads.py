"""Fitting typed values to an operator's schema, and spelling the call in C."""

from collections.abc import Callable

from ..model.c_types import default_of
from ..model.variant import Parameter, Variant
from ..read.schema import Argument, Schema
from .catalog import Declared, MismatchError, bind
from .values import NUMBERS, Code, convert

# The tensors that take no part in type promotion.
CONDITIONS = ("condition", "mask")


def fit(
    overload: Declared,
    arguments: list[Code],
    keywords: dict[str, Code],
    make_list: Callable[[list[Code]], Code] | None,
) -> dict[str, Code]:
    """What the call gives for each argument of the schema. With `make_list` it allows what PyTorch
    does: sizes one by one, as in `x.view(2, 3)`, and a number for a pointwise operator's tensor."""
    schema = overload.variant.schema
    if make_list:
        arguments = _gather_sizes(schema, arguments, make_list)
    bound = bind(schema, arguments, keywords)
    numbers = numbers_for_tensors(schema, bound) if make_list and overload.entry.elements else {}
    for argument in schema.arguments:
        if argument.name in bound and argument.name not in numbers:
            _pass(bound[argument.name], argument)
    return bound


def _gather_sizes(
    schema: Schema, arguments: list[Code], make_list: Callable[[list[Code]], Code]
) -> list[Code]:
    kinds = [each.type.kind for each in schema.arguments if not each.is_keyword]
    sizes = arguments[len(kinds) - 1 :]
    if kinds not in (["int[]"], ["Tensor", "int[]"]) or not sizes:
        return arguments
    if any(each.kind not in ("int", "*int[]") for each in sizes):
        return arguments
    return [*arguments[: len(kinds) - 1], make_list(sizes)]


def numbers_for_tensors(schema: Schema, bound: dict[str, Code]) -> dict[str, str]:
    """For each Tensor argument that is given a number, the argument that it promotes with."""
    names = [a.name for a in schema.arguments if a.type.text == "Tensor" and a.name in bound]
    tensors = [name for name in names if bound[name].kind == "Tensor"]
    tensors.sort(key=lambda name: name in CONDITIONS)
    return {name: tensors[0] for name in names if tensors and bound[name].kind in NUMBERS}


def _pass(code: Code, argument: Argument) -> str:
    its_type = argument.type
    if code.kind == "int" and its_type.size and its_type.kind.startswith("int["):
        return f"DP_INTS({', '.join([code.text] * its_type.size)})"
    if (text := convert(code, its_type.kind)) is None:
        hint = ", which may be None" * code.kind.endswith("?")
        raise MismatchError(f"{argument.name} is given {code.kind}{hint}")
    return text


def spell_call(variant: Variant, bound: dict[str, Code], *outs: str) -> str:
    """`outs` take the results of a function that returns a status."""

    def spell(parameter: Parameter) -> str:
        if not any(each.name in bound for each in parameter.arguments):
            return parameter.default
        values = [
            _pass(bound[a.name], a) if a.name in bound else default_of(a).typed
            for a in parameter.arguments
        ]
        if len(values) == 1:
            return values[0]
        pin = bound.get("pin_memory")
        is_pinned = pin.text if pin and pin.kind == "bool" else f"{values[-1]}.integer != 0"
        return f"(dp_options){{{', '.join(values[:-1])}, {is_pinned}}}"

    short = {each.name for parameter in variant.short_parameters for each in parameter.arguments}
    function, parameters = variant.full_function, variant.parameters
    if short.issuperset(bound):
        function, parameters = variant.short_function, variant.short_parameters
    return f"{function}({', '.join([*map(spell, parameters), *outs])})"
