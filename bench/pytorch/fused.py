"""The operators of libdispatch/fused.yaml, for torch.compile. They compute in float32 and round
once, and the conversions are fused with the rest."""

from collections.abc import Callable

import torch
from torch import Tensor

ADAMW_STEP = 10  # as in worker/side.h

Results = tuple[Tensor, ...]


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> Results:
    h = x.float() + residual.float()
    out = h * torch.rsqrt(h.square().mean(-1, keepdim=True) + 1e-6) * weight.float()
    return out.to(x.dtype), h.to(x.dtype)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Results:
    wide = x.float()
    first, second = wide.chunk(2, -1)
    return ((wide * cos + torch.cat((-second, first), -1) * sin).to(x.dtype),)


def softcap_log_softmax(x: Tensor) -> Results:
    return ((30 * torch.tanh(x.float() / 30)).log_softmax(-1).to(x.dtype),)


def quantize_rows(x: Tensor) -> Results:
    scale = (x.float().abs().amax(-1, keepdim=True) / 127).clamp(min=1e-30)
    return (x.float() / scale).round().to(torch.int8), scale.to(x.dtype)


def adamw_(p: Tensor, m: Tensor, v: Tensor, g: Tensor) -> Results:
    lr, b1, b2, eps, decay = 1e-3, 0.9, 0.999, 1e-8, 1e-2
    mean = b1 * m.float() + (1 - b1) * g.float()
    square = b2 * v.float() + (1 - b2) * g.float().square()
    update = lr / (1 - b1**ADAMW_STEP) * mean / ((square / (1 - b2**ADAMW_STEP)).sqrt() + eps)
    return p.copy_(p.float() * (1 - lr * decay) - update), m.copy_(mean), v.copy_(square)


FUSED: dict[str, Callable[..., Results]] = {
    each.__name__: each for each in (add_rms_norm, rope, softcap_log_softmax, quantize_rows, adamw_)
}
