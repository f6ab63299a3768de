"""Helpers that the cases of several families use."""

import torch

from . import EXACT, FLOATS, INTEGERS, call, case, constant


def overlapping(s):
    """Two views of one storage: the same, disjoint, interleaved, shifted or transposed."""
    memory = s.tensor([9, 9], layout="contiguous")

    def part():
        rows, columns = (slice(s.randint(0, 4), None, s.randint(1, 2)) for _ in range(2))
        block = memory[rows, columns][:3, :3]
        return constant(block.t() if s.flip() else block)

    target = part()
    return call(target, s.choice((part(), part(), constant(target.t()), constant(target[0]))))


def factory(*operators, **options):
    return case(*operators, **{"accuracy": EXACT, "strides": True, "samples": 0.5} | options)


def value(s):
    """A scalar, and at times a scalar that the dtype cannot hold."""
    return s.rarely(s.choice((300, -200, 70000, 2**40, 1e10, 1e39, 2**63 - 1)), s.scalar(), 0.25)


def dtype_option(s):
    return s.rarely({}, {"dtype": s.dtype})


def shape_of(s, least=0, most=4):
    """PyTorch lets some empty tensors through without a look at their dtype."""
    return s.shape(least, most, empty=s.dtype.is_floating_point)


def floating(s):
    return s.choice(FLOATS)


# Shapes at which the engines split rows, merge parts, or run out of one tile or one grid.
LARGE = ([70001], [3, 40001], [40001, 3], [70000, 2], [300, 700], [2, 2100, 9], [5, 3, 1030])
ON_LARGE = {"dtypes": (torch.int16, torch.bfloat16, torch.float32, torch.float64), "samples": 0.15}


def a_dtype(s):
    return s.rarely(s.any_dtype())


def terms(s):
    """A tensor, and a dtype to add it up in. What NaN is as an integer depends on the processor."""
    dtype = a_dtype(s)
    return s.tensor(finite=dtype in INTEGERS), dtype


def large(s):
    x = s.tensor(s.choice(LARGE), finite=True)
    return x, s.randrange(x.dim())


ON_A_GRID = {"dtypes": (torch.float32, torch.float64), "second": True, "samples": 3}


def on_a_grid(s, shape):
    """For the second derivatives of norms. They are differences of terms in 1 / norm, and so are
    mostly rounding error near 0, in PyTorch too. A whole number is 0, or well away from it."""
    return s.arrange(s.tensor(shape, finite=True).round())


def memory_format(s):
    """Each channels-last format is an error for most shapes."""
    unusual = s.choice((torch.channels_last, torch.channels_last_3d))
    usual = s.choice((torch.contiguous_format, torch.preserve_format))
    return s.some(memory_format=s.rarely(unusual, usual, 0.3))


def image_layout(s):
    """For `s.tensor`: as often channels-last as anything else."""
    return s.choice(("channels_last", "channels_last", "contiguous", "writable"))
