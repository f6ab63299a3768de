"""An entry's derivative: which arguments and results take part, and how each gradient is made."""

import re

from ..diagnostics import FollowOnError, InputError, Report, unknown
from ..model.operator import Derivative, Gradient, NoDerivative
from ..read.entries import Entry
from ..read.schema import Schema
from .catalog import Catalog, Declared
from .formulas import Formula, Scope, result_names


def node_name(schema: Schema) -> str:
    """As PyTorch names its nodes, without the number that tells overloads apart."""
    words = re.findall("[^_]+", schema.name.removesuffix("_forward"))
    return "".join(word[0].upper() + word[1:] for word in words) + "Backward"


def without_formulas(entry: Entry) -> NoDerivative:
    schema = entry.func
    takes_tensors = any(each.type.kind.startswith("Tensor") for each in schema.arguments)
    gives_tensors = any(each.type.kind.startswith("Tensor") for each in schema.results)
    is_constant = not takes_tensors or not (gives_tensors or schema.written)
    return NoDerivative.CONSTANT if is_constant or entry.derivative == {} else NoDerivative.MISSING


def check_names(entry: Entry) -> None:
    """That the derivative's keys and the schema leave room for formulas."""
    schema = entry.func
    tensors = [each.name for each in schema.arguments if each.type.kind in ("Tensor", "Tensor?")]
    results = [name for name in result_names(schema) if name and not entry.pointwise]
    for name, (where, formula) in (entry.derivative or {}).items():
        argument = next((each for each in schema.arguments if each.name == name), None)
        if argument and name not in tensors:
            message = f"{name} is {argument.type.text}; only a single tensor can have a formula"
            raise InputError(where, message)
        if not argument and name not in results:
            raise unknown("tensor argument", where, tensors + results)
        if not argument and formula:
            raise InputError(where, f"{name} is a result, so it can only be 'none'")
    own_names = {"grad", "result", *(f"grad_{name}" for name in results)}
    for argument in schema.arguments:
        if entry.derivative and argument.name in own_names:
            message = f"'{argument.name}' has its own meaning in a derivative; rename the argument"
            raise InputError(argument.span, message)


def from_formulas(declared: Declared, node: str, catalog: Catalog, report: Report) -> Derivative:
    entry, schema = declared.entry, declared.entry.func
    formulas = {name: formula for name, (_, formula) in (entry.derivative or {}).items()}
    writes_its_result = [each.type for each in schema.written] == [r.type for r in schema.results]
    if schema.written and not (writes_its_result and schema.written == schema.arguments[:1]):
        message = "an operator with a derivative may write only its first argument, and return it"
        raise InputError(entry.given["derivative"], message)
    if any(
        each.type.kind in ("Tensor[]", "Tensor?[]") for each in (*schema.arguments, *schema.results)
    ):
        message = "formulas cannot follow lists of tensors; write an Autograd kernel or a composite"
        raise InputError(entry.given["derivative"], message)
    names = {each.name for each in schema.arguments}
    results = tuple(
        index
        for index, name in enumerate(result_names(schema))
        if schema.results[index].type.kind == "Tensor" and (name in names or name not in formulas)
    )
    if not results or not any(formulas.values()):
        raise InputError(
            entry.given["derivative"], "nothing has a gradient; say 'derivative: none'"
        )

    scope, gradients, errors_before = Scope(declared.variant, results), [], len(report.errors)
    inputs = [
        each
        for each in schema.arguments
        if each.type.kind.startswith("Tensor") and formulas.get(each.name, True)
    ]
    places = {each.name: place for place, each in enumerate(inputs)}
    for argument in inputs:
        if not (written := formulas.get(argument.name)):
            gradients.append(Gradient(argument, None))
            continue
        sharing = [places[name] for name, each in formulas.items() if each is written]
        with report.collecting():
            if joint := Formula(scope, catalog).joint_gradient(
                argument, places[argument.name], sharing, written
            ):
                gradients.append(joint)
                continue
            # Only a tensor that is there has its gradient asked for.
            formula = Formula(scope, catalog, present=[argument.name])
            gradients.append(formula.gradient(argument, formula.translate(written), written.span))
    if len(report.errors) > errors_before:
        raise FollowOnError
    return Derivative(node, tuple(gradients), results)
