"""Reductions, but for the norms, which are in vector_norm.py."""

import math

import torch

from .. import (
    EXACT,
    FLOATS,
    INTEGERS,
    SUMMED,
    call,
    case,
    differs,
    plain,
    tested_through,
)
from ..aten import RELEASE
from ..common import ON_LARGE, a_dtype, large, terms


def factors(s, finite=True):
    """No product of these overflows on the way, which would depend on the order."""
    x = s.tensor(s.shape(most=3), finite=finite)
    if not x.is_floating_point():
        return x
    near_one = x.sign() * (0.9 + x.abs().clamp(max=4) / 10)
    return s.arrange(torch.where(x.isfinite(), near_one, x))


@case("sum", "mean", accuracy=SUMMED, second=True)
def whole(s):
    x, dtype = terms(s)
    return call(x, dtype=dtype)


@case("sum.dim_IntList", "mean.dim", accuracy=SUMMED, second=True)
def over_dims(s):
    x, dtype = terms(s)
    return call(x, s.rarely(None, s.dims(x)), dtype=dtype, **s.some(keepdim=s.flip()))


@case("prod", accuracy=SUMMED, second=True)
def product(s):
    return call(factors(s), dtype=a_dtype(s))


# With infinities, whether a second derivative is NaN depends on how its terms are grouped.
@case("prod.dim_int", accuracy=SUMMED, dtypes=FLOATS, samples=2, nan_gradients=True)
def product_of_infinities(s):
    x = factors(s, finite=False)
    return call(x, s.dim(x))


@case("prod.dim_int", accuracy=SUMMED, second=True)
def product_along(s):
    x = factors(s)
    return call(x, s.dim(x), **s.some(keepdim=s.flip(), dtype=a_dtype(s)))


@case("std_mean.correction", accuracy=SUMMED, second=True, samples=0.5)
@case("var.correction", "std.correction", "var_mean.correction", accuracy=SUMMED, second=True)
def variance(s):
    x = s.tensor()
    correction = s.choice((None, 0, 0, 1, 2, 0.5, -1))
    return call(x, s.rarely(None, s.dims(x)), correction=correction, keepdim=s.flip())


@case("var", "std", "var_mean", "std_mean", accuracy=SUMMED, second=True, samples=0.5)
def variance_of_whole(s):
    return call(s.tensor(), **s.some(unbiased=s.flip()))


@case(
    "var.dim", "std.dim", "var_mean.dim", "std_mean.dim", accuracy=SUMMED, second=True, samples=0.5
)
def variance_over_dims(s):
    x = s.tensor()
    return call(x, s.rarely(None, s.dims(x)), **s.some(unbiased=s.flip(), keepdim=s.flip()))


@case("trace", accuracy=SUMMED, second=True)
def diagonal_sum(s):
    return call(s.tensor(s.rarely(s.shape(), s.shape(2, 2))))


@case("count_nonzero.dim_IntList", accuracy=EXACT)
def count(s):
    x = s.tensor()
    return call(x, s.dims(x))


@case("any.dims", "all.dims", accuracy=EXACT)
def truth_over_dims(s):
    x = s.tensor(extreme=s.flip())
    return call(x, s.rarely(None, s.dims(x)), **s.some(keepdim=s.flip()))


@case("logsumexp", accuracy=SUMMED, second=True, nan_gradients=True)
def log_sum(s):
    # A result near 0 has cancelled, and the harness allows for that only with floating operands.
    low = s.choice((1, -40)) if s.dtype.is_signed else 1
    x = s.tensor(low=low, high=low + 10) if s.dtype in INTEGERS else s.tensor()
    return call(x, s.dims(x), **s.some(keepdim=s.flip()))


@case(
    "_logsumexp_rows",
    accuracy=SUMMED,
    dtypes=FLOATS,
    gradients=False,
    reference=lambda c: c.self.logsumexp(-1, keepdim=True),
)
def log_sum_of_rows(s):
    return call(s.tensor(s.shape(1, empty=False), extreme=s.flip()))


@case("max", "min", accuracy=EXACT, second=True, nan_gradients=True)
@case("any", "all", accuracy=EXACT)
def choice_of_all(s):
    return call(s.tensor(extreme=s.flip()))


@case("amax", "amin", accuracy=EXACT, second=True, nan_gradients=True)
def choice_over_dims(s):
    x = s.tensor(extreme=s.flip())
    return call(x, **s.some(dim=s.dims(x), keepdim=s.flip()))


@case("max.dim", "min.dim", accuracy=EXACT, second=True, signed_zeros=True)
@case("any.dim", "all.dim", accuracy=EXACT)
def choice_along(s):
    x = s.tensor(extreme=s.flip())
    return call(x, s.dim(x), **s.some(keepdim=s.flip()))


@case("argmax", "argmin", accuracy=EXACT)
@case("aminmax", accuracy=EXACT, second=RELEASE >= (2, 14), nan_gradients=True)
def index_of_choice(s):
    x = s.tensor(extreme=s.flip())
    return call(x, **s.some(dim=s.dim(x), keepdim=s.flip()))


@case(
    "sum.dim_IntList", "var.correction", "std.correction", "logsumexp", accuracy=SUMMED, **ON_LARGE
)
@case("amin", accuracy=EXACT, **ON_LARGE)
def large_over_dims(s):
    x, dim = large(s)
    return call(x, s.choice(([dim], sorted({0, x.dim() - 1}))))


@case("max.dim", accuracy=EXACT, **ON_LARGE)
def large_along(s):
    return call(*large(s))


@case("nansum", "nanmean", accuracy=SUMMED, second=True)
def without_nans(s):
    x = s.tensor(layout="writable")
    if x.is_floating_point():
        x[s.tensor(x.shape, torch.bool)] = math.nan
    options = s.some(keepdim=s.flip(), dtype=s.rarely(torch.float64))
    return call(x, s.rarely(None, s.dims(x)), **options)


@case("count_nonzero", accuracy=EXACT, samples=0.5)
def count_along(s):
    x = s.tensor()
    return call(x, **s.some(dim=s.dim(x)))


differs(
    "logsumexp over an empty list of dimensions reduces all",
    "logsumexp",
    when=lambda c: not c.dim and c.self.dim(),
    ours=lambda c: c.self.logsumexp(list(range(c.self.dim())), c.keepdim),
    example=call(torch.ones(2, 2), []),
)


FORMS = (".correction", ".dim", "")
WITH_MEANS = [name + form for name in ("var_mean", "std_mean") for form in FORMS]
VARIANCES = [name + form for name in ("var", "std") for form in FORMS] + WITH_MEANS


def correction_of(c):
    correction = getattr(c, "unbiased" if hasattr(c, "unbiased") else "correction")
    return 1 if correction is None else correction + 0


def variance_of_all(c):
    function = getattr(torch, c.operator.partition(".")[0])
    dims, keepdim = list(range(max(c.self.dim(), 1))), getattr(c, "keepdim", False)
    return function(c.self, dims, correction=correction_of(c), keepdim=keepdim)


def variance_and_mean(c):
    dims = getattr(c, "dim", None)
    variance = plain(c)[0] if dims else variance_of_all(c)[0]
    return variance, c.self.mean(dims, getattr(c, "keepdim", False))


differs(
    "the mean of var_mean is that of mean, so that it can be infinite",
    *WITH_MEANS,
    when=lambda c: c.self.isinf().any(),
    ours=variance_and_mean,
    example=call(torch.tensor([math.inf, 1.0])),
)

differs(
    "var over an empty list of dimensions has the gradient of var over all",
    *VARIANCES,
    when=lambda c: getattr(c, "dim", None) == [] and c.self.dim(),
    ours=variance_of_all,
    example=call(torch.tensor([1.0, 2.0, 4.0]), []),
)

differs(
    "var without degrees of freedom has the same gradient whether or not dim is given",
    *VARIANCES,
    when=lambda c: not getattr(c, "dim", None) and 0 < c.self.numel() <= correction_of(c),
    ours=variance_of_all,
    example=call(torch.tensor([1.0, 2.0]), None, correction=2),
)

differs(
    "equal elements have a standard deviation of exactly 0, and so a gradient of 0",
    "std",
    "std.dim",
    "std.correction",
    when=lambda c: c.self.dtype == torch.float64 and len(c.self.unique()) == 1,
    ours=lambda c: plain(c, self=c.self - c.self.detach().max()),
    example=call(torch.full([130], -0.20218878617430852, dtype=torch.float64)),
)

tested_through("sum.dim_IntList", "_expand_reduced")
tested_through("amax", "_evenly_distribute_backward")
tested_through("prod", "_prod_backward")
tested_through("var.correction", "_var_backward")
tested_through("std.correction", "_std_backward")


def product_by_steps(c):
    factors = c.self.double().unsqueeze(0).unbind(c.dim + (c.dim >= 0))
    like = plain(c)
    return math.prod(factors).reshape(like.shape).to(like.dtype)


differs(
    "the gradient of an infinite factor is the product of the others, and not NaN",
    "prod.dim_int",
    when=lambda c: c.self.ndim > 0 and c.dtype is None and not c.self.isfinite().all(),
    ours=product_by_steps,
    example=call(torch.tensor([2, math.inf, 3]), 0),
)
differs(
    "trace takes 16-bit floats, and has the right gradient for a tall matrix",
    "trace",
    when=lambda c: c.self.dim() == 2 and c.self.is_floating_point(),
    ours=lambda c: c.self.diagonal().sum(),
    example=call(torch.eye(2, dtype=torch.float16)),
    until=(2, 14),
)
