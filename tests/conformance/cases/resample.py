"""Padding, upsampling and grid sampling."""

import math

import torch

from .. import COMPOSED, ERROR, EXACT, FLOATS, SUMMED, call, case, differs, tested_through
from ..aten import RELEASE, function
from ..calls import plain
from ..common import image_layout
from ..sampler import DTYPES, HALVES

aten = torch.ops.aten

PADS = [f"{mode}_pad{dims}d" for mode in ("reflection", "replication") for dims in (1, 2, 3)]


def both_overloads(*names):
    return [name + overload for name in names for overload in ("", ".vec")]


NEAREST = both_overloads(
    *(f"upsample_nearest{dims}d" for dims in (1, 2, 3)),
    *(f"_upsample_nearest_exact{dims}d" for dims in (1, 2, 3)),
)
ANTIALIASED = both_overloads("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa")
BICUBIC = both_overloads("upsample_bicubic2d")
OF_IMAGES = [*both_overloads("upsample_bilinear2d"), *BICUBIC, *ANTIALIASED]
OF_OTHERS = both_overloads("upsample_linear1d", "upsample_trilinear3d")


def dims_of(operator):
    return int(next(each for each in operator if each.isdigit()))


def images(s, dims, batched=True, **options):
    """PyTorch looks at no dtype of an empty tensor."""
    batch = [s.size(empty=s.dtype == torch.float32)] if batched else []
    channels = s.choice((1, 2, 3, 3, 8, 17))
    shape = [*batch, channels, *s.shape(dims, dims, empty=False)]
    return s.tensor(shape, layout=image_layout(s), **options)


def widths(s, sizes, beyond):
    """Each is up to `beyond` more than its size, and at times negative."""
    return [
        s.rarely(-s.randint(0, size // 2), s.randint(0, min(size, 6) + beyond))
        for size in reversed(sizes)
        for _ in range(2)
    ]


def padded(s, dims, beyond):
    x = images(s, s.rarely(dims + 1, dims, 0.03), batched=s.flip(0.8))
    return x, widths(s, x.shape[-dims:], s.rarely(beyond + 1, beyond, 0.1))


@case(*PADS, accuracy=EXACT, second=True)
def by_widths(s):
    return call(*padded(s, dims_of(s.operator), -1 if "reflection" in s.operator else 3))


@case("pad", accuracy=EXACT, second=True, samples=2)
def in_any_mode(s):
    mode = s.rarely("wrap", s.choice(("constant", "reflect", "replicate", "circular")), 0.03)
    value = s.rarely(s.choice((0.0, 2.0)), None, 0.6 if mode == "constant" else 0.1)
    return call(*padded(s, s.randint(1, 3), -1 if mode == "reflect" else 0), mode, value)


@case("affine_grid_generator", accuracy=COMPOSED, second=True)
def affine_grid(s):
    axes, batch = s.randint(2, 3), s.size(empty=False)
    theta = s.tensor([batch, axes, axes + s.rarely(0, 1, 0.05)], finite=True)
    return call(theta, [batch, 2, *(s.size(empty=False) for _ in range(axes))], s.flip())


def pairs_of(c):
    """Each padded size, with its two widths."""
    widths = c.pad if c.operator == "pad" else c.padding
    return zip(reversed(c.self.shape), widths[::2], widths[1::2], strict=False)


differs(
    "circular padding cannot wrap further than cropping has left, where PyTorch leaves garbage",
    "pad",
    when=lambda c: (
        c.mode == "circular"
        and any(max(a, b) > size + min(a, 0) + min(b, 0) for size, a, b in pairs_of(c))
    ),
    ours=ERROR,
    example=call(torch.ones(2, 3), [-2, 2], "circular"),
)
differs(
    "padding that crops a dimension away is an error in every dimension",
    "reflection_pad2d",
    "pad",
    *PADS,
    when=lambda c: (
        getattr(c, "mode", "reflect") in ("reflect", "replicate")
        and any(size + a + b == 0 for size, a, b in pairs_of(c))
    ),
    ours=ERROR,
    example=call(torch.ones(1, 2, 2), [0, 0, -1, -1]),
    unsafe=True,
)
differs(
    "out keeps its strides, which PyTorch's padding replaces",
    "replication_pad2d",
    *PADS,
    when=lambda c: "out" in c.given,
    ours=plain,
    variant="replication_pad2d.out",
    example=call(torch.ones(2, 1, 1), [1, 0, 1, 0], out=torch.ones(2, 2, 2).mT),
)


def resizing(s, x):
    """The arguments after the input. Scale factors need not give whole sizes, nor change them."""
    dims = dims_of(s.operator)
    factors = [s.choice((0.3, 0.5, 0.75, 1.0, 1.1, 1.5, 2.0, 2.0, 2.05, 3.0)) for _ in range(dims)]
    factors = [
        f if n * f >= 1 or s.flip(0.1) else 2.5 for n, f in zip(x.shape[2:], factors, strict=True)
    ]
    scaled = [math.floor(n * factor) for n, factor in zip(x.shape[2:], factors, strict=True)]
    sizes = [s.rarely(0, s.choice((1, 2, 3, 5, 8, 11, n, 2 * n)), 0.02) for n in x.shape[2:]]
    align_corners = [] if s.operator in NEAREST else [s.flip(0.4)]
    if not s.operator.endswith(".vec"):
        return (scaled, *align_corners, *factors) if s.flip() else (sizes, *align_corners)
    given = s.choice(((sizes, None), (None, factors)))
    sizes, factors = s.rarely(s.choice(((None, None), (sizes, factors))), given, 0.03)
    return sizes, *align_corners, factors


@case(*NEAREST, accuracy=EXACT, second=True)
def from_nearest(s):
    x = images(s, dims_of(s.operator))
    return call(x, *resizing(s, x))


@case(*OF_OTHERS, accuracy=SUMMED, second=True)
@case(
    *OF_IMAGES,
    accuracy=SUMMED,
    second=True,
    dtypes=tuple(each for each in DTYPES if each != torch.uint8),
)
def interpolated(s):
    """How far NaN spreads in PyTorch depends on which taps of weight 0 its kernel has."""
    x = images(s, dims_of(s.operator), finite=True)
    return call(x, *resizing(s, x))


def input_of(c):
    return c.input if c.operator.endswith(".vec") else c.self


def with_input(c, x):
    return plain(c, **{"input" if c.operator.endswith(".vec") else "self": x})


def is_rounded_once(c, results):
    exact = axis_by_axis(c, torch.float64).clamp(0, 255)
    assert ((results[0] - exact).abs() <= 0.5 + 1e-3).all()


@case(*OF_IMAGES, dtypes=(torch.uint8,), values=False, check=is_rounded_once)
def of_bytes(s):
    """PyTorch rounds its weights, and its result after each axis, so float64 is the judge."""
    x = images(s, 2, low=0, high=256)
    return call(x, *resizing(s, x))


@case("upsample_nearest2d.vec", accuracy=EXACT, dtypes=FLOATS, samples=0.25)
@case(*OF_IMAGES[1::2], accuracy=SUMMED, dtypes=FLOATS, samples=0.25)
def of_large_images(s):
    shape = s.choice(([3, 7, 61, 90], [3, 40, 24, 31], [1, 1, 3, 700], [2, 2, 2, 99]))
    x = s.tensor(shape, finite=True, layout=image_layout(s))
    sizes = [s.choice((1, 7, 2 * n, n + 29)) for n in shape[2:]]
    return call(x, sizes, *([] if s.operator in NEAREST else [s.flip()]), None)


def axis_by_axis(c, dtype=None):
    """The map that PyTorch's forward makes of each axis alone, where it takes channels-last
    images; so gradients are that map's transpose."""
    x, shape = input_of(c), with_input(c, input_of(c).detach().float()).shape
    if c.operator.endswith(".vec"):
        factors = c.scale_factors or [None] * (x.dim() - 2)
    else:
        names = ("scales",) if x.dim() == 3 else ("scales_d", "scales_h", "scales_w")[5 - x.dim() :]
        factors = [getattr(c, name) for name in names]
    name = c.operator.removesuffix(".vec").replace("1d", "2d").replace("3d", "2d")
    result = x if c.operator in NEAREST else x.double()
    for dim, factor in enumerate(factors, 2):
        n, size = x.size(dim), [shape[dim], 1]
        if c.operator in NEAREST:
            places = torch.arange(float(n)).view(1, n, 1, 1).repeat(1, 1, 1, 8).permute(0, 3, 1, 2)
            sources = function(name)(places, size, factor)[0, 0, :, 0]
            result = result.index_select(dim, sources.long())
        else:
            basis = torch.eye(n, dtype=torch.float64).view(n, 1, 1, n)
            matrix = function(name)(basis, size[::-1], c.align_corners, None, factor)[:, 0, 0]
            result = (result.movedim(dim, -1) @ matrix).movedim(-1, dim)
    return result.to(dtype or x.dtype)


differs(
    "nearest has one rule for its positions, that of PyTorch's backward; its forward has several",
    *NEAREST,
    when=lambda c: not torch.equal(plain(c).nan_to_num(), axis_by_axis(c).nan_to_num()),
    ours=axis_by_axis,
    example=call(torch.arange(3.0).view(1, 1, 3), [6], 2.3),
    unsafe=RELEASE < (2, 14),
)
differs(
    "where a size is kept, the gradient is still that of the forward map",
    *BICUBIC,
    *ANTIALIASED,
    when=lambda c: (
        input_of(c).is_floating_point()
        and any(
            a == b
            for a, b in zip(
                input_of(c).shape[2:], with_input(c, input_of(c).float()).shape[2:], strict=True
            )
        )
    ),
    ours=axis_by_axis,
    example=call(torch.ones(1, 1, 3, 3), [3, 3], False, 1.3, 1.3),
    unsafe=RELEASE < (2, 14),
)
differs(
    "antialiasing takes 16-bit floats on the CPU too",
    *ANTIALIASED,
    when=lambda c: input_of(c).dtype in HALVES,
    ours=axis_by_axis,
    example=call(torch.ones(1, 1, 3, 3, dtype=torch.float16), [2, 2], False),
)
differs(
    "antialiasing to a width of 1, or into a strided out, is right; PyTorch gives garbage",
    *ANTIALIASED,
    when=lambda c: (
        input_of(c).is_floating_point()
        and (plain(c).size(3) == 1 or ("out" in c.given and not c.out.is_contiguous()))
    ),
    ours=axis_by_axis,
    example=call(torch.arange(8.0).view(1, 1, 4, 2), [3, 1], False),
    unsafe=RELEASE < (2, 14),
)
differs(
    "a dtype that antialiasing lacks is an error even where the size is kept",
    *ANTIALIASED,
    when=lambda c: input_of(c).dtype not in (torch.uint8, *FLOATS),
    ours=ERROR,
    example=call(torch.ones(1, 1, 2, 2, dtype=torch.int32), [2, 2], False),
    unsafe=RELEASE < (2, 14),
)
tested_through("pad", "_resample")


@case(
    "grid_sampler",
    "grid_sampler_2d",
    "grid_sampler_3d",
    accuracy=SUMMED,
    second=RELEASE >= (2, 14),
    samples=2,
)
def at_points(s):
    dims = s.randint(2, 3) if s.operator == "grid_sampler" else dims_of(s.operator)
    x = images(s, dims, finite=True)
    shape = [x.size(0), *s.shape(dims, dims, empty=False), s.rarely(dims + 1, dims, 0.03)]
    reach = {"low": -1.2, "high": 1.2} if s.dtype in FLOATS and s.flip() else {"finite": True}
    mode = s.randint(0, 2 if dims == 2 else 1)
    return call(x, s.tensor(shape, **reach), mode, s.randint(0, 2), s.flip())


differs(
    "positions in a grid of 16-bit floats are not rounded to 16 bits",
    "grid_sampler_2d",
    "grid_sampler_3d",
    "grid_sampler",
    when=lambda c: c.input.dtype in HALVES,
    ours=lambda c: plain(c, input=c.input.double(), grid=c.grid.double()).to(c.input.dtype),
    example=call(
        torch.eye(999).bfloat16()[None, None],
        torch.tensor([[[[0.3, 0.302]]]]).bfloat16(),
        0,
        0,
        True,
    ),
    unsafe=True,
)
tested_through("grid_sampler", "_grid_sample", "_grid_scatter", "_grid_gradient")

differs(
    "affine_grid_generator refuses integers",
    "affine_grid_generator",
    when=lambda c: not c.theta.is_floating_point(),
    ours=ERROR,
    example=call(torch.ones(1, 2, 3, dtype=torch.int64), [1, 1, 2, 2], True),
)
differs(
    "affine_grid_generator takes 16-bit floats with a size of 1 too",
    "affine_grid_generator",
    when=lambda c: c.theta.dtype in HALVES and 1 in c.size[2:],
    ours=lambda c: plain(c, theta=c.theta.float()).to(c.theta.dtype),
    example=call(torch.ones(1, 2, 3, dtype=torch.float16), [1, 1, 1, 2], True),
)
