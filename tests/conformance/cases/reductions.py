"""Reductions, scans, sort and topk."""

import math

import torch

from .. import EXACT, FLOATS, INTEGERS, SUMMED, call, case, differs, plain, tested_through

# Shapes at which the engines split rows, merge parts, or run out of one tile or one grid.
LARGE = ([70001], [3, 40001], [40001, 3], [70000, 2], [300, 700], [2, 2100, 9], [5, 3, 1030])
ON_LARGE = {"dtypes": (torch.int16, torch.bfloat16, torch.float32, torch.float64), "samples": 0.15}


def a_dtype(s):
    return s.rarely(s.any_dtype())


def terms(s):
    """A tensor, and a dtype to add it up in. What NaN is as an integer depends on the processor."""
    dtype = a_dtype(s)
    return s.tensor(finite=dtype in INTEGERS), dtype


def factors(s, finite=True):
    """No product of these overflows on the way, which would depend on the order."""
    x = s.tensor(s.shape(most=3), finite=finite)
    if not x.is_floating_point():
        return x
    near_one = x.sign() * (0.9 + x.abs().clamp(max=4) / 10)
    return s.arrange(torch.where(x.isfinite(), near_one, x))


def large(s):
    x = s.tensor(s.choice(LARGE), finite=True)
    return x, s.randrange(x.dim())


def stable_sort(c):
    """Unless asked for this, PyTorch leaves ties in an order that depends on the processor."""
    return tuple(c.self.sort(stable=True, dim=c.dim, descending=c.descending))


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


@case("var.correction", accuracy=SUMMED, second=True)
def variance(s):
    x = s.tensor()
    correction = s.choice((None, 0, 0, 1, 2, 0.5, -1))
    return call(x, s.rarely(None, s.dims(x)), correction=correction, keepdim=s.flip())


@case("logsumexp", accuracy=SUMMED, second=True, nan_gradients=True)
def log_sum(s):
    # A result near 0 has cancelled, and the harness allows for that only with floating operands.
    low = s.choice((1, -40)) if s.dtype.is_signed else 1
    x = s.tensor(low=low, high=low + 10) if s.dtype in INTEGERS else s.tensor()
    return call(x, s.dims(x), **s.some(keepdim=s.flip()))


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
def index_of_choice(s):
    x = s.tensor(extreme=s.flip())
    return call(x, **s.some(dim=s.dim(x), keepdim=s.flip()))


@case("cumsum", accuracy=SUMMED, second=True)
def running(s):
    x, dtype = terms(s)
    return call(x, s.dim(x), dtype=dtype)


@case("sort", accuracy=EXACT, second=True, signed_zeros=True, reference=stable_sort)
def order(s):
    x = s.tensor(extreme=s.flip())
    return call(x, **s.some(dim=s.dim(x), descending=s.flip()))


@case("topk", accuracy=EXACT, second=True, signed_zeros=True)
def first_few(s):
    x = s.tensor(extreme=s.flip())
    dim = s.dim(x)
    length = x.shape[dim] if -x.dim() <= dim < x.dim() else 1
    k = s.rarely(s.choice((-1, length + 1)), s.randint(0, length), 0.06)
    return call(x, k, dim, **s.some(largest=s.flip()))


@case("sum.dim_IntList", "var.correction", "logsumexp", accuracy=SUMMED, **ON_LARGE)
@case("amin", accuracy=EXACT, **ON_LARGE)
def large_over_dims(s):
    x, dim = large(s)
    return call(x, s.choice(([dim], sorted({0, x.dim() - 1}))))


@case("max.dim", accuracy=EXACT, **ON_LARGE)
@case("sort", accuracy=EXACT, reference=stable_sort, **ON_LARGE)
@case("cumsum", accuracy=SUMMED, **ON_LARGE)
def large_along(s):
    return call(*large(s))


@case("topk", accuracy=EXACT, **ON_LARGE)
def large_first_few(s):
    x, dim = large(s)
    return call(x, min(s.choice((1, 5, 50, 512, 700, 5000)), x.shape[dim]), dim, s.flip())


def has_ties(c):
    if c.self.dtype == torch.bool or not -c.self.dim() <= c.dim < c.self.dim():
        return False
    ordered = c.self.sort(c.dim).values.movedim(c.dim, 0)
    ties = (ordered[1:] == ordered[:-1]) | ordered[:-1].isnan()
    return 0 <= c.k <= len(ordered) and ties.any()


differs(
    "topk takes the earliest of equal elements",
    "topk",
    when=has_ties,
    ours=lambda c: tuple(
        each.narrow(c.dim, 0, c.k).clone()
        for each in c.self.sort(stable=True, dim=c.dim, descending=c.largest)
    ),
    example=call(torch.ones(5), 2),
)

differs(
    "logsumexp over an empty list of dimensions reduces all",
    "logsumexp",
    when=lambda c: not c.dim and c.self.dim(),
    ours=lambda c: c.self.logsumexp(list(range(c.self.dim())), c.keepdim),
    example=call(torch.ones(2, 2), []),
)


def variance_of_all(c):
    return c.self.var(list(range(c.self.dim())), correction=c.correction, keepdim=c.keepdim)


differs(
    "var over an empty list of dimensions has the gradient of var over all",
    "var.correction",
    when=lambda c: c.dim == [] and c.self.dim(),
    ours=variance_of_all,
    example=call(torch.tensor([1.0, 2.0, 4.0]), []),
)


def has_no_freedom(c):
    correction = 1 if c.correction is None else c.correction
    return c.dim is None and 1 < c.self.numel() <= correction


differs(
    "var without degrees of freedom has the same gradient whether or not dim is given",
    "var.correction",
    when=has_no_freedom,
    ours=variance_of_all,
    example=call(torch.tensor([1.0, 2.0]), None, correction=2),
)

tested_through("sum.dim_IntList", "_unreduce")
tested_through("sort", "_unselect")
tested_through("amax", "_share_evenly")
tested_through("prod", "_prod_backward")
tested_through("var.correction", "_var_backward")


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
