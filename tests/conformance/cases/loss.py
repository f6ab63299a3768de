"""Losses."""

import math

import torch

from .. import COMPOSED, ERROR, FLOATS, HALVES, call, case, constant, differs, plain, tested_through
from ..common import floating, shape_of
from .pointwise_libm import WithSlope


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
    """Returns the shape of the logits, and the shape of the samples."""
    samples = s.rarely([], shape_of(s, 1, 3))
    return [*samples[:1], classes, *samples[1:]], samples


@case("nll_loss_nd", accuracy=COMPOSED, second=True)
def of_classes_in_space(s):
    classes, ignored = s.size(empty=False), s.choice((-100, -100, 0, 1))
    shape, samples = logits_shape(s, classes)
    target = indices(s, s.rarely([*samples, 2], samples, 0.05), classes, ignored)
    return call(s.tensor(shape), target, class_weights(s, classes), s.randrange(3), ignored)


@case("cross_entropy_loss", accuracy=COMPOSED, second=True)
def against_indices(s):
    classes, ignored = s.rarely(40, s.size(empty=False), 0.5), s.choice((-100, -100, 0, 1))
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


@case("mse_loss", "l1_loss", accuracy=COMPOSED, second=True)
def errors(s):
    shape = shape_of(s)
    return call(s.tensor(shape), s.tensor(shape, s.other_dtype()), s.randrange(3))


@case("smooth_l1_loss", "huber_loss", accuracy=COMPOSED, second=True)
def errors_about_a_threshold(s):
    shape, threshold = shape_of(s), s.choice((1.0, 0.5, 2.5, 100.0, 0.0, s.rarely(-1.0, 1.5)))
    return call(s.tensor(shape), s.tensor(shape, s.other_dtype()), s.randrange(3), threshold)


@case(
    "mse_loss",
    "l1_loss",
    "smooth_l1_loss",
    "huber_loss",
    accuracy=COMPOSED,
    gradients=False,
    samples=0.5,
)
def broadcast(s):
    """PyTorch's backward takes the shapes to be equal."""
    shape = shape_of(s)
    x, target = s.tensor(shape), s.tensor(s.broadcastable(shape), s.other_dtype())
    return call(*s.sample((x, target), 2), s.randrange(3))


def probabilities(s, shape, dtype=None):
    """At times 0 or 1, and rarely beyond."""
    p = s.tensor(shape, dtype, low=0, high=1, layout="writable")
    if p.is_floating_point() and s.flip(0.4):
        p.copy_(torch.where(s.tensor(shape, torch.bool), p.round(), p))
    return s.rarely(s.tensor(shape, dtype), p, 0.05)


def element_weights(s, shape):
    shape = s.rarely([2, *shape], s.broadcastable(shape), 0.05)
    return s.rarely(None, constant(s.tensor(shape, low=1, high=3)), 0.5)


@case("binary_cross_entropy", accuracy=COMPOSED)
def of_probabilities(s):
    shape = shape_of(s)
    target = probabilities(s, shape, s.rarely(floating(s), s.dtype, 0.05))
    return call(probabilities(s, shape), target, element_weights(s, shape), s.randrange(3))


@case("binary_cross_entropy", accuracy=COMPOSED, second=True, dtypes=(*HALVES, torch.float32))
def of_uncertain_probabilities(s):
    """PyTorch's second derivative adds 1e-12 to each factor of its divisor, which float64 shows."""
    shape = shape_of(s)
    x, target = (s.tensor(shape, low=0.02, high=0.98) for _ in range(2))
    return call(x, constant(target), element_weights(s, shape), s.randrange(3))


@case("binary_cross_entropy_with_logits", accuracy=COMPOSED, second=True)
def of_logits(s):
    shape = shape_of(s)
    x = s.rarely(s.tensor(shape, low=-100, high=100), s.tensor(shape))
    target = probabilities(s, shape, s.other_dtype())
    return call(x, target, element_weights(s, shape), element_weights(s, shape), s.randrange(3))


@case("kl_div", accuracy=COMPOSED, second=True)
def divergence(s):
    shape, is_log = shape_of(s), s.flip()
    shapes = s.sample((shape, s.broadcastable(shape)), 2)
    target = (s.tensor if is_log else lambda *a: probabilities(s, *a))(shapes[1], s.other_dtype())
    return call(s.tensor(shapes[0]), target, s.randrange(3), log_target=is_log)


def signs(s, shape):
    return constant(s.tensor(shape, torch.bool).to(s.dtype) * 2 - 1)


def margin_options(s):
    return s.some(margin=s.uniform(-0.5, 1), reduction=s.randrange(3))


OF_PAIRS = {"accuracy": COMPOSED, "dtypes": FLOATS}


@case("margin_ranking_loss", second=True, **OF_PAIRS)
def of_rankings(s):
    shape = s.shape()
    other = s.tensor(s.rarely(s.broadcastable(shape), shape))
    return call(s.tensor(shape), other, signs(s, shape), **margin_options(s))


@case("cosine_embedding_loss", **OF_PAIRS)
def of_cosines(s):
    shape = s.shape(1, s.rarely(3, 2))
    pair = (s.tensor(shape, low=-3, high=3) for _ in range(2))
    return call(*pair, signs(s, shape[:-1]), **margin_options(s))


@case("triplet_margin_loss", **OF_PAIRS)
def of_triplets(s):
    shape = s.shape(1, 3, empty=False)
    triplet = (s.tensor(s.rarely(shape[1:], shape, 0.03), low=-3, high=3) for _ in range(3))
    return call(*triplet, **s.some(p=s.choice((1, 3)), swap=s.flip()), **margin_options(s))


def as_floats(c):
    if not (dtype := torch.result_type(c.self, c.target)).is_floating_point:
        raise RuntimeError("neither is floating")
    return plain(c, self=c.self.to(dtype), target=c.target.to(dtype))


differs(
    "l1_loss takes the dtypes that mse_loss takes",
    "l1_loss",
    when=lambda c: not (c.self.is_floating_point() and c.target.is_floating_point()),
    ours=as_floats,
    example=call(torch.ones(2, dtype=torch.int64), torch.ones(2, dtype=torch.int64), 0),
)


def absolute_errors(c):
    errors = c.self.double() - c.target.double()
    losses = WithSlope.apply(errors, torch.abs, lambda x: x.sign().masked_fill(x.isnan(), math.nan))
    return reduced(losses, c)


differs(
    "with a beta of 0, smooth_l1_loss has a gradient of 0 at an error of 0",
    "smooth_l1_loss",
    when=lambda c: c.beta == 0 and plain(c).is_floating_point(),
    ours=absolute_errors,
    example=call(torch.ones(2), torch.ones(2), 0, 0.0),
)


def reduced(losses, c):
    with torch.no_grad():
        dtype = plain(c).dtype
    return (losses, losses.mean(), losses.sum())[c.reduction].to(dtype)


differs(
    "the out variant of binary_cross_entropy gives what the functional variant gives",
    "binary_cross_entropy",
    when=lambda c: "out" in c.given,
    ours=plain,
    variant="binary_cross_entropy.out",
    example=call(torch.full([2], 0.5), torch.ones(2), out=torch.empty(0)),
)


def with_floored_logarithms(c):
    x, weight = c.self.detach().double(), 1 if c.weight is None else c.weight
    slope = weight * ((-x).log1p().clamp(min=-100) - x.log().clamp(min=-100))
    return plain(c, target=c.target.detach()) + reduced((c.target - c.target.detach()) * slope, c)


differs(
    "the gradient for the target has the floored logarithms too, and so is finite",
    "binary_cross_entropy",
    when=lambda c: c.self.is_floating_point() and ((c.self == 0) | (c.self == 1)).any(),
    ours=with_floored_logarithms,
    example=call(torch.zeros(2), torch.ones(2)),
)


def product_or_zero(p, log):
    is_void = (p == 0) & log.isinf()
    return WithSlope.apply(p * log, lambda x: x.masked_fill(is_void, 0), torch.ones_like)


def with_limits(c):
    x, target = c.self.double(), c.target.double()
    positive = target * (1 if c.pos_weight is None else c.pos_weight)
    terms = [(positive, x), (1 - target, -x)]
    logs = [(p, torch.nn.functional.logsigmoid(logit)) for p, logit in terms]
    losses = -sum(product_or_zero(*each) for each in logs)
    return reduced(losses * (1 if c.weight is None else c.weight), c)


@case(
    "binary_cross_entropy_with_logits",
    accuracy=COMPOSED,
    second=True,
    dtypes=FLOATS,
    samples=0.5,
    reference=with_limits,
)
def with_learned_weights(s):
    """PyTorch has no gradient for either weight."""
    shape = s.shape()
    weights = (s.tensor(s.broadcastable(shape), low=1, high=3) for _ in range(2))
    return call(
        s.tensor(shape, finite=True), s.tensor(shape, low=0, high=1), *weights, s.randrange(3)
    )


differs(
    "an infinite logit has its limit as its loss, which is 0 if the target agrees",
    "binary_cross_entropy_with_logits",
    when=lambda c: not (c.self.isfinite().all() and c.target.isfinite().all()),
    ours=with_limits,
    example=call(torch.tensor([math.inf, -math.inf]), torch.tensor([1.0, 0.0])),
)


def is_impossible(c):
    return c.target == (-math.inf if c.log_target else 0)


def over_possible_classes(c):
    mask = is_impossible(c)
    self, target = (each.double().masked_fill(mask, 1) for each in (c.self, c.target))
    return reduced(plain(c, self=self, target=target, reduction=0).masked_fill(mask, 0), c)


differs(
    "a class whose target probability is 0 adds nothing, and has no gradient",
    "kl_div",
    when=lambda c: is_impossible(c).any(),
    ours=over_possible_classes,
    example=call(torch.tensor([-math.inf]), torch.zeros(1)),
)

differs(
    "the target of a binary cross entropy has the shape of self",
    *("binary_cross_entropy", "binary_cross_entropy_with_logits"),
    when=lambda c: c.self.shape != c.target.shape,
    ours=ERROR,
    example=call(torch.ones(2), torch.ones(1)),
)

tested_through("huber_loss", "_huber")
tested_through("binary_cross_entropy", "_log_loss")
tested_through("binary_cross_entropy_with_logits", "_logistic_loss")
tested_through("nll_loss", "nll_loss_forward", "nll_loss_backward")
tested_through("cross_entropy_loss", "_cross_entropy_rows", "_cross_entropy_rows_backward")

tested_through("margin_ranking_loss", "_reduce_losses")
