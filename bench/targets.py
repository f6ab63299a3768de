"""How fast a row is meant to be. Targets combine with `|` and `&`."""

from collections.abc import Callable
from dataclasses import dataclass

from times import PEER, Times

NOISE_PERCENT = 5


@dataclass(frozen=True)
class Target:
    text: str
    labels: set[str]  # of the sides whose times it needs
    is_met: Callable[[Times], bool]

    def __or__(self, other: "Target") -> "Target":
        text, labels = f"{self.text}, or {other.text}", self.labels | other.labels
        return Target(text, labels, lambda t: self.is_met(t) or other.is_met(t))

    def __and__(self, other: "Target") -> "Target":
        text, labels = f"{self.text} and {other.text}", self.labels | other.labels
        return Target(text, labels, lambda t: self.is_met(t) and other.is_met(t))


def faster(factor: float, label: str = PEER) -> Target:
    text = f"{factor}x" if label == PEER else f"{factor}x {label}"
    return Target(text, {label}, lambda times: times.ratio(label) >= factor)


def within(percent: int, label: str = PEER) -> Target:
    """Takes at most this much longer."""
    text = f"within {percent}% of {label}"
    return Target(text, {label}, lambda times: times.ratio(label) * (1 + percent / 100) >= 1)


def as_fast_as(label: str = PEER) -> Target:
    return within(NOISE_PERCENT, label)


def longer_by(microseconds: float, label: str) -> Target:
    text = f"{label} + {microseconds} µs"
    return Target(text, {label}, lambda times: times.excess(label) <= microseconds * 1e-6)


def gains_as_peer(ours_before: str, theirs_before: str) -> Target:
    """Takes the labels of the two libraries without whatever is to speed them up."""

    def is_met(times: Times) -> bool:
        our_gain, their_gain = times.ratio(ours_before), times.ratio(theirs_before, over=PEER)
        return our_gain * (1 + NOISE_PERCENT / 100) >= their_gain

    text = f"within {NOISE_PERCENT}% of {PEER}'s gain"
    return Target(text, {PEER, ours_before, theirs_before}, is_met)


# For an operator that is fused from one entry: on the CPU, and on a GPU.
NEAR_HAND_WRITTEN = within(10, "hand-written")
NEAR_MEMORY_SPEED = faster(0.85, "copy") & as_fast_as("torch.compile")
