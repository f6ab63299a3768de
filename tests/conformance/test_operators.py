"""The table's cases and differences."""

import gc

import pytest
import torch

from . import aten, cases  # noqa: F401
from .calls import Call
from .compare import DisagreementError
from .comparison import Comparison
from .sampler import Sampler
from .samples import Run
from .table import CASES, DIFFERENCES, Case


@pytest.fixture(autouse=True, scope="module")
def _one_thread_for_pytorch():
    """Its threads only wait for one another on tensors this small."""
    count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(count)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(lib, device, pytestconfig, case):
    if not lib.has(f"aten::{case.operator}"):
        pytest.fail(f"there is no aten::{case.operator}", pytrace=False)
    seed, only = pytestconfig.getoption("seed"), pytestconfig.getoption("sample")
    run = Run(lib, device, case, seed, most_shown=10_000 if only else 12)
    bytes_before = lib.bytes_in_use("cpu")
    if only:
        dtype, index = only.split(":")
        run.draw(getattr(torch, dtype), int(index))
    else:
        run.draw_all(pytestconfig.getoption("samples"))
    if run.failures:
        pytest.fail(
            f"-k {case.name} --seed {seed} --device {device}\n{run.report()}", pytrace=False
        )
    if not only:
        expected = [case.operator, *run.variants, *([2] if case.second else [])]
        idle = [each for each in expected if not run.compared[each]]
        assert not idle, "in these variants, or derivatives of this order, no sample gave a result"
    if device == "cpu" and lib.bytes_in_use("cpu") > bytes_before:  # a GPU keeps workspaces
        gc.collect()
        assert lib.bytes_in_use("cpu") <= bytes_before, "memory has leaked"


@pytest.mark.parametrize("difference", DIFFERENCES, ids=lambda each: each.reason)
def test_difference(lib, device, difference):
    """We do as the entry says, and it is still needed."""
    if not difference.holds(device):
        pytest.skip(f"it does not concern {device} with PyTorch {torch.__version__}")
    operator = difference.operators[0]
    variant = difference.variant or operator
    call = Call.of(operator, aten.schema_in(lib, variant), difference.example, variant)
    assert difference.covers(call, device)
    case = next((each for each in CASES if each.operator == operator), Case(operator, None))

    def compare(differences):
        comparison = Comparison(lib, device, case, call, differences=differences)
        comparison.check_results()
        for seed in range(4 if comparison.expected is not None else 0):
            comparison.check_gradients(Sampler(seed))

    compare([difference])
    if not difference.unsafe:
        with pytest.raises(DisagreementError):
            compare([])
