"""What is measured. A new row is an entry here, and a function of that name on each side."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    operands: str  # as worker.c reads them
    target: float | None  # how many times faster than libtorch it is meant to be


SPARSE_PRODUCT = "places:2x1000000 input:1000000 input:100000x64"

ROWS = (
    Row("add", "add of 4 floats, new result, released", "input:4 input:4", 20),
    Row("add_out", "add.out of 4 floats", "input:4 input:4 input:4", 20),
    Row("add_broadcast", "add of (3,1) and (1,4)", "input:3x1 input:1x4", 10),
    Row("transpose", "transpose view", "input:3x4", 20),
    Row("addmm", "addmm 8x8 with a bias row", "input:8 input:8x8 input:8x8", 10),
    Row("mul_recorded", "mul recorded by autograd", "parameter:4 input:4", 15),
    Row("backward", "sum(w*x+b) and backward, 4 floats", "parameter:4 input:4 parameter:4", 25),
    Row("add_boxed", "add by name, boxed", "input:4 input:4", 12),
    Row(
        "mlp_step",
        "MLP 784-128-10 SGD step, batch 64",
        "parameter:128x784 parameter:128 parameter:10x128 parameter:10 input:64x784 labels:64",
        1.3,
    ),
    Row("sparse_coo", "sparse product, beside COO", SPARSE_PRODUCT, 1),
    Row("sparse_csr", "sparse product, beside CSR", SPARSE_PRODUCT, 1),
    Row("chain_in_scope", "128 adds of 128 KB in one scope", "input:32768 input:32768", None),
    Row("chain_released", "128 adds of 128 KB, each released", "input:32768 input:32768", None),
)
