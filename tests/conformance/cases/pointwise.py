"""Pointwise operators."""

import torch

from .. import EXACT, FLOATS, SUMMED, call, case, constant

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def pointwise(*operators, **options):
    return case(*operators, **{"casts_out": True, "second": True} | options)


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
@pointwise("sin", "cos", "tan", "tanh", "erf", "erfc", "sigmoid", "silu")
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


@case("gelu", "silu", "softplus", "sigmoid", "tanh", dtypes=FLOATS, samples=0.25)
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
    return call(*operands(s, 3), **s.some(value=s.scalar()))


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
