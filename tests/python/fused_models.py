"""What the entries of tests/fused/models.yaml mean."""

import torch

from fused_harness import Case, promoted

F = torch.nn.functional


def adamw(p, m, v, g, step, lr, b1=0.9, b2=0.999, eps=1e-8, decay=1e-2):
    m, v = torch.lerp(m, g, 1 - b1), torch.lerp(v, g * g, 1 - b2)
    update = (m / (1 - b1**step)) / ((v / (1 - b2**step)).sqrt() + eps)
    return p - lr * (decay * p + update), m, v


def adamw_arguments(o):
    moments = o.normal(dtype=o.weight_dtype), o.uniform(0.1, 1, o.weight_dtype)
    return o.normal(), *moments, o.normal(), 3, 0.1


def alibi(scores, slope):
    rows, columns = scores.shape[-2:]
    distance = (torch.arange(columns) - torch.arange(rows).unsqueeze(1)).double()
    return (scores + slope * distance).masked_fill(distance > 0, -torch.inf)


def add_rms_norm(x, residual, weight):
    h = x + residual
    return h / (h.square().mean(-1, keepdim=True) + 1e-6).sqrt() * weight, h


def cosine(a, b):
    return F.cosine_similarity(a, b, dim=-1).unsqueeze(-1)


def focal_loss(x, target):
    log_p = x.log_softmax(-1).gather(-1, target)
    return -log_p * log_p.expm1().square()


def focal_loss_arguments(o):
    return o.normal(), o.integers(0, max(o.shape[-1], 1), shape=o.column)


def sigmoid_focal_loss(x, t):
    ce = -t * F.logsigmoid(x) - (1 - t) * F.logsigmoid(-x)
    hit = x.sigmoid() * t + (1 - x.sigmoid()) * (1 - t)
    return (0.25 * t + 0.75 * (1 - t)) * ce * (1 - hit).square()


def quantize_rows(x):
    scale = (x.abs().amax(-1, keepdim=True) / 127).clamp(min=1e-30)
    return x / scale, scale


def rope(x, cos, sin):
    half = x.size(-1) // 2
    front, back = x.split([x.size(-1) - half, half], -1)
    return x * cos + torch.cat((-back, front), -1) * sin


class Digamma(torch.autograd.Function):
    """PyTorch's own derivative of digamma has only nine digits."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.digamma()

    @staticmethod
    def backward(ctx, grad):
        return grad * torch.special.zeta(2, *ctx.saved_tensors)


class Lgamma(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.lgamma()

    @staticmethod
    def backward(ctx, grad):
        return grad * Digamma.apply(*ctx.saved_tensors)


def one(o):
    return (o.normal(),)


def weighted(o):
    return o.normal(), o.weight()


MODELS = [
    Case(
        "models::adamw_",
        adamw,
        adamw_arguments,
        dtypes=lambda p, m, v, *_: (p.dtype, m.dtype, v.dtype),
        written=3,
    ),
    Case(
        "models::bias_gelu_dropout",
        lambda x, bias, p, uniform: F.gelu(x + bias) * (uniform >= p) / (1 - p),
        lambda o: (*weighted(o), 0.25),
        draws=True,
    ),
    Case("models::alibi", alibi, lambda o: (o.normal(), 0.3), min_dims=2),
    Case(
        "models::add_rms_norm",
        add_rms_norm,
        lambda o: (o.normal(), *weighted(o)),
        dtypes=lambda x, residual, weight: (promoted(x, residual, weight), promoted(x, residual)),
    ),
    Case("models::l2_normalize", lambda x: F.normalize(x, dim=-1), one),
    Case("models::cosine", cosine, weighted, min_dims=1),
    Case(
        "models::softcap_log_softmax",
        lambda x: (30 * (x / 30).tanh()).log_softmax(-1),
        lambda o: (o.normal(scale=20),),
        refuses_empty_rows=True,
    ),
    Case(
        "models::focal_loss", focal_loss, focal_loss_arguments, min_dims=1, refuses_empty_rows=True
    ),
    Case(
        "models::quantize_rows",
        quantize_rows,
        one,
        dtypes=lambda x: (torch.int8, x.dtype),
        order=0,
        refuses_empty_rows=True,
    ),
    Case("models::rope", rope, lambda o: (*weighted(o), o.weight()), min_dims=1),
    Case("models::swiglu", lambda gate, up: F.silu(gate) * up, weighted),
    Case("models::sigmoid_focal_loss", sigmoid_focal_loss, lambda o: (o.normal(), o.uniform(0, 1))),
    Case(
        "models::dequantize",
        torch.mul,
        lambda o: (o.integers(-127, 128, torch.int8), o.normal(o.column)),
    ),
    Case("models::asinh", torch.asinh, one),
    Case("models::lgamma", Lgamma.apply, lambda o: (o.uniform(0.1, 5),)),
    Case("models::exp2", torch.exp2, one),
    Case("models::copysign", torch.copysign, weighted),
]
