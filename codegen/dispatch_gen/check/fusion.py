"""A pointwise entry's gradients as kernels. One that is a single built-in operator calls it, and
any other gets an operator of its own."""

from dataclasses import replace

from ..model import terms
from ..model.operator import Derivative, Operator, Pointwise, test_of
from ..model.spelling import free_name
from ..model.terms import Term
from ..model.variant import Role, Variant
from ..read.entries import DTYPE_SETS, Entry
from ..read.schema import Argument, Type
from .catalog import Catalog, Declared
from .formulas import Formula, Scope
from .inlining import GRAD, RESULT, Inliner
from .unfusing import Unfuser
from .values import Code, choose, known_present, literal

TENSOR = Type("Tensor", "Tensor")


class Fuser:
    def __init__(self, declared: Declared, inliner: Inliner, catalog: Catalog) -> None:
        self.helpers: list[Operator] = []
        self.fused_for: set[str] = set()  # the tensors whose gradients need those
        self._declared = declared
        self._inliner = inliner
        self._catalog = catalog
        self._schema = declared.entry.func
        self._where = self._schema.span
        self._scope = Scope(declared.variant, (0,))
        self._names = [each.name for each in self._schema.arguments]
        self._result = free_name("result", self._names)
        self._scope.values[self._result] = self._schema.results[0], 0

    def derivative(self, node: str, cases: tuple[Pointwise, ...]) -> Derivative:
        by_case = [self._inliner.gradients_of(self._declared, each.settings) for each in cases]
        gradients = []
        for tensor in (each for each in cases[0].tensors if each.name in by_case[0]):
            formula = Formula(self._scope, self._catalog)
            codes = [
                self._code(formula, case, tensor, by_name.get(tensor.name, terms.constant(0)))
                for case, by_name in zip(cases, by_case, strict=True)
            ]
            code = codes[-1]
            for case in reversed(cases[:-1]):
                test = test_of(case.settings, formula.variable_for, self._schema)
                code = choose(Code(test, "bool"), codes[case.index], code, self._where)
            gradients.append(formula.gradient(tensor, code, self._where))
        return Derivative(node, tuple(gradients), (0,))

    def _code(self, formula: Formula, case: Pointwise, tensor: Argument, term: Term) -> Code:
        inlined = terms.inline_calls(term)
        if inlined is terms.constant(0):
            return formula.call_builtin("zeros_like", [formula.grad()], self._where)
        if _is_one_operator(inlined, case, tensor):
            return self._spell(formula, inlined)
        helper, operands = self._fuse(case, tensor, term)
        self.helpers.append(helper)
        self.fused_for.add(tensor.name)
        arguments = [self._spell(formula, operand) for operand in operands]
        return formula.call([Declared(helper.entry, helper.variants)], arguments, {}, self._where)

    def _spell(self, formula: Formula, term: Term) -> Code:
        if term is GRAD:
            return formula.grad()
        if term.symbol == "operand":
            return known_present(formula.save(self._result if term is RESULT else str(term.label)))
        if term.symbol == "constant":
            return literal(term.label)
        parts = [self._spell(formula, part) for part in term.parts]
        return formula.operate(term.symbol, parts, self._where)

    def _fuse(self, case: Pointwise, tensor: Argument, term: Term) -> tuple[Operator, list[Term]]:
        """The operator that computes `term`, and the operands to call it with."""
        used = set(terms.walk(terms.inline_calls(term)))
        # It takes GRAD even if it does not read it, for its shape.
        operands = {GRAD: Argument(TENSOR, free_name("grad", self._names), self._where)}
        if RESULT in used:
            operands[RESULT] = Argument(TENSOR, self._result, self._where)
        for each in (*case.tensors, *case.scalars):
            if terms.operand(each.name) in used:
                operands[terms.operand(each.name)] = replace(each, default=None, is_keyword=False)
        term = terms.substitute(term, {old: terms.operand(a.name) for old, a in operands.items()})

        arguments = tuple(operands.values())
        tensors = tuple(each for each in arguments if each.type.kind == "Tensor")
        scalars = arguments[len(tensors) :]
        dtypes, coefficients = frozenset(DTYPE_SETS["all"]), frozenset(a.name for a in scalars)
        value = terms.inline_calls(term)
        floats = case.floats | {tensor.name, operands[GRAD].name, self._result}
        fused = Pointwise(
            value,
            None,
            tensors,
            scalars,
            dtypes,
            case.conditions,
            coefficients,
            floats,
            case.promotes_first,
        )
        stem = (
            f"{self._declared.variant.stem}_grad{case.index if case.settings else ''}_{tensor.name}"
        )
        schema = replace(self._schema, name=f"_{stem}", overload="", arguments=arguments)
        variant = Variant(self._declared.variant.namespace, schema, Role.DECLARED, stem)
        codes = {p.argument.name: Code(p.name, p.argument.type.kind) for p in variant.parameters}
        grad = variant.parameters[0]
        unfuser = Unfuser(variant, codes, grad.name, fused.typing, self._inliner, self._catalog)
        may_fail = any(each and each.fault for each in (fused.on_floats, fused.on_mixed))
        unfused = replace(unfuser.unfuse(term, grad.argument.name), may_fail=may_fail)
        return Operator(Entry(schema, internal=True), (variant,), (), (fused,), unfused), [
            *operands
        ]


def _is_one_operator(term: Term, case: Pointwise, tensor: Argument) -> bool:
    # A coefficient is 1 as a rule, and then scaling by it is free.
    if term.symbol == "*" and term.parts[1] in map(terms.operand, case.coefficients):
        term = term.parts[0]
    if term.symbol not in ("neg", "*", "/") or term.parts[0] is not GRAD:
        return term is GRAD
    other = term.parts[-1]
    is_finite = other.symbol == "constant" and abs(float(other.label)) < float("inf")
    # A built-in operator would round a tensor of integers to the dtype of `grad`.
    integers = {each.name for each in case.tensors if each != tensor} & case.typing.sometimes
    return is_finite or (other.symbol == "operand" and other.label not in integers)
