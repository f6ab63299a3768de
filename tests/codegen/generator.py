"""Running dispatch-gen within the test's process, and compiling what it writes."""

import ctypes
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

# Lays out one element of each operand as the pointwise engine does.
CALLER = """\
#include <libdispatch/internal/math.h>
#include <libdispatch/internal/pointwise.h>
__thread dp_thread dp_this_thread;
void call(dp_loop *loop, double *out, bool *fault, double *reals, int64_t *integers,
          int tensor_count, uint32_t are_integers) {
    char *data[1 + 2 * DP_MAX_OPERANDS] = {(char *)out};
    dp_uniforms uniforms = {.are_integers = are_integers, .fault = fault};
    for (int i = 0; i < tensor_count; i++) {
        data[1 + i] = (char *)&reals[i];
        data[1 + tensor_count + i] = (char *)&integers[i];
    }
    for (int i = 0; i < DP_MAX_SCALARS; i++) {
        uniforms.scalars[i].f64 = reals[tensor_count + i];
        uniforms.integers[i] = integers[tensor_count + i];
    }
    loop(1, data, &uniforms);
}
"""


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


def compile_loops(files, *flags):
    """By name, each loop over float64 in the files, as a callable that computes one element. It
    takes Python's numbers by name, and gives the value and whether it divided by 0."""
    pattern = r"DP_INLINE \w+\s+(\w+__(?:loop_)?(?:mixed_)?f64\w*)\((.*?)\) \{(.*?)\n\}"
    found = list(re.finditer(pattern, "".join(files.values()), re.DOTALL))
    loops = {each[1]: each for each in found if "__loop_" in each[1]}
    lines = [CALLER, *(each[0].replace("DP_INLINE", "static", 1) for each in found)]
    for name, loop in loops.items():
        call = f"{name}(count, data, uniforms{', 0' * ('dp_math_mode' in loop[2])})"
        taken = "int64_t count, char *const *data, const dp_uniforms *uniforms"
        lines.append(f"void plain_{name}({taken}) {{ {call}; }}")
    Path("loops.c").write_text("\n".join([*lines, ""]))
    options = ("-fopenmp-simd", "-fwrapv", "-shared", "-fPIC", f"-I{CHECKOUT}/include", *flags)
    cc(*STRICT, *options, "loops.c", "-lm", "-o", "loops.so")
    library = ctypes.CDLL(Path("loops.so").resolve())
    return {name: _bind(library, name, loop[3]) for name, loop in loops.items()}


def _bind(library, name, body):
    tensors = re.findall(r"const double \*(\w+) =", body)
    names = [*tensors, *re.findall(r"const double (\w+) = uniforms", body)]

    def call(values):
        operands = [values[each] for each in names]
        integers = [each if isinstance(each, int) else 0 for each in operands]
        bits = sum(isinstance(each, int) << index for index, each in enumerate(operands))
        out, fault = ctypes.c_double(), ctypes.c_bool()
        arrays = (ctypes.c_double * 16)(*operands), (ctypes.c_int64 * 16)(*integers)
        results = ctypes.byref(out), ctypes.byref(fault)
        library.call(library[f"plain_{name}"], *results, *arrays, len(tensors), bits)
        return out.value, fault.value

    return call


def assert_compiles(folder, builtin_headers):
    includes = [CHECKOUT / "include", builtin_headers, folder / "include", folder / "private"]
    sources = [*folder.rglob("*.c"), *folder.rglob("*_override.h")]
    assert sources
    cc("-fsyntax-only", "-fopenmp-simd", *STRICT, *(f"-I{each}" for each in includes), *sources)
