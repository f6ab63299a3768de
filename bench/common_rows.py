"""Jobs and rows that both devices have."""

from row import Job, Rivals, Row, rival, row
from targets import as_fast_as, faster
from times import PEER

PASS = "plain pass"
ELEMENT_BYTES = {"f32": 4, "bf16": 2}
# A graph spares it the tens of microseconds that Python takes over a compiled call.
COMPILED = rival("torch.compile", side="compiled", in_graph=True)

SMALL_ADD = Job("add", "input:4 input:4")
BACKWARD = Job("backward", "parameter:4 input:4 parameter:4")
MLP_STEP = Job(
    "mlp_step",
    "parameter:128x784 parameter:128 parameter:10x128 parameter:10 input:64x784 below10:64",
)


def inputs(*shapes: str | int) -> str:
    return " ".join(f"input:{shape}" for shape in shapes)


def copy_of(moved_bytes: int) -> Rivals:
    """A copy that reads and writes this many bytes together."""
    floats = inputs(moved_bytes // 8)
    return rival(
        "copy", side="limits", function="copy_pass", operands=floats, dtype="f32", in_graph=False
    )


def gpt2_operands(layers: int = 12, width: int = 768, vocabulary: int = 50257) -> list[str]:
    """The first token, and then the parameters in the order in which transformers lists them."""

    def affine(rows: int, columns: int) -> list[str]:
        return [f"weight:{rows}x{columns}", f"weight:{columns}"]

    norm = [f"input:{width}", f"weight:{width}"]
    attention = [*norm, *affine(width, 3 * width), *affine(width, width)]
    perceptron = [*norm, *affine(width, 4 * width), *affine(4 * width, width)]
    tables = [f"weight:{vocabulary}x{width}", f"weight:1024x{width}"]
    return [f"below{vocabulary}:1", *tables, *(attention + perceptron) * layers, *norm]


def gpt2_weights(operands: list[str]) -> list[str]:
    """What a step reads whole: all but the token and the table of positions."""
    return [operands[1], *operands[3:]]


def mish_rows(shape: str) -> list[Row]:
    jobs = {
        f"mish, {shape}": Job("mish", inputs(shape)),
        f"mish and backward, {shape}": Job("mish_backward", f"leaf:{shape} input:{shape}"),
    }
    return [
        row(
            job.function,
            title,
            job,
            as_fast_as("hand-written") & as_fast_as(),  # libtorch's is written by hand too
            rival("libtorch, 3 calls", side="libtorch", function=f"{job.function}_in_three")
            | rival("hand-written", side="limits"),
        )
        for title, job in jobs.items()
    ]


def sparse_rows(side: int) -> list[Row]:
    entries = 10 * side
    job = Job("sparse_product", f"below{side}:2x{entries} {inputs(entries, f'{side}x64')}")
    as_csr = rival(PEER, side="libtorch", function="csr_product")
    return [
        row("sparse_coo", "sparse product, beside COO", job, faster(1)),
        row("sparse_csr", "sparse product, beside CSR", job, faster(1), as_csr),
    ]


def size_rows(powers: range) -> list[Row]:
    return [
        row(
            f"size_{function}_{power}",
            f"{function} of 2^{power} elements",
            Job(function, inputs(*[2**power] * operand_count)),
            as_fast_as(),
            terms=2**power if function == "sum" else 0,
        )
        for function, operand_count in (("add", 2), ("sum", 1))
        for power in powers
    ]
