"""The functions of a body that are not operators: casts, positions, draws and reductions."""

from collections.abc import Callable

from ..diagnostics import InputError
from ..model import terms
from ..model.c_types import DTYPES
from ..model.kinds import Kinds, Typing
from ..model.terms import REDUCTIONS, Term
from ..read.expression import Call, Expression, Value
from .cases import Case

MOST_DIMS = 8  # DP_MAX_DIMS

# How each is called.
USAGE = {
    **{name: f"{name}(x)" for name in (*DTYPES, *REDUCTIONS, "detach")},
    "index": "index(dim)",
    "size": "size(dim)",
    "roll": "roll(x, shift)",
    "uniform": "uniform()",
}


def call_intrinsic(
    call: Call, case: Case, number: Callable[[Expression], Term], draw: Callable[[Call], Term]
) -> Term:
    name, arguments = call.callee.name, call.arguments
    if name in (*REDUCTIONS, "roll") and not case.is_rowwise:
        raise InputError(call.callee.span, f"{name} needs the row; make the entry 'rowwise'")
    if call.keywords or len(arguments) != {"uniform": 0, "roll": 2}.get(name, 1):
        hint = "; it works along the last dimension" * (name in (*REDUCTIONS, "roll"))
        raise InputError(call.span, f"write {USAGE[name]}{hint}")
    if name == "uniform":
        return draw(call)
    if name in ("index", "size"):
        return terms.make(name, _dimension(arguments[0]))
    value = number(arguments[0])
    if name == "roll":
        return terms.roll(value, _shift(number(arguments[1]), arguments[1], case))
    if name == "detach":
        return value if value.is_truth else terms.make("detach", parts=(value,))
    if name == "bool":
        return terms.apply("!=", value, 0)
    if name in DTYPES:
        return terms.make("to", name, (terms.as_number(value),))
    total = terms.reduction(name, value)
    return terms.as_truth(total) if value.is_truth and name in ("amax", "amin") else total


def _dimension(written: Expression) -> int:
    if not isinstance(written, Value) or type(written.value) is not int:
        raise InputError(written.span, "the dimension must be an integer literal, such as -1")
    if not -MOST_DIMS <= written.value < MOST_DIMS:
        raise InputError(written.span, f"a tensor has at most {MOST_DIMS} dimensions")
    return written.value


def _shift(value: Term, written: Expression, case: Case) -> Term:
    shift = terms.inline_calls(terms.as_number(value))
    integers = frozenset(each.name for each in case.scalars if each.type.kind in ("int", "bool"))
    if case.rows.level(shift) or Kinds(shift, Typing(integers)).of(shift) is None:
        message = "a shift is the same for every row; make it of int arguments and size()"
        raise InputError(written.span, message)
    return shift
