"""Copies, fills and conversions."""

import torch

from .. import ERROR, EXACT, call, case, constant, differs, plain
from ..common import factory, memory_format, overlapping, value


def copying(*operators, **options):
    return case(*operators, **{"accuracy": EXACT, "second": True, "signed_zeros": True} | options)


def convertible(s, dtype, shape=None):
    """What a float becomes in an integer dtype that cannot hold it depends on the processor."""
    if s.dtype.is_floating_point and not dtype.is_floating_point and dtype != torch.bool:
        return s.tensor(shape, low=0 if dtype == torch.uint8 else -100, high=100)
    return s.tensor(shape, extreme=s.flip())


@copying("clone", "contiguous", strides=True)
def same_dtype(s):
    return call(s.tensor(), **memory_format(s))


@copying("clone", "contiguous", strides=True, samples=0.5)
def images(s):
    return call(
        s.tensor(s.shape(4, 5), layout=s.choice((None, "channels_last"))), **memory_format(s)
    )


@copying("_to_copy", "to.dtype", "to.dtype_layout", strides=True, samples=3)
def converted(s):
    dtype = s.any_dtype()
    options = s.some(copy=s.flip()) if s.operator == "to.dtype" else s.some(layout=torch.strided)
    return call(convertible(s, dtype), dtype=dtype, **options, **memory_format(s))


@copying("to.device", strides=True, reference=lambda c: plain(c, device=torch.device("cpu")))
@copying("to.other", "type_as", strides=True)
def converted_as(s):
    dtype = s.other_dtype()
    x, options = convertible(s, dtype), s.some(copy=s.flip()) | memory_format(s)
    if s.operator == "to.device":
        return call(x, torch.device(s.device), dtype, **options)
    return call(x, s.tensor(dtype=dtype), **options if s.operator == "to.other" else {})


@copying("lift_fresh", "lift_fresh_copy", strides=True, samples=0.5)
def lifted(s):
    return call(s.tensor())


@copying("copy_", samples=3)
@copying("copy")
def copy_(s):
    target = s.tensor(dtype=s.any_dtype(), layout=s.rarely("expanded", "writable", 0.05))
    shape = s.rarely(s.shape(), s.broadcastable(target.shape), 0.1)
    return call(target, convertible(s, target.dtype, shape))


@case("_local_scalar_dense", "item", accuracy=EXACT)
def item(s):
    return call(s.tensor([1] * s.randint(0, 3), extreme=True))


@copying("cat", "stack", samples=2)
def joined(s):
    first = s.tensor()
    dim = s.dim(first, extra=s.operator == "stack")

    def another():
        shape = list(first.shape)
        if s.operator == "cat" and -len(shape) <= dim < len(shape):
            shape[dim] = s.size()
        return s.tensor(s.rarely(s.choice(([0], s.shape())), shape, 0.08), s.other_dtype())

    tensors = [first, *(another() for _ in range(s.randint(0, 3)))]
    s.shuffle(tensors)
    return call(s.rarely([], tensors, 0.02), dim)


@copying("flip")
def flip(s):
    x = s.tensor()
    return call(x, s.dims(x))


@copying("repeat", "tile")
def repeat(s):
    x = s.tensor(s.shape(0, 3))
    count = x.dim() + s.choice((0, 0, 1, 2, -1))
    return call(x, [s.rarely(s.randint(-1, 0), s.randint(1, 3), 0.05) for _ in range(count)])


@copying("constant_pad_nd", samples=2)
def pad(s):
    x = s.tensor()
    count = 2 * s.randint(0, x.dim()) + s.rarely(s.randint(1, 2), 0, 0.08)
    return call(x, [s.randint(-2, 3) for _ in range(count)], **s.some(value=s.scalar()))


@factory("fill_.Scalar", samples=2)
@factory("fill.Scalar", samples=1)
def fill_(s):
    return call(s.tensor(), value(s))


@factory("zero_", "zero")
def zero_(s):
    return call(s.tensor())


differs(
    "a negative count is an error, even of an empty dimension",
    *("repeat", "tile"),
    when=lambda c: min(c.repeats if c.operator == "repeat" else c.dims, default=0) < 0,
    ours=ERROR,
    example=call(torch.ones(0), [-1]),
)

case("copy_", accuracy=EXACT, samples=0.5)(overlapping)


def writes_over_an_input(c):
    source = c.src if c.operator == "copy_" else c.other
    return c.self.untyped_storage()._cdata == source.untyped_storage()._cdata


SQUARE = torch.arange(4.0).view(2, 2)

differs(
    "an output that overlaps an input gets the out-of-place result",
    *("add_.Tensor", "copy_"),
    when=writes_over_an_input,
    ours=plain,
    example=call(constant(SQUARE), constant(SQUARE.t())),
)

differs(
    "an output that may overlap itself is an error",
    "copy_",
    when=lambda c: c.self.shape == (2, 2) and c.self.stride() == (1, 1),
    ours=ERROR,
    example=call(SQUARE.as_strided([2, 2], [1, 1]), torch.ones(2, 2)),
)
