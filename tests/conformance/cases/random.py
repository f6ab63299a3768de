"""Random numbers and dropout.

The streams differ from PyTorch's, so these cases compare shapes, dtypes and errors, and check
ranges. tests/ops/random.c tests the distributions.
"""

import math

import torch

from .. import (
    ERROR,
    EXACT,
    FLOATS,
    INTEGERS,
    call,
    case,
    differs,
    plain,
    tested_through,
)
from ..common import dtype_option, memory_format, shape_of

RANDOM = {"values": False}


def generator(s):
    return {"generator": None} if s.operator.endswith("generator") else {}


def within(x, low, high):
    assert ((x.double() >= low) & (x.double() < high)).all()


def finite(c, results):
    assert results[0].isfinite().all()


@case("rand", "rand.generator", check=lambda c, results: within(results[0], 0, 1), **RANDOM)
@case("randn", "randn.generator", check=finite, **RANDOM)
def standard(s):
    return call(s.shape(), **generator(s), **dtype_option(s))


@case("rand_like", check=lambda c, results: within(results[0], 0, 1), strides=True, **RANDOM)
@case("randn_like", check=finite, strides=True, **RANDOM)
def like(s):
    return call(s.tensor(shape_of(s)), **s.some(dtype=s.choice(FLOATS)), **memory_format(s))


def whole_and_within(c, results):
    within(results[0], getattr(c, "low", 0), c.high)
    assert (results[0].double() % 1 == 0).all()


@case("randint.low", "randint.low_generator", check=whole_and_within, **RANDOM)
def integers(s):
    low = s.choice((0, 0, 0, 1, -1, -128, -129))
    high = s.choice((0, 1, 2, 2, 3, 128, 129, 256))
    return call(low, high, s.shape(), **generator(s), **dtype_option(s))


@case("randint", check=whole_and_within, **RANDOM)
def from_zero(s):
    return call(s.choice((0, 1, 2, 3, 128, 129, 256)), s.shape(), **dtype_option(s))


def is_permutation(c, results):
    assert sorted(results[0].tolist()) == list(range(c.n))


@case("randperm", "randperm.generator", check=is_permutation, **RANDOM)
def permutations(s):
    n = s.choice((-1, 0, 1, 2, 7, 128, 129, 256, 257))
    return call(n, **generator(s), **dtype_option(s))


def are_possible_draws(c, results):
    for weights, drawn in zip(torch.atleast_2d(c.self), torch.atleast_2d(results[0]), strict=True):
        possible = c.num_samples if c.replacement else int(weights.count_nonzero())
        assert (weights[drawn[:possible]] > 0).all()
        assert c.replacement or drawn.unique().numel() == c.num_samples


@case("multinomial", check=are_possible_draws, **RANDOM)
def categories(s):
    shape = s.rarely(s.shape(empty=False), s.shape(1, 2, empty=False), 0.06)
    weights = s.tensor(shape)
    if s.dtype.is_floating_point and s.flip(0.9):
        weights = s.arrange(weights.abs())
    count = s.rarely(s.choice((0, 200)), s.randint(1, shape[-1] if shape else 1), 0.1)
    return call(weights, count, **s.some(replacement=s.flip(0.7)))


def within_bounds(c, results):
    low = getattr(c, "from")
    within(results[0], low, c.to if c.to > low else math.nextafter(low, math.inf))


@case("uniform_", "uniform", check=within_bounds, **RANDOM)
def bounded(s):
    low = s.choice((0.0, -1.0, 2.5, -300.0))
    high = low + s.choice((1, 1, 4, 4, 100, 0, -1, math.inf))
    return call(s.tensor(layout="writable"), *s.rarely([], [low, high]))


@case("normal_", "normal_functional", check=finite, **RANDOM)
def spread(s):
    return call(s.tensor(layout="writable"), **s.some(mean=-3.0, std=s.choice((0, 2, 2, -1))))


def positive(c, results):
    assert (results[0] > 0 if math.isfinite(c.lambd) else results[0] == 0).all()
    finite(c, results)


@case("exponential_", "exponential", check=positive, **RANDOM)
def at_a_rate(s):
    rate = s.choice((0.25, 3, 3, 1e9, math.inf, 0, -1, math.nan))
    return call(s.tensor(shape_of(s), layout="writable"), **s.some(lambd=rate))


def zeros_and_ones(c, results):
    p = torch.as_tensor(c.self if c.operator == "bernoulli" else c.p)
    assert (((results[0] == 0) & (p < 1)) | ((results[0] == 1) & (p > 0))).all()


@case("bernoulli_.float", "bernoulli.p", check=zeros_and_ones, **RANDOM)
def with_one_probability(s):
    return call(s.tensor(layout="writable"), s.choice((0.0, 0.3, 0.9, 1.0, s.rarely(1.5, -0.5))))


@case("bernoulli", check=zeros_and_ones, **RANDOM)
def with_each_probability(s):
    shape = shape_of(s)
    return call(s.rarely(s.tensor(shape), s.tensor(shape, low=0, high=1)))


@case("bernoulli", accuracy=EXACT, dtypes=FLOATS, samples=0.5)
def with_certainties(s):
    return call(s.tensor(dtype=torch.bool).to(s.dtype))


def dropped(s):
    layout = "writable" if s.operator.endswith("_") else None
    return s.tensor(s.shape(empty=s.operator != "native_dropout"), layout=layout)


def kept_or_dropped(c, results):
    x, output = c.input if hasattr(c, "input") else c.self, results[0]
    if c.train is False:
        return
    scaled = (x.double() * (1 / (1 - c.p) if c.p < 1 else 0)).to(x.dtype)
    is_kept = (output == scaled) | (output.isnan() & scaled.isnan())
    is_dropped = (output == 0) | (output.isnan() & ~x.isfinite())
    assert (is_kept.where(results[1], is_dropped) if results[1:] else is_kept | is_dropped).all()


def by_channel(c, results):
    kept_or_dropped(c, results)
    x = c.input if hasattr(c, "input") else c.self
    if c.train and x.numel():
        is_telling, is_zero = (
            t.reshape(*x.shape[:2], -1) for t in (x.isfinite() & (x != 0), results[0] == 0)
        )
        assert not ((is_telling & is_zero).any(2) & (is_telling & ~is_zero).any(2)).any()


@case("feature_dropout", check=by_channel, **RANDOM)
@case("dropout", "dropout_", "native_dropout", check=kept_or_dropped, **RANDOM)
def by_chance(s):
    p = s.rarely(s.choice((-0.5, 1.5)), s.choice((0.5, 0.75)), 0.1)
    return call(dropped(s), p, s.flip(0.8))


@case("feature_dropout", accuracy=EXACT, dtypes=FLOATS, second=True, samples=0.5)
@case("dropout", "dropout_", "native_dropout", accuracy=EXACT, dtypes=FLOATS, second=True)
def for_certain(s):
    p, train = s.choice(((0.0, True), (1.0, True), (0.5, False)))
    return call(dropped(s), p, train)


@case("randint_like", "randint_like.low_dtype", check=whole_and_within, strides=True, **RANDOM)
def integers_like(s):
    low = [s.choice((0, 1, -1))] if s.operator.endswith("dtype") else []
    high = s.choice((0, 2, 2, 3, 100, 129))
    return call(s.tensor(shape_of(s)), *low, high, **s.some(dtype=s.choice(FLOATS)))


def standardized(c, results):
    """Seven standard errors, and the rounding of 16-bit floats."""
    scores = (results[0].double() - c.mean) / c.std
    assert abs(scores.mean()) < 0.08
    assert abs(scores.std() - 1) < 0.06


@case("normal.Tensor_Tensor", check=standardized, dtypes=FLOATS, samples=0.25, **RANDOM)
def about_each_mean(s):
    return call(s.tensor([100, 1], finite=True), s.tensor([80], low=1, high=3))


@case("normal.Tensor_Tensor", accuracy=EXACT)
def without_spread(s):
    mean = s.tensor(s.shape(empty=False))
    return call(mean, torch.zeros(s.broadcastable(mean.shape), dtype=s.dtype))


def input_of(c):
    return c.input if hasattr(c, "input") else c.self


def kept_or_saturated(c, results):
    """PyTorch's own draw, on zeros and on ones, shows what each outcome is."""
    x, output = input_of(c).double(), results[0].double()
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        dropped, shift = torch.alpha_dropout(torch.zeros(999).double(), c.p, True).unique()
        scale = torch.alpha_dropout(torch.ones(999).double(), c.p, True).max() - shift
    rounding = max(torch.finfo(results[0].dtype).eps, 1e-15) * 8
    is_dropped = (output - dropped).abs() <= rounding
    is_kept = (output - (x * scale + shift)).abs() <= rounding
    assert (is_kept | is_dropped).all()
    assert abs(is_dropped.double().mean() - c.p) < 0.15
    assert (is_dropped.all(2) == is_dropped.any(2)).all() == c.operator.startswith("feature")


ALPHA_DROPOUTS = ("alpha_dropout", "feature_alpha_dropout")


@case(*ALPHA_DROPOUTS, check=kept_or_saturated, dtypes=FLOATS, samples=0.25, **RANDOM)
def saturated_by_chance(s):
    x = s.tensor([20, 30, 4], low=0, high=1, layout="writable")
    return call(x, s.choice((0.2, 0.75)), True)


@case(*ALPHA_DROPOUTS, accuracy=EXACT, second=True, samples=0.5)
def saturated_for_certain(s):
    certain = [(0.0, True), (0.5, False), *[(1.0, True)] * s.dtype.is_floating_point]
    return call(s.tensor(), *s.rarely((1.5, s.flip()), s.choice(certain)))


@case("normal.Tensor_float", check=standardized, dtypes=FLOATS, samples=0.25, **RANDOM)
def with_one_spread(s):
    return call(s.tensor([100, 80], finite=True), s.uniform(1, 3))


@case("normal.float_float", check=standardized, samples=0.25, **RANDOM)
def of_a_size(s):
    return call(s.uniform(-3, 3), s.rarely(-1, s.uniform(1, 3)), [100, 80], **dtype_option(s))


def slopes_within(c, results):
    is_negative = c.self < 0
    slopes = results[0].double() / c.self
    assert (slopes[~is_negative] == 1).all()
    within(slopes[is_negative], c.lower * 0.98, c.upper * 1.02)
    assert slopes[is_negative].std() > (c.upper - c.lower) / 5


@case("rrelu", check=slopes_within, dtypes=FLOATS, samples=0.25, **RANDOM)
def with_random_slopes(s):
    x = s.tensor([500], low=1, high=3) * torch.tensor([1, -1]).repeat(250)
    return call(x, 0.25, s.uniform(0.5, 1), True)


@case("rrelu", second=True)
def with_the_mean_slope(s):
    return call(s.tensor(shape_of(s)), **s.some(lower=s.uniform(0, 0.4), upper=s.uniform(0.2, 1)))


def dtype_of(c):
    return getattr(c, "self", c).dtype


tested_through("randint.low", "_integers_")
tested_through("native_dropout", "_apply_dropout_mask", "_apply_dropout_mask_grad_self")
differs(
    "a permutation that bfloat16 cannot count is an error",
    "randperm",
    when=lambda c: c.n > 257 and dtype_of(c) == torch.bfloat16,
    ours=ERROR,
    example=call(300, dtype=torch.bfloat16),
)
differs(
    "normal numbers need a floating dtype, even where there are none",
    "normal_",
    "normal_functional",
    "randn",
    "randn.generator",
    when=lambda c: dtype_of(c) in (torch.bool, *INTEGERS),
    ours=ERROR,
    example=call(torch.ones(0, dtype=torch.int64)),
)
differs(
    "the mask of an empty native_dropout is bool",
    "native_dropout",
    when=lambda c: c.input.numel() == 0,
    ours=lambda c: (c.input.clone(), c.input.bool()),
    example=call(torch.ones(0), 0.5, True),
)

tested_through("alpha_dropout", "_saturate_at_random")

differs(
    "normal with one standard deviation resizes an empty `out`",
    "normal.Tensor_float",
    when=lambda c: "out" in c.given and c.out.numel() == 0,
    ours=plain,
    variant="normal.Tensor_float_out",
    example=call(torch.ones(100, 80), 2.0, out=torch.ones(0)),
)

differs(
    "rrelu draws slopes in float16 too",
    "rrelu",
    when=lambda c: c.training and c.self.dtype == torch.float16,
    ours=lambda c: torch.rrelu(c.self.float(), c.lower, c.upper, True).half(),
    example=call(torch.tensor([1, -1], dtype=torch.float16).repeat(250), training=True),
)
