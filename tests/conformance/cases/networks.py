"""Softmax, the norms, losses and attention."""

import math

import torch

from .. import COMPOSED, FLOATS, SUMMED, call, case, constant, differs, plain, tested_through

aten = torch.ops.aten

# Short rows have little variance at times, and then a small eps magnifies PyTorch's own rounding.
EPSILONS = (0.25, 1.0)


def shape_of(s, least=0, most=4):
    """PyTorch lets some empty tensors through without a look at their dtype."""
    return s.shape(least, most, empty=s.dtype.is_floating_point)


def floating(s):
    return s.choice(FLOATS)


@case("_softmax", "_log_softmax", accuracy=SUMMED, second=True)
def along_a_dim(s):
    x = s.tensor(shape_of(s))
    return call(x, s.dim(x), s.flip(0.1))


@case("softmax.int", "log_softmax.int", accuracy=SUMMED, second=True)
def in_a_dtype(s):
    x, dtype = s.tensor(shape_of(s)), s.rarely(floating(s), chance=0.4)
    if dtype:  # The reference in float64 would not round x on its way in.
        x = s.arrange(x.to(dtype).to(x.dtype))
    return call(x, s.dim(x), dtype)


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
    form="_softmax.out",
    example=call(torch.arange(6.0).view(2, 3), 1, False, out=torch.ones(3, 2).t()),
)


def norm_operands(s, shape, most_dims=3):
    normalized = shape[-s.randint(1, most_dims) :]
    dtype = s.rarely(torch.float32, s.dtype, 0.25)
    parameters = [s.rarely(None, s.tensor(normalized, dtype), 0.3) for _ in range(2)]
    if s.flip(0.03):
        parameters[0] = s.tensor(s.shape(empty=False), dtype)
    x = s.tensor(shape, layout="writable")
    return x, s.rarely(s.shape(0, 2), normalized, 0.04), *parameters


def as_compared(c, results):
    """The mean of a row with an infinity is inf or NaN in PyTorch, by where that is."""
    out, mean, rstd = results
    return [out, mean.where(mean.isfinite(), math.nan), rstd]


@case("native_layer_norm", accuracy=SUMMED, second=True, normalize=as_compared)
def with_statistics(s):
    return call(*norm_operands(s, shape_of(s, 1)), s.choice(EPSILONS))


@case("layer_norm", accuracy=SUMMED, second=True)
def centered(s):
    return call(*norm_operands(s, shape_of(s, 1)), s.choice(EPSILONS), s.flip())


@case("rms_norm", accuracy=SUMMED, second=True)
def not_centered(s):
    x, normalized, weight, _ = norm_operands(s, shape_of(s, 1))
    if s.flip(0.1):
        weight = s.tensor(normalized, s.any_dtype())
    return call(x, normalized, weight, s.choice(EPSILONS))


@case("layer_norm", "rms_norm", accuracy=SUMMED, dtypes=FLOATS, samples=0.3)
def large_with_default_eps(s):
    shape = s.choice(([300, 40], [3, 2049], [2, 70, 130], [2, 9000]))
    weight = s.tensor(shape[-1:], finite=True)
    return call(s.tensor(shape, finite=True, layout="writable"), shape[-1:], weight)


def with_wide_statistics(c):
    wide = [each if each is None else each.float() for each in (c.input, c.weight, c.bias)]
    statistics = aten.native_layer_norm(wide[0], c.normalized_shape, *wide[1:], c.eps)[1:]
    out = aten.native_layer_norm(c.input, c.normalized_shape, c.weight, c.bias, c.eps)[0]
    return out, *statistics


differs(
    "on CUDA the statistics of 16-bit floats are float32, as in PyTorch",
    "native_layer_norm",
    when=lambda c: c.input.is_floating_point() and c.input.element_size() == 2,
    ours=with_wide_statistics,
    example=call(torch.ones(2, dtype=torch.float16), [2], None, None, 1e-5),
    on="cuda",
)


def class_weights(s, classes):
    return s.rarely(None, constant(s.tensor([classes], low=1, high=3)), 0.5)


def indices(s, shape, classes, ignored):
    target = s.tensor(shape, torch.int64, low=0, high=classes, layout="writable")
    if s.flip(0.4):
        target[s.tensor(shape, torch.bool)] = ignored
    return target


@case("nll_loss", accuracy=COMPOSED, second=True)
def of_classes(s):
    classes, rows = s.size(empty=False), s.rarely([], shape_of(s, 1, 1))
    ignored = s.choice((-100, -100, 0, 1))
    target = indices(s, rows, classes + s.flip(0.04), ignored)
    if s.flip(0.1):
        target = target.clamp(min=0).to(s.choice((torch.uint8, torch.uint8, torch.int32)))
    x = s.tensor([*rows, classes])
    return call(x, target, class_weights(s, classes), s.randrange(3), ignored)


def logits_shape(s, classes):
    """And that of the samples."""
    samples = s.rarely([], shape_of(s, 1, 3))
    return [*samples[:1], classes, *samples[1:]], samples


@case("cross_entropy_loss", accuracy=COMPOSED, second=True)
def against_indices(s):
    classes, ignored = s.size(empty=False), s.choice((-100, -100, 0, 1))
    shape, samples = logits_shape(s, classes)
    target, weight = indices(s, samples, classes, ignored), class_weights(s, classes)
    smoothing = s.choice((0.0, 0.0, 0.25, 1.0, s.rarely(1.5, 0.1)))
    return call(s.tensor(shape), target, weight, s.randrange(3), ignored, smoothing)


@case("cross_entropy_loss", accuracy=COMPOSED, second=True, dtypes=FLOATS)
def against_probabilities(s):
    classes = s.rarely(0, s.size(), 0.2)
    shape, _ = logits_shape(s, classes)
    # A wider target gives a result whose dtype hides how the log-probabilities were rounded.
    target = s.tensor(shape, s.dtype if classes else floating(s), low=0, high=1)
    options = s.randrange(3), s.rarely(0, -100, 0.04), s.choice((0.0, 0.25))
    return call(s.tensor(shape), target, class_weights(s, classes), *options)


@case("mse_loss", accuracy=COMPOSED, second=True)
def squared_errors(s):
    shape = shape_of(s)
    return call(s.tensor(shape), s.tensor(shape, s.other_dtype()), s.randrange(3))


@case("mse_loss", accuracy=COMPOSED, gradients=False, samples=0.5)
def broadcast(s):
    """PyTorch's backward takes the shapes to be equal."""
    shape = shape_of(s)
    x, target = s.tensor(shape), s.tensor(s.broadcastable(shape), s.other_dtype())
    return call(*s.sample((x, target), 2), s.randrange(3))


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
    # A key that a causal query cannot see is not read, as in the fused kernels.
    tensors = [s.tensor(each, finite=is_causal) for each in shapes]
    return call(*tensors, mask, s.rarely(1.0, 0.0, 0.05), is_causal, **options)


tested_through("_softmax", "_softmax_backward_data")
tested_through("_log_softmax", "_log_softmax_backward_data")
tested_through("nll_loss", "nll_loss_forward", "nll_loss_backward")
tested_through("rms_norm", "_rms_norm", "_rms_norm_backward", "_norm_backward")
tested_through("scaled_dot_product_attention", "_wide_bmm", "_mask_scores", "_attention_softmax")
