"""Convolutions, im2col and col2im."""

import math

import torch

from .. import (
    COMPOSED,
    ERROR,
    EXACT,
    FLOATS,
    HALVES,
    SUMMED,
    call,
    case,
    differs,
    plain,
    tested_through,
)
from ..common import image_layout

PRODUCT = {"accuracy": SUMMED, "second": True}
LARGE = {"accuracy": SUMMED, "dtypes": (torch.float32, torch.float64, torch.bfloat16)}


def per_dimension(s, dims, *values, may_share=True):
    """Rarely one item stands for all."""
    return [s.choice(values) for _ in range(1 if may_share and s.flip(0.15) else dims)]


def spread(values, dims):
    return values * dims if len(values) == 1 else values


class Layer:
    """A convolution's arguments. Operands are finite, since a tap in the padding may or may not
    multiply its weight by 0."""

    def __init__(self, s, dims, transposed=False, large=False):
        self.transposed, self.groups = transposed, s.choice((1, 1, 1, 2, 3))
        widths = (1, 2, 3, 5) if not large else (3, 16, 24, 70)
        inputs, outputs = s.choice(widths), s.choice(widths)
        if s.flip(0.3):  # depthwise
            self.groups = s.choice((3, 16, 19, 40, 80) if large or dims == 1 else (2, 5, 17))
            inputs, outputs = 1, s.rarely(2, 1)
        kernel = (
            [1] * dims if s.flip(0.2) else per_dimension(s, dims, 1, 2, 3, 3, 4, may_share=False)
        )
        self.stride = per_dimension(s, dims, 1, 1, 1, 2, 2, 3)
        self.padding = (
            per_dimension(s, dims, 0, 0, 1, 1, 2) if max(kernel) > 1 else [s.rarely(1, 0)]
        )
        self.dilation = per_dimension(s, dims, 1, 1, 1, 2, 3)
        steps = zip(spread(self.stride, dims), spread(self.dilation, dims), strict=True)
        self.output_padding = [s.randrange(max(pair)) if transposed else 0 for pair in steps]

        longest = (600, 33, 7)[dims - 1] if large else (20, 6, 3)[dims - 1]
        spans = [gap * (n - 1) for gap, n in zip(spread(self.dilation, dims), kernel, strict=True)]
        image = [span * s.flip(0.9) + s.randint(1, longest) for span in spans]
        batch = s.choice((1, 2, 5)) if large else s.rarely(0, s.choice((1, 2, 3)), 0.04)
        filters = [inputs, outputs] if transposed else [outputs, inputs]
        layouts = [image_layout(s), s.rarely("channels_last", "writable", 0.3)]
        self.input = s.tensor([batch, inputs * self.groups, *image], finite=True, layout=layouts[0])
        shape = [filters[0] * self.groups, filters[1], *kernel]
        self.weight = s.tensor(shape, finite=True, layout=layouts[1])
        self.bias = s.rarely(None, s.tensor([outputs * self.groups], finite=True), 0.4)

    def spoil(self, s):
        """Rarely makes one argument wrong."""
        name = s.rarely(s.choice(("groups", "stride", "padding", "bias")), None, 0.08)
        wrong = {"groups": self.groups + 1, "stride": [0], "padding": [-1], "bias": s.tensor([41])}
        if name and self.input.numel():
            setattr(self, name, wrong[name])
        return self

    def general(self):
        window = self.stride, self.padding, self.dilation
        return *window, self.transposed, self.output_padding, self.groups


def dims_of(s):
    return int(next(each for each in s.operator if each.isdigit()))


@case("convolution", samples=4, **PRODUCT)
def general(s):
    layer = Layer(s, s.choice((1, 2, 2, 3)), s.flip(0.4)).spoil(s)
    return call(layer.input, layer.weight, layer.bias, *layer.general())


@case("convolution", samples=1.5, **LARGE)
def large(s):
    layer = Layer(s, s.choice((1, 2, 2, 2, 3)), s.flip(0.2), large=True)
    return call(layer.input, layer.weight, layer.bias, *layer.general())


def rarely_unbatched(s, images):
    return s.rarely(images[0], images) if len(images) else images


@case("conv1d", "conv2d", "conv3d", **PRODUCT)
def forward(s):
    layer = Layer(s, dims_of(s))
    window = layer.stride, layer.padding, layer.dilation
    return call(rarely_unbatched(s, layer.input), layer.weight, layer.bias, *window, layer.groups)


@case("conv1d.padding", "conv2d.padding", "conv3d.padding", **PRODUCT)
def named_padding(s):
    layer = Layer(s, dims_of(s))
    padding = s.rarely("full", s.choice(("same", "same", "valid")), 0.05)
    stride = [1] if padding == "same" and s.flip(0.9) else layer.stride
    operands = rarely_unbatched(s, layer.input), layer.weight, layer.bias
    return call(*operands, stride, padding, layer.dilation, layer.groups)


@case("conv_transpose1d", "conv_transpose2d.input", "conv_transpose3d.input", **PRODUCT)
def transposed(s):
    layer = Layer(s, dims_of(s), transposed=True)
    operands = rarely_unbatched(s, layer.input), layer.weight, layer.bias
    padding = layer.padding, s.rarely([4], layer.output_padding, 0.05)
    return call(*operands, layer.stride, *padding, layer.groups, layer.dilation)


# Its own gradients are the second derivatives of `convolution`.
@case("convolution_backward", accuracy=SUMMED, dtypes=FLOATS, gradients=False)
def backward(s):
    layer = Layer(s, s.choice((1, 2, 2, 3)), s.flip(0.4))
    try:
        operands = (each.double() for each in (layer.input, layer.weight))
        shape = torch.convolution(*operands, None, *layer.general()).shape
    except RuntimeError:
        shape = layer.input.shape
    grad = s.tensor(shape, finite=True, layout=image_layout(s))
    return call(grad, layer.input, layer.weight, [shape[1]], *layer.general(), [True] * 3)


def windows(s):
    """kernel_size, dilation, padding and stride."""
    choices = (1, 2, 3, 4), (1, 1, 2), (0, 0, 1, 3), (1, 1, 2, 3)
    return [per_dimension(s, 2, *values, may_share=False) for values in choices]


@case("im2col", accuracy=EXACT, second=True)
def unfolded(s):
    image = [s.randint(2, 9), s.choice((3, 5, 8, 19, 40))]
    shape = [*s.rarely([], [s.size()], 0.3), s.size(empty=False), *image]
    return call(s.tensor(shape, layout=image_layout(s)), *windows(s))


@case("col2im", **PRODUCT)
def folded(s):
    image, window = [s.randint(2, 9), s.choice((3, 5, 8, 19))], windows(s)
    counts = [
        max((n + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1, 1)
        for n, kernel, dilation, padding, stride in zip(image, *window, strict=True)
    ]
    rows = s.size(empty=False) * math.prod(window[0]) + s.flip(0.04)
    shape = [*s.rarely([], [s.size()], 0.3), rows, math.prod(counts) + s.flip(0.04)]
    return call(s.tensor(shape), image, *window)


CONVOLUTIONS = (
    "convolution",
    *(f"conv{n}d{form}" for n in (1, 2, 3) for form in ("", ".padding")),
    *("conv_transpose1d", "conv_transpose2d.input", "conv_transpose3d.input"),
)
SIGNAL = torch.ones(1, 1, 3, dtype=torch.int8)
TRANSPOSED = None, [1], [0], [1], True, [0], 1


def in_int64(c):
    wide = {name: getattr(c, name).long() for name in ("input", "weight")}
    return checked(c, **wide, bias=None if c.bias is None else c.bias.long()).to(c.input.dtype)


def checked(c, **changes):
    """The result, unless that of a batch with one image would be an error, or empty."""
    changes = {name: getattr(c, name).contiguous() for name in ("input", "weight")} | changes
    images = changes["input"]
    if images.numel() == 0:
        images = images.new_zeros(1, *images.shape[1:])
    if plain(c, **changes | {"input": images}).numel() == 0:
        raise RuntimeError("the padding crops the whole result away")
    return plain(c, **changes)


differs(
    "CUDA convolves no integers, as in PyTorch",
    *CONVOLUTIONS,
    when=lambda c: not c.input.is_floating_point(),
    ours=ERROR,
    example=call(SIGNAL.long(), SIGNAL.long(), *TRANSPOSED),
    on="cuda",
)
differs(
    "on CUDA a 16-bit convolution is rounded before its bias is added, as in PyTorch",
    *CONVOLUTIONS,
    when=lambda c: c.input.dtype in HALVES and c.bias is not None,
    ours=checked,
    accuracy=COMPOSED,
    example=call(
        *(torch.tensor(each).half() for each in ([[[2048, 1]]], [[[1, 1]]], [1])),
        *([1], [0], [1], False, [0], 1),
    ),
    on="cuda",
)
differs(
    "integers of any width have every kind of convolution",
    *CONVOLUTIONS,
    when=lambda c: c.input.dtype in (torch.uint8, torch.int8, torch.int16, torch.int32),
    ours=in_int64,
    example=call(SIGNAL, SIGNAL, *TRANSPOSED),
    on="cpu",
)
differs(
    "an empty batch is checked as any other is, and no other result is empty",
    *CONVOLUTIONS,
    when=lambda c: (
        c.input.numel() == 0
        or (getattr(c, "transposed", "transpose" in c.operator) and not plain(c).numel())
    ),
    ours=checked,
    example=call(torch.ones(0, 1, 3, dtype=torch.bool), SIGNAL.bool(), *TRANSPOSED),
)
differs(
    "groups have gradients in any format; PyTorch fails on some channels-last weights",
    *CONVOLUTIONS,
    when=lambda c: c.groups > 1 and not c.weight.is_contiguous(),
    ours=checked,
    example=call(torch.ones(1, 4, 3), torch.ones(2, 2, 2).mT, None, [1], [0], [1], False, [0], 2),
    unsafe=True,
)
differs(
    "`out` may have any strides; PyTorch's im2col and col2im write it as if it were contiguous",
    "im2col",
    "col2im",
    when=lambda c: "out" in c.given and not c.out.is_contiguous(),
    ours=plain,
    variant="im2col.out",
    example=call(
        torch.arange(6.0).view(1, 2, 3), *[[2, 2], [1, 1], [0, 0], [1, 1]], out=torch.ones(2, 4).t()
    ),
)
tested_through("convolution", "_convolution_weight")
tested_through("conv1d", "_conv")
tested_through("conv1d.padding", "_conv_padded")
