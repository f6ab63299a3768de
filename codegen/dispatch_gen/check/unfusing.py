"""A fused gradient as calls of operators, which autograd can follow to a second derivative."""

from ..model import functions, terms
from ..model.kinds import Kind, Kinds, Typing
from ..model.operator import Unfused
from ..model.terms import Term
from ..model.variant import Variant
from ..read.expression import COMPARISONS
from .catalog import Catalog
from .formulas import Formula, Scope
from .inlining import Inliner
from .values import Code, literal, require

MOST_GUARDED_TERMS = 2000  # a term is spelt again under each guard
BITWISE_OPERATORS = {"&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor"}
BITWISE_OPERATORS |= {"<<": "bitwise_left_shift", ">>": "bitwise_right_shift"}


class Unfuser:
    """Makes every operand and number a tensor of the compute type, and each term one call. Where
    integers may meet, they are int64 tensors instead, and the calls promote as Note [Kinds] says.

    Backward sends zeros through an alternative that was not taken, and those may meet an infinity
    and become NaN. So each alternative reads its tensors through a guard, which lets gradients back
    only where it was taken."""

    def __init__(
        self,
        variant: Variant,
        operands: dict[str, Code],
        like: str,
        typing: Typing,
        inliner: Inliner,
        catalog: Catalog,
    ) -> None:
        """`like` is a tensor with the call's shape, whose dtype gives the compute type."""
        self._variant = variant
        self._operands = operands
        self._like = like
        self._typing = typing
        self._inliner = inliner
        self._formula = Formula(Scope(variant, (0,)), catalog)
        self._catalog = catalog
        self._where = variant.schema.span
        self._steps: dict[str, Code] = {}  # the variable that holds each value
        self._done: dict[tuple[Term, Code | None, bool, Kind], Code] = {}
        self._kinds = Kinds(terms.group(), typing)
        self._has_guards = True
        self._only_for: Kind = None  # the steps being made run only if these operands are integers

    def unfuse(self, term: Term, grad: str) -> Unfused:
        """`term` still has its calls, and `grad` names the operand that `like` is."""
        root = self._prepare(term)
        result = self._visit(root, None)
        if terms.operand(grad) not in terms.walk(root):
            result = self._call("expand", result, Code(f"dp_peek_sizes({self._like})", "int[]"))
        return self._finish([result])

    def _prepare(self, term: Term) -> Term:
        self._kinds = Kinds(term, self._typing)
        root = functions.with_stand_ins(terms.inline_calls(term, self._keep))
        self._kinds = Kinds(root, self._typing)
        self._has_guards = _guarded_size(root) <= MOST_GUARDED_TERMS
        return root

    def _finish(self, results: list[Code]) -> Unfused:
        steps = tuple((variable.text, value) for value, variable in self._steps.items())
        return Unfused(steps, tuple(each.text for each in results), self._formula.calls)

    def _keep(self, call: Term, arguments: tuple[Term, ...]) -> Term | None:
        """A function of one tensor stays a call, since its own derivative may be the stabler."""
        callee = self._inliner.callee_of(call)
        value = list(terms.walk(terms.as_written(call)))
        if len(arguments) > 1 or len(callee.entry.func.arguments) > 1 or callee.entry.rowwise:
            return None
        if any(each.symbol in ("index", "size") for each in value):  # of the caller's shape
            return None
        has_truths = call.is_truth or any(each.symbol == "truth" for each in value)
        if has_truths or terms.as_written(call.parts[1]) not in value:
            return None
        if self._kinds.of(call.parts[1]) is None:
            return terms.make("call", call.label, arguments)
        if self._kinds.of(call) is not None and "int64" in callee.entry.dtypes:
            return terms.make("call", call.label, arguments)
        # It gets a float. Without a derivative to lose, it had better be inlined and stay exact.
        if callee.variant.namespace.is_builtin or callee.entry.derivative is not None:
            return terms.make("call", call.label, (terms.as_float(arguments[0]),))
        return None

    def _visit(self, term: Term, guard: Code | None, is_exact: bool = False) -> Code:
        """With `is_exact`, an integer stays one."""
        guard = guard if self._has_guards and not term.is_truth else None
        if (key := (term, guard, is_exact, self._only_for)) in self._done:
            return self._done[key]
        if term.parts and not is_exact and self._kinds.needs_integers(term):
            code = self._widen(self._visit(term, guard, is_exact=True))
        elif term.symbol == "either":
            code = self._either(term, guard)
        else:
            parts: list[Code] = []
            for part in term.parts:
                its_guard = self._guard_for(term, parts, guard)
                parts.append(
                    self._visit(part, its_guard, self._takes_integer(term, len(parts), is_exact))
                )
            code = self._spell(term, parts, guard, is_exact)
        self._done[key] = code
        return code

    def _takes_integer(self, term: Term, index: int, is_exact: bool) -> bool:
        if term.symbol in COMPARISONS:
            return self._kinds.compares_integers(term)
        if term.symbol == "math" and term.label == "pow":
            return index == 1 and self._kinds.needs_integers(term.parts[1])
        return is_exact and not term.parts[index].is_truth

    def _either(self, term: Term, guard: Code | None) -> Code:
        kind, outer = self._kinds.of(*term.parts[2:]), self._only_for
        if kind is None:
            return self._visit(term.parts[0], guard)
        self._only_for = kind | (outer or frozenset())
        integer = self._visit(term.parts[1], None, is_exact=not term.is_truth)
        self._only_for = outer
        floating = self._visit(term.parts[0], guard)
        return self._hold(Code(self._by_kind(kind, integer.text, floating.text), "Tensor"))

    def _by_kind(self, kind: Kind, for_integers: str, otherwise: str) -> str:
        tests = [f"dp_is_integral({self._boxed(self._operands[n])})" for n in sorted(kind or ())]
        return f"({' && '.join(tests)} ? {for_integers} : {otherwise})" if tests else for_integers

    def _guard_for(self, term: Term, earlier: list[Code], guard: Code | None) -> Code | None:
        """Where gradients may pass back through the next part of `term`."""
        part = term.parts[len(earlier)]
        if part.is_truth or not self._has_guards or not self._reads_tensors(part):
            return None
        if term.symbol == "//" or (term.symbol == "math" and term.label in functions.STEPS):
            return self._visit(terms.constant(False), None)
        if term.symbol != "if" or not part.parts:
            return guard
        taken = earlier[0] if len(earlier) == 1 else self._call("logical_not", earlier[0])
        return self._call("logical_and", guard, taken) if guard else taken

    def _reads_tensors(self, term: Term) -> bool:
        tensors = {name for name, code in self._operands.items() if code.is_tensor}
        return any(each.symbol == "operand" and each.label in tensors for each in terms.walk(term))

    def _guarded(self, value: Code, guard: Code | None) -> Code:
        return self._call("where", guard, value, self._call("detach", value)) if guard else value

    def _spell(self, term: Term, parts: list[Code], guard: Code | None, is_exact: bool) -> Code:
        if term.symbol == "operand":
            return self._guarded(self._widen(self._operands[str(term.label)], is_exact), guard)
        if term.symbol == "constant":
            number = self._widen(literal(term.label), is_exact)
            return self._call("ne", number, literal(0)) if term.is_truth else number
        if term.symbol == "cast":
            return parts[0]
        if term.symbol == "number":
            return self._widen(parts[0], is_exact)
        if term.symbol == "truth":
            return self._call("ne", parts[0], literal(0))
        if is_exact and terms.is_division(term):
            parts = [parts[0], self._divisor(term, parts[1])]
        if term.symbol == "math":
            return self._call(str(term.label), *parts)
        if term.symbol in BITWISE_OPERATORS:
            return self._call(BITWISE_OPERATORS[term.symbol], *parts)
        if term.symbol == "call":
            callee = self._inliner.callee_of(term)
            return self._hold(self._formula.call([callee], parts, {}, self._where))
        return self._hold(self._formula.operate(term.symbol, parts, self._where))

    def _divisor(self, division: Term, divisor: Code) -> Code:
        """Each call covers every element, so an integer 0 may be in an alternative not taken."""
        if division.parts[1].symbol == "constant" and division.parts[1].label:
            return divisor
        is_zero = self._formula.call_builtin("logical_not", [divisor], self._where)
        harmless = self._formula.call_builtin("add", [divisor, is_zero], self._where)
        text = self._by_kind(self._kinds.of(division), harmless.text, divisor.text)
        return self._hold(Code(text, "Tensor"))

    def _boxed(self, code: Code) -> str:
        if code.is_tensor:
            return f"dp_tensor_value({code.text})"
        return require(code, "Scalar", self._where)

    def _widen(self, code: Code, is_exact: bool = False) -> Code:
        function = "dp_widened_in_kind" if is_exact else "dp_widened"
        return self._hold(Code(f"{function}({self._boxed(code)}, {self._like})", "Tensor"))

    def _call(self, name: str, *arguments: Code, **keywords: Code) -> Code:
        if not keywords:
            return self._hold(self._formula.call_builtin(name, list(arguments), self._where))
        overloads = self._catalog.builtin_overloads(name)
        return self._hold(self._formula.call(overloads, list(arguments), keywords, self._where))

    def _hold(self, code: Code) -> Code:
        variable = Code(self._variant.local(f"t{len(self._steps)}"), "Tensor")
        return self._steps.setdefault(self._by_kind(self._only_for, code.text, "NULL"), variable)


def _guarded_size(root: Term) -> int:
    """How many terms there are, counting each once for every chain of choices that leads to it."""
    chains: dict[Term, set[object]] = {root: {None}}
    count = 0
    for term in reversed(list(terms.walk(root))):
        count += len(chains[term])
        if count > MOST_GUARDED_TERMS:
            break
        for place, part in enumerate(term.parts):
            own = (
                {(each, term.parts[0], place) for each in chains[term]}
                if term.symbol == "if"
                else chains[term]
            )
            chains.setdefault(part, set()).update({None} if part.is_truth else own)
    return count
