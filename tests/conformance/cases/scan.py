"""Scans, and diff."""

import torch

from .. import COMPOSED, EXACT, FLOATS, SUMMED, call, case, differs, plain, tested_through
from ..common import ON_LARGE, a_dtype, large, terms


@case("cumsum", accuracy=SUMMED, second=True)
def running(s):
    x, dtype = terms(s)
    return call(x, s.dim(x), dtype=dtype)


@case("cumprod", accuracy=SUMMED, second=True, samples=2)
def running_product(s):
    x = s.tensor(finite=True)
    return call(x, s.dim(x), dtype=a_dtype(s))


# With infinities, whether a derivative is NaN depends on how its terms are grouped.
@case("cumprod", accuracy=SUMMED, dtypes=FLOATS, gradients=False)
def product_of_infinities(s):
    x = s.tensor()
    return call(x, s.dim(x))


@case("cumprod", accuracy=SUMMED, **ON_LARGE)
def long_product(s):
    """Factors near 1 and -1, since most of any other long product would be 0 or infinite."""
    x, dim = large(s)
    signs = torch.where(x < 0, -1, 1).to(x.dtype)
    return call(s.arrange(signs + x / 1024 if x.is_floating_point() else x | 1), dim)


@case("cummax", "cummin", accuracy=EXACT, second=True, signed_zeros=True, nan_gradients=True)
def running_choice(s):
    x = s.tensor(extreme=s.flip())
    return call(x, s.dim(x))


@case("logcumsumexp", accuracy=SUMMED, second=True, samples=2)
def running_log_sum(s):
    x = s.tensor()
    return call(x, s.dim(x))


@case("cumsum", "logcumsumexp", accuracy=SUMMED, **ON_LARGE)
@case("cummax", accuracy=EXACT, **ON_LARGE)
def large_along(s):
    return call(*large(s))


@case("diff", accuracy=COMPOSED, second=True)
def differences(s):
    x = s.tensor()
    dim = s.dim(x)

    def end():
        sizes = [s.size() if d - dim in (0, x.dim()) else n for d, n in enumerate(x.shape)]
        return s.tensor(s.rarely(s.shape(), sizes, 0.05), s.other_dtype())

    return call(x, s.choice((1, 1, 1, 2, 3, 0, 9, -1)), dim, **s.some(prepend=end(), append=end()))


differs(
    "diff.out takes an empty dimension, as diff does",
    "diff",
    when=lambda c: c.variant == "diff.out" and c.n > 0 and c.self.numel() == 0,
    ours=plain,
    example=call(torch.ones(0), 2, out=torch.ones(0)),
    variant="diff.out",
)

tested_through("cumprod", "_cumprod_backward", "_reverse_linear_scan", "_linear_scan")
tested_through("cummax", "_running_extremum_backward")
tested_through("logcumsumexp", "_logcumsumexp_backward")
