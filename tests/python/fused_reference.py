"""PyTorch's float64 values and gradients, and how far rounding may take a kernel from them.

An element may be off by its own rounding to its dtype, and by MARGIN roundings of the arithmetic.
What one rounding costs depends on how much cancels, so it is measured: the reference runs again
with a small relative error in each operation, and the largest change in a tensor is its `gain`.
"""

import random
from typing import NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten

# A function of libm is within 4 units in the last place, and a sum of millions of terms is some
# 20 additions deep.
MARGIN = 32
NOISE = 2.0**-40

SUMS = {aten.sum, aten.mean, aten.linalg_vector_norm, aten._log_softmax, aten._softmax}
SUMS |= {aten._log_softmax_backward_data, aten._softmax_backward_data}
EXACT = {aten.where, aten.clone, aten.abs, aten.neg, aten.floor, aten.sgn, aten.masked_fill}
EXACT |= {aten.maximum, aten.minimum, aten.relu, aten.clamp, aten.clamp_min, aten.copysign}


class Noise(TorchDispatchMode):
    """Gives each operation that rounds a relative error of up to NOISE."""

    def __init__(self, seed):
        super().__init__()
        self.salts = random.Random(seed)

    def disturb(self, value):
        if not isinstance(value, torch.Tensor) or value.dtype != torch.float64:
            return value
        # The error is a hash of the element, so that elements that tie still do.
        hashed = value.view(torch.int64) * (self.salts.getrandbits(63) | 1)
        return hashed.double().mul_(NOISE / 2**63).add_(1).mul_(value)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket in SUMS:
            return self.disturb(func(self.disturb(args[0]), *args[1:], **kwargs or {}))
        result = func(*args, **kwargs or {})
        rounds = torch.Tag.pointwise in func.tags and func.overloadpacket not in EXACT
        return self.disturb(result) if rounds and not func._schema.is_mutable else result


class Expected(NamedTuple):
    value: torch.Tensor
    gain: float


def largest(tensor):
    return tensor.abs().nan_to_num(0, 0).max().item() if tensor.numel() else 0.0


def with_gains(compute, trials):
    """What `compute` returns, which is a dict of tensors, with each tensor's gain."""
    values = compute()
    gains = {name: largest(value.double()) for name, value in values.items()}
    for trial in range(trials):
        with Noise(trial):
            disturbed = compute()
        for name, value in values.items():
            if value.is_floating_point():
                change = largest(disturbed[name] - value)
                assert change < 2**-20 * max(1, largest(value)), f"{name} is at a discontinuity"
                gains[name] = max(gains[name], change / NOISE)
    return {name: Expected(value, gains[name]) for name, value in values.items()}


def assert_within_rounding(name, actual, expected, epsilon):
    """`epsilon` is the relative error that the arithmetic may have, before any cancellation."""
    value, gain = expected
    assert actual.shape == value.shape, f"{name} has the wrong shape"
    if not value.is_floating_point():
        assert torch.equal(actual, value.to(actual.dtype)), f"{name} differs"
        return
    if actual.is_floating_point():
        info = torch.finfo(actual.dtype)
        stored = value.abs().nan_to_num(0, 0).clamp(min=info.smallest_normal) * (info.eps / 2)
    else:  # the reference is the number before it is rounded to an integer
        stored = torch.full_like(value, 0.5)
    allowed = stored + epsilon * gain
    right = (actual.double() - value).abs() <= allowed
    right |= (actual.isinf() & (actual == value.to(actual.dtype))) | (
        actual.isnan() & value.isnan()
    )
    if not right.all():
        at = tuple((~right).nonzero()[0].tolist())
        raise AssertionError(
            f"{name}{list(at)} is {actual[at].item()!r}, not {value[at].item()!r} to within "
            f"{allowed[at].item():.3g}; {(~right).sum()} of {right.numel()} are wrong"
        )
