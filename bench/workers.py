"""Starts the sides' programs, and speaks the protocol that worker/worker.c describes."""

import os
import signal
import subprocess
import sys
from array import array
from collections import Counter
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path

from agreement import Tensor
from row import OPTIONAL_SIDES, Job

PYTHON_SIDES = ("compiled", "eager", "transformers")
THREAD_VARIABLES = ("DISPATCH", "OPENBLAS", "OMP", "MKL")
CANNOT_LOAD = 127  # the status of a program that lacks a shared library


class WorkerError(Exception):
    """A worker has ended. It has given its reason on the standard error."""


class Worker:
    """One side's process, which has one job at a time."""

    def __init__(self, command: list[str], threads: int, processors: list[int] | None) -> None:
        counts = {f"{library}_NUM_THREADS": str(threads) for library in THREAD_VARIABLES}
        pinning = ["taskset", "--cpu-list", ",".join(map(str, processors))] if processors else []
        self._process = subprocess.Popen(
            pinning + command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | counts,
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        # Idle threads spin for a while, and would do so in the next side's turn.
        self._must_pause = threads > 1
        self.description = ""
        self.has_ended = False

    def start(self, job: Job) -> None:
        """Returns at once, so that the sides prepare together. `tensors` waits."""
        mode = "graph" if job.in_graph else "long" if job.is_long else "eager"
        self._send(f"start {job.function} {job.dtype} {mode} {job.callers} {job.operands}")

    def tensors(self) -> list[Tensor]:
        self.description = self.description or self._read_line()
        tensors = []
        for line in iter(self._read_line, ""):
            role, element_size, shape, count = line.split()
            sample = array("d" if element_size == "8" else "f")
            with suppress(EOFError, ValueError):  # the next line finds that the worker has ended
                sample.fromfile(self._replies, int(count))
            tensors.append(Tensor(role, int(element_size), shape, sample))
        self._pause()
        return tensors

    def seconds_per_call(self, calls: int) -> float:
        self._send(f"time {calls}")
        seconds = float(self._read_line())
        self._pause()
        return seconds / calls

    def ask_to_end(self) -> None:
        """It ends by itself, so that a profiler that it runs under can write its report."""
        self._process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()

    def wait(self) -> None:
        self._process.wait()

    def _pause(self) -> None:
        if self._must_pause:
            self._process.send_signal(signal.SIGSTOP)

    def _send(self, request: str) -> None:
        if self._must_pause:
            self._process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # reading finds that too
            self._requests.write(f"{request}\n".encode())
            self._requests.flush()

    def _read_line(self) -> str:
        line = self._replies.readline()
        if line.endswith(b"\n"):
            return line.decode().strip()
        self.has_ended = True
        raise WorkerError(f"its worker ended with status {self._process.wait()}")


class Crew:
    """The workers of a run. Each starts when a row first needs it, and serves later rows too."""

    def __init__(self, folder: Path, device: str, is_pinned: bool) -> None:
        self._folder, self._device, self._is_pinned = folder, device, is_pinned
        self._workers: dict[Hashable, Worker] = {}
        self._retired: list[Worker] = []

    def can_run(self, side: str) -> bool:
        if side not in OPTIONAL_SIDES:
            return True
        if side == "onnxruntime":
            return bool(os.environ.get("ONNXRUNTIME_PYTHON"))
        # The workers may have been built on a machine that has more libraries than this one.
        program = self._folder / f"bench_{side}"
        return (
            program.is_file()
            and subprocess.run(program, capture_output=True).returncode != CANNOT_LOAD
        )

    def workers_for(self, jobs: Mapping[str, Job]) -> dict[str, Worker]:
        taken: Counter[Hashable] = Counter()
        chosen = {}
        for label, job in jobs.items():
            # Each dtype has a worker for torch.compile, so that they compile at once.
            dtype = job.side == "compiled" and job.dtype
            kind = (job.side, job.library, job.threads, job.callers, dtype)
            key = (kind, taken[kind])
            taken[kind] += 1
            if key in self._workers and self._workers[key].has_ended:
                self._retire([self._workers.pop(key)])
            if key not in self._workers:
                self._workers[key] = self._launch(job)
            chosen[label] = self._workers[key]
        return chosen

    def dismiss(self) -> None:
        self._retire(list(self._workers.values()))
        self._workers.clear()

    def descriptions(self) -> list[str]:
        workers = (*self._retired, *self._workers.values())
        return list(dict.fromkeys(each.description for each in workers if each.description))

    def _retire(self, workers: list[Worker]) -> None:
        for worker in workers:
            worker.ask_to_end()
        for worker in workers:
            worker.wait()
        self._retired += workers

    def _launch(self, job: Job) -> Worker:
        if job.side in PYTHON_SIDES:
            script = Path(__file__).parent / "pytorch" / "worker.py"
            python = os.environ.get("TORCH_PYTHON") or sys.executable
            command = [python, str(script), self._device, job.side]
        elif job.side == "onnxruntime":
            script = Path(__file__).parent / "onnx_runtime" / "matmul.py"
            command = [os.environ["ONNXRUNTIME_PYTHON"], str(script)]
        else:
            command = [str(self._folder / f"bench_{job.side}"), self._device]
        if job.library:
            command = ["env", f"LD_PRELOAD={job.library}", *command]
        processors = sorted(os.sched_getaffinity(0))[-job.processors :]
        return Worker(command, job.threads, processors if self._is_pinned else None)
