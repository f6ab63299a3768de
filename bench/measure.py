"""Runs one row: its sides prepare, are compared, and take turns."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass

from agreement import Tensor, disagreement
from row import Job, Row
from times import OURS, Times
from workers import PYTHON_SIDES, Crew, Worker, WorkerError


@dataclass(frozen=True)
class Schedule:
    rounds: int  # none for a check
    seconds_per_turn: float
    least_calls: int  # in a turn
    long_rounds: int = 5  # of a row in which some side's call takes seconds


@dataclass(frozen=True)
class Outcome:
    row: Row
    times: Times
    errors: list[str]
    skipped: tuple[str, ...] = ()  # the labels of the sides that this machine lacks

    @property
    def verdict(self) -> str:
        if self.errors:
            return "FAILED"
        if not self.row.target or not self.times.rivals:
            return ""
        if self.row.target.labels - set(self.times.seconds):
            return "skipped"
        return "met" if self.row.target.is_met(self.times) else "missed"


def warm_up_python(rows: Iterable[Row], crew: Crew, pool: Executor) -> list[Future[None]]:
    """Importing and compiling take about as long as the build, and so go on beside it."""

    def rehearse(worker: Worker, jobs: list[Job]) -> None:
        with suppress(WorkerError):  # the row will meet it again, and report it
            for job in dict.fromkeys(jobs):
                worker.start(job)
                worker.tensors()

    work = defaultdict(list)
    for row in rows:
        jobs = {label: job for label, job in row.jobs.items() if job.side in PYTHON_SIDES}
        for label, worker in crew.workers_for(jobs).items():
            work[worker].append(jobs[label])
    return [pool.submit(rehearse, worker, jobs) for worker, jobs in work.items()]


def counterparts(ours: list[Tensor], job: Job) -> list[Tensor]:
    """Those of libdispatch's tensors that a job reports too."""
    if job.side in ("libdispatch", "libtorch"):
        return ours
    return [] if job.function.endswith("_pass") else [x for x in ours if x.role == "result"]


def prepare(row: Row, workers: dict[str, Worker]) -> list[str]:
    """Returns what went wrong."""
    for label, worker in workers.items():
        worker.start(row.jobs[label])
    errors, reported = [], {}
    for label, worker in workers.items():
        try:
            reported[label] = worker.tensors()
        except WorkerError as error:
            errors.append(f"{label}: {error}")
    if (ours := reported.pop(OURS, None)) is None:
        return errors
    for label, theirs in reported.items():
        if problem := disagreement(
            counterparts(ours, row.jobs[label]), theirs, row.terms, row.rounds_terms
        ):
            errors.append(f"{label} disagrees: {problem}")
    return errors


def calls_per_turn(worker: Worker, schedule: Schedule) -> int:
    """Finding this also warms the worker up."""
    calls = schedule.least_calls
    while (seconds := worker.seconds_per_call(calls)) * calls < schedule.seconds_per_turn / 2:
        calls *= 2
    return max(schedule.least_calls, round(schedule.seconds_per_turn / seconds))


def take_turns(row: Row, workers: dict[str, Worker], schedule: Schedule) -> Times:
    """The turns are short, so that whatever disturbs the machine falls on every side. Each round
    reverses the order of the last."""
    long = [label for label in workers if row.jobs[label].is_long]
    calls = {
        label: 1 if label in long else calls_per_turn(each, schedule)
        for label, each in workers.items()
    }
    seconds: dict[str, list[float]] = {label: [] for label in workers}
    order = list(workers)
    for _ in range(schedule.long_rounds if long else schedule.rounds):
        for label in order:
            seconds[label].append(workers[label].seconds_per_call(calls[label]))
        order.reverse()
    return Times(seconds)


def measure(row: Row, crew: Crew, schedule: Schedule) -> Outcome:
    """A row that fails is still timed as far as it can be, for whoever looks into it."""
    skipped = tuple(label for label, job in row.jobs.items() if not crew.can_run(job.side))
    workers = crew.workers_for({x: job for x, job in row.jobs.items() if x not in skipped})
    errors = prepare(row, workers)
    row = row.as_run_by([workers[OURS].description])
    workers = {label: worker for label, worker in workers.items() if not worker.has_ended}
    times = Times({})
    if schedule.rounds and OURS in workers:
        try:
            times = take_turns(row, workers, schedule)
        except WorkerError as error:
            errors.append(f"while it was timed, {error}")
    return Outcome(row, times, errors, skipped)
