"""The times of one row, and their ratios."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

OURS, PEER = "libdispatch", "libtorch"


@dataclass(frozen=True)
class Times:
    seconds: Mapping[str, Sequence[float]]  # by label: of one call, in each round

    @property
    def rivals(self) -> list[str]:
        return [label for label in self.seconds if label != OURS]

    def median(self, label: str) -> float:
        return statistics.median(self.seconds[label])

    def quartiles(self, label: str, over: str = OURS) -> list[float]:
        """Of a rival's time over libdispatch's in the same round. Above 1, the rival is slower."""
        pairs = zip(self.seconds[label], self.seconds[over], strict=True)
        return statistics.quantiles((theirs / ours for theirs, ours in pairs), method="inclusive")

    def ratio(self, label: str, over: str = OURS) -> float:
        return self.quartiles(label, over)[1]

    def excess(self, label: str) -> float:
        """How many seconds longer libdispatch takes."""
        pairs = zip(self.seconds[label], self.seconds[OURS], strict=True)
        return statistics.median(ours - theirs for theirs, ours in pairs)


def format_time(seconds: float) -> str:
    scale, unit = (1e9, "ns") if seconds < 1e-5 else (1e6, "µs") if seconds < 1e-2 else (1e3, "ms")
    value = seconds * scale
    return f"{value:,.{1 if value < 100 else 0}f} {unit}"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}"
