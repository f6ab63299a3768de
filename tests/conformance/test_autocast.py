"""The table's samples under autocast, whose results must have PyTorch's dtypes.

CUDA's policies need no GPU: our Meta device has them, and so have PyTorch's fake CUDA tensors.
"""

import contextlib
import warnings

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import libdispatch

from . import FLOATS, aten, cases  # noqa: F401
from .calls import flat, name_of
from .samples import Run
from .sides import CONSTANTS, Ours
from .table import CASES

SAMPLES = 3
LOWER = (torch.bfloat16, torch.float16)
# On CUDA the order of these sums may change from one call to the next.
UNORDERED = ("index_add", "index_put", "scatter_add", "convolution")
# On fake tensors these run as decompositions, whose dtypes are not those of PyTorch's kernels.
DECOMPOSED = (
    "_native_batch_norm_legit_functional",
    "affine_grid_generator",
    "native_group_norm",
    "native_group_norm_backward",
    "trace",
)
COMPARED = [each for each in CASES if aten.schema(each.operator) and each.samples >= 1]


@contextlib.contextmanager
def their_autocast(kind, dtype):
    """torch.autocast would switch itself off for want of a GPU."""
    before = torch.get_autocast_dtype(kind)
    torch.set_autocast_enabled(kind, True)
    torch.set_autocast_dtype(kind, dtype)
    try:
        yield
    finally:
        torch.set_autocast_enabled(kind, False)
        torch.set_autocast_dtype(kind, before)


def has_bad_index(call):
    """A deliberate difference may take one. On a GPU it would end CUDA for the process."""
    try:
        aten.function(call.variant)(**call.copy().arguments)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        return "out of" in str(error)
    return False


def their_dtypes(call, place, lower):
    """None if PyTorch fails, and in place of an undefined result."""
    kind, is_fake = "cpu" if place == "cpu" else "cuda", place == "meta"
    if place == "cuda" and has_bad_index(call):
        return None
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        if is_fake:
            stack.enter_context(FakeTensorMode())
            call = call.map_tensors(lambda t: torch.empty(t.shape, dtype=t.dtype, device=kind))
        else:
            call = call.copy(place)
        stack.enter_context(their_autocast(kind, lower))
        try:
            results = flat(aten.function(call.variant)(**call.arguments))
        except (RuntimeError, IndexError, ValueError, TypeError, AssertionError, AttributeError):
            return None
    tensors = (each for each in results if each is None or isinstance(each, torch.Tensor))
    return [None if each is None else name_of(each.dtype) for each in tensors]


def our_dtypes(lib, call, place, lower):
    """None if we fail."""

    def convert(value):
        if isinstance(value, torch.Tensor):
            return lib.call("aten::_to_copy", value, device=place)
        return name_of(value) if isinstance(value, CONSTANTS) else value

    arguments = call.map(convert).arguments
    with lib.autocast(place, lower and name_of(lower)), contextlib.suppress(libdispatch.Error):
        results = flat(lib.call(f"aten::{call.variant}", **arguments))
        return [each.dtype for each in results if isinstance(each, libdispatch.Tensor)]


def mixed(call):
    """The same call with its last floating tensor in float32, as a parameter would be."""
    floats = [each for each in call.tensors() if each.is_floating_point()]
    return call.map_tensors(lambda each: each.float() if floats and each is floats[-1] else each)


@pytest.mark.parametrize("case", COMPARED, ids=lambda case: case.name)
def test_dtypes(lib, device, case):
    if case.operator == "convolution_backward" and device == "cuda":
        pytest.skip("PyTorch's kernel is autocast within, and sums the bias's gradient in float32")
    places = ("cpu", "meta") if device == "cpu" else (device,)
    lacks_cuda_policy = case.operator == "rms_norm" and aten.RELEASE < (2, 14)  # meta uses it too
    compared = [place for place in places if place == "cpu" or not lacks_cuda_policy]
    is_decomposed = case.operator in DECOMPOSED and "meta" in compared
    compared = [place for place in compared if place != "meta" or not is_decomposed]
    dtypes = [each for each in FLOATS if each in case.dtypes]
    wrong = []
    for index, drawn in enumerate(Run(lib, device, case).valid_calls(dtypes, SAMPLES)):
        lower = LOWER[index % 2]
        if drawn.written():
            # A variant that writes is not converted, so it computes what it always does.
            if case.values and not _is_unmoved(lib, device, drawn, lower):
                wrong.append(f"{drawn.text()} changes under autocast")
            continue
        for place in compared:
            for call in (drawn, mixed(drawn)):
                expected = their_dtypes(call, place, lower)
                found = our_dtypes(lib, call, place, lower)
                if None in (expected, found) and not _is_refused(lib, drawn, place, expected):
                    continue
                if found and expected and len(found) == len(expected):
                    found = [theirs and ours for ours, theirs in zip(found, expected, strict=True)]
                if found != expected:
                    wrong.append(f"on {place} in {lower}, {call.text(0)}: {found}, not {expected}")
    assert not wrong, "\n".join(wrong[:5])
    if is_decomposed:
        pytest.skip("not compared on meta: PyTorch has only a decomposition there")
    if lacks_cuda_policy:
        pytest.skip(f"not compared on {places[-1]}: PyTorch {torch.__version__} has no policy yet")


def _is_refused(lib, call, place, expected):
    """Whether a failure is ours alone, and of an operator that PyTorch converts."""
    key = "AutocastCPU" if place == "cpu" else "AutocastCUDA"
    converts = torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{call.variant}", key)
    is_single = all(each.dtype != torch.float64 for each in call.tensors())
    return expected and converts and is_single and our_dtypes(lib, call, place, None)


def _is_unmoved(lib, device, call, lower):
    def outcome():
        side = Ours(lib, device)
        with contextlib.suppress(libdispatch.Error):
            return [side.read(each).nan_to_num() for each in side.run(call).results]

    plain = outcome()
    with lib.autocast(device, name_of(lower)):
        found = outcome()
    # Two runs of an unordered sum differ by their own dtype's rounding, which the default allows.
    is_exact = device == "cpu" or not call.variant.startswith(UNORDERED)
    try:
        torch.testing.assert_close(found, plain, **{"rtol": 0, "atol": 0} if is_exact else {})
    except AssertionError:
        return False
    return True
