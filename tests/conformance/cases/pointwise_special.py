"""Special functions, and the operators that classify or replace elements."""

import math

import torch

from .. import EXACT, FLOATS, SUMMED, call, case, constant, differs, plain, tested_through
from .pointwise import operands, pointwise, predicate


def special(*operators, **options):
    return pointwise(*operators, **{"nan_gradients": False, "casts_out": False} | options)


@special("erfinv", "sinc")
@special("frac", accuracy=EXACT)
@predicate("isfinite", "signbit", casts_out=False)
def unary(s):
    return call(s.tensor())


@case("frac", "isfinite", "signbit", accuracy=EXACT, samples=0.25)
@case("erfinv", samples=0.25)
def whole_range(s):
    return call(constant(s.tensor([40], extreme=True)))


@special("erfinv", dtypes=FLOATS, samples=0.5)
def inside_the_domain(s):
    return call(s.tensor(low=-1, high=1))


@special("logit", accuracy=SUMMED)
def logit(s):
    x = s.tensor(low=0, high=1) if s.flip() else s.tensor()
    return call(x, **s.some(eps=s.choice((2**-20, 0.125, 0.25, 0.5, 0.0, -1.0))))


@special("xlogy.Tensor")
@special("logaddexp", accuracy=SUMMED)
@predicate("logical_xor")
def binary(s):
    return call(*operands(s, 2))


@special("logaddexp", dtypes=FLOATS, samples=0.25)
def far_from_zero(s):
    sign = s.choice((-1, 1))
    return call(*(sign * s.tensor([40], low=10, high=1000) for _ in range(2)))


@special("nan_to_num", accuracy=EXACT, samples=2)
def replaced(s):
    s.is_finite = False
    return call(s.tensor(), **s.some(nan=2.5, posinf=s.choice((7.0, math.inf)), neginf=-0.25))


@case("isclose", accuracy=EXACT, samples=2)
def close(s):
    self, other = operands(s, 2)
    tolerances = {"rtol": s.choice((0.0, 0.25, 1.0, -1.0)), "atol": s.choice((0.0, 0.5, 2.0))}
    return call(self, other, **s.some(**tolerances, equal_nan=True))


@pointwise("deg2rad", "rad2deg", casts_out=False, samples=0.5)
@predicate("isposinf", "isneginf", casts_out=False, samples=0.5)
def of_any_number(s):
    return call(s.tensor())


def broadcast_first(c):
    self, other = torch.broadcast_tensors(c.self, c.other)
    return plain(c, self=self, other=other)


differs(
    "isclose broadcasts self with equal_nan too",
    "isclose",
    when=lambda c: c.equal_nan and c.self.shape != c.other.shape,
    ours=broadcast_first,
    example=call(torch.ones(1), torch.ones(2), equal_nan=True),
    until=(2, 14),
)


def sinc_with_limits(c):
    """Near 0 it is differentiated as its series, whose terms do not cancel."""
    is_far, is_near = c.self.isinf(), c.self.abs() < 0.375
    angle = math.pi * c.self.double().masked_fill(~is_near, 0)
    series = 1 + sum((-1) ** k * angle ** (2 * k) / math.gamma(2 * k + 2) for k in range(1, 12))
    rest = plain(c, self=c.self.masked_fill(is_far | is_near, 1)).masked_fill(is_far, 0)
    return torch.where(is_near, series.to(rest.dtype), rest)


differs(
    "sinc is 0 at either infinity, and its derivatives keep their digits near 0",
    "sinc",
    when=lambda c: c.self.is_floating_point() and (c.self.isinf() | (c.self.abs() < 0.375)).any(),
    ours=sinc_with_limits,
    example=call(torch.tensor([math.inf])),
)

differs(
    "the gradient of logit takes -0 for 0, and a negative eps for none, as its value does",
    "logit",
    when=lambda c: c.self.signbit()[c.self == 0].any() or (c.eps or 0) < 0,
    ours=lambda c: plain(c, self=c.self + 0, eps=None if (c.eps or 0) < 0 else c.eps),
    example=call(torch.tensor([-0.0])),
)


def flat_at_the_origin(c):
    dtype = plain(c).dtype
    self, other = torch.broadcast_tensors(c.self.to(dtype), c.other.to(dtype))
    return torch.xlogy(self, other.masked_fill((self == 0) & (other == 0), 1))


differs(
    "at the origin the derivatives of xlogy are 0, and not NaN or infinite",
    "xlogy.Tensor",
    when=lambda c: ((c.self == 0) & (c.other == 0)).any(),
    ours=flat_at_the_origin,
    example=call(torch.zeros(2), torch.zeros(2)),
)

tested_through("nan_to_num", "_replace_non_finite")
