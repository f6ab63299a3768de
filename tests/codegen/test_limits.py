"""What is at a stated limit is accepted, and what is past it gets a message that states it."""

import pytest

from generator import errors_in, generate


def pointwise(expression, arguments="Tensor x"):
    return f"- func: f({arguments}) -> Tensor\n  pointwise: {expression}\n"


def several(kind, count):
    return ", ".join(f"{kind} {kind[0].lower()}{index}" for index in range(count))


def chain(count, expression):
    """Operators that each call the next."""
    entry = "- func: f{}(Tensor x) -> Tensor\n  pointwise: {}\n"
    callers = [
        entry.format(i, expression.format(f"f{i + 1}(x)", f"f{i + 1}")) for i in range(count - 1)
    ]
    return "".join(callers) + entry.format(count - 1, "x")


# A file of a given size, the largest size that is accepted, and the message after that.
LIMITS = {
    "bytes": (lambda n: b"#" * n, 8 << 20, "the file is over 8 MiB"),
    "tokens": (
        lambda n: f"- func: f(int[] x=[{','.join('1' * ((n - 12) // 2))}]) -> ()\n",
        1001,
        "the schema has more than 1000 tokens",
    ),
    "brackets": (
        lambda n: pointwise("(" * (n - 1) + "x" + ")" * (n - 1)),
        50,
        "the expression is nested more than 50 deep",
    ),
    "depth": (lambda n: pointwise("-" * (n - 1) + "x"), 400, "nested at most 400 deep"),
    "terms": (lambda n: chain(n, "{1}(x > 1) * {1}(x > 2)"), 11, "at most 10000 terms"),
    "inlining": (lambda n: chain(n, "{}"), 32, "in at most 32 operators"),
    "arguments": (lambda n: f"- func: f({several('int', n)}) -> ()", 32, "at most 32 arguments"),
    "arguments with an out": (
        lambda n: f"- func: f({several('int', n - 1)}) -> Tensor\n  autogen: f.out",
        32,
        "at most 32 arguments",
    ),
    "results": (lambda n: f"- func: f() -> ({several('Tensor', n)})", 16, "at most 16 results"),
    "tensors": (lambda n: pointwise("t0", several("Tensor", n)), 12, "1 to 12 tensors"),
    "scalars": (lambda n: pointwise("x", f"Tensor x, {several('int', n)}"), 16, "most 16 scalars"),
    "lines": (
        lambda n: pointwise("|" + "\n    t = x" * (n - 1) + "\n    t"),
        200,
        "most 200 lines",
    ),
    "list size": (lambda n: f"- func: f(int[{n}] x) -> ()", 8, "stated size is at most 8"),
}


@pytest.mark.parametrize("what", LIMITS)
def test_a_limit(what):
    file_of, most, message = LIMITS[what]
    assert generate(file_of(most))
    assert message in errors_in(file_of(most + 1))


def test_nesting_in_yaml():
    assert "nested" not in errors_in("[" * 16 + "]" * 16)
    assert errors_in("[" * 17).startswith("ops.yaml:1:17: error: this is nested more than 16 deep")
    assert " nest" in errors_in("[" * 100_000)  # some releases of libyaml refuse it first


def test_aliases_that_multiply_are_refused_before_they_are_written_out():
    levels = [f"- &n{level} [{', '.join([f'*n{level - 1}'] * 10)}]\n" for level in range(1, 30)]
    errors = errors_in("- &n0 text\n" + "".join(levels))
    assert errors.startswith("ops.yaml:7:")
    assert "with its aliases written out, the file is over 32 MiB" in errors


def test_an_alias_cannot_hold_itself():
    assert "no anchor &a has ended before this alias" in errors_in("- &a [*a]")


@pytest.mark.parametrize("prefix", ["-", "not ", "x ** ", "relu(", "x if x else ", "["])
def test_a_long_run_of_one_operator_is_no_deeper_than_python_can_go(prefix):
    assert errors_in(pointwise(f"x + {prefix * 490}x")).endswith("\n1 error\n")


def test_arguments_count_as_terms_even_where_they_are_not_used():
    first = "- func: first(Tensor a, Tensor b) -> Tensor\n  pointwise: a\n"
    assert "at most 10000 terms" in errors_in(
        first + chain(30, "first(x, {1}(x + 1) * {1}(x + 2))")
    )


def test_errors_stop_at_a_hundred():
    errors = errors_in("- text\n" * 5000)
    assert errors.count(": error: ") == 100
    assert errors.endswith("\n100 errors; there may be more\n")
