"""index and index_put, and the operators that select by masks."""

import contextlib

import torch

from .. import EXACT, SUMMED, call, case, differs, plain, tested_through
from .indexing import LARGE, size_along


def wrapping(s, shape, size, dtype=None):
    """Indices from either end, which are rarely out of range."""
    dtype = dtype or s.choice((torch.int64, torch.int64, torch.int32))
    index = s.tensor(shape, dtype, low=-size, high=size)
    if index.numel() and s.flip(0.02):
        index = index.contiguous()
        index.view(-1)[s.randrange(index.numel())] = s.choice((size, -size - 1, 2**31 - 1))
    return index


def mask_of(s, shape):
    return s.tensor(s.rarely(s.shape(1, 2), shape, 0.03), torch.bool)


def items_for(s, x):
    """Whole dimensions, indices that mostly broadcast, and at most one mask."""
    count = s.rarely(s.randint(1, x.dim()), x.dim(), 0.4)
    kinds = [s.choice(("index", "index", None)) for _ in range(count)]
    kinds[s.randrange(count)] = s.choice(("index", "mask"))
    shape, masks = s.shape(most=2), {}
    if "mask" in kinds:
        at = kinds.index("mask")
        ndim = s.randint(1, count - at)
        mask = mask_of(s, x.shape[at : at + ndim])
        shape = [*shape[1:], int(mask.sum())]
        masks[at] = mask
        kinds[at + 1 : at + ndim] = ["covered"] * (ndim - 1)

    def item(dim, kind):
        if kind != "index":
            return masks.get(dim)
        index = wrapping(s, s.rarely([2], s.broadcastable(shape), 0.02), x.shape[dim])
        if x.numel() == 0:  # PyTorch checks an index only as it moves an element
            index = torch.zeros_like(index)
        return s.rarely(index.to(torch.int16), index, 0.01)

    items = [item(dim, kind) for dim, kind in enumerate(kinds) if kind != "covered"]
    return items + s.rarely([torch.tensor(0)] * x.dim(), [], 0.02)


def indexed(s):
    return s.tensor(s.rarely([s.randint(1, 3) for _ in range(6)], s.shape(1), 0.1))


@case("index.Tensor", accuracy=EXACT, second=True, samples=2)
def items(s):
    x = indexed(s)
    return call(x, items_for(s, x))


def positions_of(x, items):
    """Which elements of x the items select, or None if they are an error."""
    with contextlib.suppress(IndexError, RuntimeError):
        return torch.ops.aten.index(torch.arange(x.numel()).view(x.shape), items)


@case("index_put", accuracy=SUMMED, second=True, samples=2)
def put(s):
    x = indexed(s)
    items = items_for(s, x)
    positions = positions_of(x, items)
    shape = [] if positions is None else s.broadcastable(positions.shape)
    values = s.tensor(s.rarely(s.shape(), shape, 0.04), s.rarely(s.any_dtype(), s.dtype, 0.03))
    repeats = positions is not None and positions.unique().numel() < positions.numel()
    return call(x, items, values, accumulate=repeats or s.flip(0.3))


@case("index_put", accuracy=SUMMED, second=True)
def one_value_through_a_mask(s):
    x = s.tensor(s.shape(1))
    first = s.randrange(x.dim())
    mask = mask_of(s, x.shape[first : s.randint(first + 1, x.dim())])
    value = s.tensor([1] * s.randint(0, 1), s.rarely(s.any_dtype(), s.dtype, 0.1), low=0, high=9)
    return call(x, [None] * first + [mask], value, **s.some(accumulate=s.flip()))


@case("index.Tensor", "index_put", accuracy=SUMMED, **LARGE)
def many_items(s):
    """Rows or single elements, of which some repeat many times."""
    x = s.tensor(s.choice(([300, 200], [9000, 70])), finite=True)
    shape, by_rows = s.choice((([700], True), ([200, 300], False)))
    items = [
        s.tensor(shape, torch.int64, low=-2, high=s.choice((1, size)))
        for size in x.shape[: 1 if by_rows else 2]
    ]
    if s.operator == "index.Tensor":
        return call(x, items)
    return call(x, items, s.tensor(shape + [x.shape[1]] * by_rows, finite=True), True)


@case("index_fill.int_Scalar", accuracy=EXACT, second=True)
def filled_slices(s):
    x = s.tensor(s.shape(empty=False))
    dim = s.dim(x)
    dtype = s.rarely(torch.int32, torch.int64, 0.03)
    index = wrapping(s, s.shape(most=s.rarely(2, 1, 0.1)), size_along(x, dim), dtype)
    return call(x, dim, index, s.scalar())


@case("take_along_dim", accuracy=EXACT, second=True)
def broadcast_elements(s):
    shape = s.shape(empty=False)
    x = s.tensor([1 if s.flip(0.2) else n for n in shape])
    dtype = s.rarely(torch.int32, torch.int64, 0.03)
    if s.flip(0.2):
        return call(x, wrapping(s, s.shape(), x.numel(), dtype))
    dim = s.dim(x)
    sizes = [s.size() if d == dim % x.dim() else s.rarely(1, n, 0.3) for d, n in enumerate(shape)]
    sizes = s.rarely(s.shape(), sizes, 0.04)
    return call(x, wrapping(s, sizes, size_along(x, dim), dtype), dim)


def with_mask(s):
    shape = s.shape()
    mask_dtype = s.rarely(s.choice((torch.int64, torch.float32)), torch.bool, 0.03)
    sizes = s.rarely(s.shape(), s.broadcastable(shape), 0.04)
    return s.tensor(s.rarely(s.broadcastable(shape), shape, 0.3)), s.tensor(sizes, mask_dtype)


@case("masked_select", accuracy=EXACT, second=True)
def selected(s):
    return call(*with_mask(s))


@case("masked_scatter", accuracy=EXACT, second=True)
def replaced(s):
    x, mask = with_mask(s)
    count = 0
    with contextlib.suppress(RuntimeError):
        count = int(torch.broadcast_tensors(x, mask)[1].count_nonzero())
    sizes = s.rarely(s.shape(), s.choice(([count], [count + 3], [2, count])), 0.1)
    return call(x, mask, s.tensor(sizes, s.rarely(s.any_dtype(), s.dtype, 0.03)))


@case("nonzero_numpy", "where")
def columns(s):
    return call(s.tensor())


def take_wrapped(c):
    size = c.self.numel() if c.dim is None else c.self.size(c.dim)
    if ((c.indices < -size) | (c.indices >= size)).any():
        raise RuntimeError("an index is out of range")
    return plain(c, self=c.self.contiguous(), indices=(c.indices.long() % size).contiguous())


tested_through("index.Tensor", "_index_backward")
tested_through("masked_scatter", "masked_scatter_backward")

differs(
    "in take_along_dim a negative index always wraps, and no index wraps around twice",
    "take_along_dim",
    when=lambda c: (
        (c.indices < 0)
        | (c.indices >= (c.self.numel() if c.dim is None else size_along(c.self, c.dim)))
    ).any(),
    ours=take_wrapped,
    example=call(torch.arange(3.0), torch.tensor([-1])),
)
differs(
    "take_along_dim takes int32 indices, and without dim tensors of any strides",
    "take_along_dim",
    when=lambda c: (
        c.indices.dtype == torch.int32
        or (c.dim is None and not (c.self.is_contiguous() and c.indices.is_contiguous()))
    ),
    ours=take_wrapped,
    example=call(torch.arange(6.0).view(2, 3).t(), torch.tensor([1])),
)
