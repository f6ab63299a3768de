"""Copies that put elements in other places."""

import math

import torch

from .. import ERROR, call, differs, plain, tested_through
from ..common import image_layout
from .copy import copying
from .view import index, size_at


@copying("cat", strides=True, samples=0.5)
def images(s):
    shape = s.shape(4, 5, empty=False)
    layouts = [s.rarely(image_layout(s), "channels_last", 0.3) for _ in range(s.randint(1, 3))]
    return call([s.tensor(shape, layout=each) for each in layouts], s.randrange(4))


@copying("hstack", "vstack")
def stacked(s):
    shape = s.shape(0, 3)
    along = 0 if s.operator == "vstack" or len(shape) < 2 else 1

    def another():
        sizes = [s.size() if d == along and s.flip() else n for d, n in enumerate(shape)]
        return s.tensor(s.rarely(s.shape(0, 2), sizes), s.other_dtype())

    return call([another() for _ in range(s.rarely(0, s.randint(1, 3), 0.03))])


@copying("roll", samples=2)
def rolled(s):
    x = s.tensor()
    dims = [s.dim(x) for _ in range(s.randint(0, 3))]
    count = s.rarely(s.randint(0, 2), max(len(dims), 1), 0.1)
    return call(x, [s.randint(-9, 9) for _ in range(count)], dims)


@copying("repeat_interleave.self_int")
def interleaved(s):
    x, repeats = s.tensor(), s.rarely(-1, s.randint(0, 3), 0.05)
    dim = s.choice((None, s.dim(x), s.dim(x)))
    size = repeats * (x.numel() if dim is None else size_at(x, dim)) + s.flip(0.1)
    return call(x, repeats, dim, **s.some(output_size=size))


@copying("pixel_shuffle", "pixel_unshuffle", strides=True)
def pixels(s):
    r, (c, h, w) = s.randint(1, 3), (s.size(empty=False) for _ in range(3))
    image = [c * r * r, h, w] if s.operator == "pixel_shuffle" else [c, h * r, w * r]
    batch = [s.size() for _ in range(s.choice((0, 1, 1, 1, 2)))]
    shape = s.rarely(s.shape(empty=False), batch + image, 0.1)
    layout = image_layout(s) if len(shape) == 4 else s.choice(("contiguous", "sliced"))
    return call(s.tensor(shape, layout=layout), s.rarely(0, r, 0.05))


@copying("channel_shuffle", strides=True)
def channels(s):
    groups = s.randint(1, 4)
    shape = [s.size(), groups * s.size(), *(s.size() for _ in range(s.choice((0, 1, 2, 2, 3))))]
    return call(s.tensor(shape, layout=image_layout(s)), s.rarely(s.randint(0, 3), groups))


@copying("diag_embed")
def embedded(s):
    x = s.tensor(s.shape(s.rarely(0, 1), 3))
    return call(x, **s.some(offset=s.randint(-3, 3), dim1=s.dim(x, 1), dim2=s.dim(x, 1)))


@copying("diag")
def diag(s):
    return call(s.tensor(s.rarely(s.shape(), s.shape(1, 2))), **s.some(diagonal=s.randint(-4, 4)))


def scattered(s, x, view, *arguments):
    """A call whose src mostly has the shape of that view of x."""
    try:
        shape = view(x, *arguments).shape
    except (RuntimeError, IndexError):
        shape = s.shape()
    dtype = s.rarely(torch.int16, s.dtype)
    return call(x, s.tensor(s.rarely(s.broadcastable(shape), shape), dtype), *arguments)


@copying("select_scatter")
def into_a_selection(s):
    x = s.tensor()
    dim = s.dim(x)
    return scattered(s, x, torch.select, dim, index(s, size_at(x, dim)))


@copying("slice_scatter")
def into_a_slice(s):
    x = s.tensor()
    dim = s.dim(x)
    start, end = (s.rarely(None, index(s, size_at(x, dim) + 1), 0.4) for _ in range(2))
    return scattered(s, x, torch.ops.aten.slice, dim, start, end, s.choice((1, 1, 2, 3, 0)))


@copying("diagonal_scatter")
def into_a_diagonal(s):
    x = s.tensor(s.shape(s.rarely(0, 2)))
    dims = s.sample(range(x.dim()), 2) if x.dim() > 1 and s.flip(0.8) else (s.dim(x), s.dim(x))
    return scattered(s, x, torch.diagonal, s.randint(-3, 3), *dims)


@copying("as_strided_scatter", strides=True)
def into_any_view(s):
    """Of a tensor that is all of its storage, since DLPack says nothing of the rest."""
    shape = [n + 4 for n in s.shape(1, 2)]
    x = s.tensor(shape, layout=s.choice(("contiguous", "transposed")))
    sizes = [s.size() for _ in range(s.randint(0, 2))]
    strides = list(s.tensor(sizes, layout="writable").stride())
    offset = s.rarely(math.prod(shape), s.choice((None, 0, 1, 3)), 0.05)
    return scattered(s, x, torch.as_strided, sizes, strides, offset)


@copying("column_stack", samples=0.5)
def side_by_side(s):
    shape = s.shape(0, 4)
    count = s.rarely(0, s.randint(1, 3), 0.03)
    return call([s.tensor(s.rarely(s.shape(), shape), s.other_dtype()) for _ in range(count)])


@copying("block_diag", samples=0.5)
def blocks(s):
    count = s.randint(1, 3)
    return call([s.tensor(s.shape(0, s.rarely(3, 2)), s.other_dtype()) for _ in range(count)])


@copying("cartesian_prod", samples=0.5)
def combinations(s):
    shapes = [s.rarely(s.shape(0, 2), [s.size()], 0.05) for _ in range(s.randint(1, 3))]
    return call([s.tensor(each, s.rarely(s.any_dtype(), s.dtype, 0.05)) for each in shapes])


@copying("pad_sequence", samples=0.5)
def sequences(s):
    inner, side = s.shape(0, 2), s.rarely("both", s.choice(("left", "right")), 0.1)
    tensors = [s.tensor([s.size(), *inner]) for _ in range(s.rarely(0, s.randint(1, 3), 0.03))]
    return call(tensors, **s.some(batch_first=s.flip(), padding_value=2.0, padding_side=side))


@copying("fliplr", "flipud", samples=0.5)
def mirrored(s):
    return call(s.tensor())


@copying("rot90")
def turned(s):
    x = s.tensor(s.shape(s.rarely(0, 2)))
    dims = s.rarely(s.dims(x), s.sample(range(max(x.dim(), 2)), 2))
    return call(x, s.randint(-5, 5), **s.some(dims=dims))


@copying("fill_diagonal_")
def filled_diagonal(s):
    shape = s.choice((s.shape(), s.shape(2, 2), [s.size()] * 3, [s.randint(3, 12), s.size()]))
    wrap = s.flip()
    x = s.tensor(shape, layout="contiguous" if wrap else "writable")
    return call(x, s.randint(0, 5), wrap)


def written_through_a_view(c):
    plain(c)
    result = c.self.clone()
    result.as_strided(c.size, c.stride, c.storage_offset).copy_(c.src)
    return result


differs(
    "the gradients of as_strided_scatter follow the strides of self, and not those of the gradient",
    "as_strided_scatter",
    when=lambda c: "out" not in c.given,
    ours=written_through_a_view,
    example=call(torch.ones(2, 3).t(), torch.ones(2), [2], [1]),
)
differs(
    "a dimension that is out of range is an error, even in an empty tensor",
    "roll",
    when=lambda c: (
        c.self.numel() == 0 and any(not -c.self.dim() <= d < c.self.dim() for d in c.dims)
    ),
    ours=ERROR,
    example=call(torch.ones(0), [1], [2]),
)


def unshuffled_empty_batch(c):
    plain(c)
    (*batch, channels, height, width), r = c.self.shape, c.downscale_factor
    return c.self.reshape(*batch, channels * r * r, height // r, width // r)


differs(
    "an empty batch of images changes shape in pixel_unshuffle, as any other does",
    "pixel_unshuffle",
    when=lambda c: c.self.numel() == 0,
    ours=unshuffled_empty_batch,
    example=call(torch.ones(0, 1, 2, 2), 2),
)

tested_through("roll", "_roll_backward")
tested_through("pixel_shuffle", "_empty_images")
tested_through("slice_scatter", "_replace_part")

differs(
    "in block_diag, a tensor without dimensions promotes as any other does",
    "block_diag",
    when=lambda c: any(each.dim() == 0 for each in c.tensors),
    ours=lambda c: plain(c, tensors=[torch.atleast_1d(each) for each in c.tensors]),
    example=call([torch.ones(2), torch.tensor(1.0, dtype=torch.float64)]),
)
