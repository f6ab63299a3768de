"""Factories that fill a tensor with one value, or with none."""

import math

import torch

from .. import ERROR, EXACT, HALVES, call, case, differs, plain


def factory(*operators, **options):
    return case(*operators, **{"accuracy": EXACT, "strides": True, "samples": 0.5} | options)


def options(s):
    return {"dtype": s.rarely(None, s.dtype, 0.3)} | s.some(layout=torch.strided, pin_memory=False)


def like_options(s):
    memory_format = s.choice((torch.contiguous_format, torch.preserve_format))
    return s.some(dtype=s.any_dtype(), memory_format=memory_format)


def sizes(s):
    return s.shape() + s.rarely([-1], [], 0.05)


def value(s):
    """At times one that the dtype cannot hold."""
    return s.rarely(s.choice((300, -200, 70000, 2**40, 1e10, 1e39, 2**63 - 1)), s.scalar(), 0.25)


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


@factory("fill_.Scalar", samples=2)
@factory("fill.Scalar", samples=1)
def fill_(s):
    return call(s.tensor(), value(s))


@factory("zero_", "zero")
def zero_(s):
    return call(s.tensor())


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
    *("full", "full_like", "fill_.Scalar", "fill.Scalar", "scalar_tensor"),
    when=overflows_a_half,
    ours=ERROR,
    example=call([1], 1e10, dtype=torch.float16),
)
