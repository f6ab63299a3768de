"""Pointwise operators."""

import math

import numpy
import torch

from .. import (
    COMPOSED,
    ERROR,
    EXACT,
    FLOATS,
    SUMMED,
    call,
    case,
    constant,
    differs,
    plain,
)
from ..common import overlapping

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def pointwise(*operators, **options):
    return case(*operators, **{"casts_out": True, "second": True, "nan_gradients": True} | options)


def predicate(*operators, **options):
    return pointwise(*operators, accuracy=EXACT, second=False, **options)


def operands(s, count, **options):
    """Tensors that nearly always broadcast together, and are mostly of one dtype."""
    shape = s.shape()
    shapes = [s.rarely(s.shape(), s.broadcastable(shape), 0.03) for _ in range(count)]
    shapes[s.randrange(count)] = shape
    dtypes = [s.dtype, *(s.other_dtype() for _ in range(count - 1))]
    return [s.tensor(*each, **options) for each in zip(shapes, dtypes, strict=True)]


def divisor(s, tensor):
    """One integer 0 fails the whole call, so there is rarely any."""
    if tensor.is_floating_point() or s.flip(0.1):
        return tensor
    return s.arrange(tensor.masked_fill(tensor == 0, 1))


@pointwise("abs", "neg", "sign", "relu", "floor", "ceil", "round", "trunc", accuracy=EXACT)
@pointwise("reciprocal", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "log2")
@pointwise("sin", "cos", "tan", "tanh", "erf", "erfc", "sigmoid", "silu", "mish")
@predicate("isnan", "isinf", "logical_not", "bitwise_not")
def unary(s):
    return call(s.tensor())


@case("abs", "neg", "relu", "floor", "ceil", "round", "trunc", accuracy=EXACT, signed_zeros=True)
@case("reciprocal", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "log2", samples=0.25)
@case("sin", "cos", "tan", "tanh", "erf", "sigmoid", samples=0.25)
def whole_range(s):
    return call(constant(s.tensor([40], extreme=True)))


@pointwise("gelu", accuracy=SUMMED)
def gelu(s):
    kind = s.choice(("none", "tanh", "tanh", s.rarely("sigmoid", "none")))
    return call(s.tensor(), **s.some(approximate=kind))


@pointwise("leaky_relu")
def leaky_relu(s):
    return call(s.tensor(), **s.some(negative_slope=s.scalar()))


@pointwise("softplus")
def softplus(s):
    return call(s.tensor(), **s.some(beta=s.choice((2, 0.5, -1.5)), threshold=s.choice((1, 2.5))))


@case("gelu", "silu", "mish", "softplus", "sigmoid", "tanh", dtypes=FLOATS, samples=0.25)
def far_from_zero(s):
    """Where a formula made of exp divides one infinity by another, forward or backward."""
    options = s.some(approximate="tanh") if s.operator == "gelu" else {}
    sign = s.choice((-1, 1)) if s.operator != "gelu" else 1
    return call(sign * s.tensor([40], low=10, high=1000), **options)


@pointwise("add.Tensor", "sub.Tensor", accuracy=SUMMED)
def with_alpha(s):
    return call(*operands(s, 2), **s.some(alpha=s.scalar()))


@pointwise("add.Scalar", "sub.Scalar", accuracy=SUMMED, casts_out=False)
def number_with_alpha(s):
    return call(s.tensor(), s.scalar(), **s.some(alpha=s.scalar()))


@pointwise("mul.Tensor", "div.Tensor", "atan2", "pow.Tensor_Tensor")
@pointwise("maximum", "minimum", accuracy=EXACT)
@predicate(*(f"{name}.Tensor" for name in COMPARISONS), "logical_and", "logical_or")
@predicate("bitwise_and.Tensor", "bitwise_or.Tensor", "bitwise_xor.Tensor")
def binary(s):
    return call(*operands(s, 2))


@case("add.Tensor", "sub.Tensor", "mul.Tensor", "maximum", "minimum", samples=0.25)
@case("remainder.Tensor", "fmod.Tensor", "lt.Tensor", "eq.Tensor", samples=0.25)
def pairs_over_the_whole_range(s):
    self, other = (s.tensor([40], extreme=True) for _ in range(2))
    return call(constant(self), constant(divisor(s, other)))


@pointwise("mul.Scalar", "div.Scalar", casts_out=False)
@pointwise("pow.Tensor_Scalar")
@predicate(*(f"{name}.Scalar" for name in COMPARISONS))
def with_a_number(s):
    return call(s.tensor(), s.scalar())


@pointwise("remainder.Tensor", "fmod.Tensor")
def remainders(s):
    self, other = operands(s, 2)
    return call(self, divisor(s, other))


@pointwise("div.Tensor_mode", samples=2)
def rounded_division(s):
    self, other = operands(s, 2)
    mode = s.choice(("floor", "floor", "trunc", "trunc", s.rarely("ceil")))
    return call(self, divisor(s, other), rounding_mode=mode)


@pointwise("addcmul", "addcdiv", accuracy=SUMMED)
def ternary(s):
    tensors, value = operands(s, 3), s.scalar()
    if math.isinf(value):  # a sum of such products is NaN or not by the order of its terms
        tensors = map(constant, tensors)
    return call(*tensors, **s.some(value=value))


@pointwise("lerp.Scalar", accuracy=SUMMED)
def lerp(s):
    return call(*operands(s, 2), s.choice((0, 1, s.random(), s.scalar())))


@pointwise("clamp", accuracy=EXACT, samples=2)
def clamp(s):
    return call(s.tensor(), *(s.rarely(None, s.scalar(), 0.25) for _ in range(2)))


@pointwise("where.self", accuracy=EXACT)
def where(s):
    like, self, other = operands(s, 3)
    return call(s.tensor(like.shape, s.rarely(s.any_dtype(), torch.bool, 0.05)), self, other)


@pointwise("masked_fill.Scalar", accuracy=EXACT, casts_out=False)
def masked_fill(s):
    self, like = operands(s, 2)
    return call(self, s.tensor(like.shape, s.rarely(s.any_dtype(), torch.bool, 0.05)), s.scalar())


@case("add.Tensor", "gt.Tensor", dtypes=(torch.int8, torch.bfloat16, torch.float32), samples=0.25)
def enough_for_threads_and_tiles(s):
    shape = s.choice(([70001], [259, 263], [3, 130, 181]))
    return call(constant(s.tensor(shape)), constant(s.tensor(s.broadcastable(shape))))


ON_IMAGES = {"strides": True, "accuracy": COMPOSED, "dtypes": (torch.float32,), "samples": 0.5}


def image(s, shape=None):
    shape = shape or [s.randint(1, 3), *(s.randint(2, 4) for _ in range(s.randint(3, 4)))]
    return s.tensor(shape, layout="channels_last", finite=True)


@case("relu", "gelu", "hardswish", "relu6", "selu", "celu", "softshrink", "frac", **ON_IMAGES)
@case("nan_to_num", "signbit", "isfinite", **ON_IMAGES)
def channels_last(s):
    return call(image(s))


@case("mul.Scalar", "rsub.Scalar", "remainder.Scalar", "clamp_min", "gt.Scalar", **ON_IMAGES)
def channels_last_and_a_number(s):
    return call(image(s), 0.75)


@case("add.Tensor", "rsub.Tensor", "clamp.Tensor", "lt.Tensor", "isclose", **ON_IMAGES)
def channels_last_and_another(s):
    """A second image in either layout, or a number for each channel, on either side."""
    x = image(s)
    per_channel = s.tensor([x.size(1), *[1] * (x.dim() - 2)], layout="contiguous")
    other = s.choice((image(s, x.shape), s.tensor(x.shape, layout="contiguous"), per_channel))
    return call(*s.sample((x, other), 2))


@case("prelu", "glu", second=True, **ON_IMAGES | {"samples": 2})
def channels_last_by_channel(s):
    x = image(s, [2, 4, 3, 5])
    return call(x, s.tensor([4]) if s.operator == "prelu" else 1)


case("add_.Tensor", accuracy=EXACT, samples=0.5)(overlapping)


def as_number(value):
    return int(value) if isinstance(value, bool) else value


differs(
    "a bool as the number in sub is 1 or 0",
    "sub.Scalar",
    when=lambda c: isinstance(c.other, bool),
    ours=lambda c: plain(
        c, other=int(c.other) if c.self.dtype != torch.bool else c.other, alpha=as_number(c.alpha)
    ),
    example=call(torch.ones(2), True),
)

differs(
    "a bool as alpha is 1 or 0",
    *("add.Tensor", "add.Scalar", "sub.Tensor", "sub.Scalar"),
    when=lambda c: isinstance(c.alpha, bool),
    ours=lambda c: plain(c, alpha=int(c.alpha)),
    example=call(torch.ones(2), torch.ones(2), alpha=True),
)

differs(
    "a logical operator in place has a gradient of 0, and does not pass the old one on",
    *("logical_not", "logical_and", "logical_or", "logical_xor"),
    when=lambda c: c.variant.endswith("_") and c.self.is_floating_point(),
    ours=plain,
    variant="logical_not_",
    example=call(torch.ones(2)),
)


def rectified_at_infinity(c):
    is_infinite = c.self.isinf()
    return torch.where(
        is_infinite, c.self.relu(), plain(c, self=c.self.masked_fill(is_infinite, 0))
    )


differs(
    "at either infinity, an activation and its gradient have their limits, and are not NaN",
    *("gelu", "silu", "mish"),
    when=lambda c: c.self.isinf().any(),
    ours=rectified_at_infinity,
    example=call(torch.tensor([-math.inf, math.inf])),
)


def held_where(condition, tensor, dtype):
    """With no gradient where the condition holds."""
    return torch.where(condition, tensor.detach(), tensor).to(dtype)


def flat_angle_at_infinity(c):
    dtype = plain(c).dtype
    is_far = (c.self.isinf() | c.other.isinf()) & ~(c.self.isnan() | c.other.isnan())
    return torch.atan2(*(held_where(is_far, each, dtype) for each in (c.self, c.other)))


differs(
    "the angle of a point at infinity has a gradient of 0, and not NaN",
    "atan2",
    when=lambda c: c.self.isinf().any() or c.other.isinf().any(),
    ours=flat_angle_at_infinity,
    example=call(torch.ones(2), torch.full([2], math.inf)),
)


def flat_where_vanished(c):
    power = plain(c)
    if not isinstance(c.exponent, torch.Tensor):
        return plain(c, self=torch.where(power == 0, c.self.detach(), c.self))
    base = held_where((power == 0) & c.exponent.isinf(), c.self, power.dtype)
    exponent = held_where((power == 0) & c.self.isposinf(), c.exponent, power.dtype)
    return base.pow(exponent)


def has_infinite_power(c):
    if not isinstance(c.exponent, torch.Tensor):
        return math.isinf(c.exponent)
    return c.exponent.isinf().any() or c.self.isposinf().any()


differs(
    "a power that an infinity has brought to 0 has a gradient of 0, and not NaN",
    *("pow.Tensor_Tensor", "pow.Tensor_Scalar"),
    when=has_infinite_power,
    ours=flat_where_vanished,
    example=call(torch.tensor([0.5, math.inf]), torch.tensor([math.inf, -1])),
)


def with_integers_promoted(c):
    dtype = plain(c).dtype
    tensors = {name: getattr(c, name) for name in c.given - {"out", "value"}}
    return plain(c, **{n: t.to(dtype) for n, t in tensors.items() if not t.is_floating_point()})


differs(
    "in a gradient too, an integer operand is promoted before it is negated or scaled",
    *("atan2", "addcmul", "addcdiv", "lerp.Tensor"),
    when=lambda c: len({getattr(c, n).is_floating_point() for n in c.given - {"out", "value"}}) > 1,
    ours=with_integers_promoted,
    example=call(torch.ones(2, dtype=torch.uint8), torch.ones(2)),
)


def has_huge_quotient(c):
    self, other = torch.broadcast_tensors(c.self.double(), c.other.double())
    limit = torch.finfo(torch.promote_types(c.self.dtype, torch.float32)).max
    return ((self / other).abs() > limit)[self.isfinite() & (other != 0)].any()


def exact_remainder(c):
    function = numpy.fmod if c.operator == "fmod.Tensor" else numpy.remainder
    with numpy.errstate(all="ignore"):
        return torch.tensor(function(c.self.double().numpy(), c.other.double().numpy())).to(c.self)


differs(
    "a remainder is exact, and not NaN, where the quotient overflows",
    *("fmod.Tensor", "remainder.Tensor"),
    when=lambda c: c.self.shape == c.other.shape and has_huge_quotient(c),
    ours=exact_remainder,
    example=call(constant(torch.full([40], 1e38)), constant(torch.full([40], 1e-9))),
    unsafe=True,
)


def clamp_by_selection(c):
    """The value of clamp, with a gradient strictly between the bounds."""
    result = plain(c).detach()
    x = c.self.to(result.dtype)
    c.min, c.max = vars(c).get("min"), vars(c).get("max")
    low, high = -math.inf if c.min is None else c.min, math.inf if c.max is None else c.max
    if math.isnan(low) or math.isnan(high):
        result = torch.full_like(result, math.nan)
    is_inside = ((x > low) | (c.min is None)) & ((x < high) | (c.max is None))
    return torch.where(is_inside, x, result)


differs(
    "clamp has a gradient of 0 at its bounds, and a NaN bound gives NaN",
    *("clamp", "clamp_min", "clamp_max"),
    when=lambda c: plain(c).is_floating_point(),
    ours=clamp_by_selection,
    example=call(torch.ones(2), 1),
    until=(2, 14),
)

differs(
    "a condition is bool, and never uint8",
    "where.self",
    when=lambda c: c.condition.dtype == torch.uint8,
    ours=ERROR,
    example=call(torch.ones(2, dtype=torch.uint8), torch.ones(2), torch.ones(2)),
)


differs(
    "a power of 0.5 is sqrt in its second derivative too, which at -0 is +inf",
    "pow.Tensor_Scalar",
    when=lambda c: c.exponent == 0.5 and c.self.signbit()[c.self == 0].any(),
    ours=lambda c: c.self.sqrt(),
    example=call(torch.tensor([-0.0]), 0.5),
)


def softplus_by_steps(c):
    x = c.self.double() * c.beta
    is_linear = x > c.threshold
    curve = torch.nn.functional.softplus(x.masked_fill(is_linear, 0), threshold=math.inf)
    return torch.where(is_linear, c.self, (curve / c.beta).to(c.self.dtype))


differs(
    "at its threshold, the second derivative of softplus is the curve's, as the first is",
    "softplus",
    when=lambda c: c.self.is_floating_point() and (c.self.double() * c.beta == c.threshold).any(),
    ours=softplus_by_steps,
    example=call(torch.ones(2), threshold=1),
)

differs(
    "out may have any dtype that the result can be cast to",
    *("neg", "abs", "sign", "relu", "floor", "ceil", "round", "trunc", "silu", "gelu", "softplus"),
    *("leaky_relu", "mish", "isnan", "isinf", "bitwise_not", "clamp", "where.self", "lerp.Scalar"),
    when=lambda c: "out" in c.given and c.out.dtype != plain(c).dtype,
    ours=plain,
    variant="neg.out",
    example=call(torch.ones(2), out=torch.ones(2, dtype=torch.float64)),
)

differs(
    "an out that has elements is never resized",
    "add.Tensor",
    when=lambda c: "out" in c.given and c.out.shape not in ((0,), plain(c).shape),
    ours=ERROR,
    variant="add.out",
    example=call(torch.ones(2), torch.ones(2), out=torch.ones(5)),
)

differs(
    "the minimum divided by -1 wraps",
    "div.Tensor_mode",
    when=lambda c: c.self.dtype == torch.int64 and (c.self == -(2**63)).any(),
    ours=lambda c: plain(c, rounding_mode="floor"),
    example=call(torch.tensor([-(2**63)]), torch.tensor([-1]), rounding_mode="trunc"),
    unsafe=True,
)


def power_by_parity(c):
    magnitude = plain(c, self=c.self.abs())
    return magnitude.copysign(c.self.to(magnitude.dtype)) if c.exponent % 2 else magnitude


differs(
    "an integer exponent keeps its parity, though no float holds it",
    "pow.Tensor_Scalar",
    when=lambda c: isinstance(c.exponent, int) and abs(c.exponent) > 2**53,
    ours=power_by_parity,
    example=call(constant(-torch.ones(2)), 2**53 + 1),
)
