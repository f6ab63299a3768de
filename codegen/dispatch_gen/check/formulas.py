"""Derivative formulas over whole tensors, type-checked and turned into nested C calls."""

from collections.abc import Iterable
from dataclasses import replace

from ..diagnostics import InputError
from ..model.c_types import C_TYPES, fill
from ..model.operator import FRAME, Gradient, Saved
from ..model.spelling import free_name
from ..model.variant import Returns, Variant
from ..read.expression import Call, Expression, Name
from ..read.schema import Argument, Schema
from ..source import Span
from .catalog import Catalog, MismatchError
from .overloads import spell_call
from .steps import Steps
from .translator import ATTRIBUTES, Translator
from .values import Code, known_present, require, tuple_of

# The parameters and variables of a backward function.
TAKEN = ("node", "grads", "input_grads", FRAME)


class Scope:
    """The names in one operator's formulas, and the C variable for each."""

    def __init__(self, variant: Variant, differentiable: tuple[int, ...]) -> None:
        results = variant.schema.results
        self.values: dict[str, tuple[Argument, int | None]] = {}
        self.grads = {"grad": differentiable[0]}
        if len(results) == 1:
            self.values["result"] = results[0], 0
        for index, name in enumerate(result_names(variant.schema)):
            if name:
                self.values[name] = results[index], index
                if index in differentiable:
                    self.grads[f"grad_{name}"] = index
        self.values |= {argument.name: (argument, None) for argument in variant.schema.arguments}
        self._namespace = variant.namespace
        self._variables: dict[tuple[str, bool], str] = {}

    def variable(self, words: str, is_grad: bool = False) -> str:
        if (key := (words, is_grad)) not in self._variables:
            wanted = words.replace(".", "_")
            wanted = f"saved_{wanted}" if self._namespace.has_taken(wanted) else wanted
            self._variables[key] = free_name(wanted, [*TAKEN, *self._variables.values()])
        return self._variables[key]


class Formula(Translator):
    """Translates one formula, and notes what it uses."""

    def __init__(self, scope: Scope, catalog: Catalog, present: Iterable[str] = ()) -> None:
        super().__init__(catalog, Steps(FRAME), is_checked=False)
        self._scope = scope
        self._present = set(present)
        self._saved: dict[str, Saved] = {}
        self._grads: dict[str, int] = {}
        self._mask: Code | None = None  # `grad_input_mask`

    def gradient(self, argument: Argument, code: Code, where: Span) -> Gradient:
        if code.kind != "Tensor":
            message = f"the gradient of {argument.name} must be a Tensor, but this is {code.kind}"
            raise InputError(where, message)
        saved, grads = tuple(self._saved.values()), tuple(self._grads.items())
        return Gradient(argument, code.text, saved, grads, self.calls)

    def joint_gradient(
        self, argument: Argument, place: int, sharing: list[int], call: Expression
    ) -> Gradient | None:
        """Where one call gives a gradient to each of the inputs at the places `sharing`."""
        if len(sharing) == 1 or not isinstance(call, Call) or call.callee.name == "math":
            return None
        overloads = self._catalog.overloads_if_any(call)
        if not any(len(each.variant.schema.results) == len(sharing) for each in overloads):
            return None
        wanted = ", ".join(f"dp_node_wants(node, {each})" for each in sharing)
        self._mask = Code(f"DP_INTS({wanted})", "bool[]")
        whole = Code(self._call(call, len(sharing)).text, "Tensor")
        gradient = self.gradient(argument, whole, call.span)
        return replace(gradient, part=(self._calls[-1], sharing.index(place)))

    def grad(self, name: str = "grad") -> Code:
        variable = self._scope.variable(name, is_grad=True)
        self._grads[variable] = self._scope.grads[name]
        return Code(variable, "Tensor")

    def save(self, name: str, attribute: str = "") -> Code:
        source, result = self._scope.values[name]
        kind, pattern = ATTRIBUTES[attribute] if attribute else (source.type.kind, "$")
        variable = self._scope.variable(f"{name}.{attribute}" if attribute else name)
        self._saved[variable] = Saved(variable, kind, source, result, pattern)
        return Code(variable, kind)

    def variable_for(self, name: str) -> str:
        return self.save(name).text

    def operate(self, symbol: str, operands: list[Code], where: Span) -> Code:
        code = super().operate(symbol, operands, where)
        if symbol == "*" and operands[0].kind == "Tensor" and not operands[1].is_tensor:
            # A factor that is 1 costs nothing.
            factor = require(operands[1], "Scalar", where)
            return Code(f"dp_scaled({operands[0].text}, {factor})", "Tensor")
        return code

    def item_of(self, items: Code, index: Code, where: Span) -> Code:
        if items.kind != "int[]":
            return super().item_of(items, index, where)
        return Code(f"dp_int_at({items.text}, {require(index, 'int', where)})", "int")

    def _reversed(self, symbol: str, number: Code, tensor: Code, where: Span) -> Code:
        """With the tensor spelt only once."""
        inverse = self.call_builtin("neg" if symbol == "-" else "reciprocal", [tensor], where)
        return self.operate("+" if symbol == "-" else "*", [inverse, number], where)

    def _look_up(self, name: Name) -> Code:
        scope = self._scope
        if name.name in scope.grads:
            return self.grad(name.name)
        if name.name not in scope.values:
            if name.name == "grad_input_mask" and self._mask:
                return self._mask
            return self._constant(name, [*scope.grads, *scope.values])
        its_type = scope.values[name.name][0].type
        if C_TYPES[its_type.kind].tags.startswith(("SCALARS", "GENERATOR")):
            raise InputError(name.span, f"a formula cannot use a value of type {its_type.text}")
        saved = self.save(name.name)
        return known_present(saved) if name.name in self._present else saved

    def _metadata(self, receiver: Expression, word: Span, attribute: str) -> Code:
        """That of an argument or a result is saved without its tensor."""
        name = receiver.name if isinstance(receiver, Name) and not receiver.attribute else ""
        if name in self._scope.grads or name not in self._scope.values:
            return super()._metadata(receiver, word, attribute)
        kind = self._scope.values[name][0].type.kind
        self._expect_tensor(kind.removesuffix("?" * (name in self._present)), receiver, word)
        return self.save(name, attribute)

    def _read(self, tensor: Code, attribute: str) -> Code:
        kind, pattern = ATTRIBUTES[attribute]
        is_made = not tensor.text.isidentifier()
        text = self.steps.checked("checked_tensor", tensor.text) if is_made else tensor.text
        return Code(fill(pattern, text), kind)

    def _made_tensor(self, text: str) -> Code:
        return Code(text, "Tensor")

    def _admit(self, variant: Variant, result_count: int | None) -> None:
        kinds = [result.type.kind for result in variant.schema.results]
        if result_count and kinds != ["Tensor"] * result_count:
            raise MismatchError("a formula can call only what gives one tensor for each gradient")
        if variant.schema.written:
            raise MismatchError("a formula cannot write in place")
        if not kinds or not all(kind.startswith("Tensor") for kind in kinds):
            raise MismatchError("a formula can call only what gives tensors")

    def _invoke(self, variant: Variant, bound: dict[str, Code], where: Span) -> Code:
        text, results = spell_call(variant, bound), variant.schema.results
        is_struct = variant.returns is Returns.STRUCT
        parts = []
        for result, field in zip(results, variant.result_names, strict=True):
            part, kind = f"{text}.{field}" if is_struct else text, result.type.kind
            parts.append(
                Code(part if kind == "Tensor" else self.steps.checked("checked_list", part), kind)
            )
        if not is_struct:
            return parts[0]
        return replace(tuple_of(parts, tuple(each.name for each in results)), text=text)


def result_names(schema: Schema) -> list[str]:
    """A lone result needs none, since it is `result`."""
    are_several = len(schema.results) > 1
    return [
        each.name or f"result{index}" * are_several for index, each in enumerate(schema.results)
    ]
