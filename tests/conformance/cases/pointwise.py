"""Pointwise operators."""

from .. import EXACT, call, case

POINTWISE = {"casts_out": True}


def operands(s, count, **options):
    """Tensors that broadcast together, but rarely; mostly of one dtype."""
    shape = s.shape()
    shapes = [s.rarely(s.shape(), s.broadcastable(shape), 0.03) for _ in range(count)]
    shapes[s.randrange(count)] = shape
    dtypes = [s.dtype, *(s.other_dtype() for _ in range(count - 1))]
    return [s.tensor(*each, **options) for each in zip(shapes, dtypes, strict=True)]


@case("relu", "neg", accuracy=EXACT)
@case("exp", "tanh", **POINTWISE)
def unary(s):
    return call(s.tensor())


@case("mul.Tensor", **POINTWISE)
def binary(s):
    return call(*operands(s, 2))
