"""Batch, instance and group norm, and the backward operators that take saved statistics."""

import math

import torch

from .. import ERROR, FLOATS, SUMMED, call, case, constant, differs, tested_through
from ..aten import RELEASE, function, schema
from ..calls import BUFFERS, flat, plain
from ..common import image_layout
from ..sampler import HALVES
from .norm import EPSILONS

OPTIONS = {"accuracy": SUMMED, "second": True}
LEGIT = "_native_batch_norm_legit"
WITH_STATISTICS = ("native_batch_norm", LEGIT, f"{LEGIT}_functional")


def images(s, empty=False):
    """Only the batch is ever empty, and PyTorch then looks at no dtype."""
    shape = s.shape(2, 5, empty=False)
    if empty and s.dtype.is_floating_point and s.flip(0.05):
        shape[0] = 0
    return s.tensor(shape, layout=image_layout(s))


def parameters(s, x, running=0.0):
    """Weight and bias, and running statistics with the chance `running`."""
    dtype = s.rarely(torch.float32, s.dtype, 0.3) if x.numel() else s.dtype
    shape = x.shape[1:2]
    weight, bias = (s.rarely(None, s.tensor(shape, dtype, finite=True), 0.3) for _ in range(2))
    if not s.flip(running):
        return weight, bias, None, None
    mean = s.tensor(shape, dtype, finite=True, layout="writable")
    variance = s.tensor(shape, dtype, low=0, high=3, layout="writable")
    return weight, bias, constant(mean), constant(variance)


def constants(tensors):
    return [each if each is None else constant(each) for each in tensors]


def constant_if_empty(operands):
    """PyTorch's native backward ends the process on an empty batch."""
    return operands if operands[0].numel() else constants(operands)


def settings(s):
    return s.choice((0.0, 0.1, 0.75, 1.0)), s.choice(EPSILONS)


@case("batch_norm", **OPTIONS)
def of_batch(s):
    x = images(s, empty=True)
    weight, *others = parameters(s, x, running=0.8 if x.numel() else 1)
    if x.numel() and s.flip(0.03):
        weight = s.tensor([x.size(1) + 1])
    return call(x, weight, *others, s.flip(0.6), *settings(s), s.flip())


@case(*WITH_STATISTICS, **OPTIONS)
def with_batch_statistics(s):
    x, training = images(s, empty=True), s.flip(0.6)
    is_optional = training and s.operator == "native_batch_norm"  # or else PyTorch crashes
    operands = x, *parameters(s, x, 0.7 if is_optional else 1)
    return call(*constant_if_empty(operands), training, *settings(s))


@case(f"{LEGIT}.no_stats", **OPTIONS)
def without_running_statistics(s):
    x = images(s)
    return call(x, *parameters(s, x)[:2], True, *settings(s))


@case(f"{LEGIT}_no_training", **OPTIONS)
def in_inference(s):
    x = images(s, empty=True)
    return call(*constant_if_empty((x, *parameters(s, x, running=1))), *settings(s))


@case("instance_norm", **OPTIONS)
def of_instances(s):
    x = images(s)
    return call(x, *parameters(s, x, running=0.6), s.flip(0.7), *settings(s), s.flip())


def grouped(s):
    x = images(s, empty=True)
    channels = x.size(1)
    return x, s.choice([n for n in range(1, channels + 1) if channels % n == 0])


@case("group_norm", **OPTIONS)
def of_groups(s):
    x, groups = grouped(s)
    groups = s.rarely(x.size(1) + 1, groups, 0.04)
    if RELEASE >= (2, 14) and s.flip(0.04):
        x = s.tensor([*x.shape[:2], 0])
    return call(x, groups, *parameters(s, x)[:2], s.choice(EPSILONS))


def sizes_of(x):
    return x.size(0), x.size(1), math.prod(x.shape[2:])


def as_native(s, x):
    """Before 2.14, the native forms refuse other layouts."""
    is_dense = x.dim() == 4 and x.is_contiguous(memory_format=torch.channels_last)
    return x if is_dense else s.arrange(x, "contiguous")


# PyTorch 2.11 passes over the gradients of the statistics.
@case(
    "native_group_norm",
    **OPTIONS | ({} if RELEASE >= (2, 14) else {"gradients": False, "second": False}),
)
def with_group_statistics(s):
    """In PyTorch the statistics need gradients if a parameter does, and the mean of a group with
    an infinity depends on where that is. The case of group_norm has both."""
    x, groups = grouped(s)
    x = as_native(s, x.nan_to_num(0, 0, 0) if x.is_floating_point() else x)
    return call(x, *constants(parameters(s, x)[:2]), *sizes_of(x), groups, s.choice(EPSILONS))


@case("batch_norm", "instance_norm", "group_norm", accuracy=SUMMED, dtypes=FLOATS, samples=0.3)
def in_several_tiles(s):
    shape = s.choice(([2, 4, 130, 131], [9, 8, 48, 48], [3, 1032, 5, 8], [2100, 16, 2]))
    x = s.tensor(shape, finite=True, layout=image_layout(s))
    weight, bias, *running = parameters(s, x, running=1)
    if s.operator == "group_norm":
        return call(x, s.choice((1, 2, 4)), weight, bias)
    return call(x, weight, bias, *running, s.flip(0.8), 0.1, 1e-5, False)


def mask(s):
    return [s.flip(0.8) for _ in range(3)]


def saved_statistics(x, dims, dtype):
    variance, mean = torch.var_mean(x.double(), dims, correction=0, keepdim=True)
    return constant(mean.to(dtype)), constant((variance + 1).rsqrt().to(dtype))


@case("native_group_norm_backward", accuracy=SUMMED)
def from_group_statistics(s):
    x, groups = grouped(s)
    x = s.tensor([max(x.size(0), 1), *x.shape[1:]], finite=True, layout="contiguous")
    dtype = s.rarely(torch.float32, s.dtype, 0.3) if x.element_size() == 2 else s.dtype
    grad = s.tensor(x.shape, finite=True, layout="contiguous")
    mean, rstd = (t[..., 0] for t in saved_statistics(x.reshape(len(x), groups, -1), 2, dtype))
    weight = s.tensor(x.shape[1:2], dtype, finite=True, layout="contiguous")
    return call(grad, *constants((x, mean, rstd, weight)), *sizes_of(x), groups, mask(s))


@case("native_layer_norm_backward", accuracy=SUMMED)
def from_row_statistics(s):
    shape = s.shape(1, empty=False)
    count = s.randint(1, len(shape))
    x, grad = (s.tensor(shape, finite=True, layout="contiguous") for _ in range(2))
    dtype = s.rarely(torch.float32, s.dtype, 0.3) if x.element_size() == 2 else s.dtype
    weight, bias = (s.tensor(shape[-count:], dtype, finite=True) for _ in range(2))
    mean, rstd = saved_statistics(x, list(range(-count, 0)), dtype)
    wanted = s.rarely([True, False, False], mask(s), 0.4)
    if any(wanted[1:]):  # in PyTorch these need gradients even for what they do not depend on
        constants((x, weight))
    return call(grad, x, shape[-count:], mean, rstd, weight, constant(bias), wanted)


def with_empty_gradients(c):
    dtypes = c.input.dtype, c.weight.dtype, c.weight.dtype
    return [
        gradient if is_wanted else torch.empty(0, dtype=dtype)
        for gradient, is_wanted, dtype in zip(plain(c), c.output_mask, dtypes, strict=True)
    ]


ONE = torch.ones(1, 1)


def dense_parameters(c):
    given = {"weight": c.weight, "bias": c.bias}
    return {name: each.contiguous() for name, each in given.items() if each is not None}


differs(
    "a gradient that is not asked for has no elements, since a result cannot be undefined",
    "native_group_norm_backward",
    "native_layer_norm_backward",
    when=lambda c: not all(c.output_mask),
    ours=with_empty_gradients,
    example=call(ONE, ONE, ONE, ONE, ONE[0], 1, 1, 1, 1, [True, False, False]),
)


def updates_from_one_value(c):
    if c.operator == "instance_norm":
        is_single = c.use_input_stats and math.prod(c.input.shape[2:]) == 1
    else:
        is_single = c.training and c.input.numel() == c.input.size(1)
    return is_single and c.running_var is not None


differs(
    "one value for each channel would make running_var NaN, as torch.nn.functional knows",
    "batch_norm",
    "instance_norm",
    *WITH_STATISTICS,
    when=updates_from_one_value,
    ours=ERROR,
    example=call(ONE, None, None, torch.ones(1), torch.ones(1), True, 0.1, 1e-5, False),
)


def on_dense_copies(c, **changes):
    """PyTorch's results, where each tensor and the gradient have row-major strides."""
    operator = "native_batch_norm" if c.operator == LEGIT else c.operator
    given = {each.name: getattr(c, each.name) for each in schema(operator).arguments} | changes
    copies = {
        name: each.clone(memory_format=torch.contiguous_format)
        for name, each in given.items()
        if torch.is_tensor(each)
    }
    out, *others = flat(function(operator)(**given | copies))
    for name in set(BUFFERS) & set(copies):
        given[name].detach().copy_(copies[name])
    return out.flatten().view(out.shape), *others


def with_wide_batch_statistics(c):
    tensors = {name: getattr(c, name, None) for name in ("input", "weight", "bias", *BUFFERS)}
    wide = {name: each.double() for name, each in tensors.items() if each is not None}
    wide |= {name: wide[name].clone() for name in BUFFERS if name in wide}
    statistics = [each.float() for each in on_dense_copies(c, **wide)[1:3]]
    out, _, _, *others = on_dense_copies(c)
    return out, *statistics, *others


NATIVE = (*WITH_STATISTICS, f"{LEGIT}.no_stats", f"{LEGIT}_no_training")
differs(
    "on CUDA batch norm's statistics of 16-bit floats are float32, as in PyTorch",
    *NATIVE,
    when=lambda c: c.input.dtype in HALVES,
    ours=with_wide_batch_statistics,
    example=call(torch.ones(2, 1, dtype=torch.float16), None, None, None, None, True, 0.1, 1e-5),
    on="cuda",
)
differs(
    "float32 running statistics stay float32 without a weight",
    "instance_norm",
    when=lambda c: (
        c.input.dtype in HALVES
        and c.weight is None
        and c.running_mean is not None
        and c.running_mean.dtype == torch.float32
    ),
    ours=lambda c: on_dense_copies(
        c, weight=torch.ones(c.input.size(1), dtype=c.running_mean.dtype)
    ),
    example=call(ONE.half(), None, ONE[0], torch.ones(1), torch.ones(1), False, 0.1, 1e-5, False),
    unsafe=True,
)
differs(
    "any strides will do, where PyTorch's backward and out variants read the wrong elements",
    "batch_norm",
    "instance_norm",
    *NATIVE,
    when=lambda c: (
        1 in c.input.shape
        or not all(each.is_contiguous() for each in vars(c).values() if torch.is_tensor(each))
    ),
    ours=on_dense_copies,
    example=call(torch.eye(2), torch.ones(1).expand(2), None, None, None, True, 0.1, 1.0, False),
    unsafe=True,
)
differs(
    "native_group_norm takes parameters of any strides",
    "native_group_norm",
    when=lambda c: not all(each is None or each.is_contiguous() for each in (c.weight, c.bias)),
    ours=lambda c: plain(c, **dense_parameters(c)),
    example=call(torch.eye(2), None, torch.arange(4.0)[::2], 2, 2, 1, 1, 1.0),
    until=(2, 14),
)
tested_through("batch_norm", "_channel_norm", "_batch_norm_inference", "_channel_norm_backward")
tested_through("native_group_norm", "_norm_statistics")
