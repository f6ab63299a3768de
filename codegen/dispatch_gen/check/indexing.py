"""Subscripts of tuples, of lists and of tensors."""

from typing import TYPE_CHECKING

from ..diagnostics import InputError
from ..read.expression import Expression, Operation, Value
from ..source import Span
from .values import Code, literal, require

if TYPE_CHECKING:
    from .translator import Translator


def _is(index: Expression, symbol: str) -> bool:
    return isinstance(index, Operation) and index.symbol == symbol


def subscript(translator: "Translator", whole: Code, index: Expression, where: Span) -> Code:
    if whole.is_tensor:
        require(whole, "Tensor", where)
        indices = index.operands if isinstance(index, Operation) and _is(index, "()") else (index,)
        return _of_tensor(translator, whole, indices)
    if whole.is_tuple and isinstance(index, Value) and isinstance(index.value, int):
        parts = whole.parts or ()
        if not -len(parts) <= index.value < len(parts):
            raise InputError(index.span, f"this is outside {whole.kind}")
        return parts[index.value]
    items = translator.plain.as_list(whole, where)
    if not (isinstance(index, Operation) and _is(index, "slice")):
        return translator.item_of(items, translator.translate(index), where)
    bounds = [require(translator.translate(each), "int?", each.span) for each in index.operands]
    text = translator.steps.checked("list_slice", items.text, *bounds)
    return Code(text, items.kind, owner=items.owner)


def _of_tensor(translator: "Translator", tensor: Code, indices: tuple[Expression, ...]) -> Code:
    """The indices after `...` count dimensions from the end."""
    gaps = [at for at, each in enumerate(indices) if _is(each, "...")]
    if gaps[1:]:
        raise InputError(indices[gaps[1]].span, "an index has at most one '...'")
    gap = gaps[0] if gaps else len(indices)
    for dim, step, side in (0, 1, indices[:gap]), (-1, -1, indices[:gap:-1]):
        for index in side:
            tensor, is_kept = _along(translator, tensor, literal(dim), index)
            dim += step * is_kept
    return tensor


def _along(translator: "Translator", tensor: Code, dim: Code, at: Expression) -> tuple[Code, bool]:
    """Also tells whether the result has that dimension."""
    if isinstance(at, Operation) and _is(at, "slice"):
        start, stop, step = map(translator.translate, at.operands)
        bounds = [start, stop, *[step] * (step.kind != "None")]
        return translator.call_builtin("slice", [tensor, dim, *bounds], at.span), True
    index = translator.translate(at)
    if index.kind == "None":
        return translator.call_builtin("unsqueeze", [tensor, dim], at.span), True
    if index.kind != "int":
        message = f"a tensor's index is an int, a slice, None or '...', but this is {index.kind}"
        raise InputError(at.span, message + "; call index_select or gather" * index.is_tensor)
    return translator.call_builtin("select", [tensor, dim, index], at.span), False
