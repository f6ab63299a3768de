"""Times libdispatch beside libtorch, once they are seen to agree. scripts/bench runs this."""

import argparse
import os
import platform
import re
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from rows import ROWS, Row
from workers import BenchError, Worker, check_agreement, describe, running

ROUNDS = 31
SECONDS_PER_TURN = 0.02

# The table is Markdown, ready for docs/performance.md.
HEADINGS = ("row", "libdispatch", "libtorch", "ratio", "quartiles", "target")
WIDTHS = (max(len(row.title) for row in ROWS), 11, 9, 6, 14, 12)


def calls_per_turn(worker: Worker) -> int:
    """Finding this also warms the worker's caches."""
    calls = 1
    while (seconds := worker.seconds_per_call(calls)) * calls < SECONDS_PER_TURN:
        calls *= 2
    return max(1, round(SECONDS_PER_TURN / seconds))


def measure(row: Row, ours: Worker, theirs: Worker) -> list[str]:
    """The sides take short turns, so that whatever disturbs the machine falls on both."""
    our_calls, their_calls = calls_per_turn(ours), calls_per_turn(theirs)
    rounds = [
        (ours.seconds_per_call(our_calls), theirs.seconds_per_call(their_calls))
        for _ in range(ROUNDS)
    ]
    low, ratio, high = statistics.quantiles(their / our for our, their in rounds)
    return [
        row.title,
        *(format_time(statistics.median(times)) for times in zip(*rounds, strict=True)),
        f"{format_ratio(ratio)}x",
        f"{format_ratio(low)} to {format_ratio(high)}",
        ""
        if row.target is None
        else f"{row.target}x, {'met' if ratio >= row.target else 'missed'}",
    ]


def format_time(seconds: float) -> str:
    scale, unit = (1e9, "ns") if seconds < 1e-5 else (1e6, "µs") if seconds < 1e-2 else (1e3, "ms")
    value = seconds * scale
    return f"{value:,.{1 if value < 100 else 0}f} {unit}"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}"


def print_line(cells: Sequence[str]) -> None:
    padded = [cell.rjust(width) for cell, width in zip(cells, WIDTHS, strict=True)]
    print("|", " | ".join([cells[0].ljust(WIDTHS[0]), *padded[1:]]), "|", flush=True)


def processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", cpuinfo, re.MULTILINE))
    if len(fields) < 3:
        return platform.machine()
    return "{model name} (family {cpu family}, model {model})".format_map(fields)


def parse_arguments() -> argparse.Namespace:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(prog="scripts/bench", usage="%(prog)s [--check] [ROW...]")
    parser.add_argument("rows", nargs="*")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--workers", type=Path, required=True)
    arguments = parser.parse_args()
    for name in arguments.rows:
        if name not in names:
            parser.error(f"there is no row named '{name}'; the rows are {', '.join(names)}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    our_program, their_program = (
        arguments.workers / f"bench_{side}" for side in ("libdispatch", "libtorch")
    )
    # The workers inherit this, so both run on one and the same processor.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    print(f"{processor_name()}, one thread")
    print(describe(our_program), describe(their_program), "", sep="\n")
    if not arguments.check:
        print_line(HEADINGS)
        print_line(["-" * WIDTHS[0], *("-" * (width - 1) + ":" for width in WIDTHS[1:])])

    for row in ROWS:
        if arguments.rows and row.name not in arguments.rows:
            continue
        with running(our_program, row) as ours, running(their_program, row) as theirs:
            check_agreement(row, ours.tensors, theirs.tensors)
            if arguments.check:
                print(f"agrees: {row.title}")
            else:
                print_line(measure(row, ours, theirs))


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"scripts/bench: {error}")
