"""Arguments, results, gradients, threads and exit."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import libdispatch

numpy = pytest.importorskip("numpy")

X = numpy.arange(6.0).reshape(2, 3)


@pytest.fixture
def values(lib):
    return lambda tensor: numpy.from_dlpack(lib.call("aten::detach", tensor)).tolist()


def test_operators_are_known_by_their_full_names(lib):
    assert lib.has("aten::add.Tensor")
    assert not any(map(lib.has, ["aten::add", "add.Tensor", "", "aten::add.Tensor\0"]))
    assert "aten::add.Tensor" in lib.operators()
    assert "Scalar alpha=1" in lib.schema("aten::add.Tensor")


def test_a_file_that_is_not_the_library_is_an_error(tmp_path):
    with pytest.raises(libdispatch.Error, match=r"missing\.so"):
        libdispatch.load(tmp_path / "missing.so")
    with pytest.raises(libdispatch.Error, match="undefined symbol: dp_"):
        libdispatch.load("libm.so.6")


def test_arguments_go_by_position_by_name_or_by_default(lib, values):
    assert values(lib.call("aten::sub.Tensor", other=X, self=X, alpha=2)) == (-X).tolist()
    assert values(lib.call("aten::slice.Tensor", X, 1, step=2)) == X[:, ::2].tolist()
    assert values(lib.call("aten::sum.dim_IntList", X, 1)) == [3, 12]
    assert values(lib.call("aten::sum.dim_IntList", X, (numpy.int64(0),), True)) == [[3, 5, 7]]
    assert values(lib.call("aten::sum.dim_IntList", X, None)) == 15


def test_options_are_strings(lib, device):
    place = "cpu" if device == "cpu" else "cuda:0"
    options = {"layout": "strided", "device": place, "memory_format": "contiguous_format"}
    made = lib.call("aten::empty.memory_format", [2, 3], dtype="bfloat16", **options)
    assert (made.dtype, made.shape, made.strides, made.device) == (
        "bfloat16",
        (2, 3),
        (3, 1),
        place,
    )
    assert repr(made) == f"<libdispatch.Tensor bfloat16[2, 3] on {place}>"


@pytest.mark.parametrize("number", [True, -(2**63), 0.5])
def test_numbers_keep_their_type(lib, number):
    found = lib.call("aten::_local_scalar_dense", lib.call("aten::full", [], number))
    assert (found, type(found)) == (number, type(number))


def test_lists_go_in_and_come_out(lib, values):
    parts = lib.call("aten::split.Tensor", X, 2, 1)
    assert type(parts) is list
    assert values(lib.call("aten::cat", [parts[1], X[:, :1]], 1)) == [[2, 0], [5, 3]]


def test_several_results_are_a_tuple(lib, values):
    results = lib.call("aten::max.dim", X, 1)
    assert type(results) is tuple
    assert [values(each) for each in results] == [[2, 5], [2, 2]]


def test_written_arguments_come_back_themselves(lib, values):
    out = lib.call("aten::empty.memory_format", [0], dtype="float64")
    assert lib.call("aten::neg.out", X[0], out=out) is out
    assert lib.call("aten::neg_", out) is out
    assert values(out) == [0, 1, 2]


def test_a_number_for_a_tensor_promotes_as_a_number(lib, values):
    result = lib.call("aten::add.Tensor", numpy.array([1], "int32"), 2.5, alpha=2)
    assert (result.dtype, values(result)) == ("float32", [6])
    assert lib.call("aten::mul.Tensor", numpy.array(1, "float16"), 2.0).dtype == "float16"


@pytest.mark.parametrize(
    ("name", "arguments", "keywords", "words"),
    [
        ("ad.Tensor", (), {}, "ad.Tensor"),
        ("mm", (X, X), {}, "aten::mm: self is 2x3 and mat2 is 2x3"),
        ("mm", (X,), {}, "mat2 is required"),
        ("mm", (X, 2), {}, "aten::mm: mat2: 2 is not a tensor"),
        ("neg", ([1.0],), {}, r"self: \[1.0\] is not a tensor"),
        ("neg", (X, X), {}, "2 arguments were given"),
        ("neg", (X,), {"self": X}, "self was given twice"),
        ("neg", (X,), {"alpha": 1}, "no argument alpha"),
        ("cat", ([X, None],), {}, "tensors"),
        ("ones", ([1.5],), {}, "size: 1.5 is not an integer"),
        ("ones", ([1],), {"dtype": "float"}, "dtype: 'float' is not one of .*'float32'"),
        ("ones", ([1],), {"device": "gpu"}, "device: 'gpu' is not one of"),
        ("ones", ([1],), {"device": "cuda:-1"}, "'cuda:-1' is not a device"),
        ("full", ([1], 2**63), {}, "fill_value: 9223372036854775808 is not an integer of 64 bits"),
        ("full", ([1], 1j), {}, "fill_value: 1j is not a Python"),
        ("full", ([1], "1"), {}, "fill_value must be Scalar"),
        ("gelu", (X,), {"approximate": "tanh\0"}, "NUL"),
    ],
)
def test_bad_calls_name_their_cause(lib, name, arguments, keywords, words):
    with pytest.raises(libdispatch.Error, match=words):
        lib.call(f"aten::{name}", *arguments, **keywords)


def test_a_handle_is_not_copied(lib):
    with pytest.raises(TypeError, match="handle"):
        copy.copy(lib.from_dlpack(X))


def test_backward_accumulates_in_leaves(lib, values):
    x = lib.from_dlpack(X[0]).require_grad()
    assert x.grad is None
    squares = lib.call("aten::mul.Tensor", x, x)
    lib.call("aten::sum", squares).backward(retain_graph=True)
    squares.backward(numpy.array([1.0, 10, 100]))
    assert values(x.grad) == [0, 22, 404]
    with pytest.raises(libdispatch.Error, match="RETAIN_GRAPH"):
        squares.backward(X[0])
    x.zero_grad()
    assert x.grad is None


def test_gradients_leave_leaves_alone_and_have_gradients(lib, values):
    x, unused = (lib.call("aten::full", [], 2.0).require_grad() for _ in range(2))
    cube = lib.call("aten::pow.Tensor_Scalar", x, 3)
    first, nothing = lib.gradients([cube], [x, unused], create_graph=True, allow_unused=True)
    (second,) = lib.gradients([first], [x], [numpy.array(10, "float32")])
    assert (values(first), values(second), nothing, x.grad) == (12, 120, None, None)


def test_no_grad_ends_with_its_block_and_keeps_to_its_thread(lib):
    x = lib.from_dlpack(X).require_grad()

    def is_recorded():
        return lib.call("aten::neg", x).requires_grad

    with lib.no_grad(), ThreadPoolExecutor(1) as other:
        assert not is_recorded()
        assert other.submit(is_recorded).result()
    with pytest.raises(libdispatch.Error), lib.no_grad():
        lib.call("aten::neg")
    assert is_recorded()


def test_a_seed_repeats_its_numbers(lib, values):
    def draw(seed):
        lib.manual_seed(seed)
        return values(lib.call("aten::rand", [4]))

    assert draw(2**40) == draw(2**40) != draw(0)


def test_threads_have_their_own_results_and_errors(lib, values):
    def work(size):
        with pytest.raises(libdispatch.Error, match=f"{size}x1 and"):
            lib.call("aten::mm", numpy.ones((size, 1)), X)
        total = lib.call("aten::sum", numpy.ones(size))
        assert values(total) == size
        return total  # to be released on another thread

    with ThreadPoolExecutor(8) as pool:
        assert [values(each) for each in pool.map(work, range(400))] == list(range(400))


AT_EXIT = """
import sys, threading, numpy, torch, libdispatch
lib = libdispatch.load(sys.argv[1])
imports = [lib.from_dlpack(numpy.ones(2)), lib.from_dlpack(torch.ones(2, device=sys.argv[2]))]
exports = [numpy.from_dlpack(imports[0]), *map(torch.from_dlpack, imports), imports[1].__dlpack__()]
sys.outliving_the_module = cycle = [imports, exports, lib.from_dlpack(exports[1])]
cycle.append(cycle)

def spin():
    while True:
        numpy.from_dlpack(lib.call("aten::neg", imports[0]))

threading.Thread(target=spin, daemon=True).start()
"""


def test_the_interpreter_exits_quietly_with_tensors_on_loan(library_path, device):
    pytest.importorskip("torch")
    child = subprocess.run(
        [sys.executable, "-c", AT_EXIT, library_path, device],
        env=os.environ | {"PYTHONPATH": str(Path(libdispatch.__file__).parent)},
        capture_output=True,
        text=True,
    )
    assert (child.returncode, child.stderr) == (0, "")


def test_asking_for_a_gpu_that_is_not_there_is_an_error(library_path):
    script = """
import sys, libdispatch
lib = libdispatch.load(sys.argv[1])
for options in {"device": "cuda"}, {"pin_memory": True}:
    try:
        lib.call("aten::ones", [1], **options)
    except libdispatch.Error as error:
        print(error)
print(lib.call("aten::ones", [1], device="cpu").is_pinned)
"""
    settings = {"PYTHONPATH": str(Path(libdispatch.__file__).parent), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", script, library_path]
    output = subprocess.check_output(command, env=os.environ | settings, text=True)
    for_device, for_pinning, is_pinned = output.splitlines()
    assert for_device.startswith("aten::ones: device: dp_current_device: ")
    assert "cuda" in for_device.lower()
    assert "pin_memory needs a GPU" in for_pinning
    assert is_pinned == "False"
