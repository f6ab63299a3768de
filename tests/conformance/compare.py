"""When two results agree. Every tolerance of the suite is here.

Integers and bools must equal PyTorch's. A float must be near PyTorch's result, or near the one that
PyTorch gives when all is done in float64: we round once where it often rounds at each step, and
being closer to the truth is no fault. How near depends on the case's accuracy, and each class
allows what the one before it does:

EXACT     PyTorch's own value.
ROUNDED   One rounding to the dtype, and 8 epsilons of the type that it is computed in (float32 for
          the 16-bit floats), both relative to the element itself.
SUMMED    Terms may cancel. Those 8 epsilons are also taken of the largest number in the call, times
          the root of the most elements that an argument has.
COMPOSED  Steps on the way are rounded to the dtype: 4 of its epsilons, of that largest number.
          Gradients are of this class, since they are sums of products of rounded results.
"""

import math
from dataclasses import dataclass

import torch

from .calls import is_floating, name_of, text

EXACT, ROUNDED, SUMMED, COMPOSED = range(4)


class DisagreementError(Exception):
    """`kind` is a few words, by which failures are grouped."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def _largest(tensor):
    if tensor.numel() == 0:
        return 0.0
    return tensor.double().nan_to_num(0, 0, 0).abs().max().item()


@dataclass(frozen=True)
class Standard:
    accuracy: int
    operands: list  # the tensors that went in
    steps: tuple = ()  # dtypes that results pass through on their way to their own
    signed_zeros: bool = False
    excuses_nan: bool = False  # ours may be anything where PyTorch's is NaN

    def allowance(self, expected, dtype):
        """How far each element may be from `expected`, which is float64."""
        limits = [torch.finfo(each) for each in (dtype, *self.steps) if each.is_floating_point]
        stored = max(each.eps for each in limits)
        computed = min(stored, torch.finfo(torch.float32).eps)
        # Below the normal numbers of float32 or float64, and between the subnormals of float16.
        floor = max(each.tiny * (each.eps if each.tiny > computed else 1) for each in limits)
        allowed = (stored / 2 + 8 * computed) * expected.abs() + floor
        if self.accuracy >= SUMMED:
            terms = [*filter(is_floating, self.operands)] or self.operands  # and not indices
            largest = max(map(_largest, [expected, *terms]))
            count = max([1, *(each.numel() for each in self.operands)])
            allowed += 8 * computed * largest * math.sqrt(count)
            if self.accuracy >= COMPOSED:
                allowed += 4 * stored * largest
        return allowed

    def near(self, ours, expected):
        rounded = expected.to(ours.dtype)
        agrees = (ours == rounded) | (ours.isnan() & expected.isnan())
        if self.accuracy > EXACT and not agrees.all():
            expected = expected.double()
            error = (ours.double() - expected).abs()
            agrees |= (error <= self.allowance(expected, ours.dtype)) & expected.isfinite()
        if self.signed_zeros:
            agrees &= (ours != 0) | (rounded != 0) | (ours.signbit() == rounded.signbit())
        return agrees | expected.isnan() if self.excuses_nan else agrees

    def check(self, what, ours, theirs, find_wide):
        """`find_wide()` gives the result in float64, or None. Most comparisons never need it."""
        check_type(what, ours, theirs)
        if not isinstance(theirs, torch.Tensor):
            if ours != theirs and not (ours != ours and theirs != theirs):
                raise DisagreementError(what, f"ours is {ours!r}, PyTorch's {theirs!r}")
            return
        wrong = ~self.near(ours, theirs) if theirs.is_floating_point() else ours != theirs
        if not wrong.any():
            return
        wide = find_wide() if theirs.is_floating_point() and self.accuracy > EXACT else None
        if is_floating(wide) and wide.shape == theirs.shape:
            wrong &= ~self.near(ours, wide)
        else:
            wide = None
        if wrong.any():
            raise DisagreementError(what, self._describe(wrong, ours, theirs, wide))

    def _describe(self, wrong, ours, theirs, wide):
        at = tuple(wrong.nonzero()[0].tolist())
        words = f"{int(wrong.sum())} of {wrong.numel()} differ; at {list(at)} ours is "
        words += f"{ours[at].item()!r}, PyTorch's {theirs[at].item()!r}"
        if wide is not None:
            words += f" ({wide[at].item()!r} in float64)"
        try:
            there = [each.expand(wrong.shape)[at].item() for each in self.operands]
        except RuntimeError:
            return words
        return f"{words}; the operands there are {there}"


def check_type(what, ours, theirs):
    def described(value):
        if isinstance(value, torch.Tensor):
            return f"{name_of(value.dtype)}{list(value.shape)}"
        return type(value).__name__

    if described(ours) != described(theirs):
        raise DisagreementError(
            f"type of {what}", f"ours is {text(ours)}, PyTorch's {text(theirs)}"
        )
