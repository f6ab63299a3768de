"""The library's operators against ATen's list, and against the table."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from . import aten, cases  # noqa: F401
from .table import CASES, SPARSE_OPERATORS, TESTED_THROUGH

# The generator's backward kernels for pointwise operators, such as _tanh_grad_self.
DERIVED = re.compile(r"_+(\w+?)_grad\d*_\w+")

# Only second derivatives reach these, which PyTorch has had since 2.14.
SECOND_SINCE_2_14 = {"_distances_double_backward", "_nextafter_grad_self"}

TRACED = """
import sys, torch, libdispatch
from conformance import cases, samples, table
path, device, *callers = sys.argv[1:]
lib = libdispatch.load(path)
for case in table.CASES:
    if case.operator in callers:
        print("[Case]", case.operator, file=sys.stderr, flush=True)
        run = samples.Run(lib, device, case)
        if case.operator in table.TESTED_THROUGH.values():
            run.draw_all(4)
        else:
            run.variants = {}
            for index in range(24):
                run.draw(torch.float32, index)
"""


@pytest.fixture(scope="module")
def operators(lib):
    return [name.removeprefix("aten::") for name in lib.operators() if name.startswith("aten::")]


@pytest.fixture(scope="module")
def callers(operators):
    """For each operator that is tested through others, those of which one must reach it."""
    found = {name: {caller} for name, caller in TESTED_THROUGH.items()}
    sources = {case.operator: {case.operator} for case in CASES} | found
    stems = {name: name.strip("_").partition(".")[0] + "_" for name in sources}
    for name in operators:
        if name not in found and (match := DERIVED.fullmatch(name)):
            origins = [each for each in sources if f"{match[1]}_".startswith(stems[each])]
            found[name] = set().union(*(sources[each] for each in origins))
    return found


def test_every_operator_is_tested(lib, operators, callers):
    tested = {case.operator for case in CASES} | set(SPARSE_OPERATORS)
    tested |= {variant for name in tested for variant in aten.variants_in(lib, name)} | set(callers)
    tested |= set(aten.aliases_in(lib))  # by test_aliases.py
    tested |= {"_optimizer_update_", "_clip_by_norm_"}  # by tests/python/test_optimizers.py
    untested = [name for name in operators if name not in tested]
    assert not untested, (
        f"these need a case: {' '.join(untested)}. A case names the functional variant, and covers "
        "the others. An internal operator may have tested_through instead."
    )


def test_all_of_core_aten_is_there_but_the_ffts(operators):
    """The FFTs need complex dtypes."""
    core = aten.core_operators()
    assert {"convolution", "add.Tensor"} <= core
    assert sorted(core - set(operators) - {"_fft_r2c", "_fft_c2r"}) == []


def test_operators_have_all_of_atens_variants(operators):
    public = [name for name in operators if name not in TESTED_THROUGH]
    missing = sorted(
        {variant for name in public for variant in aten.variants(name)} - set(operators)
    )
    assert not missing, f"ATen has these variants of our operators: {' '.join(missing)}"


def test_schemas_are_atens(lib, operators):
    def spelt(schema):
        """PyTorch prints the default of an int[2] as 1, and that of a SymInt[2] as [1, 1]."""
        text = re.sub(r"\bSym(Int|Bool)\b", lambda match: match[1].lower(), str(schema))
        return str(torch._C.parse_schema(text))

    ours = {name: torch._C.parse_schema(lib.schema(f"aten::{name}")) for name in operators}
    different = [
        f"ours   {spelt(schema)}\nATen's {spelt(aten.schema(name))}"
        for name, schema in ours.items()
        if aten.schema(name) and spelt(schema) != spelt(aten.schema(name))
    ]
    assert not different, "\n".join(different)


def test_operators_are_reached_through_their_callers(library_path, device, callers):
    tests = Path(__file__).parents[1]
    path = os.pathsep.join(map(str, (tests, tests.parent / "examples" / "python")))
    child = subprocess.run(
        [sys.executable, "-c", TRACED, library_path, device, *set().union(*callers.values())],
        env=os.environ | {"DISPATCH_TRACE": "1", "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stderr[-2000:]
    reached = set()
    for trace in child.stderr.split("[Case] ")[1:]:
        caller = trace.partition("\n")[0]
        reached |= {(name, caller) for name in re.findall(r"aten::(\S+) ->", trace)}
    missed = [name for name in callers if not any((name, by) in reached for by in callers[name])]
    uncompared = SECOND_SINCE_2_14 if aten.RELEASE < (2, 14) else set()
    assert set(missed) <= uncompared, f"no sample reaches these: {' '.join(missed)}"
    if missed:
        pytest.skip(f"PyTorch {torch.__version__} has no derivative to reach {' '.join(missed)}")
