"""Distances and similarities of vectors, and weight normalisation."""

import math

import torch

from .. import COMPOSED, FLOATS, HALVES, SUMMED, call, case, differs, tested_through
from ..aten import RELEASE
from ..common import ON_A_GRID, on_a_grid

ORDERS = (2, 2, 2, 1, math.inf, 0, 3, 1.5, 0.5)
HAS_SECOND = {"second": RELEASE >= (2, 14)}  # 2.11 has no second derivative of cdist or pdist
WIDE = (torch.float32, torch.float64)


def order(s):
    return s.rarely(-1, s.choice(ORDERS), 0.04)


def rows(s, batch, features):
    return s.tensor([*s.broadcastable(batch), s.rarely(s.randint(17, 40), s.size()), features])


@case("cdist", "_cdist_forward", accuracy=SUMMED, samples=2)
def all_pairs(s):
    batch, features = [s.size() for _ in range(s.randint(0, 3))], s.rarely(19, s.size())
    x1, x2 = rows(s, batch, features), rows(s, batch, features)
    return call(x1, s.rarely(s.tensor(), x2, 0.05), order(s), s.choice((None, None, 0, 1, 2, 3)))


@case("cdist", accuracy=SUMMED, dtypes=WIDE, samples=0.5, **HAS_SECOND)
def several_tiles(s):
    sizes = s.choice(((131, 70, 5), (5, 67, 300), (70, 66, 260), (1, 600, 3), (3000, 2, 3)))
    x1, x2 = (s.tensor([count, sizes[2]], finite=True) for count in sizes[:2])
    return call(x1, x2, s.choice((2, 2, 1, math.inf, 3)), 2)


@case("cdist", "pdist", accuracy=SUMMED, **ON_A_GRID | HAS_SECOND)
def second_derivatives(s):
    features, count = s.size(), 1 if s.operator == "pdist" else 2
    return call(*(on_a_grid(s, [s.size(), features]) for _ in range(count)), s.choice(ORDERS))


@case("pdist", "_pdist_forward", accuracy=SUMMED)
def pairs_within(s):
    x = s.tensor(s.shape(2, 2))
    return call(x, s.choice(ORDERS))


def beside_each_other(s):
    """Two tensors that broadcast, often so that each vector of one meets several of the other."""
    shape = s.shape()
    if len(shape) > 2 and s.flip():
        sides = [s.randrange(3) for _ in shape[:-1]] + [2]
        shapes = [
            [1 if at == own else n for n, at in zip(shape, sides, strict=True)] for own in (0, 1)
        ]
    else:
        shapes = [s.broadcastable(shape), s.rarely(s.shape(), s.broadcastable(shape), 0.05)]
    return s.tensor(shapes[0]), s.tensor(shapes[1], s.other_dtype())


@case("pairwise_distance", accuracy=COMPOSED, samples=2)
def matching_pairs(s):
    options = s.some(p=order(s), eps=s.choice((0, 1e-6, 0.25)), keepdim=s.flip())
    return call(*beside_each_other(s), **options)


@case("cosine_similarity", accuracy=COMPOSED, samples=2)
def cosines(s):
    x1, x2 = beside_each_other(s)
    eps = s.rarely(-1, s.choice((0, 1e-3, 1.5)), 0.05)
    return call(x1, x2, s.choice((-1, s.dim(x1))), **s.some(eps=eps))


@case("pairwise_distance", "cosine_similarity", accuracy=COMPOSED, **ON_A_GRID)
def second_derivatives_of_pairs(s):
    return call(*(on_a_grid(s, x.shape) for x in beside_each_other(s)), eps=0.25)


def weights(s, v, dim):
    """With an infinite length, whether a derivative is NaN depends on how its terms are grouped."""
    sizes = [n if d == dim % v.dim() else 1 for d, n in enumerate(v.shape)]
    return call(v, s.tensor([] if dim == -1 else sizes, finite=True), dim)


@case("_weight_norm", accuracy=COMPOSED, **ON_A_GRID)
def second_derivatives_of_weights(s):
    return weights(s, on_a_grid(s, s.shape(1, empty=False)), s.choice((0, -1)))


@case("_weight_norm", accuracy=COMPOSED, dtypes=FLOATS)
def first_or_last_dimension(s):
    v = s.tensor(s.shape(1, empty=False))
    return weights(s, v, s.choice((0, v.dim() - 1)))


# Under CUDA's autocast, PyTorch gives float32 for the other dimensions and we keep the dtype.
# A case with fewer than the usual samples is not compared under autocast.
@case("_weight_norm", accuracy=COMPOSED, dtypes=FLOATS, samples=0.9)
def any_dimension(s):
    v = s.tensor(s.shape(1, empty=False))
    return weights(s, v, s.randrange(-v.dim(), v.dim()))


def exact_cdist(x1, x2, p):
    """PyTorch's distances from differences, in at least float32, and with no NaN passed over."""
    if x1.dtype != x2.dtype or not x1.is_floating_point():
        raise RuntimeError("the dtypes are wrong")
    a, b = (x.to(torch.promote_types(x.dtype, torch.float32)) for x in (x1, x2))
    distances = torch.ops.aten.cdist(a, b, p, 2)
    has_nan = (a.unsqueeze(-2) - b.unsqueeze(-3)).isnan().any(-1)
    return distances.masked_fill(has_nan & (p == math.inf), math.nan).to(x1.dtype)


def directly(c):
    if c.compute_mode not in (None, 0, 1, 2):
        raise RuntimeError("there is no such mode")
    return exact_cdist(c.x1, c.x2, c.p)


differs(
    "a NaN reaches a distance of infinite order, as it does a norm",
    "cdist",
    "_cdist_forward",
    when=lambda c: c.p == math.inf and not (c.x1.isfinite().all() and c.x2.isfinite().all()),
    ours=directly,
    example=call(torch.tensor([[math.nan, 1.0]]), torch.zeros(1, 2), math.inf),
)

differs(
    "the gradient of _cdist_forward is that of cdist, also where the batches broadcast",
    "_cdist_forward",
    when=lambda c: c.x1.shape[:-2] != c.x2.shape[:-2],
    ours=directly,
    example=call(torch.ones(2, 1, 3), torch.zeros(1, 3), 1.0, None),
    unsafe=True,
)

differs(
    "no distance comes from a matrix product, in which small ones would cancel",
    "cdist",
    "_cdist_forward",
    when=lambda c: c.x1.dtype in WIDE and c.p == 2,
    ours=directly,
    example=call(torch.full([30, 1], 2.0**30).double(), torch.full([1, 1], 2.0**30).double() + 1),
)

differs(
    "cdist takes 16-bit floats",
    "cdist",
    "_cdist_forward",
    when=lambda c: c.x1.dtype in HALVES,
    ours=directly,
    example=call(torch.ones(1, 1).half(), torch.ones(1, 1).half()),
)


def above_diagonal(c):
    i, j = torch.triu_indices(len(c.self), len(c.self), 1)
    wide = c.self.float() if c.self.dtype in HALVES else c.self
    return exact_cdist(wide[i, None], wide[j, None], c.p).flatten().to(c.self.dtype)


differs(
    "pdist has a gradient where there are no pairs or no features",
    "_pdist_forward",
    "pdist",
    when=lambda c: c.self[1:].numel() == 0,
    ours=above_diagonal,
    example=call(torch.ones(0, 2)),
    unsafe=True,
)

differs(
    "pdist takes 16-bit floats, and any strides",
    "_pdist_forward",
    "pdist",
    when=lambda c: c.self.dtype in HALVES or not c.self.is_contiguous(),
    ours=above_diagonal,
    example=call(torch.ones(2, 2).half()),
)

differs(
    "the second derivative of _weight_norm agrees with finite differences",
    "_weight_norm",
    when=lambda c: c.dim in (0, c.v.dim() - 1),
    ours=lambda c: c.v * (c.g / torch.norm_except_dim(c.v, 2, c.dim)),
    example=call(torch.tensor([[3.0, 4.0]]), torch.tensor([[2.0]])),
)


def unit_vectors(c):
    dtype = torch.promote_types(c.x1.dtype, c.x2.dtype)
    vectors = torch.broadcast_tensors(c.x1.to(dtype), c.x2.to(dtype))
    return vectors, [torch.linalg.vector_norm(x, 2, c.dim, True) for x in vectors]


def has_short_vectors(c):
    try:
        return c.eps > 0 and any((norm < c.eps).any() for norm in unit_vectors(c)[1])
    except IndexError:
        return False


def clamped_cosines(c):
    pairs = zip(*unit_vectors(c), strict=True)
    a, b = (x / norm.masked_fill(norm < c.eps, c.eps) for x, norm in pairs)
    return (a * b).sum(c.dim)


differs(
    "cosine_similarity has no gradient through a norm that eps has replaced",
    "cosine_similarity",
    when=has_short_vectors,
    ours=clamped_cosines,
    example=call(torch.tensor([0.3, 0.4]), torch.tensor([1.0, 2.0]), 0, 1.0),
)

tested_through(
    "cdist", "_reduce_pairs", "_distances", "_distances_backward", "_distances_double_backward"
)
tested_through("cosine_similarity", "_unit_vectors")
