"""Activations that have kinks, and the gated linear unit."""

import math

import torch

from .. import (
    COMPOSED,
    ERROR,
    EXACT,
    FLOATS,
    SUMMED,
    call,
    constant,
    differs,
    plain,
    tested_through,
)
from .pointwise import clamp_by_selection, pointwise, rectified_at_infinity
from .pointwise_libm import WithSlope

BOUNDS = ("min_val", "max_val")


def kinked(*operators, **options):
    """At NaN, PyTorch's vector loops and its scalar loops give different gradients."""
    return pointwise(*operators, **{"nan_gradients": False, "casts_out": False} | options)


@kinked("hardsigmoid", "hardswish", "selu", "log_sigmoid")
@kinked("relu6", accuracy=EXACT)
def unary(s):
    return call(s.tensor())


@kinked("hardsigmoid", "hardswish", "relu6", "selu", "log_sigmoid", dtypes=FLOATS, samples=0.25)
@kinked("hardtanh", "hardshrink", "softshrink", "elu", "celu", dtypes=FLOATS, samples=0.25)
def at_the_kinks_and_far_out(s):
    sizes = (0, 0.5, 1, 3, 6, 30, 1000, math.inf)
    return call(s.arrange(torch.tensor([*sizes, *(-each for each in sizes)], dtype=s.dtype)))


@kinked("hardtanh", accuracy=EXACT, samples=2)
def between_bounds(s):
    return call(s.tensor(), **s.some(min_val=s.scalar(), max_val=s.scalar()))


@kinked("threshold", samples=2)
def threshold(s):
    return call(s.tensor(), s.scalar(), s.scalar())


@kinked("hardshrink")
@kinked("softshrink", accuracy=SUMMED)
def shrunk(s):
    return call(s.tensor(), **s.some(lambd=s.scalar()))


@kinked("elu")
def elu(s):
    factors = {name: s.choice((2, 0.5, 1.7, -1.5)) for name in ("alpha", "scale", "input_scale")}
    return call(s.tensor(), **s.some(**factors))


@kinked("celu")
def celu(s):
    return call(s.tensor(), **s.some(alpha=s.choice((2, 0.5, 0.25, -2.0, 0))))


@kinked("prelu", samples=2)
def slopes(s):
    x = s.tensor()
    shape = s.choice((x.shape[1:2], x.shape[1:2], [1], [], s.rarely(s.shape(), [1], 0.5)))
    return call(x, s.tensor(shape, s.rarely(s.any_dtype(), s.dtype, 0.1)))


@kinked("glu", accuracy=COMPOSED, samples=2)
def gated(s):
    shape = [each * s.choice((1, 2, 2, 2)) for each in s.shape()]
    x = s.tensor(shape)
    return call(x, **s.some(dim=s.dim(x)))


differs(
    "at -inf hardswish has its limit, and is not NaN",
    "hardswish",
    when=lambda c: c.self.isinf().any(),
    ours=rectified_at_infinity,
    example=call(torch.tensor([-math.inf])),
)

differs(
    "in float64, the slope of hardsigmoid is 1 / 6 to the last digit",
    "hardsigmoid",
    when=lambda c: c.self.dtype == torch.float64,
    ours=lambda c: torch.where(c.self.abs() < 3, (c.self + 3) / 6, plain(c).detach()),
    example=call(torch.zeros(1, dtype=torch.float64)),
)


def clamped(c):
    c.min, c.max = (0, 6) if c.operator == "relu6" else (c.min_val, c.max_val)
    return clamp_by_selection(c)


differs(
    "where hardtanh gives NaN its gradient is 0, as that of clamp is",
    *("hardtanh", "relu6"),
    when=lambda c: (
        c.self.is_floating_point()
        and any(each != each for each in (c.self.abs().sum(), *(vars(c).get(n) for n in BOUNDS)))
    ),
    ours=clamped,
    example=call(torch.tensor([math.nan])),
)


def elu_by_steps(c):
    if c.operator == "selu":
        c.alpha, c.scale = 1.6732632423543772, 1.0507009873554805
    x, scale = c.self.double(), getattr(c, "scale", 1)
    inner = 1 / c.alpha if c.operator == "celu" else getattr(c, "input_scale", 1)
    exponent = x.masked_fill(~(x <= 0), 0) * inner
    curve = WithSlope.apply(exponent, torch.expm1, torch.exp) * c.alpha
    return (torch.where(x <= 0, curve, x) * scale).to(c.self.dtype)


differs(
    "at 0 the second derivative of elu is the curve's, and in place any factor has its gradient",
    *("elu", "selu", "celu"),
    when=lambda c: (
        plain(c).is_floating_point()
        and ((c.self == 0).any() or c.self.isnan().any() or c.variant == "elu_")
    ),
    ours=elu_by_steps,
    example=call(torch.zeros(2)),
)


def prelu_by_selection(c):
    shape = [-1 if dim == 1 else 1 for dim in range(plain(c).dim())]
    below = c.self.masked_fill(c.self > 0, 0) * c.weight.reshape(shape)
    return torch.where(c.self > 0, c.self, below)


differs(
    "at 0 the second derivative of prelu is that below 0, as the first is",
    "prelu",
    when=lambda c: (c.self == 0).any(),
    ours=prelu_by_selection,
    example=call(torch.zeros(2), torch.ones(1)),
)

differs(
    "an element that a shrink passes on because of a NaN gets its gradient, wherever it lies",
    *("hardshrink", "softshrink"),
    when=lambda c: c.self.isnan().any() or math.isnan(c.lambd),
    ours=lambda c: torch.where(c.self.isnan() | math.isnan(c.lambd), c.self, plain(c)),
    example=call(torch.full([70], math.nan)),
    unsafe=True,
)


def gated_by_product(c):
    values, gates = c.self.to(plain(c).dtype).chunk(2, c.dim)
    return values * WithSlope.apply(gates, torch.sigmoid, lambda x: (1 - x.sigmoid()) * x.sigmoid())


differs(
    "for an infinite value, the second derivative of glu along its gate is NaN",
    "glu",
    when=lambda c: c.self.isinf().any(),
    ours=gated_by_product,
    example=call(torch.tensor([math.inf, 1])),
)

differs(
    "for integers, the threshold and its value are integers",
    "threshold",
    when=lambda c: not c.self.is_floating_point() and float in (type(c.threshold), type(c.value)),
    ours=ERROR,
    example=call(constant(torch.ones(2, dtype=torch.int64)), -0.5, 7),
)

tested_through("prelu", "_prelu_kernel")
tested_through("softshrink", "_shrink")
