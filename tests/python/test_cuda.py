"""The current device, pinned memory, and copies that do not wait."""

import pytest

import libdispatch

numpy = pytest.importorskip("numpy")
torch = pytest.importorskip("torch")

pytestmark = pytest.mark.usefixtures("cuda")


def test_cuda_is_the_current_device(lib):
    for index in range(torch.cuda.device_count()):
        with torch.cuda.device(index):
            assert lib.call("aten::ones", [2], device="cuda").device == f"cuda:{index}"
            assert lib.call("aten::ones", [2], device="cuda:0").device == "cuda:0"
            assert lib.bytes_in_use("cuda") == lib.bytes_in_use(f"cuda:{index}")


def test_pin_memory_pins(lib):
    pinned = lib.call("aten::ones", [2], pin_memory=True)
    assert (pinned.device, pinned.is_pinned) == ("cpu", True)
    assert torch.from_dlpack(pinned).is_pinned()
    assert not lib.call("aten::ones", [2], pin_memory=False).is_pinned
    with pytest.raises(libdispatch.Error, match=r"pin_memory .* cuda:0"):
        lib.call("aten::ones", [2], device="cuda", pin_memory=True)


@pytest.mark.parametrize(("non_blocking", "at_once"), [(True, 0), (False, 7)])
def test_a_copy_waits_unless_it_is_non_blocking(lib, non_blocking, at_once):
    source, target = (lib.call("aten::full", [4], value, pin_memory=True) for value in (7, 0))
    lib.call("aten::_to_copy", source, device="cuda")  # allocating might wait for the device
    torch.cuda._sleep(2_000_000_000)  # on the default stream, which is ours too
    x = lib.call("aten::_to_copy", source, device="cuda", non_blocking=non_blocking)
    lib.call("aten::copy_", target, x, non_blocking=non_blocking)
    assert numpy.from_dlpack(target).tolist() == [at_once] * 4
    lib.synchronize("cuda")
    assert numpy.from_dlpack(target).tolist() == [7] * 4
