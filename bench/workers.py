"""Talks to the programs that worker.c makes, and compares what they compute."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rows import Row

THREAD_VARIABLES = ("DISPATCH", "OPENBLAS", "OMP", "MKL")
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in THREAD_VARIABLES}

# Those of torch.testing.assert_close for float32.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1.3e-6, 1e-5


class BenchError(Exception):
    """A worker failed, or the two sides disagree."""


@dataclass(frozen=True)
class Tensor:
    shape: str
    values: list[float]


class Worker:
    """One side, running one row."""

    def __init__(self, name: str, requests: IO[str], replies: IO[str]) -> None:
        self._name, self._requests, self._replies = name, requests, replies
        self.tensors = [_parse_tensor(line) for line in iter(self._read_line, "\n")]

    def seconds_per_call(self, calls: int) -> float:
        print(calls, file=self._requests, flush=True)
        return float(self._read_line()) / calls

    def _read_line(self) -> str:
        if line := self._replies.readline():
            return line
        raise BenchError(f"{self._name} ended early")


def _parse_tensor(line: str) -> Tensor:
    shape, values = line.split(":")
    return Tensor(shape, [float(value) for value in values.split()])


@contextmanager
def running(program: Path, row: Row) -> Iterator[Worker]:
    with subprocess.Popen(
        [program, row.name, *row.operands.split()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | ONE_THREAD,
        text=True,
    ) as process:
        assert process.stdin
        assert process.stdout
        yield Worker(f"{program.name} {row.name}", process.stdin, process.stdout)


def describe(program: Path) -> str:
    return subprocess.check_output([program], text=True).strip()


def check_agreement(row: Row, ours: list[Tensor], theirs: list[Tensor]) -> None:
    our_shapes, their_shapes = ([tensor.shape for tensor in side] for side in (ours, theirs))
    if our_shapes != their_shapes:
        raise BenchError(f"{row.name}: the shapes are {our_shapes}; libtorch has {their_shapes}")
    for number, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        for index, (value, expected) in enumerate(zip(our.values, their.values, strict=True)):
            # Written so that a NaN fails.
            if not abs(value - expected) <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * abs(expected):
                raise BenchError(
                    f"{row.name}: value {index} of tensor {number} ({our.shape}) is {value}; "
                    f"libtorch has {expected}"
                )
