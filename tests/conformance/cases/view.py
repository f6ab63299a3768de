"""Views. The harness compares where each lies in its argument's memory, and its strides."""

import itertools
import math

import torch

from .. import ERROR, EXACT, call, case, differs, tested_through


def view(*operators, **options):
    """The dtype matters little here, so each gets few samples."""
    return case(*operators, **{"accuracy": EXACT, "second": True, "samples": 0.75} | options)


def index(s, size):
    """From either end, and at times out of range."""
    return s.randint(-size - 1, size)


def size_at(tensor, dim):
    return tensor.shape[dim] if -tensor.dim() <= dim < tensor.dim() else 1


@view("alias")
@view("detach", second=False)
def whole(s):
    return call(s.tensor())


@view("t")
def matrix(s):
    return call(s.tensor(s.shape(0, s.rarely(3, 2))))


@view("view", "reshape", samples=2)
def regrouped(s):
    x = s.tensor()
    factors = [part for n in x.shape for part in ([2, n // 2] if n % 2 == 0 and s.flip() else [n])]
    if s.flip(0.2):
        s.shuffle(factors)
    sizes = []
    for factor in factors:
        sizes += [sizes.pop() * factor] if sizes and s.flip() else [factor]
    if s.flip(0.3):
        sizes.insert(s.randint(0, len(sizes)), 1)
    for _ in range(s.choice((0, 0, 1, 1, s.rarely(2, 1))) if sizes else 0):
        sizes[s.randrange(len(sizes))] = s.rarely(s.choice((-2, 3)), -1, 0.1)
    return call(x, sizes[:8])


@view("flatten.using_ints")
def flatten(s):
    x = s.tensor()
    return call(x, **s.some(start_dim=s.dim(x), end_dim=s.dim(x)))


@view("transpose.int")
def two_dims(s):
    x = s.tensor()
    return call(x, s.dim(x), s.dim(x))


@view("permute")
def permute(s):
    x = s.tensor()
    order = [dim - x.dim() * s.flip() for dim in s.sample(range(x.dim()), x.dim())]
    return call(x, s.rarely(s.dims(x), order))


@view("expand")
def expand(s):
    shape = s.shape()
    x = s.tensor(s.rarely(s.shape(), s.broadcastable(shape)))
    return call(x, [s.rarely(-1, size) for size in shape])


@view("squeeze.dim", "squeeze.dims")
def squeeze(s):
    x = s.tensor([s.choice((1, size)) for size in s.shape()])
    return call(x, s.dim(x) if s.operator == "squeeze.dim" else s.dims(x))


@view("unsqueeze")
def unsqueeze(s):
    x = s.tensor()
    return call(x, s.dim(x, extra=1))


@view("select.int")
def select(s):
    x = s.tensor()
    dim = s.dim(x)
    return call(x, dim, index(s, size_at(x, dim)))


@view("slice.Tensor", samples=2)
def sliced(s):
    x = s.tensor()
    dim = s.dim(x)
    far = s.choice((2**63 - 1, -(2**63), None))
    start, end = (s.rarely(far, index(s, size_at(x, dim) + 1)) for _ in range(2))
    return call(x, dim, **s.some(start=start, end=end, step=s.choice((1, 2, 3, s.randint(-1, 9)))))


@view("narrow", samples=2)
def narrow(s):
    x = s.tensor()
    dim = s.dim(x)
    size = size_at(x, dim)
    return call(x, dim, index(s, size), s.rarely(-1, s.randint(0, (size + 1) // 2), 0.05))


@view("split.Tensor")
def split(s):
    x = s.tensor()
    dim = s.dim(x)
    size = size_at(x, dim)
    return call(x, s.rarely(s.randint(-1, 0), s.randint(size // 6 + 1, size + 1)), dim)


@view("split_with_sizes")
def split_with_sizes(s):
    x = s.tensor()
    dim = s.dim(x)
    size = size_at(x, dim)
    cuts = [0, *sorted(s.randint(0, size) for _ in range(s.randint(0, 3))), size]
    sizes = [end - start for start, end in itertools.pairwise(cuts)]
    return call(x, sizes + s.rarely(s.choice(([1], [-1, 1])), []), dim)


@view("diagonal", samples=2)
def diagonal(s):
    x = s.tensor(s.shape(s.rarely(0, 2)))
    return call(x, **s.some(offset=s.randint(-4, 4), dim1=s.dim(x), dim2=s.dim(x)))


@view("as_strided", samples=2)
def as_strided(s):
    """Over a tensor that is all of its storage, since DLPack says nothing of the rest."""
    shape = [n + 3 for n in s.shape(1, 2)]
    x = s.tensor(shape, layout=s.choice(("contiguous", "transposed")))
    sizes = [s.size() for _ in range(s.randint(0, 3))]
    strides = [s.rarely(-1, s.choice((0, 1, 1, 2, 3, 5)), 0.02) for _ in sizes]
    offset = s.rarely(s.choice((-1, math.prod(shape))), s.randint(0, 3), 0.1)
    return call(x, sizes, strides + s.rarely([1], [], 0.04), **s.some(storage_offset=offset))


differs(
    "-1 is no size for a new dimension, even of an empty result",
    "expand",
    when=lambda c: c.self.dim() == 0 and -1 in c.size,
    ours=ERROR,
    example=call(torch.tensor(1), [0, -1]),
)

tested_through("as_strided", "_as_strided_backward")
tested_through("diagonal", "diagonal_backward")
tested_through("select.int", "select_backward")
tested_through("slice.Tensor", "_slice_backward")
tested_through("permute", "_permute_backward")
