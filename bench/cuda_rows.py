"""The rows on a GPU. A new function also needs a line in each library's table of calls."""

import math
from dataclasses import replace

from common_rows import (
    BACKWARD,
    COMPILED,
    ELEMENT_BYTES,
    MLP_STEP,
    SMALL_ADD,
    copy_of,
    gpt2_operands,
    gpt2_weights,
    inputs,
    mish_rows,
    size_rows,
    sparse_rows,
)
from fused_rows import fused_cuda_rows
from layer_rows import layer_cuda_rows
from row import Job, Rivals, Row, rival, row
from targets import Target, faster, longer_by, within
from training_rows import attention_cuda_rows, training_cuda_rows

N = 8192
SQUARE = f"{N}x{N}"
ONE, TWO, TRANSPOSED = inputs(SQUARE), inputs(SQUARE, SQUARE), f"transposed:{SQUARE}"

TRANSFORMERS = rival("transformers", side="transformers", function="gpt2", in_graph=False)
BETTER_MODE = faster(1) & faster(1, "torch.compile")
NEAR_COPY, NEAR_COPY_TRANSPOSED = faster(0.92, "copy"), faster(0.85, "copy")


def large(
    name: str,
    title: str,
    job: Job,
    passes: int,
    target: Target = NEAR_COPY,
    beside: Rivals | None = None,
    terms: int = 0,
) -> list[Row]:
    """A row for each dtype. `passes` counts the square tensors that are read or written."""
    return [
        row(
            f"large_{name}_{dtype}",
            f"{title}, {SQUARE} {dtype}",
            replace(job, dtype=dtype),
            target,
            {**(beside or {}), **copy_of(passes * N * N * size)},
            terms,
        )
        for dtype, size in ELEMENT_BYTES.items()
    ]


def addmm_row(dtype: str, side: int) -> Row:
    job = Job("addmm", inputs(side, f"{side}x{side}", f"{side}x{side}"), dtype=dtype)
    return row(f"large_addmm_{dtype}", f"addmm, {side}x{side} {dtype}", job, within(2), terms=side)


def gpt2_rows(operands: list[str]) -> list[Row]:
    shapes = (weight.split(":")[1].split("x") for weight in gpt2_weights(operands))
    beside = {**TRANSFORMERS, **copy_of(4 * sum(math.prod(map(int, shape)) for shape in shapes))}
    eager = Job("gpt2", " ".join(operands))
    replayed = replace(eager, function="gpt2_fixed", in_graph=True)
    title = "GPT-2, one token"
    return [
        row("gpt2", title, eager, faster(5, "transformers"), beside),
        row("gpt2_graph", f"{title}, from a graph", replayed, faster(10, "transformers"), beside),
    ]


ROWS = [
    row(
        "add",
        "add of 4 floats, the host's time",
        SMALL_ADD,
        longer_by(0.3, "bare launch"),
        rival("bare launch", side="limits")
        | rival("PDL launch", side="limits", function="add_pdl"),
    ),
    row("backward", "sum(w*x+b) and backward, 4 floats", BACKWARD, faster(4)),
    row("mlp_step", "MLP 784-128-10 SGD step, batch 64", MLP_STEP, faster(5)),
    row("mlp_step_graph", "MLP step from a graph", replace(MLP_STEP, in_graph=True), faster(1.2)),
    *large("add", "add", Job("add", TWO), 3),
    *large("add_broadcast", "add of a row", Job("add", inputs(SQUARE, N)), 2),
    *large("gelu", "gelu", Job("gelu", ONE), 2),
    *large("softmax", "softmax", Job("softmax", ONE), 2, NEAR_COPY, COMPILED),
    *large(
        "layer_norm", "layer norm", Job("layer_norm", inputs(SQUARE, N, N)), 2, NEAR_COPY, COMPILED
    ),
    *large(
        "transposing_copy",
        "transposing copy",
        Job("contiguous", TRANSPOSED),
        2,
        NEAR_COPY_TRANSPOSED,
        COMPILED,
    ),
    *large(
        "add_transposed",
        "add of a transposed operand",
        Job("add", f"{ONE} {TRANSPOSED}"),
        3,
        NEAR_COPY_TRANSPOSED,
        COMPILED,
    ),
    *large("sum", "sum", Job("sum", ONE), 1, BETTER_MODE, COMPILED, N * N),
    *large("sum_dim0", "sum over dim 0", Job("sum_dim0", ONE), 1, BETTER_MODE, COMPILED, N),
    *(addmm_row(dtype, 4096) for dtype in ELEMENT_BYTES),
    *mish_rows(SQUARE),
    *fused_cuda_rows(),
    *layer_cuda_rows(),
    *attention_cuda_rows(),
    *training_cuda_rows(),
    *sparse_rows(100_000),
    *gpt2_rows(gpt2_operands()),
    *size_rows(range(2, 27, 6)),
]
