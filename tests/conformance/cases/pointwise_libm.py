"""Pointwise operators for the further functions of <math.h>, and shifts."""

import math

import mpmath  # which PyTorch depends on
import torch

from .. import ERROR, EXACT, SUMMED, call, case, constant, differs, plain
from ..aten import RELEASE
from .pointwise import held_where, operands, pointwise, predicate

ELEMENTARY = ("exp2", "log10", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh")
SHIFTS = ("bitwise_left_shift.Tensor", "bitwise_right_shift.Tensor")


@pointwise(*ELEMENTARY, "lgamma", "square")
@pointwise("digamma", accuracy=SUMMED)
def unary(s):
    return call(s.tensor())


@case("exp2", "log10", "asin", "acos", "atan", "asinh", "acosh", "atanh", "lgamma", samples=0.25)
def whole_range(s):
    return call(constant(s.tensor([40], extreme=True)))


@case("lgamma", dtypes=(torch.float32, torch.float64), samples=0.25)
def beside_zeros(s):
    zeros = (-2.4570247382208006, -2.7476826467274127, -3.14358088834998, -3.955294284858598)
    zeros += (-4.039361839740537, -4.991544640560048, -7.000198333407325, -9.99999972442663)
    x = torch.tensor(zeros, dtype=torch.float64)
    return call(constant((x + s.choice((-1, 0, 1)) * 0.5 ** s.randrange(1, 52)).to(s.dtype)))


@pointwise("hypot")
@pointwise("copysign.Tensor", "fmax", "fmin", accuracy=EXACT)
@pointwise("nextafter", accuracy=EXACT, second=RELEASE >= (2, 14))  # 2.11 gives no such derivative
@predicate(*SHIFTS)
def binary(s):
    return call(*operands(s, 2))


@case("hypot", "copysign.Tensor", "fmax", "fmin", "nextafter", *SHIFTS, samples=0.25)
def pairs_over_the_whole_range(s):
    return call(*(constant(s.tensor([40], extreme=True)) for _ in range(2)))


@case(*SHIFTS, accuracy=EXACT, dtypes=(torch.int8, torch.int32, torch.int64), samples=0.25)
def every_count(s):
    return call(s.tensor([70], extreme=True), torch.arange(-2, 68).to(s.dtype))


differs(
    "a bool has no square",
    "square",
    when=lambda c: c.self.dtype == torch.bool,
    ours=ERROR,
    example=call(torch.ones(2, dtype=torch.bool)),
)

differs(
    "nextafter refuses the 16-bit floats",
    "nextafter",
    when=lambda c: torch.result_type(c.self, c.other) in (torch.float16, torch.bfloat16),
    ours=ERROR,
    example=call(torch.ones(2, dtype=torch.bfloat16), torch.zeros(2, dtype=torch.bfloat16)),
)


def promoted(c):
    dtype = plain(c).dtype
    return torch.broadcast_tensors(c.self.to(dtype), c.other.to(dtype))


def extreme_of_numbers(c):
    self, other = promoted(c)
    extreme = (torch.maximum if c.operator == "fmax" else torch.minimum)(self, other)
    return torch.where(other.isnan(), self, torch.where(self.isnan(), other, extreme))


differs(
    "the operand that fmax or fmin passes over gets no gradient, and equal ones each get half",
    *("fmax", "fmin"),
    when=lambda c: (c.self.isnan() | c.other.isnan() | (c.self == c.other)).any(),
    ours=extreme_of_numbers,
    example=call(torch.tensor([math.nan, 1]), torch.ones(2)),
)


def signed_magnitude(c):
    self, other = promoted(c)
    return self.abs() * torch.ones_like(self).copysign(other)


differs(
    "copysign has the gradient of abs, with a sign: never NaN, and with no rounding error",
    "copysign.Tensor",
    when=lambda c: c.self.dtype == torch.float64 or not c.self.isfinite().all(),
    ours=signed_magnitude,
    example=call(torch.tensor([math.inf]), torch.ones(1)),
)


def flat_at_the_origin(c):
    self, other = promoted(c)
    at_origin = (self == 0) & (other == 0)
    return torch.hypot(*(held_where(at_origin, each, self.dtype) for each in (self, other)))


differs(
    "at the origin hypot has a gradient of 0, as abs has, and not NaN",
    "hypot",
    when=lambda c: ((c.self == 0) & (c.other == 0)).any(),
    ours=flat_at_the_origin,
    example=call(torch.zeros(2), torch.zeros(2)),
)


class WithSlope(torch.autograd.Function):
    """A function of x, whose derivative is another, in float64."""

    @staticmethod
    def forward(context, x, function, slope):
        context.save_for_backward(x)
        context.slope = slope
        return function(x)

    @staticmethod
    def backward(context, grad):
        return (grad * context.slope(context.saved_tensors[0].double())).to(grad.dtype), None, None


def trigamma(x):
    is_negative = x < 0
    below, above = held_where(~is_negative, x, x.dtype), held_where(is_negative, x, x.dtype)
    pole = math.pi / torch.sin(math.pi * (below - below.detach().round()))
    reflected = pole**2 - torch.special.zeta(2, 1 - below)
    rest = torch.special.zeta(2, above.clamp(max=1e300) + 1)  # which is NaN at infinity
    return torch.where(is_negative, reflected, above**-2 + rest)


def reflected_digamma(x):
    """PyTorch's takes the tangent of an angle near -pi, which has lost digits beside a pole."""
    if x.dtype != torch.float64:
        return x.digamma()
    reflected = (1 - x).digamma() - math.pi / torch.tan(math.pi * (x - x.round()))
    return torch.where((x < 0) & (x != x.round()), reflected, x.digamma())


def lgamma_beside_zeros(x):
    """PyTorch's has few digits left where a negative x makes it small."""
    result = x.lgamma()
    if x.dtype == torch.float64:
        is_small = (x < -2) & (result.abs() < 1)
        with mpmath.workdps(50):
            exact = [float(mpmath.log(abs(mpmath.gamma(each)))) for each in x[is_small].tolist()]
        result[is_small] = x.new_tensor(exact)
    return result


def digamma(x):
    return WithSlope.apply(x, reflected_digamma, trigamma)


differs(
    "lgamma, digamma and its derivative keep their digits, and that is infinite at the poles",
    *("digamma", "lgamma"),
    when=lambda c: c.self.is_floating_point(),
    ours=lambda c: (
        digamma(c.self)
        if c.operator == "digamma"
        else WithSlope.apply(c.self, lgamma_beside_zeros, digamma)
    ),
    example=call(torch.tensor([-1.0])),
)


def is_near_one(x):
    return ((x.abs() - 1).abs() < 0.125) & (x.abs() != 1)


def without_cancellation(c):
    def slope(x):
        near, far = held_where(~is_near_one(x), x, x.dtype), held_where(is_near_one(x), x, x.dtype)
        rest = torch.where(is_near_one(x), (1 - near) * (1 + near), 1 - far * far)
        slopes = {"atanh": 1 / rest, "asin": rest.rsqrt(), "acos": -rest.rsqrt()}
        return slopes.get(c.operator, (0 - rest).rsqrt())

    return WithSlope.apply(c.self, getattr(torch, c.operator), slope)


differs(
    "near 1 and -1, the gradients of the inverse functions keep their digits",
    *("atanh", "asin", "acos", "acosh"),
    when=lambda c: c.self.dtype == torch.float64 and is_near_one(c.self).any(),
    ours=without_cancellation,
    example=call(torch.tensor([1 - 1e-8], dtype=torch.float64)),
)
