"""Starting jobs of several ranks, all on this machine."""

import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from installed import CHECKOUT

SETTINGS = CHECKOUT / "tests" / "collectives" / "mpirun.env"
PATIENCE = 45  # seconds: far above a timeout that a test sets, and below those that it leaves


@dataclass(frozen=True)
class Launcher:
    mpirun: str
    folder: Path  # for the launcher's own files

    @property
    def variables(self):
        settings = re.findall(r"^(\w+)=(.*)$", SETTINGS.read_text(), re.M)
        return dict(settings) | {"TMPDIR": str(self.folder), "LC_ALL": "C"}

    @contextmanager
    def start(self, *command, **variables):
        """Takes mpirun's arguments. The ranks do not outlive the block."""
        with subprocess.Popen(
            [self.mpirun, *map(str, command)],
            env=os.environ | self.variables | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as job:
            try:
                yield job
            finally:
                job.terminate()

    def attempt(self, *command, **variables):
        with self.start(*command, **variables) as job:
            return finish(job)

    def run(self, *command):
        result = self.attempt(*command)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


def finish(job):
    """A job that does not end by itself fails the test."""
    output, errors = job.communicate(timeout=PATIENCE)
    return subprocess.CompletedProcess(job.args, job.returncode, output, errors)
