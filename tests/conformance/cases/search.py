"""Binary search, membership and counting."""

import torch

from .. import ERROR, EXACT, HALVES, INTEGERS, SUMMED, call, case, differs, plain
from ..common import ON_LARGE


def ascending(s, shape):
    """A sequence that is sorted along its last dimension, the original, and its order."""
    x = s.tensor(shape, extreme=s.flip(), layout="contiguous")
    values, order = x.sort(stable=True)
    return s.arrange(values, "writable"), x, s.arrange(order, "writable")


@case("searchsorted.Tensor", samples=2)
def positions(s):
    shape = s.shape(1, s.choice((1, 3)))
    sequence, unsorted, order = ascending(s, shape)
    sizes = s.shape() if len(shape) == 1 or s.flip(0.05) else [*shape[:-1], s.shape(1, 1)[0]]
    x = s.tensor(sizes, s.other_dtype(), extreme=s.flip())
    side = s.rarely("middle", s.choice(("left", "right")), 0.05)
    options = s.some(out_int32=s.flip(), right=s.flip(0.3), side=side)
    return (
        call(unsorted, x, sorter=order, **options) if s.flip(0.3) else call(sequence, x, **options)
    )


@case("searchsorted.Tensor", **ON_LARGE)
def many_positions(s):
    rows = s.choice(([], [7]))
    sequence = s.tensor([*rows, s.randint(1000, 3000)], finite=True).sort().values
    return call(sequence, s.tensor([*rows, s.randint(3000, 6000)]), right=s.flip())


@case("bucketize.Tensor")
def buckets(s):
    boundaries = ascending(s, s.rarely(s.shape(2, 2), s.shape(1, 1), 0.05))[0]
    x = s.tensor(dtype=s.other_dtype())
    return call(x, boundaries, **s.some(out_int32=s.flip(), right=s.flip()))


@case("isin.Tensor_Tensor")
def members(s):
    tests = s.tensor(s.shape(most=2), s.other_dtype())
    return call(s.tensor(), tests, **s.some(invert=s.flip()))


@case("bincount", accuracy=SUMMED, samples=2)
def bins(s):
    shape = s.rarely(s.shape(), s.shape(1, 1), 0.05)
    x = s.tensor(shape, low=s.rarely(-1, 0, 0.05), high=s.choice((1, 4, 100)))
    weights = s.tensor(s.rarely(s.shape(), shape, 0.05), s.any_dtype())
    return call(x, **s.some(weights=weights, minlength=s.randint(-1, 12)))


def nans_in_order(c, results):
    """PyTorch numbers the NaNs in any order."""
    values, inverse, counts = results
    return [values, inverse.clamp(max=int((~values.isnan()).sum())), counts]


@case("_unique2", accuracy=EXACT, normalize=nans_in_order)
def distinct(s):
    return call(
        s.tensor(extreme=s.flip()), **s.some(return_inverse=s.flip(0.8), return_counts=s.flip(0.8))
    )


def counts(s, shape, dtype, slices=None):
    """Repeats that are rarely negative, and at times their sum, which is rarely wrong."""
    repeats = s.tensor(shape, dtype, low=s.rarely(-1, 0, 0.04), high=4)
    total = int(repeats.sum()) * (slices if slices is not None and repeats.numel() == 1 else 1)
    is_safe = (repeats >= 0).all()  # given a sum, PyTorch may write past it before it fails
    return repeats, s.some(output_size=total + s.rarely(1, 0, 0.05)) if is_safe else {}


def through_int64(c):
    """Older releases of PyTorch refuse narrow integers."""
    wide = c.repeats.long() if c.repeats.dtype in INTEGERS else c.repeats
    return plain(c, repeats=wide).to(c.repeats.dtype)


@case("repeat_interleave.Tensor", samples=2, reference=through_int64)
def repeated_indices(s):
    shape = s.rarely(s.shape(), s.shape(1, 1, empty=s.dtype in INTEGERS), 0.05)
    repeats, size = counts(s, shape, s.dtype)
    return call(repeats, **size)


@case("repeat_interleave.self_Tensor", accuracy=EXACT, second=True)
def repeated_slices(s):
    x = s.tensor()
    dim = s.rarely(None, s.dim(x), 0.25)
    slices = x.numel() if dim is None or x.dim() == 0 else x.shape[dim % x.dim()]
    shape = s.rarely(s.choice(([], [1], [slices + 1], [1, slices])), [slices], 0.2)
    repeats, size = counts(s, shape, s.choice((torch.int64, torch.int32)), slices)
    return call(x, repeats, dim, **size)


@case("isin.Tensor_Scalar", samples=0.5)
def equal_to_a_number(s):
    return call(s.tensor(), s.scalar(), **s.some(invert=s.flip()))


@case("histc", accuracy=EXACT)
def histogram(s):
    low = s.choice((0, -2, -1.5, s.uniform(-3, 1)))
    high = low + s.choice((0, 3, 4, s.uniform(1, 5), s.rarely(-1, 7)))
    return call(s.tensor(), s.rarely(0, s.choice((1, 4, 7, 64)), 0.05), low, high)


@case("histc", accuracy=EXACT, dtypes=(torch.float32, torch.int32), samples=0.5)
def tokens_of_each_expert(s):
    experts = s.choice((2, 8, 60, 128, 384))
    return call(
        s.tensor([2000], torch.int64, high=experts + 1).to(s.dtype), experts, 0, experts - 1
    )


def count_before(c):
    """searchsorted as a count of the elements that sort puts first."""
    is_search = c.operator.startswith("search")
    sequence = c.sorted_sequence if is_search else c.boundaries
    expected = plain(c)
    dtype = torch.result_type(sequence, c.self)
    rows, x = sequence.to(dtype).unsqueeze(-2), torch.atleast_1d(c.self).to(dtype).unsqueeze(-1)
    if c.right or (is_search and c.side == "right"):
        is_before = (rows <= x) | x.isnan()
    else:
        is_before = (rows < x) | (x.isnan() & ~rows.isnan())
    return is_before.sum(-1).reshape(expected.shape).to(expected.dtype)


differs(
    "a binary search takes NaN for the greatest number, as sort does",
    "searchsorted.Tensor",
    "bucketize.Tensor",
    when=lambda c: (c.boundaries if "boundaries" in c.given else c.sorted_sequence).isnan().any(),
    ours=count_before,
    example=call(torch.tensor([1, 2, torch.nan, torch.nan]), torch.tensor([2.0])),
)
differs(
    "isin takes tensors of any strides",
    "isin.Tensor_Tensor",
    when=lambda c: not c.test_elements.is_contiguous(),
    ours=lambda c: plain(c, test_elements=c.test_elements.contiguous()),
    example=call(torch.ones(2), torch.ones(2, 2).t()),
)
differs(
    "repeat_interleave refuses a dtype that cannot hold its indices",
    "repeat_interleave.Tensor",
    when=lambda c: c.repeats.dtype == torch.int8 and c.repeats.numel() > 128,
    ours=ERROR,
    example=call(torch.ones(130, dtype=torch.int8)),
)

differs(
    "histc takes integers on every device, and finds the bins of 16-bit floats in float32",
    "histc",
    when=lambda c: c.self.dtype in (*INTEGERS, *HALVES),
    ours=lambda c: torch.histc(
        c.self.detach().to(torch.float32 if c.self.dtype in HALVES else torch.float64),
        *(c.bins, c.min, c.max),
    ).to(c.self.dtype),
    example=call(torch.arange(4)),
)

differs(
    "isin with a number takes bools",
    "isin.Tensor_Scalar",
    when=lambda c: c.elements.dtype == torch.bool or isinstance(c.test_element, bool),
    ours=lambda c: (c.elements == c.test_element) ^ c.invert,
    example=call(torch.ones(2), True),
)
