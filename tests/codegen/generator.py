"""Running dispatch-gen within the test's process, and compiling what it writes."""

import io
import re
import shutil
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from dispatch_gen.cli import main

CHECKOUT = Path(__file__).resolve().parents[2]
PROGRAM = CHECKOUT / "codegen" / "dispatch-gen"
OPS_YAML = CHECKOUT / "ops.yaml"
STRICT = ("-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror")


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    errors: str


def run(*arguments):
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as errors:
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, output.getvalue(), errors.getvalue())


def save(content):
    """As ops.yaml in the current folder, which is the test's own. Text loses its margin."""
    is_text = isinstance(content, str)
    Path("ops.yaml").write_bytes(dedent(content).lstrip("\n").encode() if is_text else content)
    return "ops.yaml"


def read_folder(folder):
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.read_text("utf-8") for path in paths}


def generate(content, *flags):
    """The text of each file by its path. They are also left in the folder `out`."""
    shutil.rmtree("out", ignore_errors=True)
    outcome = run(save(content), "--output", "out", *flags)
    assert outcome.status == 0, outcome.errors
    return read_folder(Path("out"))


def errors_in(content, *flags):
    outcome = run(save(content), "--check", *flags)
    assert (outcome.status, outcome.output) == (1, "")
    return outcome.errors


def assert_error(marked, message, *flags):
    """The file has one error, at what «these» enclose, and its message starts with `message`."""
    marked = dedent(marked).lstrip("\n")
    before, culprit, _ = re.split("[«»]", marked)
    text = re.sub("[«»]", "", marked)
    line, column = before.count("\n"), len(before.rpartition("\n")[2])

    heading, excerpt, caret, *_, total = errors_in(text, *flags).splitlines()
    assert heading.startswith(f"ops.yaml:{line + 1}:{column + 1}: error: {message}")
    assert excerpt == re.sub(r"\s", " ", text.splitlines()[line]).rstrip()
    assert caret == " " * column + "^" + "~" * (len(culprit) - 1)
    assert total == "1 error"


def cc(*arguments):
    result = subprocess.run(["cc", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[:2000]


def assert_compiles(folder, builtin_headers):
    includes = [CHECKOUT / "include", builtin_headers, folder / "include", folder / "private"]
    sources = [*folder.rglob("*.c"), *folder.rglob("*_override.h")]
    assert sources
    cc("-fsyntax-only", "-fopenmp-simd", *STRICT, *(f"-I{each}" for each in includes), *sources)
