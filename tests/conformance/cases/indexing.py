"""Gather and scatter, tril and triu, and nonzero."""

import torch

from .. import ERROR, EXACT, SUMMED, call, case, constant, differs, plain, tested_through

INDICES = (torch.int32, torch.int64)
LARGE = {"dtypes": (torch.int32, torch.bfloat16, torch.float32), "samples": 0.1}


def size_along(x, dim):
    """Also for a dimension that is out of range, which makes the call an error anyway."""
    return x.shape[dim % x.dim()] if x.dim() else 1


def spoiled(s, index, size):
    """Rarely with an index out of range, or with a dtype that an index cannot have."""
    if index.numel() and s.flip(0.05):
        index = index.contiguous()
        index.view(-1)[s.randrange(index.numel())] = s.choice((-1, size, 2**31 - 1))
    return index.to(torch.int16) if s.flip(0.02) else index


def indices(s, shape, indexed, dim=0):
    """CUDA checks an index only as it moves an element, so an empty tensor gets no bad index."""
    size = size_along(indexed, dim)
    index = s.tensor(shape, s.choice((torch.int64, torch.int64, torch.int32)), high=size)
    return spoiled(s, index, size) if indexed.numel() else index


def shape_within(s, x, dim):
    """The shape of an index for x, or rarely any shape."""
    shape = [n if s.flip(0.7) else s.randint(min(n, 1), n) for n in x.shape]
    if shape:
        shape[dim % len(shape)] = s.size()
    return s.rarely(s.shape(most=2), shape, 0.06)


def source_around(s, index):
    shape = [n + s.rarely(1, 0, 0.08) for n in index.shape]
    return s.tensor(s.rarely(s.shape(), shape, 0.03), s.rarely(s.any_dtype(), s.dtype, 0.04))


@case("gather", accuracy=EXACT, second=True)
def elements(s):
    x = s.tensor()
    dim = s.dim(x)
    return call(x, dim, indices(s, shape_within(s, x, dim), x, dim))


@case("scatter.src", accuracy=EXACT, second=True)
def distinct_elements(s):
    x = s.tensor()
    dim = s.dim(x)
    shape, size = shape_within(s, x, dim), size_along(x, dim)
    if not shape or size == 0:
        index = indices(s, shape, x, dim)
    else:
        at = dim % len(shape)
        keys = s.arrays.random([size if d == at else n for d, n in enumerate(shape)])
        index = torch.from_numpy(keys.argsort(at)).narrow(at, 0, min(shape[at], size))
        index = spoiled(s, s.arrange(index, "writable"), size)
    return call(x, dim, index, source_around(s, index))


@case("scatter_add", accuracy=SUMMED, second=True)
def repeated_elements(s):
    x = s.tensor()
    dim = s.dim(x)
    index = indices(s, shape_within(s, x, dim), x, dim)
    return call(x, dim, index, source_around(s, index))


@case("scatter.value", accuracy=EXACT, second=True)
def one_value(s):
    x = s.tensor()
    dim = s.dim(x)
    return call(x, dim, indices(s, shape_within(s, x, dim), x, dim), s.scalar())


REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")


@case("scatter_reduce.two", accuracy=SUMMED, samples=2)
def reduced_elements(s):
    x = s.tensor()
    dim = s.dim(x)
    index = indices(s, shape_within(s, x, dim), x, dim)
    reduce = s.rarely(s.choice(("max", "min", "add")), s.choice(REDUCTIONS), 0.06)
    return call(x, dim, index, source_around(s, index), reduce, **s.some(include_self=s.flip(0.3)))


@case("scatter_reduce.two", accuracy=SUMMED, second=True, dtypes=(torch.float64,), samples=2)
def reduced_twice(s):
    """Without zeros, at which PyTorch has no second derivative of a product."""
    x, dim = s.tensor(s.shape(2, 2, empty=False), low=0.5, high=2), s.randrange(2)
    index = s.tensor(x.shape, torch.int64, high=x.shape[dim])
    src = s.tensor(x.shape, low=0.5, high=2)
    return call(x, dim, index, src, s.choice(REDUCTIONS), include_self=s.flip())


@case("scatter_reduce.two", accuracy=SUMMED, **LARGE | {"samples": 0.25})
def many_reduced(s):
    """Rows or single elements, into a tensor that is smaller or far larger than src."""
    x = s.tensor([s.choice((3, 3000)), 37], finite=True)
    index = s.tensor([600, s.choice((1, 37))], torch.int64, high=3).expand(600, 37)
    reduce = s.choice(("sum", "mean", "amax", "amin"))
    return call(x, 0, index, s.tensor(index.shape, finite=True), reduce, include_self=s.flip())


def vector_for(s, x, dim):
    shape = s.choice(([], [1], [1], [2])) if x.dim() == 0 else s.shape(1, 1)
    return indices(s, s.rarely(s.shape(most=2), shape, 0.08), x, dim)


@case("index_select", accuracy=EXACT, second=True)
def slices(s):
    x = s.tensor()
    dim = s.dim(x)
    return call(x, dim, vector_for(s, x, dim))


@case("index_add", accuracy=SUMMED, second=True)
def added_slices(s):
    x = s.tensor()
    dim = s.dim(x)
    index = vector_for(s, x, dim)
    shape = [index.numel() if d == dim % x.dim() else n for d, n in enumerate(x.shape)]
    source = s.tensor(s.rarely(s.shape(), shape, 0.04), s.rarely(s.any_dtype(), s.dtype, 0.04))
    alpha = s.choice((2, -1, 3, 0.5, -2.25) if s.dtype.is_floating_point else (0, 2, -1, 3))
    return call(x, dim, index, source, **s.some(alpha=alpha))


@case("index_copy", accuracy=EXACT, second=True)
def copied_slices(s):
    x = s.tensor()
    dim = s.dim(x)
    size = size_along(x, dim)
    index = torch.tensor(s.sample(range(size), s.randint(0, size)), dtype=torch.int64)
    index = s.arrange(index[0] if len(index) == 1 and s.flip() else index, "writable")
    shape = [index.numel() if d == dim % x.dim() else n for d, n in enumerate(x.shape)]
    source = s.tensor(s.rarely(s.shape(), shape, 0.04), s.rarely(s.any_dtype(), s.dtype, 0.04))
    return call(x, dim, spoiled(s, index, size) if x.numel() else index, source)


@case("embedding", accuracy=EXACT)
def rows(s):
    weight = s.tensor(s.rarely(s.shape(), s.shape(2, 2), 0.04))
    options = s.some(padding_idx=s.randint(-1, 3), scale_grad_by_freq=s.flip())
    return call(weight, indices(s, s.shape(most=3), weight), **options)


@case("embedding", accuracy=EXACT, dtypes=(torch.float32,), second=True)
def rows_twice(s):
    """PyTorch's second derivative leaves scale_grad_by_freq out."""
    weight = s.tensor(s.shape(2, 2, empty=False))
    return call(weight, indices(s, s.shape(most=3), weight), s.randint(-1, len(weight) - 1))


@case("embedding_dense_backward", accuracy=SUMMED, second=True)
def summed_rows(s):
    count, shape = s.size(empty=False), s.shape(most=3)
    index = s.tensor(shape, s.choice((torch.int64, torch.int32)), high=count)
    grad = s.tensor([*shape, s.size()])
    scales = s.dtype.is_floating_point and s.flip()
    # PyTorch leaves scale_grad_by_freq out of this operator's gradient.
    return call(constant(grad) if scales else grad, index, count, s.randint(-1, count - 1), scales)


@case("index_select", "index_add", accuracy=SUMMED, **LARGE)
def many_slices(s):
    x = s.tensor([s.randint(200, 300), s.randint(200, 300)], finite=True)
    dim = s.randrange(2)
    index = s.tensor([x.shape[dim]], torch.int64, high=x.shape[dim])
    sources = [s.tensor(x.shape, finite=True)] if s.operator == "index_add" else []
    return call(x, dim, index, *sources)


@case("tril", "triu", accuracy=EXACT, second=True)
def triangles(s):
    x = s.tensor(s.rarely(s.shape(most=1), s.shape(2), 0.05))
    return call(x, **s.some(diagonal=s.rarely(s.choice((-200, 200)), s.randint(-4, 4))))


@case("nonzero")
def positions(s):
    return call(s.tensor(extreme=s.flip()))


@case("nonzero", **LARGE)
def many_positions(s):
    x = s.tensor([s.randint(30, 50), 7, s.randint(200, 300)])
    return call(x * (s.tensor(x.shape, torch.float32, high=1) < s.choice((0.001, 0.5))))


def reduce_used_terms(c):
    """PyTorch's scatter_reduce, after hiding from it the elements that take no part."""
    index, x, src = c.index.long(), c.self, c.src
    if index.numel() and index.dim() == src.dim():
        src = src[tuple(map(slice, index.shape))]
    if x.is_floating_point() and not c.include_self:
        x = x.scatter(c.dim, index, 12345)
    return plain(c, self=x, index=index, src=src)


tested_through("gather", "_gather_backward")
tested_through("index_select", "index_select_backward")
tested_through("embedding", "embedding_backward")
tested_through("scatter_add", "_scatter_backward")
tested_through("scatter_reduce.two", "_scatter_reduce_backward")

differs(
    "an index out of range is an error even where self has no elements",
    "index_add",
    when=lambda c: c.index.numel() and size_along(c.self, c.dim) == 0,
    ours=ERROR,
    example=call(torch.ones(0, 2), 0, torch.tensor([5]), torch.ones(1, 2)),
)
differs(
    "a fraction as alpha of an integer index_add is an error",
    "index_add",
    when=lambda c: not c.self.is_floating_point() and c.alpha % 1,
    ours=ERROR,
    example=call(torch.tensor([1]), 0, torch.tensor([0]), torch.tensor([2]), alpha=2.5),
)
differs(
    "with alpha 0, index_add does not read source",
    "index_add",
    when=lambda c: c.alpha == 0 and c.source.is_floating_point(),
    ours=lambda c: c.self.index_add(c.dim, c.index, c.source.nan_to_num(0, 0, 0), alpha=0),
    example=call(torch.ones(1), 0, torch.tensor([0]), torch.tensor([torch.nan]), alpha=0),
)
differs(
    "an index out of range is an error in embedding_dense_backward",
    "embedding_dense_backward",
    when=lambda c: ((c.indices < 0) | (c.indices >= c.num_weights)).any(),
    ours=ERROR,
    example=call(torch.ones(1, 2), torch.tensor([5]), 2, -1, False),
    unsafe=True,
)
differs(
    "a batch of triangles follows the strides of out, which PyTorch misreads and overruns",
    "tril",
    "triu",
    when=lambda c: hasattr(c, "out") and c.out.dim() > 3,
    ours=lambda c: getattr(c.self, c.operator)(c.diagonal),
    variant="tril.out",
    example=call(torch.ones(2, 2, 3, 3), out=torch.ones(2, 2, 3, 3).transpose(0, 1)),
    unsafe=True,
)
differs(
    "an element that takes no part in scatter_reduce gets no gradient, and no share in a tie",
    "scatter_reduce.two",
    when=lambda c: (
        c.index.dtype in INDICES and (not c.include_self or c.src.shape != c.index.shape)
    ),
    ours=reduce_used_terms,
    example=call(torch.ones(1), 0, torch.tensor([0]), torch.ones(1), "amax", include_self=False),
)
differs(
    "an expanded int32 index is read as int32, which PyTorch's gather does not do",
    "gather",
    "scatter_add",
    "scatter_reduce.two",
    when=lambda c: c.index.dtype == torch.int32 and 0 in c.index.stride(),
    ours=lambda c: plain(c, index=c.index.long()),
    example=call(torch.arange(10.0).view(5, 2), 0, torch.tensor([[3], [1]]).int().expand(2, 2)),
    unsafe=True,
)
