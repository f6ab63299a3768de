"""A fused gradient as calls of operators, which autograd can follow to a second derivative."""

from ..model import calculus, terms
from ..model.form import Form
from ..model.operator import Unfused
from ..model.terms import Term
from .catalog import Catalog
from .formulas import Formula, Scope
from .pointwise import PointwiseCompiler
from .values import Code, literal, require

MOST_GUARDED_TERMS = 2000  # a term is spelt again under each guard


class Unfuser:
    """Makes every operand and number a tensor of the compute type, and each term one call.

    Backward sends zeros through an alternative that was not taken, and those may meet an infinity
    and become NaN. So each alternative reads its tensors through a guard, which lets gradients back
    only where it was taken."""

    def __init__(self, form: Form, compiler: PointwiseCompiler, catalog: Catalog) -> None:
        self._form = form
        self._compiler = compiler
        self._formula = Formula(Scope(form, (0,)), catalog)
        self._grad = form.parameters[0]
        self._where = form.schema.span
        self._steps: dict[str, Code] = {}  # the variable that holds each value
        self._done: dict[tuple[Term, Code | None], Code] = {}
        self._has_guards = True

    def unfuse(self, root: Term) -> Unfused:
        root = terms.inline_calls(root, keeping=self._is_kept)
        self._has_guards = root.size <= MOST_GUARDED_TERMS
        result = self._visit(root, None)
        if terms.operand(self._grad.argument.name) not in terms.walk(root):
            result = self._call("expand", result, Code(f"dp_sizes({self._grad.name})", "int[]"))
        steps = tuple((variable.text, value) for value, variable in self._steps.items())
        return Unfused(steps, result.text, self._formula.calls)

    def _is_kept(self, call: Term) -> bool:
        """A function of one tensor stays a call, since its own derivative may be the stabler."""
        if len(self._compiler.callee_of(call).entry.func.arguments) > 1:
            return False
        value = list(terms.walk(terms.inline_calls(call)))
        has_truths = call.is_truth or any(each.symbol == "truth" for each in value)
        return not has_truths and terms.inline_calls(call.parts[1]) in value

    def _visit(self, term: Term, guard: Code | None) -> Code:
        guard = guard if self._has_guards and not term.is_truth else None
        if (term, guard) not in self._done:
            parts: list[Code] = []
            for part in term.parts:
                parts.append(self._visit(part, self._guard_for(term, parts, guard)))
            self._done[term, guard] = self._spell(term, parts, guard)
        return self._done[term, guard]

    def _guard_for(self, term: Term, earlier: list[Code], guard: Code | None) -> Code | None:
        """Where gradients may pass back through the next part of `term`."""
        part = term.parts[len(earlier)]
        if part.is_truth or not self._has_guards or not self._reads_tensors(part):
            return None
        if term.symbol == "//" or (term.symbol == "math" and term.label in calculus.STEPS):
            return self._visit(terms.constant(False), None)
        if term.symbol != "if" or not part.parts:
            return guard
        taken = earlier[0] if len(earlier) == 1 else self._call("logical_not", earlier[0])
        return self._call("logical_and", guard, taken) if guard else taken

    def _reads_tensors(self, term: Term) -> bool:
        tensors = {each.name for each in self._form.schema.arguments if each.type.kind == "Tensor"}
        return any(each.symbol == "operand" and each.label in tensors for each in terms.walk(term))

    def _spell(self, term: Term, parts: list[Code], guard: Code | None) -> Code:
        if term.symbol == "operand":
            parameter = self._form.parameter_for(str(term.label))
            wide = self._widen(Code(parameter.name, parameter.argument.type.kind))
            return self._call("where", guard, wide, self._call("detach", wide)) if guard else wide
        if term.symbol == "constant":
            number = self._widen(literal(term.label))
            return self._call("ne", number, literal(0)) if term.is_truth else number
        if term.symbol == "number":
            return self._widen(parts[0])
        if term.symbol == "truth":
            return self._call("ne", parts[0], literal(0))
        if term.symbol == "math":
            return self._call(str(term.label), *parts)
        if term.symbol == "call":
            callee = self._compiler.callee_of(term)
            return self._hold(self._formula.call([callee], parts, {}, self._where))
        return self._hold(self._formula.operate(term.symbol, parts, self._where))

    def _widen(self, code: Code) -> Code:
        is_tensor, where = code.is_tensor, self._where
        value = f"dp_tensor_value({code.text})" if is_tensor else require(code, "Scalar", where)
        return self._hold(Code(f"dp_widened({value}, {self._grad.name})", "Tensor"))

    def _call(self, name: str, *arguments: Code) -> Code:
        return self._hold(self._formula.call_builtin(name, list(arguments), self._where))

    def _hold(self, code: Code) -> Code:
        variable = Code(self._form.local(f"t{len(self._steps)}"), "Tensor")
        return self._steps.setdefault(code.text, variable)
