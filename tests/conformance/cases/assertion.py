"""Answers about whole tensors, and assertions, which have no results but their errors."""

import torch

from .. import EXACT, call, case


def answer(*operators, **options):
    return case(*operators, **{"accuracy": EXACT, "gradients": False, "samples": 0.75} | options)


@answer("is_nonzero", "_assert_async", "_assert_async.msg")
def one_element(s):
    x = s.tensor(s.rarely(s.shape(), [1] * s.randint(0, 2)))
    return call(x, "a message") if s.operator.endswith("msg") else call(x)


def alike(s):
    """Two tensors, in which at most one element differs, and rarely the shape."""
    x = s.tensor()
    other = s.arrange(x, "writable")
    if other.numel() and s.flip(0.4):
        other[tuple(s.randrange(n) for n in other.shape)] = s.choice((0, 1, 1.001))
    return x, s.rarely(s.tensor(s.broadcastable(x.shape)), other)


@answer("equal")
def compared(s):
    x, other = alike(s)
    return call(x, s.rarely(other.double(), other))


@answer("allclose")
def nearly_equal(s):
    rtol, atol = s.choice((0, 0.01, 0.5, -1)), s.choice((0, 0.01, 3))
    return call(*alike(s), **s.some(rtol=rtol, atol=atol, equal_nan=s.flip()))


@answer("_assert_scalar")
def number(s):
    return call(s.scalar(), "a message")


@answer("_assert_tensor_metadata")
def metadata(s):
    x = s.tensor([n + 1 for n in s.shape(empty=False)])
    return call(
        x,
        **s.some(
            size=s.rarely(s.shape(), x.shape),
            stride=s.rarely(x.contiguous().stride(), x.stride(), 0.3),
            dtype=s.other_dtype(),
            layout=s.rarely(torch.sparse_coo, torch.strided),
        ),
    )


@answer("sym_constrain_range", "sym_constrain_range_for_size")
def in_range(s):
    return call(s.randint(-2, 6), **s.some(min=s.randint(-2, 3), max=s.randint(0, 8)))
