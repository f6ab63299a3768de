"""New tensors: constant, uninitialised, arange and eye."""

import math
from fractions import Fraction

import torch

from .. import (
    ERROR,
    EXACT,
    HALVES,
    INTEGERS,
    SUMMED,
    call,
    case,
    differs,
    plain,
    tested_through,
)
from ..common import dtype_option, factory, memory_format, value


def options(s):
    return {"dtype": s.rarely(None, s.dtype, 0.3)} | s.some(layout=torch.strided, pin_memory=False)


def like_options(s):
    return s.some(dtype=s.any_dtype()) | memory_format(s)


def sizes(s):
    return s.shape() + s.rarely([-1], [], 0.05)


@factory("empty.memory_format", values=False)
@factory("zeros", "ones")
def shaped(s):
    return call(sizes(s), **options(s))


@factory("empty_strided", values=False)
def empty_strided(s):
    shape = sizes(s)
    strides = [s.rarely(-1, s.randint(0, 9), 0.03) for _ in shape] + s.rarely([1], [], 0.05)
    return call(shape, strides, **options(s))


@factory("full", samples=2)
def full(s):
    return call(sizes(s), value(s), **options(s))


@factory("scalar_tensor", samples=2)
def scalar_tensor(s):
    return call(value(s), **options(s))


@factory("empty_like", values=False, samples=1)
@factory("zeros_like", "ones_like", samples=1)
def like(s):
    return call(s.tensor(), **like_options(s))


@factory("full_like", samples=1)
def full_like(s):
    return call(s.tensor(), value(s), **like_options(s))


@factory("new_empty", values=False)
@factory("new_zeros", "new_ones", "new_full")
def new(s):
    filling = [value(s)] * (s.operator == "new_full")
    return call(s.tensor(), sizes(s), *filling, **s.some(dtype=s.any_dtype()))


@case("logspace", accuracy=SUMMED, samples=0.5)
def spaced_by_a_ratio(s):
    steps = s.rarely(-1, s.choice((0, 1, 2, 3, 7, 33)), 0.05)
    ends = s.uniform(-2, 2), s.choice((s.randint(-1, 2), s.uniform(-2, 2)))
    return call(*ends, steps, **s.some(base=s.choice((2.0, 0.5, 3.7))), **dtype_option(s))


@factory("tril_indices", "triu_indices", dtypes=(torch.int64, torch.int32, torch.bool), samples=3)
def of_a_triangle(s):
    sizes = (s.rarely(-1, s.size(), 0.04) for _ in range(2))
    return call(*sizes, **s.some(offset=s.randint(-8, 8)), **dtype_option(s))


@factory("empty_permuted", values=False)
def in_any_order(s):
    shape = sizes(s)
    order = s.sample(range(len(shape)), len(shape))
    return call(shape, s.rarely([*order[1:], s.randint(-1, 4)], order), **options(s))


differs(
    "no stride is negative",
    "empty_strided",
    when=lambda c: min(c.stride, default=0) < 0,
    ours=ERROR,
    example=call([2, 1], [1, -1]),
)


def overflows_a_half(c):
    result = plain(c)
    number = next(getattr(c, name) for name in ("fill_value", "value", "s") if name in c.given)
    return result.dtype in HALVES and result.isinf().any() and math.isfinite(number)


differs(
    "a number that a 16-bit float cannot hold is an error, for one element as for many",
    *("full", "full_like", "new_full", "fill_.Scalar", "fill.Scalar", "scalar_tensor"),
    when=overflows_a_half,
    ours=ERROR,
    example=call([1], 1e10, dtype=torch.float16),
)


def bound(s):
    """Quarters, so that no rounding decides the count or a term."""
    return s.randint(-9, 40) if s.flip(0.6) else s.randint(-36, 160) / 4


@case("arange", accuracy=EXACT)
def up_to(s):
    return call(s.rarely(math.inf, bound(s), 0.03), **dtype_option(s))


@case("arange.start", accuracy=EXACT)
def between(s):
    return call(*s.rarely(reversed, list, 0.1)(sorted((bound(s), bound(s)))), **dtype_option(s))


@case("arange.start_step", accuracy=EXACT, samples=2)
def in_steps(s):
    start, end = bound(s), bound(s)
    step = s.choice((1, 2, 3, 7, 1.0, 1.5, 2.25)) * (1 if end > start else -1)
    step = s.rarely(s.choice((0, -step, math.nan)), step, 0.08)
    return call(start, end, step, **dtype_option(s))


@case("arange.start_step", dtypes=(torch.float32, torch.float64))
def in_inexact_steps(s):
    return call(s.uniform(0, 3), s.uniform(3, 90), s.uniform(0.01, 1), dtype=s.dtype)


@case("eye", accuracy=EXACT)
def identity(s):
    return call(s.rarely(-1, s.size(), 0.05), **dtype_option(s))


@case("eye.m", accuracy=EXACT)
def rectangular_identity(s):
    return call(*(s.rarely(-1, s.size(), 0.05) for _ in range(2)), **dtype_option(s))


@case("linspace", accuracy=SUMMED, samples=2)
def evenly_spaced(s):
    steps = s.rarely(-1, s.choice((0, 1, 2, 3, 4, 7, 10, 33, 100)), 0.05)
    return call(s.rarely(value(s), bound(s)), bound(s), steps, **dtype_option(s))


@case("one_hot", accuracy=EXACT, samples=4, dtypes=(torch.int64, torch.int32, torch.float32))
def of_classes(s):
    indices = s.tensor(low=s.rarely(-1, 0, 0.1), high=5)
    return call(indices, **s.some(num_classes=s.choice((5, 5, 8, 4, 0, -1, -2))))


differs(
    "linspace has no bools, nor integers that float64 would round",
    "linspace",
    when=lambda c: (
        c.dtype == torch.bool or (c.dtype == torch.int64 and c.steps > 0 and abs(c.start) >= 2**53)
    ),
    ours=ERROR,
    example=call(2**62 + 1, 0, 2, dtype=torch.int64),
)


def exactly_spaced(c):
    start, *_, end = plain(c).tolist()
    points = (start + Fraction((end - start) * i, c.steps - 1) for i in range(c.steps))
    return torch.tensor([int(each) for each in points], dtype=c.dtype)


differs(
    "a point of linspace that is a whole number is that integer, and never one short",
    "linspace",
    when=lambda c: c.dtype in INTEGERS and c.steps > 2,
    ours=exactly_spaced,
    example=call(-3, 1, 7, dtype=torch.int64),
    unsafe=True,
)


def bounds_of(c):
    return getattr(c, "start", 0), c.end, getattr(c, "step", 1)


differs(
    "an int64 arange counts its terms before it truncates its arguments",
    "arange",
    "arange.start",
    "arange.start_step",
    when=lambda c: c.dtype == torch.int64 and any(each % 1 for each in bounds_of(c)),
    ours=lambda c: torch.arange(*bounds_of(c), dtype=torch.int32).long(),
    example=call(2.5, dtype=torch.int64),
    until=(2, 14),
)

tested_through("tril_indices", "_band_indices")

differs(
    "logspace has only floating dtypes",
    "logspace",
    when=lambda c: c.dtype in (torch.bool, *INTEGERS),
    ours=ERROR,
    example=call(0, 2, 3, dtype=torch.int64),
)
