"""The rows on the CPU. A new function also needs a line in each library's table of calls."""

from dataclasses import replace

from common_rows import (
    BACKWARD,
    MLP_STEP,
    PASS,
    SMALL_ADD,
    gpt2_operands,
    gpt2_weights,
    inputs,
    mish_rows,
    size_rows,
    sparse_rows,
)
from fused_rows import fused_cpu_rows
from layer_rows import layer_cpu_rows
from matmul_rows import matmul_rows
from row import Job, Rivals, Row, rival, row
from targets import Target, as_fast_as, faster, gains_as_peer, within
from times import OURS
from training_rows import attention_cpu_rows

N = 1024
SQUARE = f"{N}x{N}"
ONE, TWO, TRANSPOSED = inputs(SQUARE), inputs(SQUARE, SQUARE), f"transposed:{SQUARE}"
CHAIN = inputs(32768, 32768)

READ = rival(PASS, side="limits", function="read_pass", operands=ONE)
COPY = rival(PASS, side="limits", function="copy_pass", operands=ONE)
ADD = rival(PASS, side="limits", function="add_pass", operands=TWO)
AT_THE_LIMIT = faster(1) | within(10, PASS)


def call(name: str, title: str, function: str, operands: str, factor: float) -> Row:
    return row(name, title, Job(function, operands), faster(factor))


def large(
    name: str, title: str, job: Job, limit: Rivals, target: Target = AT_THE_LIMIT, terms: int = 0
) -> Row:
    return row(f"large_{name}", f"{title}, {SQUARE}", job, target, limit, terms)


CALLS = [
    row("add", "add of 4 floats, new result, released", SMALL_ADD, faster(20)),
    call("add_out", "add.out of 4 floats", "add_out", inputs(4, 4, 4), 20),
    call("add_broadcast", "add of (3,1) and (1,4)", "add", inputs("3x1", "1x4"), 10),
    call("transpose", "transpose view", "transpose", inputs("3x4"), 20),
    call("addmm", "addmm 8x8 with a bias row", "addmm", inputs(8, "8x8", "8x8"), 10),
    call("mul_recorded", "mul recorded by autograd", "mul", "parameter:4 input:4", 15),
    row("backward", "sum(w*x+b) and backward, 4 floats", BACKWARD, faster(25)),
    call("add_boxed", "add by name, boxed", "add_boxed", inputs(4, 4), 12),
    row("mlp_step", "MLP 784-128-10 SGD step, batch 64", MLP_STEP, faster(1.3)),
    row("chain_in_scope", "128 adds of 128 KB in one scope", Job("chain_in_scope", CHAIN)),
    row("chain_released", "128 adds of 128 KB, each released", Job("chain_released", CHAIN)),
]

LARGE = [
    large("add", "add", Job("add", TWO), ADD),
    large("exp", "exp", Job("exp", ONE), COPY),
    large("gelu", "gelu", Job("gelu", ONE), COPY),
    large("sum", "sum", Job("sum", ONE), READ, terms=N * N),
    large("sum_dim0", "sum over dim 0", Job("sum_dim0", ONE), READ, terms=N),
    large("layer_norm", "layer norm", Job("layer_norm", inputs(SQUARE, N, N)), COPY),
    large("softmax", "softmax", Job("softmax", ONE), COPY, faster(1.5)),
    large("transposing_copy", "transposing copy", Job("contiguous", TRANSPOSED), COPY, faster(2)),
    large(
        "add_transposed",
        "add of a transposed operand",
        Job("add", f"{ONE} {TRANSPOSED}"),
        ADD,
        faster(6),
    ),
    row("large_addmm", f"addmm, {SQUARE}", Job("addmm", inputs(N, SQUARE, SQUARE)), terms=N),
]


def rows_of(length: int) -> list[Row]:
    """About 65,536 elements, which stay in the cache, so that the cost of starting a row shows."""
    matrix = f"{2**16 // length}x{length}"
    jobs = {
        "sum": Job("row_sums", inputs(matrix)),
        "amax": Job("row_maxima", inputs(matrix)),
        "softmax": Job("softmax", inputs(matrix)),
        "layer_norm": Job("layer_norm", inputs(matrix, length, length)),
    }
    return [
        row(
            f"size_{name}_rows_{length}",
            f"{name.replace('_', ' ')} over rows of {length}",
            job,
            as_fast_as(),
        )
        for name, job in jobs.items()
    ]


def from_two_threads(alone: Row) -> Row:
    """Its time is that of one call in each thread, so the limit is the time of one thread alone."""
    job = replace(alone.jobs[OURS], callers=2)
    title = f"{alone.title}, from two threads at once"
    label = "one thread"
    return row(f"threads_{alone.name}", title, job, within(10, label), rival(label, callers=1))


def with_two_threads(alone: Row) -> Row:
    job = replace(alone.jobs[OURS], threads=2)
    ours, theirs = "one thread", "libtorch, one thread"
    beside = rival(ours, threads=1) | rival(theirs, side="libtorch", threads=1)
    title = f"{alone.title}, with two threads"
    return row(
        f"threads_{alone.name}", title, job, gains_as_peer(ours, theirs), beside, alone.terms
    )


def gpt2_row(operands: list[str]) -> Row:
    weights = " ".join(gpt2_weights(operands))
    limit = rival(PASS, side="limits", function="read_pass", operands=weights)
    job = Job("gpt2", " ".join(operands))
    return row("gpt2", "GPT-2, one token", job, faster(1) & within(15, PASS), limit)


def cpu_rows(is_check: bool) -> list[Row]:
    """A check leaves out the largest sizes, and has a smaller GPT-2 and sparse matrix."""
    called_at_once = ("add", "transpose", "backward")
    shared = ("large_add", "large_gelu", "large_sum", "large_softmax", "large_addmm")
    return [
        *CALLS,
        *LARGE,
        *matmul_rows(is_check),
        *mish_rows(SQUARE),
        *fused_cpu_rows(is_check),
        *layer_cpu_rows(is_check),
        *attention_cpu_rows(is_check),
        *sparse_rows(10_000 if is_check else 100_000),
        gpt2_row(gpt2_operands(2, 128, 1000) if is_check else gpt2_operands()),
        *(from_two_threads(each) for each in CALLS if each.name in called_at_once),
        *(with_two_threads(each) for each in LARGE if each.name in shared),
        *size_rows(range(0, 23 if is_check else 27, 2)),
        *(each for length in (10, 16, 64, 256) for each in rows_of(length)),
    ]
