"""An entry's derivative: which arguments and results take part, and how each gradient is made."""

import re
from dataclasses import replace

from ..diagnostics import FollowOnError, InputError, Report, unknown
from ..model import terms
from ..model.form import Form, Role
from ..model.operator import Derivative, Gradient, NoDerivative, Operator, Pointwise
from ..model.spelling import free_name
from ..model.terms import Term
from ..read.entries import DTYPE_SETS, Entry
from ..read.schema import Argument, Schema, Type
from .catalog import Catalog, Declared
from .formulas import Formula, Scope, result_names
from .pointwise import GRAD, RESULT
from .values import Code, literal

TENSOR = Type("Tensor", "Tensor")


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

    scope, gradients, errors_before = Scope(declared.form, results), [], len(report.errors)
    for argument in schema.arguments:
        if argument.type.kind.startswith("Tensor") and argument.name not in formulas:
            gradients.append(Gradient(argument, None))
        elif written := formulas.get(argument.name):
            with report.collecting():
                # Only a tensor that is there has its gradient asked for.
                formula = Formula(scope, catalog, present=[argument.name])
                code = formula.translate(written)
                gradients.append(formula.gradient(argument, code, written.span))
    if len(report.errors) > errors_before:
        raise FollowOnError
    return Derivative(node, tuple(gradients), results)


def from_terms(
    declared: Declared, node: str, pointwise: Pointwise, by_name: dict[str, Term], catalog: Catalog
) -> tuple[Derivative, tuple[Operator, ...]]:
    """A gradient that is one built-in operator calls it. Any other gets an operator of its own."""
    scope, gradients, helpers = Scope(declared.form, (0,)), [], []
    result = free_name("result", [each.name for each in declared.entry.func.arguments])
    scope.values[result] = declared.entry.func.results[0], 0
    where = declared.entry.func.span

    def spell(formula: Formula, term: Term) -> Code:
        if term.symbol == "operand":
            name = result if term is RESULT else str(term.label)
            return formula.grad() if term is GRAD else formula.save(name)
        if term.symbol == "constant":
            return literal(term.label)
        return formula.operate(term.symbol, [spell(formula, part) for part in term.parts], where)

    for tensor in (each for each in pointwise.tensors if each.name in by_name):
        term, formula = terms.inline_calls(by_name[tensor.name]), Formula(scope, catalog)
        if term is terms.constant(0):
            code = formula.call_builtin("zeros_like", [formula.grad()], where)
        elif _is_one_operator(term, pointwise):
            code = spell(formula, term)
        else:
            helper, operands = _fuse(declared, pointwise, tensor, term)
            helpers.append(helper)
            arguments = [spell(formula, operand) for operand in operands]
            code = formula.call([Declared(helper.entry, helper.forms)], arguments, {}, where)
        gradients.append(formula.gradient(tensor, code, where))
    return Derivative(node, tuple(gradients), (0,)), tuple(helpers)


def _is_one_operator(term: Term, pointwise: Pointwise) -> bool:
    # A coefficient is 1 as a rule, and then scaling by it is free.
    if term.symbol == "*" and term.parts[1] in map(terms.operand, pointwise.coefficients):
        term = term.parts[0]
    if term.symbol not in ("neg", "*", "/") or term.parts[0] is not GRAD:
        return term is GRAD
    other = term.parts[-1]
    is_finite = other.symbol == "constant" and abs(float(other.label)) < float("inf")
    return is_finite or other.symbol == "operand"


def _fuse(
    declared: Declared, pointwise: Pointwise, tensor: Argument, term: Term
) -> tuple[Operator, list[Term]]:
    """The operator that computes `term`, and the operands to call it with."""
    schema, used = declared.entry.func, set(terms.walk(term))
    taken = [argument.name for argument in schema.arguments]
    # It takes GRAD even if it does not read it, for its shape.
    operands = {GRAD: Argument(TENSOR, free_name("grad", taken), schema.span)}
    if RESULT in used:
        operands[RESULT] = Argument(TENSOR, free_name("result", taken), schema.span)
    for argument in (*pointwise.tensors, *pointwise.scalars):
        if terms.operand(argument.name) in used:
            operands[terms.operand(argument.name)] = replace(
                argument, default=None, is_keyword=False
            )

    arguments = tuple(operands.values())
    tensors = tuple(each for each in arguments if each.type.kind == "Tensor")
    scalars = arguments[len(tensors) :]
    fused = Pointwise(
        terms.substitute(term, {old: terms.operand(new.name) for old, new in operands.items()}),
        tensors,
        scalars,
        frozenset(DTYPE_SETS["all"]),
        pointwise.conditions,
        frozenset(scalar.name for scalar in scalars),
        needs_floats=True,
    )
    stem = f"{declared.form.stem}_grad_{tensor.name}"
    its_schema = replace(schema, name=f"_{stem}", overload="", arguments=arguments)
    form = Form(declared.form.unit, its_schema, Role.DECLARED, stem)
    return Operator(Entry(its_schema, internal=True), (form,), pointwise=fused), list(operands)
