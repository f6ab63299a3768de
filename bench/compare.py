"""Times libdispatch beside its peers and limits, and checks that they agree. See scripts/bench."""

import argparse
import ctypes
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TextIO

import cuda_rows
from cpu_rows import cpu_rows
from measure import Outcome, Schedule, measure, warm_up_python
from output import HEADING, as_json, describe_setting, table_lines
from row import OTHER_BUILD, Row
from times import OURS
from workers import Crew

CHECKOUT = Path(__file__).resolve().parent.parent

# A GPU takes a while to change from one process to another. A turn of several calls begins with
# one that is not timed.
SCHEDULES = {"cpu": Schedule(31, 0.02, 1), "cuda": Schedule(15, 0.005, 2)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", usage="%(prog)s [OPTION...] [ROW...]")
    parser.add_argument("rows", nargs="*")
    parser.add_argument("--device", choices=SCHEDULES, default="cpu")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--workers", type=Path)
    parser.add_argument("--against", type=Path)
    for flag in ("--check", "--json", "--list", "--alone", "--no-install"):
        parser.add_argument(flag, action="store_true")
    arguments = parser.parse_intermixed_args()
    if arguments.rounds is not None and arguments.rounds < 2:
        parser.error(f"--rounds is {arguments.rounds}; it must be at least 2")
    if arguments.against:
        arguments.against = arguments.against.resolve() / "lib" / "libdispatch.so.0"
        try:  # A worker would ignore a library that it cannot preload, and time its own instead.
            ctypes.CDLL(str(arguments.against))
        except OSError as error:
            parser.error(f"--against takes the folder of a build for this machine: {error}")
    if arguments.check and arguments.alone:
        parser.error("--check needs the sides that --alone leaves out")
    return arguments


def with_chosen_sides(row: Row, arguments: argparse.Namespace) -> Row:
    jobs = {OURS: row.jobs[OURS]} if arguments.alone else dict(row.jobs)
    if arguments.against:
        jobs[OTHER_BUILD] = replace(jobs[OURS], library=str(arguments.against))
    return replace(row, jobs=jobs)


def choose_rows(arguments: argparse.Namespace) -> list[Row]:
    rows = cpu_rows(arguments.check) if arguments.device == "cpu" else cuda_rows.ROWS
    if arguments.device == "cpu" and arguments.rows:  # which may name what a check leaves out
        rows = list({row.name: row for row in (*cpu_rows(is_check=False), *rows)}.values())
    for glob in arguments.rows:
        if not any(fnmatchcase(row.name, glob) for row in rows):
            names = ", ".join(row.name for row in rows)
            sys.exit(f"scripts/bench: there is no row named '{glob}'; the rows are {names}")
    globs = arguments.rows or ["*"]
    rows = [row for row in rows if any(fnmatchcase(row.name, glob) for glob in globs)]
    return [with_chosen_sides(row, arguments) for row in rows]


def get_ready(arguments: argparse.Namespace, rows: list[Row], crew: Crew) -> None:
    if arguments.workers and not (arguments.workers / "bench_libdispatch").is_file():
        sys.exit(
            f"scripts/bench: {arguments.workers} has no workers; scripts/build-bench makes them"
        )
    with ThreadPoolExecutor() as pool:
        rehearsals = warm_up_python(rows, crew, pool)
        build = [CHECKOUT / "scripts" / "build-bench", arguments.device]
        if not arguments.workers and subprocess.call(build, stdout=sys.stderr) != 0:
            sys.exit("scripts/bench: the build failed")
        for rehearsal in rehearsals:
            rehearsal.result()


def run_rows(
    rows: list[Row], crew: Crew, schedule: Schedule, is_isolated: bool, table: TextIO
) -> list[Outcome]:
    outcomes = []
    print(f"\n{HEADING}" if schedule.rounds else "", file=table, flush=True)
    for row in rows:
        if (needed := row.jobs[OURS].processors) > len(os.sched_getaffinity(0)):
            print(f"skipped: {row.name}, which needs {needed} processors", file=table, flush=True)
            continue
        outcomes.append(measure(row, crew, schedule))
        print(*table_lines(outcomes[-1]), sep="\n", file=table, flush=True)
        if is_isolated:
            crew.dismiss()
    return outcomes


def main() -> None:
    arguments = parse_arguments()
    rows = choose_rows(arguments)
    if arguments.list:
        print(*(f"{row.name:<28}{row.title}" for row in rows), sep="\n")
        return

    schedule = SCHEDULES[arguments.device]
    if arguments.check:
        schedule = replace(schedule, rounds=0)
    elif arguments.rounds:
        schedule = replace(schedule, rounds=arguments.rounds, long_rounds=arguments.rounds)
    # A row's times on the CPU must not depend on the heap that earlier rows left. On a GPU, workers
    # take seconds to start, and libtorch runs backward on a thread that needs a processor too.
    is_isolated = arguments.device == "cpu" and not arguments.check
    folder = arguments.workers or CHECKOUT / "build" / "bench" / arguments.device
    crew = Crew(folder, arguments.device, is_pinned=is_isolated)
    table = sys.stderr if arguments.json else sys.stdout
    try:
        get_ready(arguments, rows, crew)
        outcomes = run_rows(rows, crew, schedule, is_isolated, table)
    finally:
        crew.dismiss()

    setting = describe_setting(arguments.device, crew.descriptions())
    print("", setting["hardware"], *setting["software"], sep="\n", file=table)
    if arguments.json:
        print(json.dumps({**setting, "rows": [as_json(outcome) for outcome in outcomes]}))
    if failed := [outcome.row.name for outcome in outcomes if outcome.errors]:
        sys.exit(f"scripts/bench: these rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
        sys.stdout.flush()
    except BrokenPipeError:  # as under `head`; a worker's pipe is dealt with where it is written
        os._exit(1)
