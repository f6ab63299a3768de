"""Sorting, topk and order statistics."""

import torch

from .. import ERROR, EXACT, call, case, differs, plain, tested_through
from ..common import ON_LARGE, large, shape_of


def stable_sort(c):
    """Unless asked for this, PyTorch leaves ties in an order that depends on the processor."""
    return tuple(c.self.sort(stable=True, dim=c.dim, descending=c.descending))


@case("sort", accuracy=EXACT, second=True, signed_zeros=True, reference=stable_sort)
def order(s):
    x = s.tensor(extreme=s.flip())
    return call(x, **s.some(dim=s.dim(x), descending=s.flip()))


def stable_order(c):
    return stable_sort(c)[1]


@case("sort.stable", accuracy=EXACT, signed_zeros=True, reference=stable_sort)
@case("argsort", "argsort.stable", reference=stable_order)
def stable(s):
    x = s.tensor(extreme=s.flip())
    asked = {"stable": s.flip()} if s.operator.endswith("stable") else {}
    return call(x, **asked, **s.some(dim=s.dim(x), descending=s.flip()))


def stable_kthvalue(c):
    """PyTorch gives the index of any of several equal elements."""
    shape = c.self.kthvalue(c.k, c.dim, c.keepdim).values.shape
    ordered = torch.atleast_1d(c.self).sort(stable=True, dim=c.dim)
    return tuple(each.select(c.dim, c.k - 1).reshape(shape).clone() for each in ordered)


@case("kthvalue", accuracy=EXACT, second=True, reference=stable_kthvalue)
def kth(s):
    x = s.tensor(extreme=s.flip())
    dim = s.dim(x)
    length = x.shape[dim] if -x.dim() <= dim < x.dim() else 1
    k = s.rarely(s.choice((0, length + 1)), s.randint(1, max(length, 1)), 0.06)
    return call(x, k, dim, **s.some(keepdim=s.flip()))


@case("median.dim", accuracy=EXACT, second=True)
def middle(s):
    x = s.tensor(extreme=s.flip())
    return call(x, s.dim(x), **s.some(keepdim=s.flip()))


@case("topk", accuracy=EXACT, second=True, signed_zeros=True)
def first_few(s):
    x = s.tensor(extreme=s.flip())
    dim = s.dim(x)
    length = x.shape[dim] if -x.dim() <= dim < x.dim() else 1
    k = s.rarely(s.choice((-1, length + 1)), s.randint(0, length), 0.06)
    return call(x, k, dim, **s.some(largest=s.flip()))


@case("sort", accuracy=EXACT, reference=stable_sort, **ON_LARGE)
def large_along(s):
    return call(*large(s))


@case("topk", accuracy=EXACT, **ON_LARGE)
def large_first_few(s):
    x, dim = large(s)
    return call(x, min(s.choice((1, 5, 50, 512, 700, 5000)), x.shape[dim]), dim, s.flip())


@case("median", accuracy=EXACT, second=True)
def middle_of_all(s):
    return call(s.tensor(shape_of(s), extreme=s.flip()))


def has_ties(c):
    if c.self.dtype == torch.bool or not -c.self.dim() <= c.dim < c.self.dim():
        return False
    ordered = c.self.sort(c.dim).values.movedim(c.dim, 0)
    ties = (ordered[1:] == ordered[:-1]) | ordered[:-1].isnan()
    return 0 <= c.k <= len(ordered) and ties.any()


differs(
    "topk takes the earliest of equal elements",
    "topk",
    when=has_ties,
    ours=lambda c: tuple(
        each.narrow(c.dim, 0, c.k).clone()
        for each in c.self.sort(stable=True, dim=c.dim, descending=c.largest)
    ),
    example=call(torch.ones(5), 2),
)
differs(
    "bools have no order statistics, however few they are",
    "kthvalue",
    "median.dim",
    "median",
    when=lambda c: c.self.dtype == torch.bool,
    ours=ERROR,
    example=call(torch.tensor(True), 1),
)
differs(
    "median reads an expanded tensor by its strides",
    "median.dim",
    when=lambda c: 0 in c.self.stride(),
    ours=lambda c: plain(c, self=c.self.clone(memory_format=torch.contiguous_format)),
    example=call(torch.ones(1).expand(5), 0),
    unsafe=True,
)
tested_through("sort", "_value_selecting_backward")
