"""Random expressions over integers and floats, as compiled C, against an interpreter that keeps
each value's kind."""

import ast
import itertools
import math
import operator
import random
import re

import pytest

from generator import compile_loops, generate

NAMES = ("x", "y", "s", "n")
ENTRY = "- func: f{}(Tensor x, Tensor y, Scalar s, int n) -> Tensor\n  pointwise: {}\n"
CALLED = """\
- func: halve(Tensor x) -> Tensor
  pointwise:
    floating: x * 0.5
    integer: x // 2 | 1
- func: double(Tensor x) -> Tensor
  pointwise: x * 2
  dtypes: floating
"""
PATTERNS = [
    *("(@ + @)", "(@ - @)", "(@ * @)", "(-@)", "(@ // @)", "(@ % @)", "(@ / 4)", "math.abs(@)"),
    *("(@ if @ < @ else @)", "(@ if @ == @ or @ > 2 else @)", "(@ >= @)", "(@ != 0 and @ <= @)"),
    *("((@ < @) * @)", "halve(@)", "double(@)", "(-1) ** (@ * 1)"),
]
LEAVES = (*NAMES, "x", "y", "0", "3", "0.5", "9007199254740993")
INTEGERS = (0, -1, 7, 2**53 + 1, 2**53 + 2, -(2**60) - 1)
FLOATS = (0.0, 2.5, -3.0, 2.0**53)

ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
TESTS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class UnknownError(Exception):
    """Python has no answer to compare with."""


def wrapped(value):
    return (value + 2**63) % 2**64 - 2**63 if isinstance(value, int) else value


def promoted(*values):
    has_float = any(isinstance(each, float) for each in values)
    return [float(each) if has_float else int(each) for each in values]


def interpret(node, values, faults):
    """Appends to `faults` for each integer that it divides by 0."""

    def part(child, is_taken=True):
        return interpret(child, values, faults if is_taken else [])

    match node:
        case ast.Constant():
            return node.value
        case ast.Name():
            return values[node.id]
        case ast.UnaryOp():
            return wrapped(-part(node.operand))
        case ast.Compare():
            return TESTS[type(node.ops[0])](*promoted(part(node.left), part(node.comparators[0])))
        case ast.BoolOp():
            return (all if isinstance(node.op, ast.And) else any)(map(part, node.values))
        case ast.IfExp():
            test = part(node.test)
            return promoted(part(node.body, test), part(node.orelse, not test))[not test]
        case ast.Call():
            x, name = promoted(part(node.args[0]))[0], ast.unparse(node.func)
            if name == "halve":
                return x // 2 | 1 if isinstance(x, int) else x * 0.5
            return float(x) * 2 if name == "double" else wrapped(abs(x))
    return operate(type(node.op), part(node.left), part(node.right), faults)


def operate(symbol, left, right, faults):
    a, b = promoted(left, right)
    if symbol in ARITHMETIC:
        return wrapped(ARITHMETIC[symbol](a, b))
    if symbol is ast.Div:
        return float(a) / b
    if symbol is ast.Pow:
        if right % 1 != 0:
            raise UnknownError
        return -1.0 if right % 2 else 1.0
    if b == 0 and isinstance(b, int):
        faults.append(a)
        return 0
    if b == 0 or not math.isfinite(a):
        raise UnknownError
    return wrapped(a // b if symbol is ast.FloorDiv else a % b)


def random_expression(generator, pattern, depth):
    def part(_):
        if depth == 0 or generator.random() < 0.3:
            return generator.choice(LEAVES)
        return random_expression(generator, generator.choice(PATTERNS), depth - 1)

    return re.sub("@", part, pattern)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_values_and_faults(depth):
    generator = random.Random(depth)
    # The division makes each entry one that computes in floats, whatever its operands are.
    texts = [f"{random_expression(generator, each, depth)} / 1" for each in PATTERNS * 6]
    entries = (ENTRY.format(*each) + "  derivative: none\n" for each in enumerate(texts))
    foregone = ("-Wno-tautological-compare", "-Wno-bool-compare")  # as a random test may be
    loops = compile_loops(generate(CALLED + "".join(entries)), *foregone)
    compared = {"values": 0, "faults": 0}

    for index, text in enumerate(texts):
        tree = ast.parse(text, mode="eval").body
        for pools in [*itertools.product((INTEGERS, FLOATS), repeat=3)] * 8:
            values = dict(zip(NAMES, map(generator.choice, (*pools, INTEGERS)), strict=True))
            faults = []
            try:
                expected = interpret(tree, values, faults)
            except UnknownError:
                continue
            name = f"f{index}__loop_mixed_f64"
            if name not in loops or pools[:2] == (FLOATS, FLOATS):
                name = f"f{index}__loop_f64"
            assert loops[name](values) == (expected, bool(faults)), (text, values)
            compared["faults" if faults else "values"] += 1
    assert all(compared.values())


@pytest.mark.parametrize(
    ("expression", "is_mixed"),
    [
        ("x * y + 1", False),  # if both are integers, so is the call
        ("math.exp(x) * y if y > 0 else s * n", False),
        ("x * y / 2\n  dtypes: floating", False),
        ("(x > 0) * math.abs(y) / 2", False),
        ("x * y / 2", True),
        ("0.5 if x < y else 0", True),
    ],
)
def test_only_an_entry_whose_tensors_may_meet_as_integers_has_mixed_loops(expression, is_mixed):
    text = ENTRY.format(0, expression).replace(", Scalar s", ", int s") + "  derivative: none\n"
    assert ("mixed" in generate(text)["ops/my_f0.c"]) == is_mixed
