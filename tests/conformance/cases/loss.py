"""Losses."""

import torch

from .. import COMPOSED, FLOATS, call, case, constant, tested_through
from ..common import floating, shape_of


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


tested_through("nll_loss", "nll_loss_forward", "nll_loss_backward")
