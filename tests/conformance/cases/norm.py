"""layer_norm and rms_norm."""

import math

import torch

from .. import (
    FLOATS,
    SUMMED,
    call,
    case,
    differs,
    tested_through,
)
from ..common import shape_of

aten = torch.ops.aten

# Short rows have little variance at times, and then a small eps magnifies PyTorch's own rounding.
EPSILONS = (0.25, 1.0)


def norm_operands(s, shape, most_dims=3):
    normalized = shape[-s.randint(1, most_dims) :]
    dtype = s.rarely(torch.float32, s.dtype, 0.25)
    parameters = [s.rarely(None, s.tensor(normalized, dtype), 0.3) for _ in range(2)]
    if s.flip(0.03):
        parameters[0] = s.tensor(s.shape(empty=False), dtype)
    x = s.tensor(shape, layout="writable")
    return x, s.rarely(s.shape(0, 2), normalized, 0.04), *parameters


def as_compared(c, results):
    """The mean of a row with an infinity is inf or NaN in PyTorch, by where that is."""
    out, mean, rstd = results
    return [out, mean.where(mean.isfinite(), math.nan), rstd]


@case("native_layer_norm", accuracy=SUMMED, second=True, normalize=as_compared)
def with_statistics(s):
    return call(*norm_operands(s, shape_of(s, 1)), s.choice(EPSILONS))


@case("layer_norm", accuracy=SUMMED, second=True)
def centered(s):
    return call(*norm_operands(s, shape_of(s, 1)), s.choice(EPSILONS), s.flip())


@case("rms_norm", accuracy=SUMMED, second=True)
def not_centered(s):
    x, normalized, weight, _ = norm_operands(s, shape_of(s, 1))
    if s.flip(0.1):
        weight = s.tensor(normalized, s.any_dtype())
    return call(x, normalized, weight, s.choice(EPSILONS))


@case("layer_norm", "rms_norm", accuracy=SUMMED, dtypes=FLOATS, samples=0.3)
def large_with_default_eps(s):
    shape = s.choice(([300, 40], [3, 2049], [2, 70, 130], [2, 9000]))
    weight = s.tensor(shape[-1:], finite=True)
    return call(s.tensor(shape, finite=True, layout="writable"), shape[-1:], weight)


def with_wide_statistics(c):
    wide = [each if each is None else each.float() for each in (c.input, c.weight, c.bias)]
    statistics = aten.native_layer_norm(wide[0], c.normalized_shape, *wide[1:], c.eps)[1:]
    out = aten.native_layer_norm(c.input, c.normalized_shape, c.weight, c.bias, c.eps)[0]
    return out, *statistics


differs(
    "on CUDA the statistics of 16-bit floats are float32, as in PyTorch",
    "native_layer_norm",
    when=lambda c: c.input.is_floating_point() and c.input.element_size() == 2,
    ours=with_wide_statistics,
    example=call(torch.ones(2, dtype=torch.float16), [2], None, None, 1e-5),
    on="cuda",
)
tested_through("rms_norm", "_rms_norm", "_rms_norm_backward", "_norm_backward")
