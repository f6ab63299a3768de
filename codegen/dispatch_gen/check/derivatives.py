"""An entry's derivative: which arguments and results take part, and how each gradient is made."""

import re

from ..diagnostics import FollowOnError, InputError, Report, unknown
from ..model.operator import Derivative, Gradient, NoDerivative
from ..read.entries import Entry
from ..read.schema import Schema
from .catalog import Catalog, Declared
from .formulas import Formula, Scope, result_names

LISTS = ("Tensor[]", "Tensor?[]")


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
    results = [name for name in result_names(schema) if name]
    for name, (where, formula) in (entry.derivative or {}).items():
        argument = next((each for each in schema.arguments if each.name == name), None)
        if argument and name not in tensors and (formula or argument.type.kind not in LISTS):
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


def _check_what_is_followed(entry: Entry) -> None:
    """A node follows single tensors, and a write only to an in-place operator's target."""
    schema, where, lines = entry.func, entry.given["derivative"], entry.derivative or {}
    if any(each.type.kind in LISTS for each in schema.results):
        message = "formulas cannot follow lists of tensors; write an Autograd kernel or a composite"
        raise InputError(where, message)
    if not schema.returns_its_target and any(each.type.is_written for each in schema.results):
        message = "an operator with a derivative may return only its first argument, written alone"
        raise InputError(where, message)
    buffers = () if schema.returns_its_target else schema.written
    for argument in schema.arguments:
        is_constant = argument.name in lines and not lines[argument.name][1]
        if argument.type.kind in LISTS and argument.type.is_written:
            raise InputError(where, "formulas cannot follow writes to a list of tensors")
        if (argument in buffers or argument.type.kind in LISTS) and not is_constant:
            what = "a written buffer" if argument in buffers else "a list of tensors"
            raise InputError(where, f"{what} has no gradient here; say '{argument.name}: none'")


def from_formulas(declared: Declared, node: str, catalog: Catalog, report: Report) -> Derivative:
    entry, schema = declared.entry, declared.entry.func
    formulas = {name: formula for name, (_, formula) in (entry.derivative or {}).items()}
    _check_what_is_followed(entry)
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
