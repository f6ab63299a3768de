"""Max and average pooling, with fixed and adaptive windows."""

import torch

from .. import (
    ERROR,
    EXACT,
    FLOATS,
    HALVES,
    INTEGERS,
    SUMMED,
    call,
    case,
    constant,
    differs,
    plain,
    tested_through,
)
from ..common import image_layout
from .convolution import dims_of, per_dimension, spread

aten = torch.ops.aten

MAX_POOLS = tuple(f"max_pool{n}d{form}" for n in (1, 2, 3) for form in ("", "_with_indices"))
ADAPTIVE_MAX_POOLS = tuple(f"adaptive_max_pool{n}d" for n in (1, 2, 3))
ADAPTIVE_MEANS = (
    *(f"adaptive_avg_pool{n}d" for n in (1, 2, 3)),
    *("_adaptive_avg_pool2d", "_adaptive_avg_pool3d"),
)
MAXIMUM = {"accuracy": EXACT, "second": True}
MEAN = {"accuracy": SUMMED, "second": True}


def images(s, dims, least=1):
    """Some have channels enough for whole vectors, or pixels enough for several bands."""
    longest = s.rarely((3000, 70, 14), (12, 9, 5), 0.1)[dims - 1]
    channels = s.choice((1, 2, 3, 16, 21, 40, 100))
    batch = s.rarely([], [s.rarely(0, s.randint(1, 2), 0.04)], 0.2)
    shape = [*batch, channels, *(s.randint(least, longest) for _ in range(dims))]
    return s.tensor(shape, layout=image_layout(s) if batch else None)


def window(s, dims):
    """kernel_size, stride and padding."""
    kernel = per_dimension(s, dims, 1, 2, 2, 3, 3, 4)
    padding = [s.randint(0, n // 2) + s.flip(0.02) for n in spread(kernel, dims)]
    return kernel, s.rarely([], per_dimension(s, dims, 1, 2, 2, 3), 0.3), padding


def max_window(s, dims):
    return *window(s, dims), per_dimension(s, dims, 1, 1, 1, 2, 3), s.flip()


def mean_window(s, dims):
    divisor = [s.rarely(s.choice((1, 3, -2, 0)))] if dims > 1 else []
    return *window(s, dims), s.flip(), s.flip(), *divisor


@case(*MAX_POOLS, **MAXIMUM)
def maximum(s):
    return call(images(s, dims_of(s), 2), *max_window(s, dims_of(s)))


@case("avg_pool1d", "avg_pool2d", "avg_pool3d", **MEAN)
def mean(s):
    return call(images(s, dims_of(s), 2), *mean_window(s, dims_of(s)))


def output_size(s):
    if s.flip(0.2):
        return [1] * dims_of(s)
    return [s.randint(1, 11) for _ in range(dims_of(s) + s.flip(0.03))]


@case(*ADAPTIVE_MAX_POOLS, **MAXIMUM)
@case(*ADAPTIVE_MEANS, **MEAN)
def adaptive(s):
    return call(images(s, dims_of(s)), output_size(s))


def valid(s, operator, draw):
    """An input, arguments that PyTorch takes with it, and its results."""
    while True:
        x, arguments = images(s, 2, 4), draw(s, 2)
        try:
            return x, arguments, operator(x.double(), *arguments)
        except RuntimeError:
            continue


def gradient_like(s, result):
    return s.tensor(result.shape, layout=image_layout(s))


@case("max_pool2d_with_indices_backward", accuracy=SUMMED, dtypes=FLOATS)
def maximum_backward(s):
    x, arguments, (values, indices) = valid(s, aten.max_pool2d_with_indices, max_window)
    return call(gradient_like(s, values), constant(x), *arguments, indices)


@case("avg_pool2d_backward", accuracy=SUMMED, dtypes=FLOATS)
def mean_backward(s):
    x, arguments, means = valid(s, aten.avg_pool2d, mean_window)
    return call(gradient_like(s, means), x, *arguments)


@case("_adaptive_avg_pool2d_backward", accuracy=SUMMED, dtypes=FLOATS)
def adaptive_backward(s):
    x, _, means = valid(s, aten.adaptive_avg_pool2d, lambda s, _: [output_size(s)])
    return call(gradient_like(s, means), x)


@case("max_unpool2d", **MAXIMUM)
def unpooled(s):
    """No two elements go to one position, where either might win."""
    planes = [s.size(empty=False) for _ in range(s.rarely(0, s.randint(1, 2), 0.05))]
    height, width = s.randint(1, 3), s.randint(1, 3)
    size = [2 * height, 2 * width + s.flip()]
    order = s.tensor([*planes, size[0] * size[1]], torch.float32, high=1).argsort(stable=True)
    indices = s.arrange(order[..., : height * width].unflatten(-1, (height, width)), "writable")
    return call(s.tensor(indices.shape), s.rarely(indices.int(), indices, 0.05), size)


def has_window_of_padding(c):
    """Ones stand in for the elements, so that only such a window gives -inf."""
    dims = dims_of(c)
    ones = torch.ones(1, *c.self.shape[-dims:])
    window = c.kernel_size, c.stride, c.padding, c.dilation, c.ceil_mode
    return getattr(aten, f"max_pool{dims}d")(ones, *window).isinf().any()


def through_float64(c):
    results = plain(c, self=c.self.double())
    if isinstance(results, torch.Tensor):
        return results.to(c.self.dtype)
    return results[0].to(c.self.dtype), results[1]


def by_planes_and_depth(c):
    """avg_pool3d as two steps, in float64."""
    if c.self.dtype not in (*FLOATS, torch.int64):
        return plain(c)
    lists = [spread(each, 3) for each in (c.kernel_size, c.stride or c.kernel_size, c.padding)]
    options = c.ceil_mode, c.count_include_pad
    x, divisor = c.self.double(), c.divisor_override
    depth = [[each[0], unit] for each, unit in zip(lists, (1, 1, 0), strict=True)]
    volumes = x.reshape(-1, *x.shape[-3:])
    planes = aten.avg_pool2d(volumes, *(each[1:] for each in lists), *options, divisor)
    means = aten.avg_pool2d(planes.flatten(-2)[:, None], *depth, *options, divisor and 1)
    means = means.reshape(*x.shape[:-3], means.size(-2), *planes.shape[-2:])
    return (means if c.self.is_floating_point() else means.round(decimals=6)).to(c.self.dtype)


def restrides_out(c):
    outs = [getattr(c, name) for name in ("out", "grad_input") if name in c.given]
    indices = [c.indices] if "out" in c.given and "indices" in c.given else []
    return outs and not all(each.is_contiguous() for each in (c.self, *outs, *indices))


differs(
    "a window that has only padding is an error; PyTorch gives it an index outside the image",
    *MAX_POOLS,
    when=has_window_of_padding,
    ours=ERROR,
    example=call(torch.ones(1, 1), [2], [1], [1], [2]),
)
differs(
    "every max pooling takes integers",
    *MAX_POOLS,
    *ADAPTIVE_MAX_POOLS,
    when=lambda c: c.self.dtype in INTEGERS,
    ours=through_float64,
    example=call(torch.ones(1, 2, dtype=torch.int8), [2]),
)
differs(
    "avg_pool3d takes 16-bit floats, and a kernel that fits only with the padding",
    "avg_pool3d",
    when=lambda c: (
        c.self.dtype in HALVES
        or any(n < k for n, k in zip(c.self.shape[-3:], spread(c.kernel_size, 3), strict=True))
    ),
    ours=by_planes_and_depth,
    example=call(torch.ones(1, 2, 2, 2), [3], [1], [1]),
)
differs(
    "an empty batch of integers has no adaptive mean",
    *ADAPTIVE_MEANS,
    when=lambda c: not c.self.is_floating_point(),
    ours=ERROR,
    example=call(torch.ones(0, 1, 3, dtype=torch.int8), [2]),
)
differs(
    "`out` may have any strides; PyTorch's pooling may change them, or write past them",
    *("avg_pool3d", *ADAPTIVE_MEANS, *MAX_POOLS, *ADAPTIVE_MAX_POOLS),
    *("max_pool2d_with_indices_backward", "avg_pool2d_backward", "max_unpool2d"),
    when=restrides_out,
    ours=plain,
    variant="avg_pool3d.out",
    example=call(torch.arange(4.0).view(1, 1, 2, 2), [1], out=torch.ones(1, 1, 2, 2).mT),
)
tested_through("max_pool2d", "_max_pool", "_max_pool_backward")
tested_through("avg_pool2d", "_avg_pool", "_avg_pool_backward")
tested_through("adaptive_avg_pool2d", "_adaptive_mean")
