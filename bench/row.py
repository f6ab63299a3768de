"""What a row is. cpu_rows.py and cuda_rows.py have the tables."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from targets import Target
from times import OURS, PEER

# The sides that a machine may lack. A row then runs without them.
OPTIONAL_SIDES = ("openblas", "onnxruntime")
OTHER_BUILD = "other build"  # the label of the side that --against adds


@dataclass(frozen=True)
class Job:
    """What one worker does."""

    function: str  # as that side's table names it
    operands: str  # as worker/operand.h describes them
    side: str = "libdispatch"  # or libtorch, limits, a side in Python or an optional side
    dtype: str = "f32"
    in_graph: bool = False
    threads: int = 1  # that one call may use
    callers: int = 1  # threads that make calls at once
    is_long: bool = False  # a call takes seconds, so there are few calls
    library: str = ""  # the file of another build of libdispatch

    @property
    def processors(self) -> int:
        return self.threads * self.callers


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    jobs: Mapping[str, Job]  # by label: libdispatch's, the main peer's, and then any others
    target: Target | None
    terms: int  # in the longest sum behind a result, which sets the tolerance
    avx512_target: Target | None = None  # where libdispatch runs AVX-512, if the target differs
    rounds_terms: bool = False  # to 16 bits before they are summed, as attention does its weights

    def as_run_by(self, software: Iterable[str]) -> "Row":
        """With the target for the instruction set that libdispatch's description names."""
        if self.avx512_target and any(line.endswith(", with avx512") for line in software):
            return replace(self, target=self.avx512_target)
        return self


# By label, how to make another job of a row from libdispatch's.
Rivals = Mapping[str, Callable[[Job], Job]]


def rival(label: str, **changes: Any) -> dict[str, Callable[[Job], Job]]:
    return {label: lambda job: replace(job, **changes)}


def row(
    name: str,
    title: str,
    job: Job,
    target: Target | None = None,
    beside: Rivals | None = None,
    terms: int = 0,
) -> Row:
    """libtorch does the same job, unless `beside` has another under its label."""
    rivals = {**rival(PEER, side="libtorch"), **(beside or {})}
    jobs = {OURS: job} | {label: make(job) for label, make in rivals.items()}
    return Row(name, title, jobs, target, terms)
