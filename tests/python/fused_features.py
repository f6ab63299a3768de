"""What the entries of tests/fused/features.yaml mean."""

import torch

from fused_harness import Case, promoted
from fused_models import one, weighted

F = torch.nn.functional


def butterfly(a, b):
    return a + b.tanh() * b, a - b.tanh() * b, a > b


def affine(x, weight=None, bias=None):
    return x * (1 if weight is None else weight) + (0 if bias is None else bias)


def ramp(x):
    rows = torch.arange(x.size(0)).view(-1, *[1] * (x.dim() - 1))
    return x * torch.arange(1, x.size(-1) + 1) / x.size(-1) + rows * x.size(0)


def unpack(packed, scale):
    is_odd = torch.arange(packed.size(-1)) % 2 == 1
    return (torch.where(is_odd, packed // 16, packed % 16).long() - 8) * scale


def branches(x, y):
    return torch.where(x > 0, x.where(x > 0, 1).sqrt() * y, (1 - x.where(x <= 0, 0)).log() + y)


def accumulate(total, x):
    return total / 2 + x, (total / 2 + x) * x


def surrogate(x, y):
    """The terms in `change` are 0, and have the written gradient."""
    fixed = x.detach()
    change, product, total = x - fixed, fixed * y, fixed + y * y
    return product + change * y * y, total + 3 * change * total


def widest(*arguments):
    t, scales, shifts = arguments[:12], arguments[12:20], arguments[20:]
    return [t[i] * t[i + 4] * scales[i] + shifts[i] for i in range(8)]


def widest_arguments(o):
    return *(o.normal() for _ in range(12)), *(i + 0.5 for i in range(8)), *range(-4, 4)


def normalize(x, weight=None, bias=None):
    centred = x - x.mean(-1, keepdim=True)
    return affine(centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt(), weight, bias)


def totals(x):
    return x.sum(-1, keepdim=True), x.mean(-1, keepdim=True), (x > 0).sum(-1, keepdim=True)


def extremes(x):
    return x.amax(-1, keepdim=True), x.amin(-1, keepdim=True)


def written_total(x, w):
    return scaled_total(x, w) + w * w


def scaled_total(x, w):
    return torch.broadcast_tensors(x, w)[0].sum(-1, keepdim=True) * w


def masked_mean(x, mask):
    return (x * mask).sum(-1, keepdim=True) / mask.sum(-1, keepdim=True).clamp(min=1)


def rolls(x, w, n):
    x, w = torch.broadcast_tensors(x, w)
    size = x.size(-1)
    y = x.roll(1, -1) * w + torch.arange(size).double() / size
    scale = (y.roll(-2, -1) * x).mean(-1, keepdim=True)
    return (y * scale).roll(n, -1) + w.roll(size // 3 - n, -1)


def activate(x, scale, kind="silu"):
    y = scale * getattr(F, kind)(x)
    return y - y.mean(-1, keepdim=True)


def doubled_softmax(x):
    return 2 * x.softmax(-1) - x.softmax(-1).detach()


FEATURES = [
    Case("features::butterfly", butterfly, weighted),
    Case("features::affine", affine, lambda o: (*weighted(o), o.weight())),
    Case("features::affine", affine, lambda o: (o.normal(), None, o.weight())),
    Case("features::affine", affine, one),
    Case("features::straight_through", lambda x: x * (x + (x.floor() - x).detach()), one),
    Case("features::ramp", ramp, one, min_dims=1),
    Case(
        "features::unpack",
        unpack,
        lambda o: (o.integers(0, 256, torch.uint8), o.weight()),
        min_dims=1,
    ),
    Case("features::branches", branches, weighted),
    Case(
        "features::accumulate_",
        accumulate,
        weighted,
        dtypes=lambda total, x: (total.dtype, promoted(total, x)),
        written=1,
    ),
    Case("features::surrogate", surrogate, weighted, order=1, reads_result=True),
    Case("features::small_step", lambda x, step: x * (1 + step - 1), lambda o: (*one(o), 1e-3)),
    Case("features::widest", widest, widest_arguments),
    Case("features::normalize", normalize, lambda o: (*weighted(o), o.weight())),
    Case("features::normalize", normalize, one),
    Case("features::totals", totals, one),
    Case("features::extremes", extremes, one, refuses_empty_rows=True),
    Case(
        "features::first_maximum",
        lambda x: x.argmax(-1, keepdim=True),
        one,
        order=0,
        min_dims=1,
        refuses_empty_rows=True,
    ),
    Case("features::scaled_total", scaled_total, weighted),
    Case("features::scaled_total", scaled_total, lambda o: (o.normal(), o.normal(o.column))),
    Case("features::scaled_total", scaled_total, lambda o: (o.normal(o.column), o.normal())),
    Case("features::written_total", written_total, weighted),
    Case("features::written_total", written_total, lambda o: (o.normal(), o.normal(o.column))),
    Case(
        "features::token_shift",
        lambda x, w: (
            x * w + x.expand(torch.broadcast_shapes(x.shape, w.shape)).roll(1, -1) * (1 - w)
        ),
        weighted,
        min_dims=1,
    ),
    Case("features::masked_mean", masked_mean, lambda o: (*one(o), o.integers(0, 2, torch.bool))),
    Case("features::rolls", rolls, lambda o: (*weighted(o), 5), min_dims=1),
    Case("features::rolls", rolls, lambda o: (*weighted(o), -(2**40) - 1), min_dims=1),
    Case("features::activate", activate, lambda o: (o.normal(), 3)),
    Case("features::activate", activate, lambda o: (o.normal(), 0.7, "gelu")),
    Case(
        "features::doubled_softmax",
        doubled_softmax,
        one,
        order=1,
        reads_result=True,
        refuses_empty_rows=True,
    ),
]
