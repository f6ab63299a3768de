"""scaled_dot_product_attention."""

import math

import torch

from .. import (
    COMPOSED,
    call,
    case,
    tested_through,
)

aten = torch.ops.aten


def attention_mask(s, shape):
    """With rows that see nothing, now and then."""
    shape = [*s.broadcastable(shape[:-2]), s.rarely(1, shape[-2]), shape[-1]]
    allowed = s.tensor(shape, torch.bool)
    if s.flip():
        return allowed
    dtype = s.choice((s.dtype, s.dtype, torch.float32, s.rarely(s.any_dtype(), s.dtype)))
    mask = s.tensor(shape, dtype, finite=True, layout="writable")
    return mask.masked_fill_(~allowed, -math.inf) if mask.is_floating_point() else mask


def by_the_formula(c):
    """PyTorch's fused kernels differ from its formula, and from each other, in corners."""
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        options = {"scale": c.scale, "enable_gqa": c.enable_gqa}
        return aten.scaled_dot_product_attention(
            c.query, c.key, c.value, c.attn_mask, c.dropout_p, c.is_causal, **options
        )


@case(
    "scaled_dot_product_attention",
    accuracy=COMPOSED,
    second=True,
    samples=2,
    reference=by_the_formula,
)
def attention(s):
    queries, keys, depth, width = (s.rarely(33, s.size(empty=False)) for _ in range(4))
    batch = [s.size(empty=False) for _ in range(s.choice((0, 1, 2, 2, 3)))]
    shared = [s.rarely(s.broadcastable(batch), batch, 0.3) for _ in range(2)]
    options = s.some(scale=s.choice((0.25, 1.0, -0.5, 0.0)))
    if batch and s.flip(0.3):
        batch[-1] = 6
        shared = [[*batch[:-1], s.choice((1, 2, 2, 3, 3, 6, 4))] for _ in range(2)]
        options["enable_gqa"] = s.flip(0.95)
    mask = s.rarely(attention_mask(s, [*batch, queries, keys]), chance=0.5)
    is_causal = s.flip(0.5 if mask is None else 0.04)
    shapes = [*batch, queries, depth], [*shared[0], keys, depth], [*shared[1], keys, width]
    # NaN in a key that a query cannot see is ignored, which tests/ops/attention/ checks.
    tensors = [s.tensor(each, finite=is_causal or mask is not None) for each in shapes]
    return call(*tensors, mask, s.rarely(1.0, 0.0, 0.05), is_causal, **options)


@case(
    "_transformer_encoder_layer_fwd",
    accuracy=COMPOSED,
    dtypes=(torch.float32, torch.float64),
    samples=2,
)
def encoder_layer(s):
    """Each query sees the first key. PyTorch has no derivative here."""
    batch, length, heads, hidden = (s.size(empty=False) for _ in range(4))
    width, kind = heads * s.choice((4, 8)), s.choice((None, 0, 1, 2))

    def weights(*shapes):
        return [s.tensor(each, low=-0.5, high=0.5, layout="contiguous") for each in shapes]

    mask = None
    if kind is not None:
        shape = ([length, length], [batch, length], [batch, heads, length, length])[kind]
        mask = s.tensor(shape, torch.bool, layout="contiguous")
        mask[..., 0] = False
        mask = s.choice((mask, torch.zeros(shape, dtype=s.dtype).masked_fill(mask, -torch.inf)))
    return call(
        *(s.tensor([batch, length, width], low=-2, high=2, layout="contiguous"), width, heads),
        *weights([3 * width, width], [3 * width], [width, width], [width]),
        *(s.flip(), s.flip(), 1e-3),
        *weights(*[[width]] * 4, [hidden, width], [hidden], [width, hidden], [width]),
        *(mask, kind),
    )


tested_through("scaled_dot_product_attention", "_attention", "_attention_backward")
tested_through("scaled_dot_product_attention", "_wide_bmm", "_mask_scores", "_softmax_of_scores")
