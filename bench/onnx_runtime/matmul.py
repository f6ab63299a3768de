"""ONNX Runtime's side, behind the protocol of worker/worker.c.

Its one function is `linear` in float32, as a MatMul whose weight is a constant of the model. ONNX
Runtime packs such a weight when it loads the model. OMP_NUM_THREADS gives the number of threads.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import onnxruntime

SHIFT, MOST_SAMPLES = 1009, 500_000
FLOAT, IR_VERSION, OPSET = 1, 8, 13  # as onnx.proto numbers them


def make_operand(position: int, word: str) -> np.ndarray:
    """As worker/operand.c does."""
    rows, columns = map(int, word.removeprefix("input:").split("x"))
    bits = np.arange(rows * columns, dtype=np.uint32) + (position * SHIFT + 1)
    for _ in range(3):
        bits = (bits ^ bits >> 15) * np.uint32(0x2C9277B5)
    return ((bits >> 8).astype(np.float32) * 2**-23 - 1).reshape(rows, columns)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, *values: int | bytes) -> bytes:
    """A protobuf field, repeated for each value."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for value in values
    )


def value_info(name: bytes, shape: Sequence[int]) -> bytes:
    dimensions = field(1, *(field(1, size) for size in shape))
    tensor_type = field(1, FLOAT) + field(2, dimensions)
    return field(1, name) + field(2, field(1, tensor_type))


def matmul_model(rows: int, w: np.ndarray) -> bytes:
    """The model y = x w. It is encoded here, since ONNX Runtime comes without `onnx`."""
    node = field(1, b"x", b"w") + field(2, b"y") + field(4, b"MatMul")
    initializer = field(1, *w.shape) + field(2, FLOAT) + field(8, b"w") + field(9, w.tobytes())
    x, y = value_info(b"x", (rows, w.shape[0])), value_info(b"y", (rows, w.shape[1]))
    graph = field(1, node) + field(2, b"matmul") + field(5, initializer)
    graph += field(11, x) + field(12, y)
    return field(1, IR_VERSION) + field(7, graph) + field(8, field(2, OPSET))


def start_job(words: list[str]) -> Callable[[], None]:
    function, dtype, _mode, _callers, *shapes = words
    if (function, dtype) != ("linear", "f32"):
        sys.exit("ONNX Runtime's only function is linear, in float32")
    x, weight = (make_operand(position, word) for position, word in enumerate(shapes))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    model = matmul_model(len(x), weight.T)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    # With both ends bound, a call converts, copies and allocates nothing.
    y = onnxruntime.OrtValue.ortvalue_from_shape_and_type((len(x), len(weight)), np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_output("y", y)
    call = partial(session.run_with_iobinding, binding)
    seconds_for(call, 3)
    report(y.numpy())
    return call


def report(result: np.ndarray) -> None:
    step = 1 if result.size <= MOST_SAMPLES else 17 if result.size // 17 <= MOST_SAMPLES else 139
    sample = result.ravel()[::step]
    print(f"result 4 {'x'.join(map(str, result.shape))} {len(sample)}", flush=True)
    sys.stdout.buffer.write(sample.tobytes() + b"\n")


def seconds_for(call: Callable[[], None], count: int) -> float:
    if count > 1:
        call()
    start = time.perf_counter()
    for _ in range(count):
        call()
    return time.perf_counter() - start


def main() -> None:
    print(f"ONNX Runtime {onnxruntime.__version__}")
    for line in sys.stdin:
        verb, *words = line.split()
        if verb == "start":
            call = start_job(words)
        else:
            print(f"{seconds_for(call, int(words[0])):.9f}")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
