"""Whether two sides have computed the same. docs/performance.md explains the tolerances."""

import math
from array import array
from dataclasses import dataclass

# By the bytes of an element: bfloat16, float32, and float64 or int64. They are those of
# torch.testing.assert_close, but that integers must be equal however large they are.
RELATIVE_TOLERANCES = {2: 1.6e-2, 4: 1.3e-6, 8: 0.0}
ABSOLUTE_TOLERANCES = {2: 1e-5, 4: 1e-5, 8: 1e-7}

EPSILONS = {2: 2.0**-23, 4: 2.0**-23, 8: 2.0**-52}  # bfloat16 is summed in float32
BFLOAT16_ROUNDING = 2.0**-8
LONGEST_RUN = 4096  # of terms that a sum may take one after another
MOST_TIES = 0.01  # the share of quantized values that may be rounded the other way


@dataclass(frozen=True)
class Tensor:
    role: str  # result, operand or gradient
    element_size: int
    shape: str
    sample: "array[float]"

    def __str__(self) -> str:
        return f"{self.role} of {self.shape} x {self.element_size} bytes"


def absolute_tolerance(expected: Tensor, terms: int) -> float:
    """It shrinks for a tensor of small values, such as a softmax, which any error would pass.

    Partial sums of n terms between -1 and 1 are near the root of n, and each addition in a run
    rounds one of them at random.
    """
    size = math.hypot(*expected.sample) / math.sqrt(len(expected.sample))
    rounding = EPSILONS[expected.element_size] * math.sqrt(terms * min(terms, LONGEST_RUN))
    return ABSOLUTE_TOLERANCES[expected.element_size] * min(1, size) + rounding


def quantized_difference(ours: Tensor, theirs: Tensor) -> str | None:
    """The last bit of a quotient near a half decides which way it is rounded."""
    steps = [abs(a - b) for a, b in zip(ours.sample, theirs.sample, strict=True) if a != b]
    if max(steps, default=0) <= 1 and len(steps) <= MOST_TIES * len(ours.sample):
        return None
    return f"{len(steps)} samples of the {ours} differ, by up to {max(steps):g}"


def difference(ours: Tensor, theirs: Tensor, terms: int, rounds_terms: bool) -> str | None:
    if not all(math.isfinite(sum(tensor.sample)) for tensor in (ours, theirs)):
        return f"the {ours} is not finite on both sides"
    if ours.sample.tobytes() == theirs.sample.tobytes():
        return None
    if ours.element_size == 1:
        return quantized_difference(ours, theirs)
    absolute = absolute_tolerance(theirs, terms if ours.role == "result" else 0)
    if rounds_terms:
        absolute += BFLOAT16_ROUNDING * max(map(abs, theirs.sample))
    relative = RELATIVE_TOLERANCES[ours.element_size]
    for index, (value, expected) in enumerate(zip(ours.sample, theirs.sample, strict=True)):
        if abs(value - expected) > (allowed := absolute + relative * abs(expected)):
            return (
                f"sample {index} of the {ours} is {expected:.9g}, and libdispatch's is "
                f"{value:.9g}; they may differ by {allowed:.2g}"
            )
    return None


def disagreement(
    ours: list[Tensor], theirs: list[Tensor], terms: int, rounds_terms: bool = False
) -> str | None:
    our_kinds, their_kinds = ([str(tensor) for tensor in side] for side in (ours, theirs))
    if our_kinds != their_kinds:
        return f"it has {their_kinds}, and libdispatch has {our_kinds}"
    pairs = zip(ours, theirs, strict=True)
    return next(
        filter(None, (difference(our, their, terms, rounds_terms) for our, their in pairs)), None
    )
