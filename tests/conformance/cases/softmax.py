"""softmax and log_softmax."""

import torch

from .. import FLOATS, SUMMED, call, case, differs, plain, tested_through
from ..common import floating, shape_of


@case("_softmax", "_log_softmax", accuracy=SUMMED, second=True)
def along_a_dim(s):
    x = s.tensor(shape_of(s))
    return call(x, s.dim(x), s.flip(0.1))


@case("softmax.int", "log_softmax.int", "special_log_softmax", accuracy=SUMMED, second=True)
def in_a_dtype(s):
    x, dtype = s.tensor(shape_of(s)), s.rarely(floating(s), chance=0.4)
    if dtype:  # The reference in float64 would not round x on its way in.
        x = s.arrange(x.to(dtype).to(x.dtype))
    return call(x, s.dim(x), dtype=dtype)


@case("_softmax", "_log_softmax", accuracy=SUMMED, dtypes=FLOATS, samples=0.2)
def long_rows(s):
    shape = s.sample((s.choice((1, 3, 20)), s.choice((300, 2049, 9000))), 2)
    return call(s.tensor(shape, finite=True), s.randrange(2), False)


differs(
    "half_to_float works on the CPU too",
    "_softmax",
    "_log_softmax",
    when=lambda c: c.half_to_float and c.self.dtype == torch.float16,
    ours=lambda c: plain(c, self=c.self.float(), half_to_float=False),
    example=call(torch.ones(2, dtype=torch.float16), 0, True),
)
differs(
    "`out` may have any strides; PyTorch writes it as if it were contiguous",
    "_softmax",
    "_log_softmax",
    when=lambda c: "out" in c.given and not c.out.is_contiguous(),
    ours=plain,
    variant="_softmax.out",
    example=call(torch.arange(6.0).view(2, 3), 1, False, out=torch.ones(3, 2).t()),
)


tested_through("_softmax", "_softmax_backward_data")
tested_through("_log_softmax", "_log_softmax_backward_data")
