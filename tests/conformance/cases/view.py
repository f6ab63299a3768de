"""Views. The harness compares where each lies in its argument's memory, and its strides."""

import itertools
import math

import torch

from .. import DTYPES, ERROR, EXACT, call, case, differs, tested_through
from ..common import image_layout, memory_format


def view(*operators, **options):
    """The dtype matters little here, so each gets few samples."""
    return case(*operators, **{"accuracy": EXACT, "second": True, "samples": 0.75} | options)


def index(s, size):
    """From either end, and at times out of range."""
    return s.randint(-size - 1, size)


def size_at(tensor, dim):
    return tensor.shape[dim] if -tensor.dim() <= dim < tensor.dim() else 1


@view("alias", "numpy_T", "mT")
@view("detach", second=False)
def whole(s):
    return call(s.tensor())


@view("t")
def matrix(s):
    return call(s.tensor(s.shape(0, s.rarely(3, 2))))


def regrouping(s, x):
    """Another shape for the elements of x."""
    factors = [part for n in x.shape for part in ([2, n // 2] if n % 2 == 0 and s.flip() else [n])]
    if s.flip(0.2):
        s.shuffle(factors)
    sizes = []
    for factor in factors:
        sizes += [sizes.pop() * factor] if sizes and s.flip() else [factor]
    if s.flip(0.3):
        sizes.insert(s.randint(0, len(sizes)), 1)
    return sizes[:8]


@view("view_as", "reshape_as")
def regrouped_as(s):
    x = s.tensor()
    return call(x, s.tensor(s.rarely(s.shape(), regrouping(s, x)), s.any_dtype()))


@view("view", "reshape", samples=2)
def regrouped(s):
    x = s.tensor()
    sizes = regrouping(s, x)
    for _ in range(s.choice((0, 0, 1, 1, s.rarely(2, 1))) if sizes else 0):
        sizes[s.randrange(len(sizes))] = s.rarely(s.choice((-2, 3)), -1, 0.1)
    return call(x, sizes)


@view("flatten.using_ints")
def flatten(s):
    x = s.tensor()
    return call(x, **s.some(start_dim=s.dim(x), end_dim=s.dim(x)))


@view("transpose.int", "swapaxes", "movedim.int")
def two_dims(s):
    x = s.tensor()
    return call(x, s.dim(x), s.dim(x))


@view("permute")
def permute(s):
    x = s.tensor()
    order = [dim - x.dim() * s.flip() for dim in s.sample(range(x.dim()), x.dim())]
    return call(x, s.rarely(s.dims(x), order))


@view("expand", "broadcast_to")
def expand(s):
    shape = s.shape()
    x = s.tensor(s.rarely(s.shape(), s.broadcastable(shape)))
    return call(x, [s.rarely(-1, size) for size in shape])


@view("squeeze", "squeeze.dim", "squeeze.dims")
def squeeze(s):
    x = s.tensor([s.choice((1, size)) for size in s.shape()])
    if s.operator == "squeeze":
        return call(x)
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


@view("unflatten.int", samples=2)
def unflatten(s):
    shape, factors = s.shape(0, 2), [s.size() for _ in range(s.rarely(0, s.randint(1, 3), 0.04))]
    dim = s.randint(0, len(shape))
    x = s.tensor(s.rarely(shape, [*shape[:dim], math.prod(factors), *shape[dim:]], 0.1))
    return call(x, dim - x.dim() * s.flip(), [s.rarely(-1, n, 0.2) for n in factors])


@view("movedim.intlist", samples=2)
def moved(s):
    x = s.tensor()
    source, count = s.dims(x), max(x.dim(), 1)
    places = [d - count * s.flip() for d in s.sample(range(count), min(len(source), count))]
    return call(x, source, s.rarely(s.dims(x), places))


@view("expand_as")
def expand_as(s):
    other = s.tensor(dtype=s.any_dtype())
    return call(s.tensor(s.rarely(s.shape(), s.broadcastable(other.shape))), other)


@view("broadcast_tensors")
def broadcast(s):
    shape = s.shape()
    shapes = [s.rarely(s.shape(), s.broadcastable(shape), 0.05) for _ in range(s.randint(1, 4))]
    return call([s.tensor(each, s.other_dtype()) for each in shapes])


@view("meshgrid", "meshgrid.indexing")
def meshgrid(s):
    shapes = [
        s.rarely(s.shape(0, 2), [s.size()]) for _ in range(s.rarely(0, s.randint(1, 4), 0.04))
    ]
    vectors = [s.tensor(each, s.rarely(s.any_dtype(), s.dtype, 0.04)) for each in shapes]
    if s.operator == "meshgrid":
        return call(vectors)
    return call(vectors, indexing=s.rarely("ji", s.choice(("ij", "xy")), 0.05))


@view("unbind.int")
def unbind(s):
    x = s.tensor()
    return call(x, **s.some(dim=s.dim(x)))


@view("chunk", "tensor_split.sections")
def sections(s):
    x = s.tensor()
    return call(x, s.rarely(s.randint(-1, 0), s.randint(1, 6), 0.05), s.dim(x))


@view("tensor_split.indices")
def at_indices(s):
    x = s.tensor()
    dim = s.dim(x)
    size = size_at(x, dim)
    ordered = sorted(s.randint(0, size + 1) for _ in range(s.randint(0, 3)))
    return call(x, ordered if s.flip() else [index(s, size) for _ in ordered], dim)


@view("unfold", samples=2)
def windows(s):
    x = s.tensor()
    dim = s.dim(x)
    size = s.rarely(s.choice((-1, 200)), s.randint(0, size_at(x, dim)), 0.05)
    return call(x, dim, size, s.rarely(0, s.choice((1, 1, 2, 3, 9)), 0.05))


@view("view.dtype", samples=2, second=False)
def reinterpreted(s):
    """No bool is viewed in bytes that are not 0 or 1."""
    dtype = s.choice([each for each in DTYPES if each != torch.bool or s.dtype == each])
    shape = s.rarely(s.shape(empty=False), [*s.shape(0, 2, empty=False), 8 * s.randint(1, 2)], 0.3)
    return call(s.tensor(shape, layout=s.choice(("contiguous", None))), dtype)


@view("resize_", "resize", second=False, strides=True, gradients=False)
def resized(s):
    """No larger, since the memory is PyTorch's. tests/ops/view/resize.c makes tensors grow."""
    x = s.tensor(s.shape(1, 4, empty=False), layout=s.choice(("contiguous", "transposed")))
    size = [s.randint(0, n) if s.flip(0.3) else n for n in regrouping(s, x)]
    return call(x, s.rarely([*size, -1], s.rarely(x.shape, size), 0.05), **memory_format(s))


@view("sym_size.int", "sym_stride.int", second=False)
def along_a_dim(s):
    x = s.tensor(s.shape(empty=s.operator == "sym_size.int"))
    return call(x, s.dim(x))


@view("sym_numel", second=False)
def counted(s):
    return call(s.tensor())


@view("sym_storage_offset", second=False)
def offset(s):
    """A tensor from DLPack starts its own storage. tests/ops/view/resize.c has other offsets."""
    return call(s.tensor(layout=s.choice(("contiguous", "transposed"))))


@view("sym_is_contiguous", second=False, samples=2)
def in_format(s):
    x = s.tensor(s.shape(s.choice((0, 4)), 5), layout=image_layout(s))
    formats = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
    return call(x, **s.some(memory_format=s.choice(formats)))


@view("ravel", "atleast_1d", "atleast_2d", "atleast_3d", samples=0.5)
def with_other_dimensions(s):
    return call(s.tensor())


@view("_unsafe_view", samples=0.5)
def of_a_temporary(s):
    x = s.tensor()
    return call(x, regrouping(s, x))


@view("positive", samples=0.25)
def unchanged(s):
    return call(s.tensor())


differs(
    "-1 is no size for a new dimension, even of an empty result",
    *("expand", "broadcast_to"),
    when=lambda c: c.self.dim() == 0 and -1 in c.size,
    ours=ERROR,
    example=call(torch.tensor(1), [0, -1]),
)
differs(
    "a negative size is an error, even of an empty result",
    *("resize_", "resize"),
    when=lambda c: min(c.size, default=0) < 0,
    ours=ERROR,
    example=call(torch.ones(2), [1, 4, 0, -1], memory_format=torch.channels_last),
)

tested_through("as_strided", "_as_strided_backward")
tested_through("diagonal", "diagonal_backward")
tested_through("select.int", "select_backward")
tested_through("slice.Tensor", "_slice_backward")
tested_through("permute", "_permute_backward")
tested_through("unfold", "unfold_backward")
