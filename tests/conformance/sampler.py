"""Seeded random shapes, layouts, tensors and numbers."""

import math
import random

import numpy
import torch

INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
HALVES = (torch.float16, torch.bfloat16)
FLOATS = (*HALVES, torch.float32, torch.float64)
DTYPES = (torch.bool, *INTEGERS, *FLOATS)

WRITABLE_LAYOUTS = ("contiguous", "transposed", "sliced", "misaligned")
LAYOUTS = (*WRITABLE_LAYOUTS, "expanded")

NOT_FINITE = (math.nan, math.inf, -math.inf)
KINKS = (0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 2.5, -1.5, 3.0)  # and ties, since they repeat


def constant(tensor):
    """Marks an argument whose gradient is not to be asked for."""
    tensor.is_constant = True
    return tensor


class Sampler(random.Random):
    """A random.Random, so `s.choice`, `s.randint`, `s.uniform` and `s.sample` are there too."""

    def __init__(self, seed, operator=None, dtype=torch.float32, device="cpu"):
        super().__init__(seed)
        self.operator, self.dtype, self.device = operator, dtype, device
        self.arrays = numpy.random.default_rng(self.getrandbits(64))
        # One NaN can swamp a whole result, so most samples have none in any argument.
        self.is_finite = self.flip(0.7)

    def flip(self, chance=0.5):
        return self.random() < chance

    def rarely(self, value, otherwise=None, chance=0.15):
        return value if self.flip(chance) else otherwise

    def some(self, **keywords):
        """About half of the keywords, so that defaults are tested too: `call(x, **s.some(a=1))`."""
        return {name: value for name, value in keywords.items() if self.flip()}

    def any_dtype(self):
        return self.choice(DTYPES)

    def other_dtype(self):
        """For a second operand: mostly the sample's own."""
        return self.rarely(self.any_dtype(), self.dtype, 0.3)

    def size(self, empty=True):
        if empty and self.flip(0.04):
            return 0
        return self.choice((1, 1, 2, 2, 3, 3, 4, 5, 7))

    def shape(self, least=0, most=4, empty=True):
        """With `least` to `most` dimensions. At times one is long enough for vector loops."""
        sizes = [self.size(empty) for _ in range(self.randint(least, most))]
        if sizes and self.flip(0.2):
            sizes[self.randrange(len(sizes))] = self.choice((16, 17, 33, 64, 67, 130))
        return sizes

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`: often the same."""
        if self.flip():
            return list(shape)
        return [1 if self.flip(0.3) else n for n in shape[self.randint(0, len(shape)) :]]

    def dim(self, tensor, extra=0):
        """A dimension, from either end, and rarely out of range. `extra` is 1 to insert one."""
        count = max(tensor.dim() + extra, 1)
        return self.rarely(self.choice((count, -count - 1)), self.randrange(-count, count), 0.04)

    def dims(self, tensor):
        """Any number of dimensions. Rarely one is repeated or out of range."""
        count = max(tensor.dim(), 1)
        dims = [d - count * self.flip() for d in self.sample(range(count), self.randint(0, count))]
        return dims + self.rarely([self.dim(tensor)], [], 0.06)

    def scalar(self):
        """A bool, an int or a float: mostly of the sample's kind."""
        kinds = (1, 4, 12) if self.dtype.is_floating_point else (1, 12, 3)
        (kind,) = self.choices((bool, int, float), kinds)
        if kind is bool:
            return self.flip()
        if kind is int:
            return self.randint(-4, 6)
        if not self.is_finite and self.flip(0.3):
            return self.choice(NOT_FINITE)
        return self.choice(KINKS) if self.flip() else self.uniform(-4, 4)

    def tensor(
        self,
        shape=None,
        dtype=None,
        *,
        low=None,
        high=None,
        finite=False,
        extreme=False,
        layout=None,
    ):
        """Any shape, the sample's dtype and any layout, unless they are given.

        Elements are of modest size, with ties, zeros, and in some samples NaN and infinities.
        With `low` and `high` they are uniform from one up to the other, as for indices.
        `finite` leaves NaN and infinities out. `extreme` adds the dtype's whole range.
        """
        shape = list(self.shape() if shape is None else shape)
        dtype = dtype or self.dtype
        count = math.prod(shape)
        if low is not None or high is not None:
            draw = self.arrays.uniform if dtype.is_floating_point else self.arrays.integers
            values = draw(low or 0, max(high, (low or 0) + (not dtype.is_floating_point)), count)
        elif dtype.is_floating_point:
            values = self._floats(count, dtype, finite, extreme)
        else:
            values = self._integers(count, dtype, extreme)
        return self.arrange(torch.from_numpy(values).to(dtype).reshape(shape), layout)

    def _sprinkle(self, values, others, fraction):
        places = self.arrays.random(len(values)) < fraction
        values[places] = self.arrays.choice(others, places.sum())

    def _floats(self, count, dtype, finite, extreme):
        values = self.arrays.normal(0, 2, count)
        if extreme:
            limits = torch.finfo(dtype)
            powers = self.arrays.uniform(math.log(limits.tiny), math.log(limits.max), 8)
            sizes = [*numpy.exp(powers), *self.arrays.uniform(5, 110, 8), 1e-4, limits.max]
            self._sprinkle(values, [*sizes, *(-size for size in sizes)], 0.3)
        self._sprinkle(values, KINKS, self.choice((0, 0.2, 0.6)))
        if not finite and not self.is_finite:
            self._sprinkle(values, NOT_FINITE, self.choice((0.03, 0.3)))
        return values

    def _integers(self, count, dtype, extreme):
        if dtype == torch.bool:
            return self.arrays.random(count) < self.choice((0.1, 0.5, 0.5, 0.9))
        limits = torch.iinfo(dtype)
        values = self.arrays.integers(max(limits.min, -9), 10, count)
        if extreme:
            anywhere = self.arrays.integers(limits.min, limits.max, 4)
            self._sprinkle(values, numpy.array([limits.min, limits.max, *anywhere]), 0.3)
        return values

    def arrange(self, tensor, layout=None):
        """The same elements in new memory, in one of LAYOUTS or "channels_last"; "writable" is any
        of the former but "expanded", which repeats some elements in place of others. What lies
        between them is not zero."""
        if layout in (None, "writable"):
            layout = self.choice(("contiguous", *(WRITABLE_LAYOUTS if layout else LAYOUTS)))
        assert layout in (*LAYOUTS, "channels_last"), layout
        shape, order = tensor.shape, list(range(tensor.dim()))
        if layout == "expanded":
            tensor = tensor[tuple(slice(1 if self.flip() else None) for _ in shape)]
        if layout == "transposed":
            order = order[::-1] if len(order) == 2 else self.sample(order, len(order))
        if layout == "channels_last":
            order = [*order[:1], *order[2:], *order[1:2]]
        strides, extent = [0] * len(order), 1
        for dim in reversed(order):
            strides[dim] = extent * (self.choice((1, 1, 2)) if layout == "sliced" else 1)
            extent = strides[dim] * max(tensor.shape[dim], 1)
            extent += self.randint(0, 2) if layout == "sliced" else 0
        offset = {"misaligned": 1, "sliced": self.randint(0, 3)}.get(layout, 0)
        memory = torch.full([offset + extent], 77, dtype=tensor.dtype)
        return memory.as_strided(tensor.shape, strides, offset).copy_(tensor).expand(shape)
