"""Pointwise operators that take a number in place of a tensor, or a tensor in place of a number."""

import math

import torch

from .. import ERROR, EXACT, INTEGERS, SUMMED, call, case, constant, differs, plain
from .pointwise import as_number, divisor, held_where, operands, pointwise, predicate

BITS = ("bitwise_and.Scalar", "bitwise_or.Scalar", "bitwise_xor.Scalar")
SHIFTS = ("bitwise_left_shift.Tensor_Scalar", "bitwise_right_shift.Tensor_Scalar")
REMAINDERS = ("remainder.Scalar", "fmod.Scalar")


def overload(*operators, **options):
    return pointwise(*operators, **{"casts_out": False} | options)


def mask_like(s, tensor):
    return s.tensor(tensor.shape, s.rarely(torch.int32, torch.bool, 0.05))


@overload("rsub.Tensor", accuracy=SUMMED)
def reversed_difference(s):
    return call(*operands(s, 2), **s.some(alpha=s.scalar()))


@overload("rsub.Scalar", accuracy=SUMMED)
def from_a_number(s):
    return call(s.tensor(), s.scalar(), **s.some(alpha=s.scalar()))


@overload(*REMAINDERS)
@overload("floor_divide.Scalar", second=False)
@overload("clamp_min", "clamp_max", accuracy=EXACT)
@predicate(*BITS, *SHIFTS, casts_out=False)
def with_a_number(s):
    return call(s.tensor(), s.scalar())


@case(*BITS, accuracy=EXACT, dtypes=INTEGERS, samples=0.25)
def with_a_wide_mask(s):
    return call(s.tensor(extreme=True), s.choice((0xFFFFFFFF, 0x80808080, 0x1234, -(2**40) - 3)))


@overload("div.Scalar_mode", samples=2)
def rounded_division(s):
    mode = s.choice(("floor", "floor", "trunc", "trunc", s.rarely("ceil")))
    return call(s.tensor(), s.scalar(), rounding_mode=mode)


@overload("floor_divide", second=False)
def floored(s):
    self, other = operands(s, 2)
    return call(self, divisor(s, other))


@overload("pow.Scalar")
def of_a_number(s):
    return call(s.scalar(), s.tensor())


@overload("max.other", "min.other", "clamp_min.Tensor", "clamp_max.Tensor", accuracy=EXACT)
def binary(s):
    return call(*operands(s, 2))


@overload("clamp.Tensor", accuracy=EXACT, samples=2)
def between_tensors(s):
    self, *bounds = operands(s, 3)
    return call(self, *(s.rarely(None, each, 0.25) for each in bounds))


@overload("lerp.Tensor", accuracy=SUMMED, samples=2)
def by_weights(s):
    return call(*operands(s, 3))


@overload("where.ScalarSelf", "where.ScalarOther", accuracy=EXACT)
def tensor_or_number(s):
    tensor, like = operands(s, 2)
    choices = [tensor, s.scalar()][:: 1 if s.operator == "where.ScalarOther" else -1]
    return call(mask_like(s, like), *choices)


@case("where.Scalar", accuracy=EXACT, samples=0.5)
def one_of_two_numbers(s):
    return call(mask_like(s, s.tensor()), s.scalar(), s.scalar())


def value_for(s, tensor):
    """What NaN or a negative float is as an unsigned integer depends on the processor."""
    shape, limits = s.rarely([1], [], 0.05), {"low": 0, "high": 9}
    return s.tensor(shape, s.other_dtype(), **{} if tensor.is_floating_point() else limits)


@overload("masked_fill.Tensor", accuracy=EXACT)
def masked_by_a_tensor(s):
    self, like = operands(s, 2)
    return call(self, mask_like(s, like), value_for(s, self))


@case("fill.Tensor", accuracy=EXACT, second=True)
def filled_from_a_tensor(s):
    self = s.tensor()
    return call(self, value_for(s, self))


differs(
    "a bool as alpha, or as the number in rsub, is 1 or 0",
    *("rsub.Scalar", "rsub.Tensor"),
    when=lambda c: bool in (type(c.alpha), type(c.other)),
    ours=lambda c: plain(c, other=as_number(c.other), alpha=as_number(c.alpha)),
    example=call(torch.ones(2), True),
)


def overflows(c):
    tensor, number = (c.exponent, c.self) if c.operator == "pow.Scalar" else (c.self, c.other)
    is_whole = isinstance(number, int) and tensor.dtype in INTEGERS
    return is_whole and number > torch.iinfo(tensor.dtype).max


differs(
    "a divisor, a base or a count that an integer dtype cannot hold is an error, and does not wrap",
    *(*REMAINDERS, "floor_divide.Scalar", "div.Scalar_mode", "pow.Scalar", *SHIFTS),
    when=overflows,
    ours=ERROR,
    example=call(constant(torch.full([2], 50, dtype=torch.uint8)), 300),
)


def flat_where_vanished(c):
    has_vanished = (c.exponent < 0) & (c.self == math.inf)
    exponent = held_where(has_vanished, c.exponent, c.exponent.dtype)
    return plain(c, self=float(c.self), exponent=exponent)


differs(
    "a power of infinity or of False that is 0 has a gradient of 0, and not NaN",
    "pow.Scalar",
    when=lambda c: c.exponent.is_floating_point() and (c.self is False or c.self == math.inf),
    ours=flat_where_vanished,
    example=call(math.inf, -torch.ones(2)),
)


def by_extremes(c):
    dtype = plain(c).dtype
    result = c.self.to(dtype)
    for name, extreme in ("min", torch.maximum), ("max", torch.minimum):
        if (bound := vars(c).get(name)) is not None:
            result = extreme(result, bound.to(dtype))
    return result


differs(
    "between two tensors, clamp has the gradients of maximum and then minimum",
    "clamp.Tensor",
    when=lambda c: None not in (c.min, c.max) and ((c.min == c.max) | plain(c).isnan()).any(),
    ours=by_extremes,
    example=call(torch.ones(2), torch.ones(2), torch.ones(2)),
)

differs(
    "an element that equals a tensor's bound shares its gradient with the bound",
    *("clamp_min.Tensor", "clamp_max.Tensor", "clamp.Tensor"),
    when=lambda c: plain(c).is_floating_point(),
    ours=by_extremes,
    example=call(torch.ones(2), torch.ones(2)),
    until=(2, 14),
)
