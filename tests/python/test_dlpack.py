"""Exchanges with NumPy and PyTorch."""

import gc
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

import libdispatch

numpy = pytest.importorskip("numpy")
torch = pytest.importorskip("torch")

NUMPY_DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
LAYOUTS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[1:, 1::2],
    "0-dim": lambda x: x[1, 2, ...],
    "empty": lambda x: x[:0],
}


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, tensor):
        self.tensor, self.__dlpack_device__ = tensor, tensor.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__(stream=stream)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_round_trip(lib, dtype, layout):
    array = LAYOUTS[layout](numpy.arange(12).reshape(3, 4).astype(dtype))
    tensor = lib.from_dlpack(array)
    assert (tensor.dtype, tensor.shape, tensor.device) == (dtype, array.shape, "cpu")
    for back in (numpy.from_dlpack(tensor), numpy.from_dlpack(lib.call("aten::clone", array))):
        numpy.testing.assert_array_equal(back, array, strict=True)
    assert array.size == 0 or numpy.shares_memory(numpy.from_dlpack(tensor), array)


@pytest.mark.parametrize("wrap", [lambda each: each, Legacy], ids=["versioned", "legacy"])
@pytest.mark.parametrize("dtype", [*NUMPY_DTYPES, "bfloat16"])
def test_pytorch_round_trip(lib, device, dtype, wrap):
    whole = torch.arange(12, device=device).reshape(3, 4).to(getattr(torch, dtype))
    for x in [whole[:1].expand(5, 4), *(layout(whole) for layout in LAYOUTS.values())]:
        tensor = lib.from_dlpack(wrap(x))
        assert (tensor.dtype, tensor.shape) == (dtype, x.shape)
        back = torch.from_dlpack(wrap(tensor))
        torch.testing.assert_close(back, x, rtol=0, atol=0)
        assert x.numel() == 0 or (back.data_ptr(), back.stride()) == (x.data_ptr(), x.stride())


def test_writes_are_seen_on_both_sides(lib, device):
    x = torch.zeros(3, device=device)
    tensor = lib.call("aten::add_.Scalar", x, 2)
    assert x.tolist() == [2, 2, 2]
    torch.from_dlpack(tensor)[1] = 5
    assert torch.from_dlpack(lib.call("aten::sum", tensor)).item() == 9


def test_the_producer_lives_as_long_as_any_view_or_consumer(lib):
    array = numpy.arange(4.0)
    is_alive = weakref.ref(array)
    view = lib.call("aten::slice.Tensor", array, 0, 2)
    del array
    consumer = torch.from_dlpack(view)
    del view
    assert is_alive() is not None
    assert consumer.tolist() == [2, 3]
    del consumer
    assert is_alive() is None


def test_each_import_is_given_back_once_whatever_happens(lib):
    good, bad = numpy.ones((2, 2)), numpy.ones(2, dtype="complex64")
    before = sys.getrefcount(good), sys.getrefcount(bad)
    for _ in range(5):
        lib.call("aten::mm", good, good)
        with pytest.raises(libdispatch.Error, match=r"mat2: .*complex64"):
            lib.call("aten::mm", good, bad)
        with pytest.raises(libdispatch.Error, match="index is 7"):
            lib.call("aten::select.int", good, 0, 7)
    gc.collect()
    assert (sys.getrefcount(good), sys.getrefcount(bad)) == before


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_a_capsule_that_nobody_takes_is_freed(lib, max_version):
    array = numpy.ones(2)
    is_alive = weakref.ref(array)
    capsule = lib.from_dlpack(array).__dlpack__(max_version=max_version)
    del array
    gc.collect()
    assert is_alive() is not None
    del capsule
    gc.collect()
    assert is_alive() is None


def test_a_consumers_refusal_reaches_the_caller(lib):
    with pytest.raises((RuntimeError, BufferError), match="Unsupported dtype"):
        numpy.from_dlpack(lib.call("aten::ones", [2], dtype="bfloat16"))


def test_a_capsule_is_consumed_once(lib):
    capsule = torch.ones(1).__dlpack__(max_version=(1, 0))
    assert lib.from_dlpack(capsule).shape == (1,)
    with pytest.raises(libdispatch.Error, match="used already"):
        lib.from_dlpack(capsule)


def test_read_only_arrays_are_not_written_and_come_back_read_only(lib):
    array = numpy.ones(2)
    array.flags.writeable = False
    with pytest.raises(libdispatch.Error, match="read-only"):
        lib.call("aten::add_.Scalar", array, 1)
    assert array.tolist() == [1, 1]
    view = lib.call("aten::alias", array)
    assert not numpy.from_dlpack(view).flags.writeable
    assert numpy.from_dlpack(view, copy=True).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        view.__dlpack__()


def test_reversed_arrays_are_refused(lib):
    with pytest.raises(libdispatch.Error, match="negative"):
        lib.from_dlpack(numpy.arange(3)[::-1])
    assert numpy.from_dlpack(lib.from_dlpack(numpy.arange(3)[::-1][:1])).tolist() == [2]


def test_gradients_do_not_cross(lib):
    with pytest.raises(libdispatch.Error, match="detach"):
        lib.call("aten::neg", torch.ones(1, requires_grad=True))
    with pytest.raises(BufferError, match="detach"):
        torch.from_dlpack(lib.call("aten::ones", [1]).require_grad())


def test_an_export_goes_to_no_other_device(lib):
    with pytest.raises(BufferError, match="on cpu"):
        lib.call("aten::ones", [1]).__dlpack__(dl_device=(2, 0))
    with pytest.raises(BufferError, match="meta"):
        torch.from_dlpack(lib.call("aten::ones", [1], device="meta"))


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize("step", [1, -1], ids=["theirs first", "ours first"])
def test_our_header_goes_with_the_real_one(language, step):
    places = [Path(torch.__file__).parent, Path(sys.base_prefix)]  # pip's, and conda's
    theirs = next(each for at in places for each in at.glob("include/ATen/dlpack.h"))
    ours = Path(__file__).resolve().parents[2] / "include"
    lines = [f'#include "{theirs}"', "#include <libdispatch/dlpack.h>"][::step]
    lines += [
        "DLManagedTensorVersioned *upgrade(DLManagedTensor *old) {",
        "    return dp_to_dlpack(dp_from_dlpack_legacy(old), DP_NO_STREAM);",
        "}",
    ]
    command = ["cc", "-x", language, "-fsyntax-only", "-Wall", "-Werror", f"-I{ours}", "-"]
    compiler = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert (compiler.returncode, compiler.stderr) == (0, "")


@pytest.mark.usefixtures("cuda")
def test_pinned_memory_is_on_the_cpu(lib):
    assert lib.call("aten::neg", torch.ones(2).pin_memory()).device == "cpu"


def hold_up_the_current_stream():
    torch.cuda._sleep(1_000_000_000)


@pytest.mark.usefixtures("cuda")
def test_an_import_waits_for_the_producers_stream(lib):
    x = torch.zeros(4, device="cuda").fill_(0)
    lib.call("aten::clone", x)  # loading a kernel or allocating would wait for the device
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        hold_up_the_current_stream()
        copy = lib.call("aten::clone", x.fill_(7))
        assert not torch.cuda.current_stream().query()
    assert torch.from_dlpack(copy).tolist() == [7] * 4


@pytest.mark.usefixtures("cuda")
@pytest.mark.parametrize(("is_ordered", "expected"), [(True, 7), (False, 0)])
def test_an_export_orders_the_consumers_stream_unless_told_not_to(lib, is_ordered, expected):
    tensor = lib.call("aten::fill_.Scalar", torch.ones(4, device="cuda"), 0)
    copy, consumer = torch.ones(4, device="cuda"), torch.cuda.Stream()
    hold_up_the_current_stream()
    torch.cuda.synchronize()
    hold_up_the_current_stream()  # the default one, which is ours too
    lib.call("aten::fill_.Scalar", tensor, 7)
    with torch.cuda.stream(consumer):
        copy.copy_(torch.from_dlpack(tensor if is_ordered else tensor.__dlpack__(stream=-1)))
    torch.cuda.synchronize()
    assert copy.tolist() == [expected] * 4
