"""embedding_bag."""

import itertools

import torch

from .. import SUMMED, aten, call, case, differs, plain, tested_through
from .indexing import INDICES, LARGE

SUM, MEAN, MAX = range(3)
OPERATORS = ("_embedding_bag", "embedding_bag", "embedding_bag.padding_idx")


def bags_of(c):
    """The positions among the indices of each bag's rows."""
    padding = getattr(c, "padding_idx", None)
    if padding is not None and c.operator != "_embedding_bag":
        padding %= len(c.weight)
    ends = c.offsets.tolist() + [len(c.indices)] * (not c.include_last_offset)
    spans = [range(*pair) for pair in itertools.pairwise(ends)]
    return spans, [[at for at in span if c.indices[at] != padding] for span in spans]


def with_bookkeeping(c, output):
    """PyTorch's last three results depend on its device and its kernel, and may be unwritten."""
    dtype = torch.promote_types(c.indices.dtype, c.offsets.dtype)
    spans, bags = bags_of(c)
    offset2bag = torch.full(c.indices.shape, len(bags), dtype=dtype)
    winners = torch.full(output.shape if c.mode == MAX else [0], -1, dtype=dtype)
    for number, (span, bag) in enumerate(zip(spans, bags, strict=True)):
        offset2bag[span.start : span.stop] = number
        if c.mode == MAX and bag:
            winners[number] = c.indices[bag][c.weight[c.indices[bag]].max(0).indices]
    return output, offset2bag, torch.tensor(list(map(len, bags)), dtype=dtype), winners


def reference(c):
    if c.scale_grad_by_freq and aten.RELEASE < (
        2,
        14,
    ):  # older releases may use another row's count
        return by_definition(c)
    return with_bookkeeping(c, plain(c)[0])


def by_definition(c):
    shape = plain(c)[0].shape
    bags = bags_of(c)[1]
    scales = c.scale_grad_by_freq and c.mode != MAX
    used = torch.tensor([at for bag in bags for at in bag], dtype=torch.int64)
    rows = torch.embedding(c.weight, c.indices[used], scale_grad_by_freq=scales)
    if c.per_sample_weights is not None:
        rows = rows * c.per_sample_weights[used, None]

    def reduce(bag):
        if len(bag) == 0 or c.mode == SUM:
            return bag.sum(0)
        return bag.mean(0) if c.mode == MEAN else bag.max(0).values

    results = [reduce(bag) for bag in rows.split(list(map(len, bags)))] if bags else []
    return with_bookkeeping(c, torch.stack(results) if results else rows.reshape(shape))


def arguments(s, weight, count, bag_count, dtypes):
    rows, mode, has_last = len(weight), s.randrange(3), s.flip(0.3)
    indices = s.tensor([count], dtypes[0], high=rows)
    starts = sorted([0, *(s.randint(0, count) for _ in range(bag_count - 1))])
    ends = [s.rarely(s.randint(starts[-1], count), count)] * has_last
    offsets = s.arrange(torch.tensor(starts + ends, dtype=dtypes[1]), "writable")
    if s.operator == "_embedding_bag":  # PyTorch's ignores their strides, and reads past them
        indices, offsets = indices.contiguous(), offsets.contiguous()
    scales = s.tensor([count]) if s.flip(0.5 if mode == SUM else 0.03) else None
    drawn = [weight, indices, offsets, s.flip(0.2), mode, False, scales, has_last]
    if s.operator == "embedding_bag.padding_idx":
        return [*drawn, s.rarely(s.choice((None, rows)), s.randrange(-rows, rows), 0.3)]
    return [*drawn, s.randrange(-1, rows)] if s.operator == "_embedding_bag" else drawn


@case(*OPERATORS, accuracy=SUMMED, reference=reference, samples=1.5)
def bags(s):
    weight = s.tensor(s.shape(2, 2, empty=False))
    return call(
        *arguments(s, weight, s.shape(1, 1)[0], s.size(empty=False), [s.choice(INDICES)] * 2)
    )


@case("_embedding_bag", accuracy=SUMMED, reference=reference, **LARGE | {"samples": 0.3})
def many_bags(s):
    """Also with indices and offsets of two dtypes, which PyTorch's fake tensors do not promote."""
    weight = s.tensor([s.randint(50, 300), s.choice((64, 601))], finite=True)
    return call(
        *arguments(s, weight, s.randint(200, 400), s.randint(10, 60), s.choices(INDICES, k=2))
    )


tested_through(
    "_embedding_bag", "_embedding_bag_backward", "_embedding_bag_per_sample_weights_backward"
)

WEIGHT = torch.tensor([[1.0], [torch.nan], [3.0]])
differs(
    "the maximum of a bag is NaN if any of its rows is",
    *OPERATORS,
    when=lambda c: c.mode == MAX and c.weight.isnan().any(),
    ours=by_definition,
    example=call(WEIGHT, torch.tensor([0, 1, 2]), torch.tensor([0]), False, MAX),
)
differs(
    "the indices after the last offset are in no bag",
    *OPERATORS,
    when=lambda c: c.include_last_offset and c.offsets[-1] < len(c.indices),
    ours=by_definition,
    example=call(
        WEIGHT, torch.tensor([0, 2]), torch.tensor([0, 1]), mode=MEAN, include_last_offset=True
    ),
)
